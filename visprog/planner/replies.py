"""Finding the program in an LLM's reply, among code fences and chatter."""

import re
from collections.abc import Iterator, Mapping

from ..errors import InputError
from ..language import Program, ProgramError, Signature, compile_program
from ..limits import MAX_PROGRAM_CHARS
from ..registry.roles import Completion
from .examples import Example
from .library import EVIDENCE, THOSE
from .plan import Earlier

_THINKING = re.compile(r"^\s*<think>.*?</think>", re.DOTALL)
_FENCED = re.compile(r"```(?:[\w+-]*[ \t]*\n)?(.*?)(?:```|\Z)", re.DOTALL)
_INLINE = re.compile(r"`([^`\n(]*\([^`\n]*)`")
_CODE_LINE = re.compile(
    r"""\s*(?:\w+\s*=[^=]|(?:not |\()*\w+\(|import |from \w+ import|["'][^"']*["'] if )"""
)
_LEAD_IN = re.compile(r"""^[^"'()=\n]*:[ \t*]*(?=\S)""", re.MULTILINE)


def read_program(
    reply: Completion, signatures: Mapping[str, Signature], images: int, earlier: Earlier | None
) -> Program:
    """The first reading of `reply` that compiles. Otherwise, the error of the most code-like one."""
    if reply.truncated:
        raise ProgramError("The reply was cut off before its end.", hint="Write a shorter program.")
    errors = []
    for text in dict.fromkeys(_readings(_THINKING.sub("", reply.text[: 10 * MAX_PROGRAM_CHARS]).strip())):
        try:
            program = compile_program(_following_up(text, earlier), signatures, images)
        except ProgramError as error:
            errors.append(error)
            continue
        if program.modules or "images" in program.inputs or text.strip() == EVIDENCE:
            return program
        errors.append(ProgramError("The program calls no module, so it never looks at the image."))
    raise errors[0]


def _following_up(text: str, earlier: Earlier | None) -> str:
    """The program, with what it refers to of the earlier answer."""
    if text.strip() == EVIDENCE:
        if not earlier:
            raise InputError(
                "The request asks about an earlier answer, and there is none. Save a run with "
                "--trace FILE.json, and follow up on it with --after FILE.json."
            )
        return f'{EVIDENCE} = ""'
    if THOSE not in Example("", text).names or f"{THOSE} =" in text:
        return text
    if not (earlier and earlier.those):
        raise InputError(
            "The request refers to objects from an earlier answer, and there are none. "
            'Name them, as in "How many cups are red?"'
        )
    return f"{THOSE} = {earlier.those}\n{text}"


def _readings(reply: str) -> Iterator[str]:
    if "\n" not in reply and _CODE_LINE.match(reply):  # its strings may hold what looks like a fence
        yield reply
    fenced = _FENCED.findall(reply)[:5]
    yield from fenced
    if fenced:
        return
    # A model that carries on with a question of its own has finished with ours.
    parts = re.split(r"\n[ \t]*(?=(?:Question|Statement|Instruction)\s*:)", reply)
    own = next((part for part in parts if "(" in part), parts[0])
    lines = _LEAD_IN.sub("", own).split("\n")
    code = [n for n, line in enumerate(lines) if _CODE_LINE.match(line)]
    if code:
        rest = lines[code[-1] + 1 :]
        tail = next((n for n, line in enumerate(rest) if not line.strip()), len(rest))
        yield "\n".join(lines[code[0] : code[-1] + 1 + tail])
        yield "\n".join(lines[n] for n in code)
        yield "\n".join(lines[n].rstrip(". ") for n in code)
    yield from _INLINE.findall(own)[:5]
    yield own
