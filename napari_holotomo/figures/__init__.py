"""Every figure that is saved to a file, with the numbers behind it."""
