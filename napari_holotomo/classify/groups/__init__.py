"""Label a group of like cells at a time."""
