"""An explanation: text whose noun phrases point at objects."""

from dataclasses import dataclass

from ..trace import ObjectRecord
from .facts.claims import Claim


@dataclass(frozen=True)
class Span:
    """A run of text. A noun phrase has the ids of the objects that it names."""

    text: str
    objects: tuple[str, ...] = ()


@dataclass(frozen=True)
class Explanation:
    spans: tuple[Span, ...]
    cited: tuple[ObjectRecord, ...] = ()  # the objects that the spans name, each once
    claims: tuple[Claim, ...] = ()  # what the text says that a true scene can confirm or refute

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)
