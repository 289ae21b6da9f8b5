"""A run from its start to its receipt."""
