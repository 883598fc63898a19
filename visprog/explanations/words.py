"""Small pieces of English: numbers, nouns, verb phrases, and text whose spans point at objects."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import inflection

from ..values import plural, singular, to_text, with_article
from ..values.convert import read_number


@dataclass(frozen=True)
class Span:
    """A run of text. A noun phrase has the ids of the objects that it names."""

    text: str
    objects: tuple[str, ...] = ()


Text = tuple[Span, ...]

PREPOSITIONS = frozenset(
    "of in on at with without near behind beside under above below inside outside by next over "  # noqa: SIM905
    "to from for around between against beneath underneath".split()
)
GENERIC = frozenset({"thing", "object", "item"})
PEOPLE = frozenset({"person", "man", "woman", "child", "boy", "girl"})
COLOURS = frozenset(
    "red orange yellow green blue purple pink brown black white gray grey cyan silver gold beige tan".split()  # noqa: SIM905
)
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()  # noqa: SIM905
_ING_NOUNS = frozenset(
    "thing something anything nothing building ceiling painting clothing ring king wing swing string "  # noqa: SIM905
    "spring icing frosting topping railing awning morning evening dressing pudding earring dumpling "
    "drawing living dining parking cutting frying shopping washing".split()
)
# What is counted when a noun cannot be.
UNITS = (
    dict.fromkeys(("scissors", "pants", "shorts", "trousers", "jeans", "sunglasses", "headphones"), "pair")
    | dict.fromkeys(("glasses", "eyeglasses", "goggles", "pliers", "tongs", "binoculars"), "pair")
    | dict.fromkeys(("furniture", "luggage", "clothing", "cutlery", "silverware", "equipment"), "piece")
    | dict.fromkeys(("food", "meat", "bread", "broccoli", "cheese", "paper", "wood", "fruit"), "piece")
    | dict.fromkeys(("grass", "sky", "snow", "sand", "water", "dirt", "hair", "hay", "rice"), "patch")
)
_UNCOUNTED = {"coffee", "tea", "milk", "wine", "beer", "juice", "soup", "tennis", "soccer", "nothing", *UNITS}
_UNCOUNTED |= {"breakfast", "lunch", "dinner"}
_PLURAL_VERBS = {"is": "are", "has": "have", "does": "do"}
_COMMON_ADJECTIVES = COLOURS | frozenset(
    "big large small little tall short long wide narrow thick thin round square flat dark light bright "  # noqa: SIM905
    "old young new wet dry full open clean ripe raw fresh whole bare clear matte metal rubber glass wood "
    "male female asleep awake on off hot cold soft hard smooth rough sharp blank plain intact".split()
)


def text(*parts: str | Span | Text) -> Text:
    """The parts in a row, with neighbouring plain text merged."""
    spans: list[Span] = []
    for part in parts:
        for span in (Span(part),) if isinstance(part, str) else (part,) if isinstance(part, Span) else part:
            if spans and not span.objects and not spans[-1].objects:
                spans[-1] = Span(spans[-1].text + span.text)
            elif span.text:
                spans.append(span)
    return tuple(spans)


def plain(spans: Text) -> str:
    return "".join(span.text for span in spans)


def listed(items: Sequence[Text], word: str = "and", comma: bool = False) -> Text:
    """ "a, b and c"; with `comma`, "a, b, and c"."""
    joints = [", "] * (len(items) - 2) + [f"{',' if comma else ''} {word} ", ""]
    return text(*(text(item, joint) for item, joint in zip(items, joints[-len(items) :], strict=False)))


def sentence(spans: Text) -> Text:
    """With a capital letter and a full stop."""
    first, *rest = spans or (Span(""),)
    closed = plain(spans).rstrip('"”').endswith((".", "?", "!"))
    return text(Span(first.text[:1].upper() + first.text[1:], first.objects), *rest, "" if closed else ".")


def number(value: Any) -> str:
    small = isinstance(value, int | float) and not isinstance(value, bool) and value in range(len(_NUMBERS))
    return _NUMBERS[int(value)] if small else to_text(value)


def ordinal(n: int) -> str:
    return _ORDINALS[n - 1] if 1 <= n <= len(_ORDINALS) else inflection.ordinalize(n)


def image_name(slot: str) -> str:
    """ "picture", "left image" or "third image"."""
    place = slot.removeprefix("image-")
    if place.isdecimal():
        return f"{ordinal(int(place[:9]))} image"
    return f"{slot} image" if slot in ("left", "right") else "picture"


def percent(probability: float) -> str:
    """Only a certainty is shown as 0% or 100%."""
    if 0 < probability < 0.005 or 0.995 <= probability < 1:
        return "<1%" if probability < 0.5 else ">99%"
    return f"{probability:.0%}"


def clipped(words: str, longest: int = 160) -> str:
    words = " ".join(words.split())
    return words if len(words) <= longest else words[: longest - 1].rstrip() + "…"


def quoted(value: Any) -> str:
    """Without a full stop of its own, since the sentence around it has one or goes on."""
    return "“" + re.sub(r"(?<=\w\w\w)\.$", "", clipped(to_text(value))) + "”"


def shown(value: Any) -> str:
    """A value inside a sentence: text in quotation marks, anything else bare."""
    return quoted(value) if isinstance(value, str) else clipped(to_text(value)) or "nothing"


def formatted(value: Any, form: str) -> str:
    """A value in a template's slot. `form` is what follows the colon, or "r" for `!r`."""
    words = clipped(to_text(value), 300)
    if "|" in form:
        return form.split("|")[0 if value else 1]
    if isinstance(value, list):
        items = [formatted(item, "a" * (form == "a")) for item in value]
        joined = (
            "; ".join(map(uncapitalised, items)) if form == "clauses" else plain(listed([*map(text, items)]))
        )
        return clipped(joined, 640) or "nothing"
    if form == "th" and words.isdecimal() and len(words) < 10:
        return ordinal(int(words))
    if form == "a":
        return indefinite(words)
    return shown(value) if form == "r" else words


def indefinite(noun: str) -> str:
    """With "a" or "an", unless it is a plural, a number or a noun that is not counted."""
    words = noun.split() or ["nothing"]
    bare = words[-1] in _UNCOUNTED or singular(noun) != noun or read_number(words[0]) is not None
    return noun if bare else with_article(noun)


def uncapitalised(words: str) -> str:
    """A sentence as a clause."""
    words = words.strip().rstrip(".")
    return words if re.match(r".[A-Z]", words) else words[:1].lower() + words[1:]


def is_participle(word: str) -> bool:
    return word.endswith("ing") and word not in _ING_NOUNS


def split_noun(phrase: str) -> tuple[list[str], str, str]:
    """The words before a phrase's noun, the noun, and what follows: "red cups of tea"."""
    words = phrase.split() or ["object"]
    words = words[1:] if len(words) > 1 and words[0] in ("a", "an", "the") else words

    def ends_head(n: int) -> bool:
        verb = is_participle(words[n]) and (n + 1 == len(words) or words[n + 1] in {"a", "an", *PREPOSITIONS})
        return verb or words[n] in PREPOSITIONS or words[n] in ("that", "who", "wearing", "holding")

    end = next((n for n in range(1, len(words)) if ends_head(n)), len(words))
    return words[: end - 1], words[end - 1], " ".join(words[end:])


def inflected(noun: str, many: bool) -> str:
    return plural(noun) if many else singular(noun)


def is_adjective(word: str) -> bool:
    """True only where it is fairly sure, as the caller has a wording that suits any word."""
    return word in _COMMON_ADJECTIVES or bool(
        re.search(r"(?=.{5}).*(?:ed|ing|en|ic|ous|ful|less|ive|ish|ar|[tnrz]y)$", word)
    )


def being(words: Text, holds: bool = True) -> Text:
    """Words that follow "is", with their verb. "With a hat" becomes "has a hat"."""
    first, _, rest = words[0].text.partition(" ") if words else ("", "", "")
    if first == "not" and not holds:
        return text("is ", Span(rest, words[0].objects), words[1:])
    if first not in ("with", "without") or not rest:
        return text("is " if holds else "is not ", words)
    verb = "has" if holds == (first == "with") else "does not have" if first == "with" else "lacks"
    return text(f"{verb} ", Span(rest, words[0].objects), words[1:])


def affirmed(predicate: Text) -> Text:
    """ "shows a dog", for "does not show a dog". Empty unless it is one plain denial."""
    found = re.fullmatch(r"(?:is not|does not (have|show|say|match)) (.*)", predicate[0].text)
    if not found or " and " in re.sub("“.*?”", "", plain(predicate)):
        return ()
    verb = {None: "is", "have": "has", "match": "matches"}.get(found[1], f"{found[1]}s")
    return text(f"{verb} {found[2]}", *predicate[1:])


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
