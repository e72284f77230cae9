"""Read holograms and phase maps from files and folders."""
