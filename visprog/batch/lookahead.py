"""Batched inference for programs that run one image at a time.

The calls that a program made on every whole image so far are made for a chunk's other images in one
batch. When the program reaches those images, it finds the results in the models' memory.
"""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import VisprogError
from ..registry.roles import Query
from ..runtime import Models
from ..runtime.caching.codec import Unstorable, fingerprint
from .items import Inputs

log = logging.getLogger("visprog")


@dataclass(frozen=True)
class _Method:
    role: str
    name: str
    key: str  # a hash of `rest`
    rest: list[Any] = field(compare=False)  # the arguments after the list of items


Calls = set[tuple[_Method, str, str | None]]  # each with an input's name and, for VQA, the question


class Lookahead:
    """Learns the calls of one program."""

    def __init__(self, models: Models) -> None:
        self.models = models
        self.calls: Calls | None = None

    @contextlib.contextmanager
    def watching(self, inputs: Inputs) -> Iterator[Calls]:
        """Gathers the calls made on whole inputs within the block."""
        calls: Calls = set()

        def note(role: str, method: str, arguments: list[Any]) -> None:
            items, *rest = arguments or [None]
            for item in items if isinstance(items, list | tuple) else ():
                image, question = item if isinstance(item, Query) else (item, None)
                for name in (name for name, whole in inputs.items() if whole is image):
                    with contextlib.suppress(Unstorable):
                        calls.add((_Method(role, method, fingerprint(rest), rest), name, question))

        self.models.on_call = note
        try:
            yield calls
        finally:
            self.models.on_call = None

    def learn(self, calls: Calls) -> None:
        """A call that one image did without, as in a branch not taken, is not made ahead again."""
        self.calls = calls if self.calls is None else self.calls & calls

    def call_ahead(self, chunk: Sequence[Inputs]) -> None:
        calls = self.calls or set()
        for method in {method for method, _, _ in calls}:
            # An image's items stay together, so that a back end encodes it once.
            wanted = sorted((name, question or "") for each, name, question in calls if each == method)
            items = [
                Query(inputs[name], question) if question else inputs[name]
                for inputs in chunk
                for name, question in wanted
            ]
            try:
                self.models.call(method.role, method.name, items, *method.rest)
            except VisprogError as error:  # each item meets the fault again, or else the batch was too much
                log.info("A batch failed, so its images run one at a time. %s", error)
