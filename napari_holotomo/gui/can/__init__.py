"""The CAN dock."""
