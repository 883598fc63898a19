"""What a running module can ask of the runtime, and tell it."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from ..concepts import Concepts
from ..values import Domain, Image, Object, Scalar, Scene, Zone
from . import roles
from .roles import Reading


class Context(Protocol):
    """Given to a module that has a parameter of this type. Each model loads when it is first called."""

    domain: Domain | None
    scene: Scene | None  # when set, it stands in for perception
    effort: str  # fast, normal or thorough
    concepts: Concepts  # what was taught, by name
    zones: Mapping[str, Zone]  # by name; a module that reads them must declare cache=False
    hiding: bool  # the program conceals something, so a miss is worse than a false find

    llm: roles.LLM
    detector: roles.Detector
    open_detector: roles.OpenDetector
    segmenter: roles.Segmenter
    matcher: roles.Matcher
    vqa: roles.VQA
    vlm: roles.VLM
    features: roles.Features
    entailment: roles.Entailment
    depth: roles.Depth
    faces: roles.Faces
    inpainter: roles.Inpainter
    ocr: roles.OCR

    def has(self, role: str) -> bool:
        """Whether a back end is configured for an optional role, such as "depth"."""

    def backend(self, role: str) -> str:
        """The name of the model that fills a role, or else of its back end; "" if it has none."""

    def note(self, message: str, caveat: bool = False) -> None:
        """Tell the reader something, such as that a fallback was used. A caveat is said with the answer."""

    def words(
        self,
        image: Image,
        lines: Sequence[Reading],
        used: Sequence[Reading] = (),
        runner_up: Sequence[Reading] = (),
    ) -> None:
        """Show the text that was read in an image, in its own pixels, and which lines the result rests on."""

    def doubt(self, item: Object, reason: str, hidden: bool = False) -> None:
        """Say that the step could not judge an object. An answer that hangs on it is unsure.

        In an edit that hides, what was to be hidden may be here: unless it was `hidden`, a person must look.
        """

    def observe(self, item: Object, attribute: str, value: str, probability: float) -> None:
        """Add an attribute of an object to the scene graph."""

    def relate(self, subject: Object, relation: str, other: Object, probability: float) -> None:
        """Add a relation between two objects to the scene graph."""

    def tabulate(self, title: str, rows: Sequence[Mapping[str, Scalar]]) -> None:
        """Show a table in the step's part of the report."""
