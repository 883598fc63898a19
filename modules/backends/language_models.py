"""The adapter."""

from .declarations import ADAPTER as ADAPTER
