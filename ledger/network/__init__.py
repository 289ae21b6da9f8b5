"""HTTP clients whose exchanges are kept as evidence."""
