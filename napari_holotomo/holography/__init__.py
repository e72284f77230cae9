"""Hologram to phase: carrier, demodulation, focus, denoising, unwrapping, background."""
