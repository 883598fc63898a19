"""In-context examples, and the files that hold them.

A file is blocks of a `Question:`, `Statement:` or `Instruction:` line, a `Program:` line and the program.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..errors import InputError
from ..storage import read_text, write_atomic
from ..storage.files import write_error

EXAMPLES_FORMAT = 1

_HEADING = re.compile(r"\s*(?:question|statement|instruction)\s*:(.*)", re.IGNORECASE)
_PROGRAM = re.compile(r"\s*program\s*:(.*)", re.IGNORECASE)
_FORMAT = re.compile(r"^\s*#\s*format\s*:\s*(\d{1,9})", re.IGNORECASE | re.MULTILINE)
# VisProg keeps its prompts in Python strings, and ends each with a place for the new question.
_PYTHON_OPENING = re.compile(r"(?:\"{3}|'{3})(?=\w+:)")
_PYTHON_CLOSING = re.compile(r"(\"{3}|'{3})[\s,\])]*$")
_PLACEHOLDER = re.compile(r"\{\w*\}")
STRING = re.compile(r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])*\'')


@dataclass(frozen=True)
class Example:
    question: str
    program: str
    origin: str = ""  # where it was read, for messages

    @cached_property
    def names(self) -> frozenset[str]:
        """The names in the program, found without compiling it."""
        return frozenset(re.findall(r"[A-Za-z_]\w*", STRING.sub("", self.program)))

    def suits(self, images: int) -> bool:
        """Whether its program is for that many images."""
        if self.names & {"left", "right", "LEFT", "RIGHT"}:
            return images == 2
        return images > 1 if "images" in self.names else images == 1


def read_examples(path: str | Path) -> list[Example]:
    """The examples in a file of blocks, or in JSON Lines with `question` and `program`."""
    text = read_text(path, "examples file")
    examples = (
        _parse_json(text, str(path)) if text.lstrip()[:1] in ("{", "[") else parse_examples(text, str(path))
    )
    if not examples:
        raise InputError(
            f"{path} holds no examples. Write each as a 'Question:' line, a 'Program:' line and the program."
        )
    return examples


def parse_examples(text: str, name: str) -> list[Example]:
    version = _FORMAT.search(text)
    if version and int(version[1]) > EXAMPLES_FORMAT:
        raise InputError(
            f"{name} has format {version[1]}; this visprog reads up to {EXAMPLES_FORMAT}. Upgrade it."
        )
    blocks: list[tuple[int, str, list[str]]] = []
    in_program = labelled = False
    for number, line in enumerate(text.split("\n"), 1):
        line, closes = _PYTHON_CLOSING.subn("", _PYTHON_OPENING.split(line)[-1])
        if heading := _HEADING.match(line):
            blocks.append((number, " ".join(heading[1].split()), []))
            in_program, labelled = True, False  # a program may follow with no Program: line
        elif program := _PROGRAM.match(line):
            # Its heading is missing or misspelt, so it is not the last question's.
            if not blocks or (labelled and in_program):
                blocks.append((number, "", []))
            blocks[-1][2][:] = [program[1]]
            in_program = labelled = True
        elif in_program and not line.lstrip().startswith("#"):
            blocks[-1][2].append(line)
        in_program = in_program and not closes
    return [
        Example(question, "\n".join(line.strip() for line in lines if line.strip()), f"{name}, line {number}")
        for number, question, lines in blocks
        if not _PLACEHOLDER.fullmatch(question)
    ]


def format_examples(examples: Iterable[Example]) -> str:
    blocks = (f"Question: {' '.join(e.question.split())}\nProgram:\n{e.program.strip()}\n" for e in examples)
    return "\n".join([f"# format: {EXAMPLES_FORMAT}\n", *blocks])


def append_example(path: str | Path, example: Example) -> None:
    """Add an example to a file, creating it if need be. What the file holds stays as it is."""
    path = Path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            before = read_text(path, "examples file").rstrip() if path.exists() else ""
            header, _, block = format_examples([example]).partition("\n\n")
            if before.startswith("["):
                raise InputError(f"{path} is a JSON list, which cannot be added to. Choose another file.")
            if before.startswith("{"):
                line = json.dumps({"question": example.question, "program": example.program})
                write_atomic(path, f"{before}\n{line}\n")
            else:
                write_atomic(path, f"{before or header}\n\n{block}")
    except OSError as error:
        raise write_error(path, error) from error


def _parse_json(text: str, name: str) -> list[Example]:
    listed, where = text.lstrip().startswith("["), name
    examples = []
    try:
        rows = json.loads(text) if listed else text.split("\n")
        for number, row in enumerate(rows, 1):
            where = f"{name}, {'item' if listed else 'line'} {number}"
            if listed or row.strip():
                record: Any = row if listed else json.loads(row)
                fields = {key.strip().lower(): value for key, value in record.items()}
                if not (isinstance(fields["question"], str) and isinstance(fields["program"], str)):
                    raise KeyError
                examples.append(Example(fields["question"], fields["program"], where))
    except (ValueError, KeyError, AttributeError, RecursionError):
        raise InputError(
            f'{where}: expected a JSON object with the texts "question" and "program". '
            "To convert a data set's own programs, see `visprog import-clevr --help`."
        ) from None
    return examples
