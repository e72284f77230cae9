"""Comparisons between conditions, with the replicate as the unit."""
