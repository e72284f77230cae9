"""The Groups dock."""
