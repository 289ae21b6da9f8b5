"""Floor 3: every verification check, as pure functions of loaded bytes and history."""
