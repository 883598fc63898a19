"""The images of a run, under the names that programs know them by."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..errors import InputError
from ..language import input_names
from ..limits import MAX_IMAGES
from ..values import Image, ImageSource, Scene


def open_inputs(sources: Sequence[ImageSource | Image]) -> dict[str, Image]:
    """One image as `image`, two as `left` and `right`, or more by number, each its own original."""
    check_image_count(len(sources))
    inputs = {}
    for name, source in zip(input_names(len(sources)), sources, strict=True):
        image = Image.open(source)
        fresh = image.slot == name and image.original is image
        inputs[name] = image if fresh else replace(image, offset=(0, 0), slot=name, _original=None)
    return inputs


def check_image_count(count: int) -> None:
    if not 1 <= count <= MAX_IMAGES:
        raise InputError(f"Give from 1 to {MAX_IMAGES} images, not {count}. For more, use `visprog batch`.")


def check_scene(scene: Scene | None, inputs: Mapping[str, Image]) -> None:
    if scene and len(inputs) > 1:
        raise InputError("A scene graph describes one image. Give one image, or no scene graph.")
