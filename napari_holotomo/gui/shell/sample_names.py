"""The samples' names, which are needed before anything that makes them has loaded."""

ROLLING_CELL, CELL_FIELD = "Simulated rolling cell", "Simulated field of cells"
MEASUREMENT, FLOW_VIDEO = "Simulated measurement", "Simulated flow video"
INLINE_FIELD, EXPERIMENT = "Simulated in-line hologram", "Simulated experiment"
