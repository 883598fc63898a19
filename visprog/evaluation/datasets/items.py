"""The questions of a data set, and seeded samples of them."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import InputError, choices_hint
from ...values import Box, Scene
from ..clevr import convert_program, scene_from_clevr

_HALVES = ("tuning", "held-out")


@dataclass(frozen=True, slots=True)
class Item:
    """A question and its images. Every later field serves scoring, or a run labelled oracle."""

    id: str
    question: str
    images: tuple[str, ...]
    answer: str | None = None  # None in a test split
    type: str = "all"
    group: str | None = None  # items that share a sentence are sampled, and judged consistent, together
    program: str | Sequence[Mapping[str, Any]] | None = None  # text, or CLEVR's functional form
    scene: Path | Mapping[str, Any] | None = None  # a scene graph file, or CLEVR's record
    objects: tuple[str, ...] = ()  # the annotated classes that the question is about
    references: tuple[str, ...] = ()  # explanations to compare with
    answers: tuple[str, ...] = ()  # what each of several people answered, as in VQA
    target: tuple[Box, ...] | None = None  # the one box that answers it; empty when the thing is absent
    instances: tuple[Box, ...] | None = None  # every box that it counts

    def gold_program(self) -> str | None:
        if self.program is None or isinstance(self.program, str):
            return self.program
        return convert_program(self.program, self.question)

    def true_scene(self) -> Scene | None:
        if self.scene is None:
            return None
        return Scene.open(self.scene) if isinstance(self.scene, Path) else scene_from_clevr(self.scene)


def sample(items: Sequence[Item], limit: int | None, seed: int) -> list[Item]:
    """`limit` items, or just enough whole groups to reach it, in their own order.

    The draw depends on ids alone, so a larger limit keeps every item of a smaller one.
    """
    if limit is None or limit >= len(items):
        return list(items)
    groups = grouped(items, [item.group or item.id for item in items])
    chosen: set[str] = set()
    for key in sorted(groups, key=lambda key: seeded(seed, key)):
        if len(chosen) >= limit:
            break
        chosen.update(item.id for item in groups[key])
    return [item for item in items if item.id in chosen]


def half_of(items: Sequence[Item], half: str | None) -> list[Item]:
    """The photos go to the two halves by turns, in the order of the file, each with all its questions.

    The photos of one item, and of one group, stay together. An item that joins the halves is in neither.
    """
    if half is None:
        return list(items)
    if half not in _HALVES:
        raise InputError(f"There is no half '{half}'. {choices_hint(half, _HALVES)}")
    turns = itertools.cycle(_HALVES)
    placed: dict[object, str] = {}
    chosen = []
    for item in items:
        parts = [*item.images, ("group", item.group)] if item.group else item.images
        halves = {placed[part] for part in parts if part in placed} or {next(turns)}
        if len(halves) == 1:
            placed |= dict.fromkeys(parts, *halves)
        if halves == {half}:
            chosen.append(item)
    return chosen


def seeded(seed: int, key: str) -> int:
    """A number that is the same on every machine and Python version."""
    return int.from_bytes(hashlib.sha256(f"{seed} {key}".encode(errors="replace")).digest()[:8])


def by_image(items: Sequence[Item]) -> list[Item]:
    """The items with those of one image together, so that its encodings are still in memory."""
    return [item for group in grouped(items, [item.images for item in items]).values() for item in group]


def grouped(things: Iterable[Any], keys: Iterable[Any]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, thing in zip(keys, things, strict=True):
        groups[key].append(thing)
    return dict(groups)
