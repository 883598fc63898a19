"""Exit codes."""

from .terminal import SOME_FAILED as SOME_FAILED
