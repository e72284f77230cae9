"""The one place that decides what kind a file is.

`files` tells what a path is. For a recording, `frames` tells what its frames show, and `flow`
tells whether cells cross them. They are apart because the last two load slow libraries.
"""

# What the frames of a recording can show.
IN_LINE, OFF_AXIS, PHASE, PICTURES = "in-line", "off-axis", "phase", "pictures"
