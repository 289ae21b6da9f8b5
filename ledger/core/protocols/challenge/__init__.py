"""What a challenger is told, what its answer must be, and what that comes to."""
