"""Signing keys, ssh-agent and timestamp authorities."""
