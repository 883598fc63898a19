"""Getting a model's files, converting them once, and choosing where it runs."""
