"""The Flow dock."""
