"""Manifests: CSV, JSON Lines or plain lists of paths, as people save them."""

import contextlib
import csv
import io
import json
import logging
import os
import re
import stat
import sys
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import InputError, describe_os_error, nearest
from ...limits import MAX_TEXT_FILE_BYTES
from ...storage import read_text
from ...storage.text import decode_text
from .selection import MEDIA_SUFFIXES, suffix_of

log = logging.getLogger("visprog")

MANIFEST_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".lst", ".list"})
STANDARD_INPUT = "-"
_COLUMNS = ("id", "image", "left", "right", "question")
_IMAGE_SYNONYMS = ("images", "imagepath", "path", "file", "filename", "photo")
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)  # around text pasted from a chat
_JSON_GAP = re.compile(r"(?:[\s,\[\]]+|(?:#|//).*)*+")  # what may stand between objects, comments included
_TITLE_LINES = 50
_NEEDS = "Name the column of image paths `image`, or two columns `left` and `right`; or list paths alone."

Cells = tuple[int, Mapping[str, Any]]  # a line number, and the values by column


@dataclass(frozen=True, slots=True)
class Entry:
    line: int
    id: str | None
    images: tuple[str, ...]  # absolute; empty when the row names none
    question: str | None
    listed: bool = False  # from a plain list, which a program such as find may have written


def read_manifest(path: str) -> Iterator[Entry]:
    name = manifest_name(path)
    folder = os.getcwd() if is_piped(path) else os.path.dirname(os.path.abspath(path))
    content = _read_piped(path, name) if is_piped(path) else read_text(path, "manifest")
    if isinstance(content, list):
        yield from (Entry(n, None, (os.path.abspath(each),), None, True) for n, each in enumerate(content, 1))
        return
    text = _FENCE.sub("", content)
    is_json = re.match(r'\s*(\[\s*)?\{\s*["\'“}]', text) or path.lower().endswith(("json", "jsonl"))
    header = None if is_json else _find_header(text)
    if not is_json and not header:
        yield from _listed(text, name, folder)
        return
    for line, cells in _csv_rows(text, name, *header) if header else _json_rows(text, name):
        where = f"Line {line} of {name}"
        pair = [cells.get("left"), cells.get("right")]
        given = cells.get("image") or (pair if any(pair) else [])
        if cells.get("image") and any(pair):
            raise InputError(f"{where} has an image as well as left or right. Give one image, or a pair.")
        paths = [_text(each, where) for each in (given if isinstance(given, list) else [given])]
        images = tuple(_locate(each, folder) for each in paths if each) if all(paths) else ()
        question = _text(cells.get("question"), where)
        yield Entry(line, _text(cells.get("id"), where), images, question and " ".join(question.split()))


def is_piped(path: str) -> bool:
    return path in (STANDARD_INPUT, "/dev/stdin") or (
        os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode)
    )


def manifest_name(path: str) -> str:
    return "the list on standard input" if path == STANDARD_INPUT else f"the manifest {path}"


def _read_piped(path: str, name: str) -> str | list[str]:
    """Text, or the paths themselves when each ends in a zero byte, as from `find -print0`."""
    if path == STANDARD_INPUT and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("- stands for a list of paths on standard input. Pipe one in, or name a folder.")
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as pipe:
            data = pipe.read(MAX_TEXT_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {describe_os_error(error)}.") from error
    paths = [os.fsdecode(each) for each in data.split(b"\0")]
    # UTF-16 has zero bytes too, but no whole suffix between two of them.
    if len(data) <= MAX_TEXT_FILE_BYTES and not paths.pop() and MEDIA_SUFFIXES & set(map(suffix_of, paths)):
        return paths
    return decode_text(data, name)


def _listed(text: str, name: str, folder: str) -> Iterator[Entry]:
    """One path a line. A list that was saved from a shell has paths from the current folder."""
    lines = {n: line.strip() for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    # Windows' "Copy as path" and spreadsheets put quotes round a path.
    paths = {n: re.sub(r'^"(.*)"$', r"\1", line) for n, line in lines.items() if not line.startswith("# ")}
    if not MEDIA_SUFFIXES & set(map(suffix_of, paths.values())):
        cause = f"its first line is {next(iter(lines.values()))[:120]!r}" if lines else "it is empty"
        raise InputError(f"Found no header and no image's path in {name}: {cause}. {_NEEDS}")
    for line, written in paths.items():
        places = [_locate(written, start) for start in (folder, os.getcwd())]
        yield Entry(line, None, (next(filter(os.path.lexists, places), places[0]),), None, True)


def _csv_rows(text: str, name: str, start: int, delimiter: str, header: list[str]) -> Iterator[Cells]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # an ignored column may hold a whole file
    columns = _columns(header, f"The header of {name}")
    for cell in set(map(_plain, header)) - set(_COLUMNS):
        if "question" not in columns and nearest(cell, ["question"]) and cell.startswith("q"):
            log.warning("The column '%s' of %s is ignored. Did you mean question?", cell, name)
    lines = io.StringIO(text.split("\n", start)[-1])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            comment = cells and cells[0].startswith("# ") and not any(cells[1:])
            if any(cells[len(header) :]):
                raise InputError(
                    f"Line {line} of {name} has {len(cells)} cells, but the header has {len(header)}. "
                    f"Put double quotes around a cell that holds {delimiter!r}."
                )
            row = {column: cells[n] for column, n in columns.items() if n < len(cells)}
            repeated = all(_plain(row.get(column, "")) == _plain(header[n]) for column, n in columns.items())
            if any(row.values()) and not comment and not repeated:
                yield line, row
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Line {line} of {name} is not valid CSV: {error}. Check its quotes.") from None


def _find_header(text: str) -> tuple[int, str, list[str]] | None:
    """The header's line number, the delimiter and its cells. Titles and notes may stand above it."""
    lines = text.split("\n", _TITLE_LINES)[:_TITLE_LINES]
    found, listing = [], False
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
            if listing and len(cells) == 1:  # below a photo's path, "./images" is a folder
                continue
            names = set(map(_plain, cells))
            if names & {"image", *_IMAGE_SYNONYMS} or names >= {"left", "right"}:
                # A title can be the one word "Images", so the row with the most known columns wins.
                known = names & {*_COLUMNS, *_IMAGE_SYNONYMS}
                found.append(((len(known), len(names & set(_COLUMNS)), -number), (number, delimiter, cells)))
        listing |= suffix_of(line.strip().strip('"')) in MEDIA_SUFFIXES
    return max(found, key=lambda candidate: candidate[0])[1] if found else None


def _json_rows(text: str, name: str) -> Iterator[Cells]:
    """Objects one to a line, or else indented or inside one array."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    position, line = 0, 1
    while (start := _JSON_GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            row, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is nested too deeply")
            example = '{"image": "a.jpg"}'
            raise InputError(
                f"Line {line} of {name} is not valid JSON: {cause}. Write lines such as {example}."
            ) from None
        keys = list(row) if isinstance(row, dict) else []
        columns = _columns(keys, f"Line {line} of {name}")
        if not columns.keys() & {"image", "left", "right"}:
            raise InputError(f'Line {line} of {name} has no "image", nor "left" and "right". Add one.')
        yield line, {column: row[keys[n]] for column, n in columns.items()}
        line += text.count("\n", start, position)


def _columns(names: list[str], where: str) -> dict[str, int]:
    """The position of each known column."""
    plain = list(map(_plain, names))
    sources = {column: column for column in _COLUMNS if column in plain}
    synonyms = [synonym for synonym in _IMAGE_SYNONYMS if synonym in plain]
    if synonyms and not sources.keys() & {"image", "left", "right"}:
        sources["image"] = synonyms[0]
    for source in sources.values():
        if plain.count(source) > 1:
            raise InputError(f"{where} has `{source}` twice. Rename or remove one.")
    return {column: plain.index(source) for column, source in sources.items()}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def _text(value: Any, where: str) -> str | None:
    if not isinstance(value, str | None):
        raise InputError(f"{where} has {json.dumps(value):.80} where text belongs. Put text in quotes.")
    return (value or "").strip() or None


def _locate(written: str, folder: str) -> str:
    """Another system may have written the path with backslashes, or composed its accents otherwise."""
    if re.match(r"\w{2,}://", written):
        return written  # for the loader to say that it is a URL
    slashed = os.path.expanduser(written.replace("\\", "/"))
    spellings = [written, slashed, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    paths = [os.path.normpath(os.path.join(folder, spelling)) for spelling in spellings]
    return next(filter(os.path.lexists, paths), paths[1])
