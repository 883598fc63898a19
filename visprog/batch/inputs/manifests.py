"""Manifests: CSV or JSON Lines files that list images, as people save them."""

import csv
import io
import json
import logging
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import InputError, nearest
from ...storage import read_text

log = logging.getLogger("visprog")

MANIFEST_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json"})
_COLUMNS = ("id", "image", "left", "right", "question")
_IMAGE_SYNONYMS = ("images", "imagepath", "path", "file", "filename", "photo")
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)  # around text pasted from a chat
_JSON_GAP = re.compile(r"(?:[\s,\[\]]+|(?:#|//).*)*+")  # what may stand between objects, comments included
_TITLE_LINES = 50
_NEEDS = "Name the column of image paths `image`, or two columns `left` and `right`."

Cells = tuple[int, Mapping[str, Any]]  # a line number, and the values by column


@dataclass(frozen=True, slots=True)
class Entry:
    line: int
    id: str | None
    images: tuple[str, ...]  # absolute; empty when the row names none
    question: str | None


def read_manifest(path: str) -> Iterator[Entry]:
    text, folder = read_text(path, "manifest"), os.path.dirname(os.path.abspath(path))
    text, name = _FENCE.sub("", text), f"the manifest {path}"
    is_json = re.match(r'\s*(\[\s*)?\{\s*["\'“}]', text) or path.lower().endswith(("json", "jsonl"))
    for line, cells in _json_rows(text, name) if is_json else _csv_rows(text, name):
        where = f"Line {line} of {name}"
        pair = [cells.get("left"), cells.get("right")]
        given = cells.get("image") or (pair if any(pair) else [])
        if cells.get("image") and any(pair):
            raise InputError(f"{where} has an image as well as left or right. Give one image, or a pair.")
        paths = [_text(each, where) for each in (given if isinstance(given, list) else [given])]
        images = tuple(_locate(each, folder) for each in paths if each) if all(paths) else ()
        question = _text(cells.get("question"), where)
        yield Entry(line, _text(cells.get("id"), where), images, question and " ".join(question.split()))


def _csv_rows(text: str, name: str) -> Iterator[Cells]:
    start, delimiter, header = _find_header(text, name)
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


def _find_header(text: str, name: str) -> tuple[int, str, list[str]]:
    """The header's line number, the delimiter and its cells. Titles and notes may stand above it."""
    lines = text.split("\n", _TITLE_LINES)[:_TITLE_LINES]
    found = []
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
            names = set(map(_plain, cells))
            if names & {"image", *_IMAGE_SYNONYMS} or names >= {"left", "right"}:
                # A title can be the one word "Images", so the row with the most known columns wins.
                known = names & {*_COLUMNS, *_IMAGE_SYNONYMS}
                found.append(((len(known), len(names & set(_COLUMNS)), -number), (number, delimiter, cells)))
    if not found:
        first = next((line.strip() for line in lines if line.strip()), None)
        cause = f"its first line is {first[:120]!r}" if first else "it is empty"
        raise InputError(f"Found no header in {name}: {cause}. {_NEEDS}")
    return max(found, key=lambda candidate: candidate[0])[1]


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
