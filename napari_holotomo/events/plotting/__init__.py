"""Plots of one or many samples: what is asked for, and all that is then shown."""
