"""Training the planner: `python -m training.planner --help`."""
