"""Shared basics: errors, optics, units, progress, threads and arrays."""
