"""From phase maps to a refractive-index volume and its readouts."""
