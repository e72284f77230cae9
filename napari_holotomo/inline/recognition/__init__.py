"""Recognise an organism by comparing it with known ones."""
