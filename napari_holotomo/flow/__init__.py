"""From a flow video to each cell's holograms, phase maps and tomogram."""
