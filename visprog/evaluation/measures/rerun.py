"""Runs a finished item's program again."""

from collections.abc import Iterable

from ...engine import Engine, Result
from ...errors import BackendError
from ...trace import Trace
from ...values import ImageSource


def rerun(engine: Engine, trace: Trace, images: Iterable[ImageSource]) -> Result:
    """A model's failure is raised: it must not pass for a changed answer."""
    result = engine.run(trace.program, *images)
    if isinstance(result.failure, BackendError):
        raise result.failure
    return result
