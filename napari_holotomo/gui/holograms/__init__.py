"""The Holograms dock."""
