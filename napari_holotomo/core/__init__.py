"""What every part uses: errors, optics, units, progress, threads and arrays."""
