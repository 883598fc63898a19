"""The roles that a module can ask for, as the protocols that back ends implement.

A back end sees each image on its own: its boxes and masks are in that image's pixels, whatever the
image was cropped from. A method whose first argument is a list returns one result for each item, and
that result depends on no other item, which lets the runtime cache items one by one.
"""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from ..errors import InputError
from ..values import Box, Image, Mask

C = TypeVar("C", bound=type)


@dataclass(frozen=True, eq=False)
class Detections:
    """Candidates down to a low score, duplicates included. Modules choose among them."""

    xyxy: np.ndarray  # candidates x 4
    scores: np.ndarray  # candidates x labels, each a probability
    labels: tuple[str, ...]
    masks: tuple[Mask | None, ...] | None = None
    threshold: float = 0.27  # for a detector that takes any phrase: the score that counts as even odds


@dataclass(frozen=True, eq=False)
class Look:
    """What an open-vocabulary detector sees before it is asked anything: boxes that any phrase can score."""

    xyxy: np.ndarray  # boxes x 4
    embeddings: np.ndarray  # boxes x channels: unit vectors, times 127, in 8 bits
    shift: np.ndarray
    scale: np.ndarray
    names: tuple[str, ...]  # the everyday name that fits each box best; "" for a mere part of something
    salience: np.ndarray  # the logit of that name
    threshold: float  # the score that counts as even odds

    @property
    def vectors(self) -> np.ndarray:
        """The embeddings as unit vectors."""
        return self.embeddings.astype(np.float32) / 127

    def logits(self, vector: np.ndarray) -> np.ndarray:
        """How well each box fits the phrase that has this vector."""
        return (self.vectors @ vector + self.shift) * self.scale


@dataclass(frozen=True, eq=False)
class Region:
    """A mask, and the segmenter's estimate of its quality from 0 to 1."""

    mask: Mask
    score: float


@dataclass(frozen=True)
class Reading:
    """A line of text in an image."""

    text: str
    box: Box
    score: float
    corners: tuple[float, ...] = ()  # of a slanted line: x and y of each, clockwise from its top left
    edges: tuple[float, ...] = ()  # where each letter starts, and the last ends, as shares of its length
    certainties: tuple[float, ...] = ()  # of each letter


class Query(NamedTuple):
    image: Image
    question: str


class Turn(NamedTuple):
    """One exchange with an LLM."""

    user: str
    assistant: str


@dataclass(frozen=True)
class Prompt:
    """A chat: `instructions`, then `core`, `nearest` and `history` in that order, then `request`."""

    request: str
    instructions: str = ""
    core: tuple[Turn, ...] = ()  # the same for many requests, so a back end may keep its KV cache
    nearest: tuple[Turn, ...] = ()  # examples that are like the request
    history: tuple[Turn, ...] = ()  # earlier turns of this conversation
    grammar: str | None = None  # GBNF that the reply should follow
    drafts: tuple[str, ...] = ()  # text that the reply may copy from, likeliest first; affects only speed
    max_tokens: int = 256
    temperature: float = 0.0
    seed: int = 0

    def messages(self) -> list[dict[str, str]]:
        """The chat as roles and contents, as chat templates and endpoints take it."""
        chat = [("system", self.instructions)] if self.instructions else []
        for user, assistant in (*self.core, *self.nearest, *self.history):
            chat += [("user", user), ("assistant", assistant)]
        chat.append(("user", self.request))
        # Lone surrogates, as from a file name that is not UTF-8, can be neither tokenised nor sent.
        return [{"role": role, "content": text.encode(errors="replace").decode()} for role, text in chat]


@dataclass(frozen=True)
class Completion:
    text: str
    truncated: bool = False  # the reply was cut off at `max_tokens`
    probability: float | None = None  # of the whole reply under the grammar, where the back end knows it
    notes: tuple[str, ...] = ()  # anything that the user should know, such as a dropped parameter


class Detector(Protocol):
    def vocabulary(self) -> tuple[str, ...] | None:
        """The classes of a closed-set detector; None for one that takes any phrase."""

    def detect(self, images: Sequence[Image], phrases: tuple[str, ...] = ()) -> list[Detections]:
        """Candidates scored against `phrases`. A closed-set detector scores its own classes instead."""


class OpenDetector(Protocol):
    """A detector that takes any phrase."""

    def look(self, images: Sequence[Image], whole: bool = False) -> list[Look | None]:
        """The likelier boxes of each image, or all if `whole`. None if the model needs the phrase first."""

    def embed_phrases(self, phrases: Sequence[str]) -> list[np.ndarray]:
        """A unit vector for each phrase, to score a look with."""

    def detect(self, images: Sequence[Image], phrases: tuple[str, ...] = ()) -> list[Detections]:
        """Candidates scored against `phrases`, for a model that gives no look."""


class Segmenter(Protocol):
    def segment(self, boxes: Sequence[Box], image: Image) -> list[Region | None]:
        """The mask of the object in each box; None where it is empty."""

    def propose(self, images: Sequence[Image]) -> list[list[Region]]:
        """Masks for everything in each image, background included, best first and without duplicates."""


class Matcher(Protocol):
    def embed_images(self, images: Sequence[Image]) -> list[np.ndarray]:
        """A unit vector for each image."""

    def embed_texts(self, texts: Sequence[str]) -> list[np.ndarray]:
        """A unit vector for each text, in the same space."""

    def logit_scale(self) -> float:
        """What a dot product of two vectors is multiplied by before a softmax."""


class VQA(Protocol):
    def answer(self, queries: Sequence[Query], top: int = 1) -> list[dict[str, float]]:
        """Up to `top` short answers to each query with their probabilities, best first."""

    def choose(self, queries: Sequence[Query], options: tuple[str, ...]) -> list[dict[str, float]]:
        """The probability of each option as the answer. They sum to 1."""


class VLM(VQA, Protocol):
    """A chat model that sees: it also reads, judges statements and writes sentences."""

    def write(self, queries: Sequence[Query], max_tokens: int = 64) -> list[Completion]:
        """A free reply to each query, which is put to the model word for word."""


class Features(Protocol):
    """Frozen image features, on which concepts are taught."""

    def patches(self, images: Sequence[Image], cells: int) -> list[np.ndarray]:
        """For each image, rows x columns x channels that cover it evenly, `cells` along its longer side."""


class LLM(Protocol):
    def complete(self, prompt: Prompt) -> Completion: ...


class Planner(Protocol):
    """A model that was trained to write programs, and does nothing else."""

    def complete(self, prompt: Prompt) -> Completion: ...


class Entailment(Protocol):
    def entail(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """For each (premise, statement), how far the premise supports the statement, from 0 to 1."""


class Depth(Protocol):
    def nearness(self, images: Sequence[Image]) -> list[np.ndarray]:
        """A map over each image, at any resolution, that is larger nearer the camera."""


class Faces(Protocol):
    def faces(self, images: Sequence[Image]) -> list[Detections]:
        """Faces, without duplicates, under the one label "face"."""


class Inpainter(Protocol):
    def inpaint(self, image: Image, mask: Mask, prompt: str) -> np.ndarray:
        """Pixels of the image's size in which the masked part shows `prompt`."""


class OCR(Protocol):
    def read(self, images: Sequence[Image]) -> list[list[Reading]]:
        """The lines of text in each image, in reading order."""


ROLES: dict[str, type] = {
    "llm": LLM,
    "planner": Planner,
    "detector": Detector,
    "open_detector": OpenDetector,
    "segmenter": Segmenter,
    "matcher": Matcher,
    "vqa": VQA,
    "vlm": VLM,
    "features": Features,
    "entailment": Entailment,
    "depth": Depth,
    "faces": Faces,
    "inpainter": Inpainter,
    "ocr": OCR,
}

# A module reaches a role as an attribute of its Context, which has these already.
_RESERVED = (
    "backend|call|concepts|domain|doubt|effort|has|hiding|note|observe|record|relate|scene|tabulate|words"
    "|zones"
)


def role(name: str) -> Callable[[C], C]:
    """Declare a Protocol class as a new role, which back ends can then fill and modules ask for."""

    def source(protocol: type) -> object:  # a plug-in file gets a new module name with each edit
        return getattr(sys.modules.get(protocol.__module__), "__file__", None)

    def declare(protocol: C) -> C:
        if re.fullmatch(_RESERVED, name) or source(ROLES.get(name, protocol)) != source(protocol):
            raise InputError(f"The name '{name}' is taken. Give the role another.")
        ROLES[name] = protocol
        return protocol

    if not (isinstance(name, str) and re.fullmatch("[a-z][a-z0-9_]*", name)):
        raise InputError(f'A role needs a name in lower case, as in @role("pose"), not {name!r}.')
    return declare
