"""What a trial runs, and what its exits mean."""
