"""The record of a job: its spec and its items, in one SQLite database."""
