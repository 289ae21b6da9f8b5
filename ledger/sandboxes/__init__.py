"""Floor 2: one module per sandbox. Nothing is imported here, because `verify` needs only `relay`, which is pure."""
