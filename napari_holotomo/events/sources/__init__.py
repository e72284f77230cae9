"""The events of each kind of file."""
