"""Import and export events and labels for other programs."""
