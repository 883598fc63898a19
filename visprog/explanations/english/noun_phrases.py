"""Descriptions as noun phrases."""

from dataclasses import dataclass, replace

from ...trace import Trace
from ...values import singular, with_article
from ..facts.descriptions import (
    Answering,
    Both,
    Description,
    Either,
    Extreme,
    Fitting,
    Given,
    Matching,
    Named,
    Narrowed,
    One,
    Related,
    Sharing,
    Within,
    Without,
    Words,
)
from .questions import yes_no
from .spans import (
    GENERIC,
    PREPOSITIONS,
    UNITS,
    Span,
    Text,
    inflected,
    is_participle,
    listed,
    number,
    quoted,
    split_noun,
    text,
)

RELATIONS = {"left of": "to the left of", "right of": "to the right of"}


@dataclass(frozen=True)
class Modifier:
    """Words that can follow "is". A `bare` one can also follow its noun directly."""

    words: Text
    bare: bool = True


@dataclass(frozen=True)
class Phrase:
    adjectives: tuple[str, ...]
    noun: str  # in the singular
    tail: str = ""  # the rest of a name, as in "of tea"
    modifiers: tuple[Modifier, ...] = ()
    last: Text = ()  # what follows even the modifiers, as in " nearest to the door"

    def head(self, many: bool) -> str:
        if self.noun in UNITS:
            words = [inflected(UNITS[self.noun], many), "of", *self.adjectives, self.noun, self.tail]
        else:
            words = [*self.adjectives, inflected(self.noun, many), self.tail]
        return " ".join(filter(None, words))

    def modified(self, *words: str | Text, bare: bool = True) -> "Phrase":
        return replace(self, modifiers=(*self.modifiers, Modifier(text(*words), bare)))


class NounPhrases:
    def __init__(self, trace: Trace) -> None:
        self.order = {value: n for n, values in enumerate(trace.attributes.values()) for value in values}
        self.nouns = GENERIC | set(trace.nouns)
        self.told: set[tuple[tuple[str, ...], str]] = set()  # the objects and attributes already stated
        self._phrases: dict[tuple[Description, bool, int], Phrase] = {}

    def counted(self, description: Description, count: int, exact: bool = True) -> Text:
        """ "two cups to the left of the laptop", "a cup", "no cups"."""
        phrase = self.phrase(description, count != 1)
        head = phrase.head(count != 1)
        head = (
            with_article(head) if count == 1 and not exact else f"{number(count) if count else 'no'} {head}"
        )
        return text(Span(head, description.objects), _following(phrase, count != 1))

    def definite(self, description: Description, nested: bool = False) -> Text:
        """ "the cup", "the two cups"."""
        count = len(description.objects)
        phrase = self.phrase(description, count != 1)
        head = f"the {number(count) + ' ' if count > 1 else ''}{phrase.head(count != 1)}"
        return text(Span(head, description.objects), _following(phrase, count != 1, nested))

    def indefinite(self, description: Description, many: bool, point: bool = False) -> Text:
        """ "a cup", "cups". It points at the objects only if `point` is set."""
        if isinstance(description, One | Extreme) and description.objects:
            return self.definite(description, nested=True)
        phrase = self.phrase(description, many)
        head = phrase.head(many) if many else with_article(phrase.head(many))
        return text(Span(head, description.objects if point else ()), _following(phrase, many))

    def beyond(self, description: Description, base: Description, many: bool) -> Text | None:
        """What sets a description apart from a wider one, as words that follow "is"; None if a noun does."""
        narrow, wide = self.phrase(description, many), self.phrase(base, many)
        if narrow.noun not in (wide.noun, *GENERIC) or narrow.tail not in ("", wide.tail):
            return None
        adjectives = " ".join(word for word in narrow.adjectives if word not in wide.adjectives)
        parts = [text(adjectives)] if adjectives else []
        parts += [modifier.words for modifier in narrow.modifiers if modifier not in wide.modifiers]
        return listed(parts) if parts else None

    def phrase(self, description: Description, many: bool) -> Phrase:
        """Cached, because a nested description asks for each of its parts more than once."""
        key = description, many, len(self.told)
        if key not in self._phrases:
            self._phrases[key] = self._phrase(description, many)
        return self._phrases[key]

    def _phrase(self, description: Description, many: bool) -> Phrase:
        if isinstance(description, Named | Given):
            adjectives, noun, tail = split_noun(description.phrase)
            phrase = Phrase(tuple(adjectives), noun if noun in UNITS else singular(noun), tail)
            how = description.how if isinstance(description, Given) else ""
            return phrase.modified(how) if how else phrase
        if isinstance(description, Either):
            return self._either(description, many)
        assert isinstance(description, Narrowed)
        base = self.phrase(description.base, many)
        match description:
            case Matching(phrase=words):
                return self._matching(base, words)
            case Answering(question=question):
                return _answering(base, question)
            case Related(relation=relation, anchor=anchor):
                others = self.indefinite(anchor, many and len(anchor.objects) > 1, point=True)
                return base.modified(f"{RELATIONS.get(relation, relation)} ", others)
            case Sharing(attribute=attribute, anchor=anchor) if (anchor.objects, attribute) in self.told:
                if set(anchor.objects) & set(description.base.objects):
                    base = replace(base, adjectives=("other", *base.adjectives))
                return base.modified(f"of the same {attribute}")
            case Sharing(attribute=attribute, anchor=anchor):
                return base.modified(f"of the same {attribute} as ", self.definite(anchor, nested=True))
            case Within(place=place):
                return base.modified(place)
            case Fitting(words=test):
                return base.modified(self._inside(test))
            case Extreme(which=which, after=after):
                base = replace(base, adjectives=(*which.split(), *base.adjectives))
                return replace(base, last=text(base.last, " ", self._inside(after))) if after else base
            case Both(other=other):
                return self._both(base, other, many)
            case Without(other=other):
                if isinstance(other, One | Extreme):
                    return base.modified("other than ", self.definite(other, nested=True))
                if extra := self.beyond(other, description.base, many):
                    return base.modified("not ", extra, bare=is_participle(extra[0].text.partition(" ")[0]))
                return base.modified("other than ", self.indefinite(other, many))
        return base

    def _inside(self, words: Words) -> Text:
        return text(
            *(w if isinstance(w, str) else self.indefinite(w, len(w.objects) > 1, True) for w in words)
        )

    def _matching(self, base: Phrase, words: str) -> Phrase:
        adjectives, last, tail = split_noun(words)
        first = (adjectives or [last])[0]
        if tail or first in PREPOSITIONS or first == "not" or is_participle(first):
            return base.modified(words, bare=first != "not")
        if (noun := singular(last)) in self.nouns or noun == base.noun:
            if noun in (base.noun, *GENERIC) or base.noun in GENERIC:
                return self._merged(base, Phrase(tuple(adjectives), noun))
            return base.modified(with_article(words), bare=False)
        return self._merged(base, Phrase((*adjectives, last), base.noun))

    def _merged(self, first: Phrase, second: Phrase) -> Phrase:
        new = [word for word in second.adjectives if word not in first.adjectives]
        adjectives = [*new, *first.adjectives]
        if all(word in self.order for word in adjectives):
            adjectives.sort(key=self.order.__getitem__)
        noun = second.noun if first.noun in GENERIC else first.noun
        modifiers = tuple(dict.fromkeys((*first.modifiers, *second.modifiers)))
        return Phrase(
            tuple(adjectives), noun, first.tail or second.tail, modifiers, first.last or second.last
        )

    def _both(self, base: Phrase, other: Description, many: bool) -> Phrase:
        second = self.phrase(other, many)
        if base.noun == second.noun or GENERIC & {base.noun, second.noun}:
            return self._merged(base, second)
        return base.modified("also ", self.indefinite(other, many), bare=False)

    def _either(self, description: Either, many: bool) -> Phrase:
        first, second = (self.phrase(part, many) for part in description.parts)
        if first == second:  # the same things in two images
            return first
        if first.head(many) == second.head(many) and first.modifiers and second.modifiers:
            shared = replace(first, modifiers=())
            sides = [listed([modifier.words for modifier in side.modifiers]) for side in (first, second)]
        else:
            shared, sides = Phrase((), "thing"), [self.indefinite(part, many) for part in description.parts]
        return shared.modified("either ", listed(sides, "or"), bare=False)


def _answering(base: Phrase, question: str) -> Phrase:
    clause = yes_no(question)
    if clause is None or clause.subject == "there" or len(clause.subject.split()) > 2:
        return base.modified(f"given a yes to {quoted(question)}")
    if clause.verb in ("has", "have"):
        return base.modified(f"seen with {clause.predicate}")
    first = clause.predicate.split()[0]
    return base.modified(clause.predicate, bare=is_participle(first) or first in PREPOSITIONS)


def _following(phrase: Phrase, many: bool, nested: bool = False) -> Text:
    """What comes after the noun. "That is" marks where an anchor's own description starts."""
    if not phrase.modifiers:
        return phrase.last
    direct = len(phrase.modifiers) == 1 and phrase.modifiers[0].bare and not nested
    pronoun = "who" if phrase.noun in ("person", "man", "woman", "child", "boy", "girl") else "that"
    lead = " " if direct else f" {pronoun} {'are' if many else 'is'} "
    both = "both " if len(phrase.modifiers) == 2 else ""
    return text(lead, both, listed([modifier.words for modifier in phrase.modifiers]), phrase.last)


def images_of(description: Description) -> set[str]:
    return {part.image for part in description.tree if isinstance(part, Named | Given)}


def in_image(slots: set[str]) -> str:
    """Which of two images is meant; nothing when there is only one."""
    sides = slots & {"left", "right"}
    return " across the two images" if len(sides) == 2 else f" in the {sides.pop()} image" if sides else ""
