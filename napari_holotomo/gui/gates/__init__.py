"""The Gates dock."""
