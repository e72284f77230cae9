"""A Mask R-CNN that finds cells in flow videos."""
