"""The SQLite file that holds a measurement's labels, gates and history."""
