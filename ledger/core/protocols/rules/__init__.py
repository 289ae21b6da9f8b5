"""What an answer must be. No decision here uses Python's current Unicode tables, which differ between interpreters."""
