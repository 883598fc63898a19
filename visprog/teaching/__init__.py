"""Learns concepts from a person's boxes. docs/teaching.md describes it."""
