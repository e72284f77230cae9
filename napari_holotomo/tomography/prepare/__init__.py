"""Step 1: level the maps, keep only the cell in them, and find its centre."""
