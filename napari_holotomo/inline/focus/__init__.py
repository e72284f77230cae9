"""Find the distance at which an object in an in-line hologram is in focus."""
