"""Every check of `verify`."""
