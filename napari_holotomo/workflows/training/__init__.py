"""Whole jobs that train a network on the user's recordings."""
