"""Step 2: find how the cell was turned and placed in each view."""
