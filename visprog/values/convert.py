"""Conversions among text, numbers and truth values, so that "two" and "Yes." can be computed with."""

import math
import re
from datetime import date
from typing import Any

from ..errors import StepError
from ..limits import MAX_NUMBER
from .printed import Printed, printed

Scalar = str | int | float | bool

_UNITS = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
).split()
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_NUMBERS = (
    {word: n for n, word in enumerate(_UNITS)}
    | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
    | {f"{ten} {_UNITS[u]}": 20 + 10 * n + u for n, ten in enumerate(_TENS) for u in range(1, 10)}
    | {"none": 0, "pair": 2, "dozen": 12, "hundred": 100, "one hundred": 100}
)
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_DIGITS = re.compile(r"[-+]?(\d{1,3}(,\d{3})+|\d{1,30})(\.\d{1,30})?", re.ASCII)


def normalise(text: str) -> str:
    """Text as it is compared: lower case, with no leading article and no closing punctuation."""
    words = text.casefold().strip().rstrip(".!?,; ").split()
    return " ".join(words[1:] if len(words) > 1 and words[0] in ("a", "an", "the") else words)


def read_number(text: str) -> int | float | None:
    """The number that `text` spells, if it spells one."""
    text = normalise(text)
    if _DIGITS.fullmatch(text):
        return float(text.replace(",", "")) if "." in text else int(text.replace(",", ""))
    return _NUMBERS.get(text.replace("-", " "))


def read_truth(text: str) -> bool | None:
    """The truth value that `text` gives, as in "Yes." and "No, it is red"."""
    return _TRUTHS.get(normalise(text).split(",")[0])


def to_number(value: Scalar) -> int | float:
    if not isinstance(value, str):
        return bounded(int(value) if isinstance(value, bool) else value)
    typed = (
        value if re.fullmatch(r"\d+,\d", value) else printed(value)
    )  # off a page, "1,5" may be two numbers
    if isinstance(typed, Printed) and not isinstance(typed.means, str):
        return bounded(typed.means)
    number = read_number(value)
    if number is None and (number := read_truth(value)) is None:
        raise StepError(f"A number is needed, but the text is {quote(value)}.")
    return to_number(number)


def is_date(value: Any) -> bool:
    return isinstance(value, Printed) and value.is_date


def to_day(value: Scalar) -> int:
    """A date as a count of days, so that dates can be compared and subtracted."""
    if not is_date(typed := printed(to_text(value) if not isinstance(value, str) else value)):
        raise StepError(f'A date such as "2024-03-01" is needed, but there is {quote(typed)}.')
    return date.fromisoformat(meant(typed)).toordinal()


def to_rank(value: Scalar) -> int | float:
    """What a number or a date is ordered by."""
    return to_day(value) if is_date(value) else to_number(value)


def to_truth(value: Scalar) -> bool:
    if not isinstance(value, str):
        return bool(value)
    truth: Scalar | None = read_truth(value)
    if truth is None and (truth := read_number(value)) is None:
        raise StepError(f"Yes or no is needed, but the text is {quote(value)}.")
    return bool(truth)


def to_text(value: Any) -> str:
    """A value as an answer: truth values are "yes" and "no", and numbers are digits."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if value.is_integer():
            return str(int(value))
        places = max(4, 3 - math.floor(math.log10(abs(value))))
        return f"{value:.{places}f}".rstrip("0").rstrip(".")
    if isinstance(value, tuple | list):
        return ", ".join(map(to_text, value))
    return "" if value is None else str(value)


def canonical(text: str) -> str:
    """The form in which two answers are equal when they mean the same: "Two." and "2", "Yes" and "true"."""
    for value in (read_truth(text), read_number(text)):
        if value is not None:
            return to_text(value)
    return normalise(text)


def meant(value: Any) -> Any:
    """The number or date that text read off a picture stands for; any other value as it is."""
    if isinstance(value, tuple):
        return tuple(map(meant, value))
    return value.means if isinstance(value, Printed) else value


def equal(a: Scalar, b: Scalar) -> bool:
    if isinstance(a, Printed) or isinstance(b, Printed):
        a, b = (to_text(meant(printed(x) if isinstance(x, str) else x)) for x in (a, b))
    if isinstance(a, str) and isinstance(b, str):
        return canonical(a) == canonical(b)
    if any(isinstance(x, bool) for x in (a, b)) and any(isinstance(x, str) for x in (a, b)):
        return to_truth(a) == to_truth(b)
    return math.isclose(to_number(a), to_number(b), rel_tol=0, abs_tol=1e-9)


def rounded(number: Any) -> Any:
    """Without the noise of binary arithmetic, so that 1.10 + 2.20 is 3.3."""
    return float(f"{number:.14g}") if isinstance(number, float) else number


def bounded(number: int | float) -> int | float:
    if not abs(number) <= MAX_NUMBER:
        raise StepError(f"A number is out of range: the limit is {MAX_NUMBER:.0e}.")
    return number


def quote(text: str, longest: int = 80) -> str:
    return repr(text if len(text) <= longest else text[:longest] + "...")
