"""What a result depends on, and results kept on disk."""
