"""Whole jobs on in-line holograms: sections and recognition."""
