"""The planner's benchmark: `python -m benchmarks.planning --help`."""
