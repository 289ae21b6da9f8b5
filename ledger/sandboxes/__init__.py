"""Floor 2: one module per sandbox."""
