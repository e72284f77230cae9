"""Refractive-index volumes from other instruments. `reader` opens them."""
