"""How the bundled networks are made. Run these from the root of the repository."""
