"""One JPEG of a run, drawn from its trace: the edited image, or the inputs with objects marked."""

import base64
import io
import math
from collections.abc import Sequence

import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from ..explanations import explain, first_sightings
from ..trace import ImageValue, ObjectRecord, ObjectsValue, Trace
from ..values import Box
from .privacy import concealed, results
from .shapes import path

_COLOURS = ("#22c3f2", "#ffb01f", "#ff6fb5", "#4fd66d", "#b494ff", "#ff7d54", "#2fdcc4", "#dbe04a")
_SMALLEST_SIDE = 480  # so that a label fits on a tiny image
_THUMBNAIL_SIDE = 300
_GAP = 12


def marked_picture(trace: Trace) -> bytes:
    """With the objects that the explanation names, or else those of the last step that had any."""
    sets = [step.output.items for step in trace.by_name.values() if isinstance(step.output, ObjectsValue)]
    objects = list(explain(trace).cited) or next((items for items in reversed(sets) if items), [])
    first = first_sightings(trace)
    objects = [item.model_copy(update={"score": first.get(item.id, item).score}) for item in objects]
    return _jpeg(_sheet(trace, objects, small=False), quality=88)


def thumbnail(trace: Trace, objects: Sequence[ObjectRecord]) -> bytes:
    """Small, and without labels."""
    sheet = _sheet(trace, objects, small=True)
    sheet.thumbnail((_THUMBNAIL_SIDE * 4 // 3, _THUMBNAIL_SIDE))
    return _jpeg(sheet, quality=50)


def _sheet(trace: Trace, objects: Sequence[ObjectRecord], small: bool) -> PIL.Image.Image:
    trace = concealed(trace)
    inputs = [*trace.inputs.values()]
    images = results(trace) or inputs
    panels = [_panel(trace, image, objects if image in inputs else [], small) for image in images]
    if len(panels) > 2:
        for panel in panels:
            panel.thumbnail((_SMALLEST_SIDE, _SMALLEST_SIDE))
    across = math.ceil(math.sqrt(len(panels)))
    width, height = (max(panel.size[side] for panel in panels) + _GAP for side in (0, 1))  # of a cell
    size = across * width - _GAP, math.ceil(len(panels) / across) * height - _GAP
    sheet = PIL.Image.new("RGB", size, "white")
    for n, panel in enumerate(panels):
        sheet.paste(
            panel, (n % across * width, n // across * height), panel if panel.mode == "RGBA" else None
        )
    return sheet


def _panel(trace: Trace, image: ImageValue, objects: Sequence[ObjectRecord], small: bool) -> PIL.Image.Image:
    picture = trace.pictures[image.picture]
    pixels = PIL.Image.open(io.BytesIO(base64.b64decode(picture.data.partition(",")[2])))
    left, top, right, bottom = picture.box
    x0, y0, x1, y1 = image.box
    across, down = pixels.width / (right - left), pixels.height / (bottom - top)
    longer = max(x1 - x0, y1 - y0)
    scale = min(across, _THUMBNAIL_SIDE / longer) if small else max(across, down, _SMALLEST_SIDE / longer)
    part = Box((x0 - left) * across, (y0 - top) * down, (x1 - left) * across, (y1 - top) * down)
    size = max(round((x1 - x0) * scale), 1), max(round((y1 - y0) * scale), 1)
    # Rounding can put an edge just outside the picture, which Pillow refuses.
    panel = pixels.resize(size, PIL.Image.Resampling.BILINEAR, part & Box(0, 0, *pixels.size))
    labels = list(dict.fromkeys(item.label for item in objects))
    for item in objects:
        if trace.pictures[item.picture].slot == picture.slot:
            corners = path(trace, item).box if item.spans else item.box
            box = [(value - origin) * scale for value, origin in zip(corners, (x0, y0, x0, y0), strict=True)]
            colour = _COLOURS[labels.index(item.label) % len(_COLOURS)]
            PIL.ImageDraw.Draw(panel).rectangle(box, outline=colour, width=2 if small else 3)
            if not small:
                _write(panel, f"{item.label[:40]} {item.score:.0%}", box, colour)
    return panel


def _write(panel: PIL.Image.Image, text: str, box: Sequence[float], colour: str) -> None:
    draw = PIL.ImageDraw.Draw(panel)
    font = PIL.ImageFont.load_default(max(panel.size) // 55 + 4)  # Pillow's own, so no system font is needed
    _, _, width, height = draw.textbbox((0, 0), text, font)
    x, y = max(min(box[0], panel.width - width - 6), 0), max(box[1] - height - 4, 0)
    draw.rectangle((x, y, x + width + 6, y + height + 4), fill=colour)
    draw.text((x + 3, y + 1), text, "black", font)


def _jpeg(sheet: PIL.Image.Image, quality: int) -> bytes:
    buffer = io.BytesIO()
    sheet.save(buffer, "jpeg", quality=quality, optimize=True)
    return buffer.getvalue()
