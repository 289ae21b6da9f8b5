"""From the file that a user edits, and a folder of code, to a prior's content."""
