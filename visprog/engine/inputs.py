"""The images of a run, under the names that programs know them by."""

from collections.abc import Mapping, Sequence

from ..errors import InputError
from ..language import input_names
from ..limits import MAX_IMAGES
from ..values import Image, ImageSource, Scene, Video
from ..values.video.footage import is_video


def open_inputs(sources: Sequence[ImageSource | Image]) -> dict[str, Image]:
    """One image as `image`, two as `left` and `right`, or more by number, each its own original."""
    check_image_count(len(sources))
    if len(sources) > 1 and any(map(is_video, sources)):
        raise InputError("A video must be the only input. For several, use `visprog batch`.")
    images = (Video.open(each) if is_video(each) else Image.open(each) for each in sources)
    return {name: image.as_input(name) for name, image in zip(input_names(len(sources)), images, strict=True)}


def check_image_count(count: int) -> None:
    if not 1 <= count <= MAX_IMAGES:
        raise InputError(f"Give from 1 to {MAX_IMAGES} images, not {count}. For more, use `visprog batch`.")


def check_scene(scene: Scene | None, inputs: Mapping[str, Image]) -> None:
    if scene and (len(inputs) > 1 or any(map(is_video, inputs.values()))):
        raise InputError("A scene graph describes one image. Give one image, or no scene graph.")
