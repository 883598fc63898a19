"""A video as a value: its frames, how they change, and writing them out."""
