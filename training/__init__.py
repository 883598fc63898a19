"""Scripts that fit the shipped weights. They are not installed."""
