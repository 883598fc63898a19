"""What the measures ask of a finished run: the regions that it cites, and its answer on changed images."""

from collections.abc import Iterable

from ...engine import Engine, Result
from ...errors import BackendError
from ...explanations import explain
from ...trace import Trace
from ...values import Box, ImageSource


def cited_boxes(trace: Trace) -> list[list[Box]]:
    """For each input image, in order."""
    cited = explain(trace).cited
    return [[Box(*o.box) for o in cited if trace.pictures[o.picture].slot == slot] for slot in trace.inputs]


def rerun(engine: Engine, trace: Trace, images: Iterable[ImageSource]) -> Result:
    """A model's failure is raised: it must not pass for a changed answer."""
    result = engine.run(trace.program, *images)
    if isinstance(result.failure, BackendError):
        raise result.failure
    return result
