"""Freezing a draft, running an agent on it, and the gate."""
