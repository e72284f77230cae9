"""The Events dock."""
