"""All that a verdict depends on. It is pure: it does no I/O, and imports nothing else of the project."""
