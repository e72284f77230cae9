"""The Tomogram dock."""
