"""The Recognise dock."""
