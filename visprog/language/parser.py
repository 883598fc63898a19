"""Text to a syntax tree, and errors that point into it. Nothing evaluates the tree as Python."""

import ast
import re
import warnings
from dataclasses import dataclass

from ..errors import InputError
from ..limits import MAX_NESTING, MAX_NUMBER, MAX_PROGRAM_CHARS

XOR = "__xor__"
NUMBER_TOO_LARGE = f"the number is too large: the limit is {MAX_NUMBER:.0e}"

_WINDOW = 100  # characters of a line that an error shows, on each side
_FENCE = re.compile(r"\s*(```|~~~)[\w+-]*\s*")
_HEADING = re.compile(r"\s*(question|statement|instruction)\s*:.*|\s*program\s*:", re.IGNORECASE)
_INLINE_CODE = re.compile(r"(`{1,3})([^`]+)\1")
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"')
    | dict.fromkeys("\u2018\u2019\u201a", "'")
    | dict.fromkeys("\u00a0\u202f\u2009\u3000", " ")
    | dict.fromkeys("\u2212\u2013", "-")
    | dict.fromkeys("\u200b\ufeff", "")
)
_APOSTROPHE = re.compile("(?<=\\w)\u2019(?=\\w)")
_STRING_OR_XOR = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\bxor\b""")


class ProgramError(InputError):
    """A program is not valid."""

    def __init__(self, problem: str, line: int | None = None, excerpt: str = "", hint: str = "") -> None:
        self.problem, self.line, self.hint = problem, line, hint
        head = f"line {line}: {problem}" if line else problem
        super().__init__("\n".join(part for part in (head, excerpt, hint) if part))


@dataclass(frozen=True)
class Source:
    text: str

    def error(self, node: ast.expr | ast.stmt | ast.keyword, problem: str, hint: str = "") -> ProgramError:
        line = self.text.split("\n")[node.lineno - 1].encode()  # ast counts columns in bytes
        end = node.end_col_offset if node.end_lineno == node.lineno else len(line)
        start, stop = (len(line[:column].decode(errors="ignore")) for column in (node.col_offset, end))
        return self.error_at(node.lineno, start, stop, problem, hint)

    def error_at(self, line: int, start: int, stop: int, problem: str, hint: str = "") -> ProgramError:
        lines = self.text.split("\n")
        line = min(max(line, 1), len(lines))
        skip = max(0, start - _WINDOW)
        shown = "".join(c if c.isprintable() else " " for c in lines[line - 1][skip : start + _WINDOW])
        carets = " " * (start - skip) + "^" * min(max(stop - start, 1), _WINDOW)
        return ProgramError(problem, line, f"    {shown}\n    {carets}", hint)

    def quote(self, node: ast.expr) -> str:
        text = " ".join((ast.get_source_segment(self.text, node) or "this").split())
        return text if len(text) <= 60 else text[:57] + "..."


def parse(text: str) -> tuple[Source, list[ast.stmt]]:
    """The statements of a program, which may be as people paste it: fenced, indented, with curly quotes."""
    if len(text) > MAX_PROGRAM_CHARS:
        raise ProgramError(f"The program has {len(text):,} characters; the limit is {MAX_PROGRAM_CHARS:,}.")
    text = _undress(text)
    try:
        source, statements = _parse(text)
    except ProgramError:
        # Only now, so that typography inside a valid string is left alone.
        straight = "\u2019".join(part.translate(_TYPOGRAPHY) for part in _APOSTROPHE.split(text))
        if straight == text:
            raise
        source, statements = _parse(_undress(straight))
    if not statements:
        raise ProgramError("The program is empty.", hint='Write an expression, such as count(find("cup")).')
    return source, statements


def parse_formula(text: str) -> tuple[Source, ast.expr]:
    """A classic expression. A {NAME} slot parses as a set; `xor` as a marked `or`, for its precedence."""
    source, statements = _parse(_STRING_OR_XOR.sub(lambda m: m[1] or f"or {XOR} or", text.strip()))
    if len(statements) != 1 or not isinstance(statements[0], ast.Expr):
        raise ProgramError("it must be one expression")
    return source, statements[0].value


def _undress(text: str) -> str:
    """Blank out what surrounds the code, keeping the line numbers."""
    lines = []
    for line in re.split(r"\r\n|\r|\n", text.encode(errors="replace").decode().removeprefix("\ufeff")):
        heading = _HEADING.match(line)
        line = ("" if _FENCE.fullmatch(line) else line[heading.end() if heading else 0 :]).strip()
        inline = _INLINE_CODE.fullmatch(line)
        lines.append(inline[2].strip() if inline else line)
    return "\n".join(lines)


def _parse(text: str) -> tuple[Source, list[ast.stmt]]:
    source = Source(text.replace("\r", " ").replace("\f", " "))
    too_deep = ProgramError(
        f"The program nests more than {MAX_NESTING} levels deep.",
        hint="Name some parts on lines of their own.",
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source.text)
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise too_deep from None
        if "integer string conversion" in error.msg:
            raise ProgramError(NUMBER_TOO_LARGE, error.lineno) from None
        start = max((error.offset or 1) - 1, 0)
        stop = (error.end_offset or 0) - 1 if error.end_lineno == error.lineno else start
        hint = 'A line is an expression such as count(find("cup")), or NAME = expression.'
        raise source.error_at(error.lineno or 1, start, stop, error.msg, hint) from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    except ValueError as error:
        raise ProgramError(f"The program is not text: {error}.") from None
    pending: list[tuple[ast.AST, int]] = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_NESTING:
            raise too_deep
        pending.extend((child, depth + isinstance(child, ast.expr)) for child in ast.iter_child_nodes(node))
    return source, tree.body
