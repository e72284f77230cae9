"""Parts that docks are built from."""
