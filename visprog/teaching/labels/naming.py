"""The names that boxes are taught under, and which of them are properties."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...concepts import name_key
from ...errors import InputError, choices_hint
from .photos import Mark, Photo

EVERY_NAME = "*"
_SAME_OBJECT = 0.6  # an IoU


def renamed(photos: Sequence[Photo], new: Mapping[str, str]) -> list[Photo]:
    """`new` maps names, or EVERY_NAME, to others. Two spellings of one name become the first."""
    known = _names(photos)
    _require(new.keys() - {EVERY_NAME}, known)
    by_key = {name_key(old): name for old, name in new.items() if old != EVERY_NAME}
    spellings: dict[tuple[str, ...], str] = {}

    def rename(old: str) -> str:
        name = by_key.get(name_key(old), new.get(EVERY_NAME, old))
        if not name_key(name):
            raise InputError(f"'{name}' cannot be a name, as it has no letter or digit. Give one with --as.")
        return spellings.setdefault(name_key(name), " ".join(name.lower().replace("_", " ").split()))

    return [
        replace(
            photo,
            marks=tuple(replace(mark, name=mark.name and rename(mark.name)) for mark in photo.marks),
            sought=None if photo.sought is None else frozenset(map(rename, photo.sought)),
        )
        for photo in photos
    ]


def with_properties(photos: Sequence[Photo], asked: Sequence[str]) -> list[Photo]:
    """Boxes named X and "not X" become the yes and no of a property.

    For a name that is `asked` to be a property and has no such opposite, every other box is a no.
    """
    known = _names(photos)
    _require(asked, known)
    opposites = {name: no for name in known for no in known if name_key(no) == name_key(f"not {name}")}
    against_all = [name for name in known if name_key(name) in map(name_key, asked) and name not in opposites]
    says = {name: (name, True) for name in (*opposites, *against_all)}
    says |= {no: (name, False) for name, no in opposites.items()}

    def converted(photo: Photo) -> Photo:
        marks = [mark for mark in photo.marks if mark.name not in says]
        for mark in (mark for mark in photo.marks if mark.name in says):
            twin = next((n for n, other in enumerate(marks) if other.box.iou(mark.box) > _SAME_OBJECT), None)
            owner = Mark("", mark.box) if twin is None else marks.pop(twin)
            marks.append(replace(owner, properties=(*owner.properties, says[mark.name])))
        noes = dict.fromkeys(against_all, False)
        marks = [replace(mark, properties=tuple((noes | dict(mark.properties)).items())) for mark in marks]
        return replace(photo, marks=tuple(marks))

    return [converted(photo) if says else photo for photo in photos]


def _names(photos: Sequence[Photo]) -> list[str]:
    return sorted({mark.name for photo in photos for mark in photo.marks if mark.name})


def _require(names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name_key(name) not in map(name_key, known):
            raise InputError(f"No box is named '{name}'. {choices_hint(name, known)}")
