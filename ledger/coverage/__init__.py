"""Which files were examined, by whom, and at which content."""
