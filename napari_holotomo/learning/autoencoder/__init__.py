"""An autoencoder that learns features of cells without labels."""
