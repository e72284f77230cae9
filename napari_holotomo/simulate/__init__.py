"""Seeded phantoms, their fields and their holograms, with known truth."""
