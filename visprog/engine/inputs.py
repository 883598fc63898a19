"""The images of a run, under the names that programs know them by."""

from collections.abc import Mapping, Sequence

from ..errors import InputError
from ..language import input_names
from ..values import Image, ImageSource, Scene


def open_inputs(sources: Sequence[ImageSource | Image]) -> dict[str, Image]:
    """One image as `image`, or two as `left` and `right`, each its own original."""
    check_image_count(len(sources))
    inputs = {}
    for name, source in zip(input_names(len(sources)), sources, strict=True):
        image = Image.open(source)
        fresh = image.slot == name and image.original is image
        inputs[name] = (
            image if fresh else Image(image.array, image.name, image.notes, alpha=image.alpha, slot=name)
        )
    return inputs


def check_image_count(count: int) -> None:
    if count not in (1, 2):
        raise InputError(f"Give one image or two, not {count}. For many images, use `visprog batch`.")


def check_scene(scene: Scene | None, inputs: Mapping[str, Image]) -> None:
    if scene and len(inputs) == 2:
        raise InputError("A scene graph describes one image. Give one image, or no scene graph.")
