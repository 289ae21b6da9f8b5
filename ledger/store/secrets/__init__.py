"""Keeping secrets and local paths out of what is published."""
