"""What is said of a subject, as a verb phrase: "is white", "has no hat", "does not show a bed"."""

import re

from ...values import plural
from .spans import COLOURS, Span, Text, text

_PLURAL_VERBS = {"is": "are", "has": "have", "does": "do"}
_COMMON_ADJECTIVES = COLOURS | frozenset(
    "big large small little tall short long wide narrow thick thin round square flat dark light bright "  # noqa: SIM905
    "old young new wet dry full open clean ripe raw fresh whole bare clear matte metal rubber glass wood "
    "male female asleep awake on off hot cold soft hard smooth rough sharp blank plain intact".split()
)
_ADJECTIVE_ENDINGS = (
    "ed",
    "ing",
    "en",
    "ic",
    "ous",
    "ful",
    "less",
    "ive",
    "ish",
    "ar",
    "ty",
    "ny",
    "ry",
    "zy",
)


def is_adjective(word: str) -> bool:
    """True only where it is fairly sure, as the caller has a wording that suits any word."""
    return word in _COMMON_ADJECTIVES or (len(word) > 4 and word.endswith(_ADJECTIVE_ENDINGS))


def being(words: Text, holds: bool = True) -> Text:
    """Words that follow "is", with their verb. "With a hat" becomes "has a hat"."""
    first, _, rest = words[0].text.partition(" ") if words else ("", "", "")
    if first == "not" and not holds:
        return text("is ", Span(rest, words[0].objects), words[1:])
    if first not in ("with", "without") or not rest:
        return text("is " if holds else "is not ", words)
    verb = "has" if holds == (first == "with") else "does not have" if first == "with" else "lacks"
    return text(f"{verb} ", Span(rest, words[0].objects), words[1:])


def agreeing(predicate: Text, many: bool) -> Text:
    """A verb phrase in the singular, made to agree with its subject."""
    if not many:
        return predicate
    first, *more = predicate
    if not more and (found := re.fullmatch(r"is (not )?an? ([\w -]+)", first.text)):
        return text(f"are {found[1] or ''}{plural(found[2])}")
    verb, _, rest = first.text.partition(" ")
    bare = _PLURAL_VERBS.get(verb) or re.sub(r"(?<=ch|sh|ss)es$|(?<!s)s$", "", verb)
    return text(f"{bare} {rest}", *more)
