"""Signing keys, ssh-agent and hardware devices."""
