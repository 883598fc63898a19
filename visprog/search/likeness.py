"""Searching by an example: the objects whose looks are like those of one object in one photo."""

import json
from dataclasses import replace
from importlib.resources import files

import numpy as np

from ..engine import Engine
from ..errors import InputError
from ..planner import Plan
from ..registry import module
from ..registry.roles import Look, OpenDetector
from ..runtime import Models
from ..values import Box, Image, ImageSource, Objects, sigmoid
from ..values.geometry import BoxLike, overlaps, suppress
from .cues import Cue
from .question import plan_search

Example = tuple[ImageSource | Image, BoxLike | None]  # a photo, and the box of an object in it

_PHRASE = "look-alike"
_SAME_IOU = 0.3  # between two boxes of one object
_NEARLY_BEST = 0.8  # of the best overlap with the given box
_MOST_CANDIDATES = 50


def plan_likeness(engine: Engine, example: Example) -> tuple[Engine, Plan, Cue]:
    """An engine with the same models and one more module, and the program that calls it."""
    photo = engine.models.open(example[0])
    vector, name = example_vector(engine.models, photo, example[1])
    fit = json.loads((files(__package__) / "likeness.json").read_text("utf-8"))

    @module(
        planned=False,
        replay=True,
        cache=False,
        says=_PHRASE,
        step="find the objects that look like the example",
    )
    def like_example(image: Image, open_detector: OpenDetector) -> Objects:
        """The objects that look like the example."""
        (look,) = open_detector.look([image])
        assert look
        logits = fit["slope"] * look.logits(vector) + fit["bias"]
        best = suppress(look.xyxy, logits, _SAME_IOU)[:_MOST_CANDIDATES]
        found = Objects.from_boxes(image, look.xyxy[best], _PHRASE, list(sigmoid(logits[best])))
        return replace(found, pooled=True)  # the fit is of a photo's best box, so faint ones must not add up

    declared = [like_example, *engine.registry.backends.values()]
    own = Engine(engine.settings, modules=declared, backends=engine.models.given)
    own.models.loaded = engine.models.loaded
    question = f"Is there anything like the {name} in {photo.name}?"
    plan = replace(plan_search(own, None, "like_example(image)"), question=question)
    return own, plan, Cue({name: True}, [name], vector)


def example_vector(models: Models, photo: Image, box: BoxLike | None) -> tuple[np.ndarray, str]:
    """What stands in for a phrase's vector, and the object's everyday name.

    It is half the object's own embedding, and half that of its name, which carries across poses.
    """
    (look,) = models.call("open_detector", "look", [photo])
    if look is None:
        model = models.name("open_detector")
        raise InputError(f"{model} must be told what to find, so --like cannot use it. Leave out --model.")
    if box is not None and not (box := Box(*box) & photo.box).area:
        size = f"{photo.width} by {photo.height}"
        raise InputError(f"The box lies outside {photo.name}, which is {size}. Give X0,Y0,X1,Y1 in pixels.")
    row = _main_object(look) if box is None else _at(look, box)
    if row is None and box is not None:  # it is too small or faint to be seen from afar
        close = photo.crop(box.scaled(2))
        (look,) = models.call("open_detector", "look", [close])
        row = _at(look, close.local(box))
    if row is None:
        place, fix = ("that box of ", "Make it fit the object") if box else ("", "Give PHOTO:X0,Y0,X1,Y1")
        raise InputError(f"No object was found in {place}{photo.name}. {fix}.")
    own, name = look.vectors[row], look.names[row]
    return (
        (own + models.call("open_detector", "embed_phrases", [name])[0]) / 2 if name else own
    ), name or "object"


def _main_object(look: Look) -> int | None:
    """The one that is most clearly something, and large."""
    sides = np.sqrt((look.xyxy[:, 2:] - look.xyxy[:, :2]).prod(1))
    return int((sides * sigmoid(look.salience)).argmax()) if len(sides) else None


def _at(look: Look, box: Box) -> int | None:
    fits = overlaps(look.xyxy, np.array([box]))[0][:, 0]
    if fits.max(initial=0) < _SAME_IOU:
        return None
    return int(np.where(fits >= _NEARLY_BEST * fits.max(), look.salience, -np.inf).argmax())
