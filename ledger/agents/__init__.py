"""Floor 2: one module per agent runtime."""
