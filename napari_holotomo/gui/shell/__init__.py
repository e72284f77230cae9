"""The window around the docks: starting, opening files, arranging docks and running jobs."""
