"""What a trace shows, as data."""
