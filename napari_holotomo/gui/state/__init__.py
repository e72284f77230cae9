"""What is open in a viewer and what has been computed from it, free of Qt and napari."""
