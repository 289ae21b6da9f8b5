"""Floor 2: files, git, keys and the lock."""
