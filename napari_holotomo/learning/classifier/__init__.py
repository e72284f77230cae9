"""Networks that classify pictures of cells."""
