"""Results folders and saved tomograms."""
