"""The list of an experiment's samples."""
