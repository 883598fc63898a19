"""Vision models that run in this process."""
