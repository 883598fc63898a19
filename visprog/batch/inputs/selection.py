"""Which files are inputs. What is left out is counted, and said once at the end."""

import contextlib
import fnmatch
import logging
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from ...values import IMAGE_SIGNATURE, IMAGE_SUFFIXES
from ...values.loading.raw import INSTALL_RAW, RAW_SUFFIXES
from ...values.loading.video import VIDEO_SUFFIXES
from ..items import Row
from ..output.summary import listed

log = logging.getLogger("visprog")

MEDIA_SUFFIXES = IMAGE_SUFFIXES | RAW_SUFFIXES | VIDEO_SUFFIXES
_RUNS = "visprog-runs"  # the jobs that were started in the page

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
    """,
    re.VERBOSE | re.IGNORECASE,
)
# A camera's thumbnail, a backup or half a download is an image, but not another photo.
_COPY = re.compile(
    r".*(\.(thm|bak|old|orig|tmp|part|partial|crdownload|download)|_original|~)", re.IGNORECASE
)

RAW_UNREAD = "raw files, which need the 'raw' extra"


class Selection:
    def __init__(self, root: str, exclude: Mapping[str, str | None]) -> None:
        self.root, self._real_root = root, real_path(root)
        self._patterns = {
            pattern: (_compiled(os.path.expanduser(pattern)), whole and _compiled(whole, real_path(whole)))
            for pattern, whole in exclude.items()
        }
        self._unused = set(exclude)
        self.passed_over: dict[str, Row] = {}  # by reason

    def leaves_out(self, path: str) -> bool:
        """For a file or folder. Only names below the root count, so a bin can be searched by naming it."""
        names = self._below(path).split(os.sep)
        if litter := next(filter(_LITTER.fullmatch, names), None):
            self.pass_over("what a system or device left in the folders", litter)
        return bool(litter) or _RUNS in names or self.excludes(path)

    def excludes(self, path: str) -> bool:
        """A pattern matches a name, or a path from the root or the current folder, and all that is below.

        What a link leads to counts as well as the link.
        """
        if not self._patterns:
            return False
        real = real_path(path)
        below = {_plain(self._below(path))}
        if PurePath(real).is_relative_to(self._real_root):
            below.add(_plain(os.path.relpath(real, self._real_root)))
        names = [name for each in below for name in (*each.parts, *_leading_to(each))]
        whole = [name for each in {path, real} for name in _leading_to(_plain(each))]
        matched = {
            pattern
            for pattern, (relative, absolute) in self._patterns.items()
            if any(map(relative.match, names)) or (absolute and any(map(absolute.match, whole)))
        }
        if matched:
            self._unused -= matched
            self.pass_over("what is excluded", path)
        return bool(matched)

    def is_readable(self, path: str) -> bool:
        """For a file that was found in a folder: by its suffix, or failing that by its first bytes."""
        special = not os.path.isfile(path) and os.path.exists(path)  # reading a pipe could wait for ever
        if not special and suffix_of(path) in MEDIA_SUFFIXES:
            return True
        if special or not _begins_like_an_image(path):
            self.pass_over("what is not an image", path)
        elif _COPY.fullmatch(path):
            self.pass_over("thumbnails, backups and unfinished downloads", path)
        else:
            return True
        return False

    def _below(self, path: str) -> str:
        return (path + os.sep).removeprefix(os.path.join(self.root, ""))[:-1]

    def pass_over(self, reason: str, path: str) -> None:
        first = {"reason": reason, "count": 0, "example": os.path.basename(path)}
        self.passed_over.setdefault(reason, first)["count"] += 1

    def report(self, aloud: bool) -> None:
        """A batch's summary says what was passed over, so there only the faults are said `aloud`."""
        for reason, each in self.passed_over.items():
            which = listed([each["example"]], each["count"], 1)
            if reason == RAW_UNREAD:  # these are photos, so the results are incomplete
                log.warning("Passed over %s: %s. %s", reason, which, INSTALL_RAW)
            elif aloud:
                log.info("Passed over %s: %s.", reason, which)
        for pattern in sorted(self._unused):
            log.warning("--exclude %s matches no input.", pattern)


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def exclusions(patterns: Sequence[str]) -> dict[str, str | None]:
    """Each pattern, with the whole path that it spells from the current folder if it has a slash."""

    def whole(pattern: str) -> str | None:
        is_path = "/" in pattern.replace(os.sep, "/").rstrip("/") and not pattern.startswith("*")
        return PurePath(os.path.abspath(os.path.expanduser(pattern))).as_posix() if is_path else None

    return {each: whole(each) for each in ([patterns] if isinstance(patterns, str) else patterns) if each}


def real_path(path: str | PurePath) -> str:
    try:
        return os.path.realpath(path)
    except ValueError:  # no file can have that name, as the item's row will say
        return str(path)


def _compiled(*globs: str) -> re.Pattern[str]:
    """Capitals do not count, since cameras write .JPG. Brackets may also be part of a name."""
    plain = [_plain(each).as_posix() for each in globs]
    spellings = {*plain, *(each.replace("**/", "") for each in plain)}  # `**/` may stand for no folder at all
    either = [*map(fnmatch.translate, spellings), *(re.escape(each) + r"\Z" for each in plain)]
    return re.compile("|".join(either), re.IGNORECASE)


def _plain(path: str) -> PurePath:
    """A Mac may store an accent apart from its letter, where a keyboard gives them as one."""
    return PurePath(unicodedata.normalize("NFC", path))


def _leading_to(path: PurePath) -> list[str]:
    return [each.as_posix() for each in (path, *path.parents[:-1])]


def _begins_like_an_image(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return bool(re.match(IMAGE_SIGNATURE, file.read(32), re.DOTALL))
    return False
