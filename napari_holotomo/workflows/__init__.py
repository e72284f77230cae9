"""Whole jobs, from file to file, shared by the commands and the docks."""
