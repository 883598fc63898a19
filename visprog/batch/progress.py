"""The progress bar of every long command."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(shown: bool, **options: Any) -> tqdm:
    """In a log, where each update stays, it is drawn seldom."""
    return tqdm(disable=not shown, mininterval=0.2 if sys.stderr.isatty() else 15, **options)
