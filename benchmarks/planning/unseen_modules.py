"""Ten modules that the planner never saw, and four requests for each. They are planned, never run."""

from collections.abc import Callable
from typing import Any

from visprog import INPUT, Image, Module, Object, Objects, module

MODULES: list[Module] = []
REQUESTS: dict[str, str] = {}


def _unseen(examples: dict[str, str], requests: dict[str, str]) -> Callable[[Callable[..., Any]], None]:
    REQUESTS.update(requests)
    return lambda function: MODULES.append(module(examples=examples)(function))


@_unseen(
    {
        "What does the QR code say?": "decode_qr()",
        "Is the QR code a link to example.org?": 'decode_qr() == "example.org"',
    },
    {
        "Scan the QR code.": "decode_qr()",
        "where does this qr code lead": "decode_qr()",
        "Decode the QR for me, please": "decode_qr()",
        "Does the QR code say hello?": 'decode_qr() == "hello"',
    },
)
def decode_qr(image: Image = INPUT) -> str:
    """The text in a QR code."""
    raise NotImplementedError


@_unseen(
    {
        "How bright is the photo?": "brightness(image)",
        "Is the lamp brighter than the window?": 'brightness(find("lamp")) > brightness(find("window"))',
    },
    {
        "How bright is the screen?": 'brightness(find("screen"))',
        "What's the brightness of this picture?": "brightness(image)",
        "Is the sky brighter than the road?": 'brightness(find("sky")) > brightness(find("road"))',
        "Is the brightness of the image above 0.5?": "brightness(image) > 0.5",
    },
)
def brightness(target: Image | Object) -> float:
    """How light it is, from 0 to 1."""
    raise NotImplementedError


@_unseen(
    {
        "How many tomatoes are ripe?": 'count(ready_to_pick(find("tomato")))',
        "Is there a ripe mango?": 'exists(ready_to_pick(find("mango")))',
        "Mark the ripe figs.": 'tag(ready_to_pick(find("fig")))',
    },
    {
        "Count the ripe strawberries.": 'count(ready_to_pick(find("strawberry")))',
        "Are any of the bananas ripe?": 'exists(ready_to_pick(find("banana")))',
        "Draw boxes round the ripe apples": 'tag(ready_to_pick(find("apple")))',
        "Are there at least 3 ripe peaches?": 'count(ready_to_pick(find("peach"))) >= 3',
    },
)
def ready_to_pick(objects: Objects) -> Objects:
    """The fruit that is ripe."""
    raise NotImplementedError


@_unseen(
    {
        "What pose is the dancer in?": 'body_pose(find("dancer"))',
        "Is the goalkeeper's pose crouching?": 'body_pose(find("goalkeeper")) == "crouching"',
    },
    {
        "What is the pose of the woman?": 'body_pose(find("woman"))',
        "Which pose is the leftmost gymnast in?": 'body_pose(leftmost(find("gymnast")))',
        "Is the boy's pose standing?": 'body_pose(find("boy")) == "standing"',
        "Give the pose of each athlete.": '[body_pose(x) for x in find("athlete")]',
    },
)
def body_pose(target: Object) -> str:
    """A person's posture."""
    raise NotImplementedError


@_unseen(
    {"Add a vignette.": "vignette(0.5)", "Darken the corners with strength 0.8": "vignette(0.8)"},
    {
        "Put a vignette on this photo": "vignette(0.5)",
        "Vignette, strength 0.3.": "vignette(0.3)",
        "Can you darken the corners?": "vignette(0.5)",
        "apply a 0.9 vignette": "vignette(0.9)",
    },
)
def vignette(strength: float, image: Image = INPUT) -> Image:
    """Darkens the corners."""
    raise NotImplementedError


@_unseen(
    {
        "Is the vase symmetrical?": 'is_mirrored(find("vase"))',
        "Is the largest arch symmetric?": 'is_mirrored(largest(find("arch")))',
    },
    {
        "Is this butterfly symmetric?": 'is_mirrored(find("butterfly"))',
        "Check the symmetry of the logo.": 'is_mirrored(find("logo"))',
        "The building is symmetrical.": 'is_mirrored(find("building"))',
        "Are all the windows symmetrical?": 'all(is_mirrored(x) for x in find("window"))',
    },
)
def is_mirrored(target: Object) -> bool:
    """Whether it has left-right symmetry."""
    raise NotImplementedError


@_unseen(
    {
        "How deep is the tread on the tyre?": 'tread_mm(find("tyre"))',
        "Is the left tyre's tread under 2 mm?": 'tread_mm(leftmost(find("tyre"))) < 2',
    },
    {
        "Measure the tread depth of this tyre.": 'tread_mm(find("tyre"))',
        "Does the tyre have more than 4 mm of tread?": 'tread_mm(find("tyre")) > 4',
        "How much tread is on the rightmost tyre?": 'tread_mm(rightmost(find("tyre")))',
        "tread depth for each tyre": '[tread_mm(x) for x in find("tyre")]',
    },
)
def tread_mm(target: Object) -> float:
    """The depth of a tyre's tread."""
    raise NotImplementedError


@_unseen(
    {
        "How many white pawns are on the board?": 'count(chess_pieces("white", "pawn"))',
        "Does black still have a queen?": 'exists(chess_pieces("black", "queen"))',
    },
    {
        "How many black knights are left?": 'count(chess_pieces("black", "knight"))',
        "Is there a white rook on the board?": 'exists(chess_pieces("white", "rook"))',
        "Count the black pawns": 'count(chess_pieces("black", "pawn"))',
        "Are there more white pawns than black pawns?": (
            'count(chess_pieces("white", "pawn")) > count(chess_pieces("black", "pawn"))'
        ),
    },
)
def chess_pieces(side: str, piece: str, image: Image = INPUT) -> Objects:
    """The chess pieces of one side and kind: pawn, knight, bishop, rook, queen or king."""
    raise NotImplementedError


@_unseen(
    {"How cloudy is it?": "oktas()", "Is the cloud cover below 3?": "oktas() < 3"},
    {
        "What's the cloud cover?": "oktas()",
        "How much of the sky is cloud?": "oktas()",
        "Is cloud cover at least 6?": "oktas() >= 6",
        "rate the cloudiness": "oktas()",
    },
)
def oktas(image: Image = INPUT) -> int:
    """Cloud cover, in eighths of the sky."""
    raise NotImplementedError


@_unseen(
    {
        "Watermark it with DRAFT.": 'stamp("DRAFT")',
        "Blur the faces and add the watermark Acme": 'stamp("Acme", blur(faces()))',
    },
    {
        "Add a watermark that says SAMPLE.": 'stamp("SAMPLE")',
        "watermark: confidential": 'stamp("confidential")',
        "Please watermark this with Studio North": 'stamp("Studio North")',
        "Erase the bin and add the watermark Proof": 'stamp("Proof", erase(find("bin")))',
    },
)
def stamp(words: str, image: Image = INPUT) -> Image:
    """Adds a watermark."""
    raise NotImplementedError
