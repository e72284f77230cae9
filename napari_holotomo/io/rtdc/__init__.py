"""Read and write RT-DC measurements and their gates."""
