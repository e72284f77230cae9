"""The napari docks. Only this folder imports Qt or napari, and `state/` imports neither."""
