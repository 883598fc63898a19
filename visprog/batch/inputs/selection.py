"""Which files are inputs. What is left out is counted, and said once at the end."""

import contextlib
import fnmatch
import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePath

from ...values import IMAGE_SUFFIXES
from ...values.loading.raw import INSTALL_RAW, RAW_SUFFIXES, can_develop
from ...values.loading.refusals import IMAGE_SIGNATURE
from ...values.loading.video import VIDEO_SUFFIXES

log = logging.getLogger("visprog")

MEDIA_SUFFIXES = IMAGE_SUFFIXES | RAW_SUFFIXES | VIDEO_SUFFIXES
Stem = tuple[str, str]  # a folder, and a name in it without its suffix

# Other names that begin with a dot are passed over as hidden.
_LITTER = re.compile(
    r"""
    @eaDir | @tmp | @sharebin | \#recycle | \#snapshot | SYNO(PHOTO|FILE)_THUMB.*      # Synology
    | @Recycle | @Recently-Snapshot | @Transcode | \.?@__thumb | ~snapshot               # QNAP, NetApp
    | \$RECYCLE\.BIN | RECYCLER | System\ Volume\ Information | FOUND\.\d{3}             # Windows
    | (eh)?thumbs\.db | desktop\.ini | AlbumArt(Small|_\{.*)\.jpg
    | __MACOSX | \._.* | \.AppleDouble | Network\ Trash\ Folder | Temporary\ Items       # macOS
    | lost\+found | LOST\.DIR | \.Trash(es|-\d+|ed-.*)? | \.thumbnails                   # Linux, Android
    | THMBNL | .*\.lrdata                                                                # Sony, Lightroom
    | visprog-runs                                                                       # our pages
    """,
    re.VERBOSE | re.IGNORECASE,
)
# A camera's thumbnail, a backup or half a download is an image, but not another photo.
_COPY = re.compile(
    r".*(\.(thm|bak|old|orig|tmp|part|partial|crdownload|download)|_original|~)", re.IGNORECASE
)

LITTER = "what a system or device left in the folders"
EXCLUDED = "what is excluded"
A_COPY = "thumbnails, backups and unfinished downloads"
UNLISTED = "folders that cannot be read"
NOT_AN_IMAGE = "what is not an image"
RAW_TWIN = "the raw file of a photo that is also there as a JPEG or HEIC"
LIVE_PHOTO = "the short clip of a Live Photo"
RAW_UNREAD = "raw files, which need the 'raw' extra"


class Selection:
    def __init__(self, root: str, exclude: Mapping[str, str | None]) -> None:
        """`exclude` has each pattern with its `spelled_path`."""
        self.root, self._root = root, os.path.join(root, "")
        self._patterns = {
            pattern: (_compiled(PurePath(os.path.expanduser(pattern)).as_posix()), whole and _compiled(whole))
            for pattern, whole in exclude.items()
        }
        self._unused = set(exclude)
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def leaves_out(self, path: str) -> bool:
        """For a file or folder. Only names below the root count, so a bin can be searched by naming it."""
        if litter := next(filter(_LITTER.fullmatch, self._below(path).split(os.sep)), None):
            self.pass_over(LITTER, litter)
        return bool(litter) or self.excludes(path)

    def excludes(self, path: str) -> bool:
        """A pattern matches a name, or a path from the root or the current folder, and all that is below."""
        if not self._patterns:
            return False
        below = PurePath(self._below(path))
        names = [*below.parts, *(each.as_posix() for each in (below, *below.parents[:-1]))]
        whole = [each.as_posix() for each in (PurePath(path), *PurePath(path).parents)]
        matched = {
            pattern
            for pattern, (relative, absolute) in self._patterns.items()
            if any(map(relative.match, names)) or (absolute and any(map(absolute.match, whole)))
        }
        if matched:
            self._unused -= matched
            self.pass_over(EXCLUDED, path)
        return bool(matched)

    def is_readable(self, path: str) -> bool:
        """For a file that was found in a folder: by its suffix, or failing that by its first bytes."""
        special = not os.path.isfile(path) and os.path.exists(path)  # reading a pipe could wait for ever
        if not special and suffix_of(path) in MEDIA_SUFFIXES:
            return True
        is_image = not special and _begins_like_an_image(path)
        if not is_image or _COPY.fullmatch(path):
            self.pass_over(A_COPY if is_image else NOT_AN_IMAGE, path)
            return False
        return True

    def unwanted_raw(self, paths: dict[str, bool], photos: Callable[[], set[Stem]]) -> Iterator[str]:
        """The raw files to leave out. `paths` says of each file whether it was named outright."""
        developed = can_develop()
        for path, named in paths.items():
            if suffix_of(path) in RAW_SUFFIXES:
                twin = stem_of(path) in photos()
                if twin or not (developed or named):
                    self.pass_over(RAW_TWIN if twin else RAW_UNREAD, path)
                    yield path

    def _below(self, path: str) -> str:
        return (path + os.sep).removeprefix(self._root)[:-1]

    def pass_over(self, reason: str, path: str) -> None:
        self._counts[reason] += 1
        self._examples.setdefault(reason, os.path.basename(path))

    @property
    def passed_over(self) -> list[dict[str, str | int]]:
        return [
            {"reason": r, "count": count, "example": self._examples[r]} for r, count in self._counts.items()
        ]

    def report(self, aloud: bool) -> None:
        """A batch's summary says what was passed over, so there only the faults are said `aloud`."""
        for reason, count in self._counts.items():
            which = self._examples[reason] + (f" and {count - 1:,} more" if count > 1 else "")
            if reason == RAW_UNREAD:  # these are photos, so the results are incomplete
                log.warning("Passed over %s: %s. %s", reason, which, INSTALL_RAW)
            elif aloud:
                log.info("Passed over %s: %s.", reason, which)
        for pattern in sorted(self._unused):
            log.warning("--exclude %s matches no input.", pattern)


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def stem_of(path: str) -> Stem:
    folder, name = os.path.split(path)
    return folder, os.path.splitext(name)[0].lower()


def photo_stems(paths: Iterable[str]) -> set[Stem]:
    """Those of the files that a camera may have written beside a raw file or a short clip."""
    return {stem_of(path) for path in paths if suffix_of(path) in (".jpg", ".jpeg", ".heic", ".heif", ".hif")}


def spelled_path(pattern: str) -> str | None:
    """A pattern with a slash may also be a path from the current folder."""
    is_path = os.sep in pattern.rstrip(os.sep) or "/" in pattern.rstrip("/")
    whole = PurePath(os.path.abspath(os.path.expanduser(pattern))).as_posix()
    return whole if is_path and not pattern.startswith("*") else None


def _compiled(glob: str) -> re.Pattern[str]:
    """Capitals do not count, since cameras write .JPG."""
    spellings = {glob, glob.replace("**/", "")}  # `**/` may stand for no folder at all
    either = [*map(fnmatch.translate, spellings), re.escape(glob) + r"\Z"]  # a name may hold brackets
    return re.compile("|".join(either), re.IGNORECASE)


def _begins_like_an_image(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return bool(re.match(IMAGE_SIGNATURE, file.read(32), re.DOTALL))
    return False
