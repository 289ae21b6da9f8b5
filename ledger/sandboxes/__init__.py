"""One module for each sandbox."""
