"""Files, git, the journal and the lock."""
