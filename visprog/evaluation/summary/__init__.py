"""The figures of an evaluation, and how they are shown."""
