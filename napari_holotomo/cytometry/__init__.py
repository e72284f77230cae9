"""Gates, densities and threshold curves: arrays in, arrays out."""
