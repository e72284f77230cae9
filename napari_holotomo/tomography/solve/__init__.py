"""Step 3: from the views and their poses to a volume."""
