"""Version 1 of what lies at the top of a bundle. A verifier writes it again, so no byte of it ever changes."""
