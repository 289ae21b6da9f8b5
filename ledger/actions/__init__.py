"""Floor 4: what the commands do; the Python API."""
