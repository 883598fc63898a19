"""A question and its answer as a statement. Only sure patterns are rewritten; the rest are quoted."""

import re
from typing import NamedTuple

from ..values import normalise, singular
from ..values.convert import read_number, read_truth
from .words import PREPOSITIONS, indefinite, is_participle, number

_DETERMINERS = ("the", "this", "that", "these", "those", "a", "an", "any", "all")
_PRONOUNS = ("it", "he", "she", "they", "this", "that", "these", "those", "there")
_THERE = "are (?:there|visible|(?:there )?in (?:the|this) (?:image|picture|photo))"
_PLACE = "|".join(sorted(PREPOSITIONS))


class Statement(NamedTuple):
    subject: str
    verb: str
    predicate: str


def yes_no(question: str) -> Statement | None:
    """What a yes would say: "Is the man wearing a hat?" gives "the man", "is", "wearing a hat"."""
    verb, *words = _words(question) or [""]
    if len(words) < 2 or {"or", "that", "which", "who", "not", "no"} & set(words[1:]):
        return None
    if verb in ("does", "do") and "have" in words[1:-1]:
        at = words.index("have", 1)
        return Statement(" ".join(words[:at]), "has" if verb == "does" else "have", " ".join(words[at + 1 :]))
    start = _predicate_start(words) if verb in ("is", "are") else None
    return Statement(" ".join(words[:start]), verb, " ".join(words[start:])) if start else None


def statement(question: str, answer: str) -> Statement | None:
    truth, asked, answer = read_truth(answer), " ".join(_words(question)), normalise(answer)
    if truth is not None:
        clause = yes_no(question)
        return clause and _answered(clause, truth)
    if not answer or len(answer.split()) > 4:
        return None
    if found := re.fullmatch(r"what colou?r (is|are) (the .+|it|this)", asked):
        return Statement(found[2], found[1], answer)
    if found := re.fullmatch(r"what (?:material )?(is|are) (the .+|it|this) made of", asked):
        return Statement(found[2], found[1], f"made of {answer}")
    if found := re.fullmatch(rf"what (is|are) (the .+|it|he|she|they) (\w+ing)((?: (?:{_PLACE}))?)", asked):
        if found[3] == "doing":
            return Statement(found[2], found[1], answer) if is_participle(answer.split()[0]) else None
        if is_participle(found[3]) and not PREPOSITIONS & set(found[2].split()):
            return Statement(found[2], found[1], f"{found[3]}{found[4]} {indefinite(answer)}")
    if found := re.fullmatch(r"what (?:(?:kind|type) of )?(\w+) is (?:this|that|it|shown)", asked):
        named = found[1] in ("time", "sport", "color", "season", "day", "city", "country", "brand")
        return Statement(f"the {found[1]}", "is", answer if named else indefinite(answer))
    if found := re.fullmatch(rf"what is ((?:{_PLACE}) .*the .+)", asked):
        return Statement(
            "there", "is" if singular(answer) == answer else "are", f"{indefinite(answer)} {found[1]}"
        )
    if (found := re.fullmatch(r"who is ((\w+) .+)", asked)) and is_participle(found[2]):
        return Statement(indefinite(answer), "is" if singular(answer) == answer else "are", found[1])
    is_place = answer.split()[0] in PREPOSITIONS
    if is_place and (found := re.fullmatch(r"where (is|are) (the \w+(?: \w+)?)", asked)):
        return Statement(found[2], found[1], answer)
    count = read_number(answer)
    if count is not None and (found := re.fullmatch(rf"how many (\w+(?: \w+)?) {_THERE}", asked)):
        things = f"{number(count) if count else 'no'} {singular(found[1]) if count == 1 else found[1]}"
        return Statement("there", "is" if count == 1 else "are", things)
    return None


def field_asked(question: str) -> str:
    """ "the total", for "What is the total on this receipt?". Empty for a question of another form."""
    found = re.fullmatch(r"(?i)what is (the [^?]+?)(?: on (?:this|the) \w+)?\??", question)
    return found[1] if found else ""


def _words(question: str) -> list[str]:
    return re.sub(r"^(what|who|where)'s ", r"\1 is ", question.lower().strip()).rstrip("?.! ").split()


def _predicate_start(words: list[str]) -> int | None:
    if words[0] in _PRONOUNS and (len(words) == 2 or words[0] not in _DETERMINERS or words[1] in ("a", "an")):
        return 1
    if words[0] not in _DETERMINERS or len(words) < 3:
        return None
    later = range(2, len(words))
    verbs = [n for n in later if is_participle(words[n]) and words[n - 1] not in _DETERMINERS]
    if len(verbs) == 1:
        return verbs[0]
    # "The cup on the table red" has its predicate at the end, so a preposition must govern one noun only.
    simple = words[2] in PREPOSITIONS and len(words) <= 5 and words[3:4] in (["the"], ["a"], ["an"])
    return 2 if len(words) == 3 or simple or words[2] in ("a", "an", "made") else None


def _answered(clause: Statement, yes: bool) -> Statement:
    subject, verb, predicate = clause
    if subject == "there" or verb in ("has", "have"):
        some = re.sub(r"^any ", "", predicate)
        return Statement(subject, verb, some if yes else "no " + re.sub(r"^(an?|some) ", "", some))
    if re.match(r"(an?|any) ", subject):
        bare = subject.partition(" ")[2]
        return Statement((subject.replace("any ", "some ", 1)) if yes else f"no {bare}", verb, predicate)
    if subject.startswith("all ") and not yes:
        return Statement(f"not {subject}", verb, predicate)
    return clause if yes else Statement(subject, verb, f"not {predicate}")
