"""Choose which cells to label next."""
