"""Signed receipts for agents' findings about code."""

__version__ = "1.0.0"
