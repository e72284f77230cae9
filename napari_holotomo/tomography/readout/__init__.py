"""Step 4: measure the cell in a volume."""
