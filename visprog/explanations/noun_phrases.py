"""Descriptions as noun phrases."""

import re
from dataclasses import dataclass, replace

from ..trace import ObjectsValue, Trace
from ..values import singular, with_article
from .claims import (
    ALL_IMAGES,
    Answering,
    Both,
    Description,
    Either,
    Extreme,
    Fitting,
    Given,
    Matching,
    Member,
    Named,
    Narrowed,
    One,
    Related,
    Sharing,
    Without,
    Words,
)
from .questions import yes_no
from .words import (
    GENERIC,
    PEOPLE,
    PREPOSITIONS,
    UNITS,
    Span,
    Text,
    image_name,
    indefinite,
    inflected,
    is_adjective,
    is_participle,
    listed,
    number,
    ordinal,
    plain,
    quoted,
    split_noun,
    text,
)

_DRINKS = {"wine", "beer", "water", "drinking", "shot"}  # such glasses come one at a time
_SHADES = {"dark", "light", "bright"}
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

    @property
    def is_mass(self) -> bool:
        """Like "grass", which needs a unit only when it is counted."""
        return UNITS.get(self.noun, "pair") != "pair"

    def head(self, many: bool, counted: bool = True) -> str:
        words = [*self.adjectives, self.noun if self.noun in UNITS else inflected(self.noun, many), self.tail]
        if self.noun in UNITS and (counted or not self.is_mass):
            words = [inflected(UNITS[self.noun], many), "of", *words]
        return re.sub(r"\btv(?=s?\b)", "TV", " ".join(filter(None, words)))

    def modified(self, *words: str | Text, bare: bool = True) -> "Phrase":
        return replace(self, modifiers=(*self.modifiers, Modifier(text(*words), bare)))


class NounPhrases:
    def __init__(self, trace: Trace) -> None:
        self.order = {value: n for n, values in enumerate(trace.attributes.values()) for value in values}
        self.nouns = GENERIC | set(trace.nouns)
        found = (step.output for step in trace.by_name.values() if isinstance(step.output, ObjectsValue))
        self.labels = {item.label for value in found for item in value.items + value.rejected}
        self.it: Description | None = None  # set while a loop's body is told for any member, not for one
        self._phrases: dict[tuple[Description, bool], Phrase] = {}

    def worded(self, words: Words) -> Text:
        return text(*(part if isinstance(part, str) else self.located(part) for part in words))

    def located(self, description: Description) -> Text:
        """With "the", and with its image if there are several."""
        if description.objects or description == self.it:
            words = self.definite(description)
        else:  # a view of the picture, or a set that is empty
            many = not any(isinstance(part, Given) and not part.how for part in description.tree)
            words = self.headed("the", self.phrase(description, many), many)
        return text(words, "" if self.it else in_image(images_of(description)))

    def sought(self, description: Description) -> str:
        """ "cups or vases", whether or not there are any."""
        return plain(self.indefinite(description, many=True))

    def quality(self, phrase: str) -> str:
        """A phrase to match as words that follow "is": "a cube", "hard and blue". Empty if it is unclear."""
        adjectives, last, tail = split_noun(phrase)
        if adjectives[-1:] == ["and"] and self.quality(adjectives[0]):
            return phrase
        if last in self.nouns | self.labels:
            return indefinite(phrase)
        if not (last in self.order or is_adjective(last) or (tail and is_adjective([*adjectives, last][0]))):
            return ""
        is_list = not tail and all(word not in _SHADES and is_adjective(word) for word in adjectives)
        return plain(listed([text(word) for word in (*adjectives, last)])) if is_list else phrase

    def headed(
        self, lead: str, phrase: Phrase, many: bool, objects: tuple[str, ...] = (), nested: bool = False
    ) -> Text:
        """The phrase after a determiner or a number, pointing at `objects`."""
        head = phrase.head(many, counted=lead not in ("", "the", "no"))
        words = f"{lead} {head}".strip().replace("an other ", "another ")
        return text(Span(words, objects), _following(phrase, many, nested))

    def counted(self, description: Description, count: int, exact: bool = True) -> Text:
        """ "two cups to the left of the laptop", "at least ten cups", "a cup", "no cups"."""
        if count == 1 and not exact:
            return self.indefinite(description, many=False, point=True)
        if not count and self.unlike(description):
            return text("no ", self.indefinite(description, many=True))
        lead = f"{'' if exact else 'at least '}{number(count) if count else 'no'}"
        return self.headed(lead, self.phrase(description, count != 1), count != 1, description.objects)

    def none_found(self, description: Description) -> Text:
        verb = " was found" if self.phrase(description, True).is_mass else " were found"
        return text(self.counted(description, 0), in_image(images_of(description)), verb)

    def definite(self, description: Description, nested: bool = False) -> Text:
        """ "the cup", "the two cups", "the cup and the vase"."""
        count = len(description.objects)
        if description == self.it:
            return text("it")
        if self.it:
            one = isinstance(description, One | Extreme)
            return self.headed("the", self.phrase(description, not one), not one, (), nested)
        found = [option for option in self.unlike(description) if option.objects]
        if found and {item for option in found for item in option.objects} == set(description.objects):
            return listed([self.definite(option, nested) for option in found])
        core = description.base if isinstance(description, One) else description
        if isinstance(core, Extreme) and core.base.objects[1:] and self.unlike(core.base):
            rest = text(" ", self._inside(core.after), " among ") if core.after else " of "
            among = self.definite(core.base, nested=True)
            return text(Span(f"the {core.which or 'one'}", description.objects), rest, among)
        lead, many = f"the {number(count)}" if count > 1 else "the", count != 1
        return self.headed(lead, self.phrase(description, many), many, description.objects, nested)

    def indefinite(self, description: Description, many: bool, point: bool = False) -> Text:
        """ "a cup", "cups", "a cup or a vase". It points at the objects only if `point` is set."""
        if isinstance(description, One | Extreme) and description.objects:
            return self.definite(description, nested=True)
        if options := self.unlike(description):
            return listed([self.indefinite(option, many, point) for option in options], "or")
        phrase = self.phrase(description, many)
        article = "" if many or phrase.is_mass else with_article(phrase.head(many)).partition(" ")[0]
        return self.headed(article, phrase, many, description.objects if point else ())

    def unlike(self, description: Description) -> list[Description]:
        """The options of a union, if they have different nouns and so are best told one by one."""
        options = _options(description)
        return options if len({self.phrase(option, True).noun for option in options}) > 1 else []

    def beyond(self, description: Description, base: Description, many: bool) -> Text:
        """What sets a description apart from a wider one, as words that follow "is"; empty if a noun does."""
        narrow, wide = self.phrase(description, many), self.phrase(base, many)
        if narrow.noun not in (wide.noun, *GENERIC) or narrow.tail not in ("", wide.tail):
            return ()
        adjectives = " ".join(word for word in narrow.adjectives if word not in wide.adjectives)
        parts = [text(self.quality(adjectives) or adjectives)] if adjectives else []
        parts += [modifier.words for modifier in narrow.modifiers if modifier not in wide.modifiers]
        return listed(parts)

    def phrase(self, description: Description, many: bool) -> Phrase:
        """Cached, because a nested description asks for each of its parts more than once."""
        if (description, many) not in self._phrases:
            self._phrases[description, many] = self._phrase(description, many)
        return self._phrases[description, many]

    def _phrase(self, description: Description, many: bool) -> Phrase:
        if isinstance(description, Named | Given):
            adjectives, noun, tail = split_noun(description.phrase)
            as_it_is = noun in UNITS and not _DRINKS.intersection(adjectives)
            phrase = Phrase(tuple(adjectives), noun if as_it_is else singular(noun), tail)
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
            case Member(place=place) if place:
                return replace(base, adjectives=(ordinal(place), *base.adjectives))
            case Related(relation=relation, anchor=anchor):
                if len(anchor.objects) == 1 or (relation == "between" and anchor.objects):
                    others = self.definite(anchor, nested=True)
                else:
                    others = self.indefinite(anchor, many and bool(anchor.objects), point=True)
                if plain(others) == f"the {base.head(False)}":
                    others = text(Span(f"another {base.head(False)}", anchor.objects))
                return base.modified(f"{RELATIONS.get(relation, relation)} ", others)
            case Sharing(attribute=attribute, anchor=anchor):
                return base.modified(f"of the same {attribute} as ", self.definite(anchor, nested=True))
            case Fitting(words=test):
                inside = self._inside(test)
                return base.modified(inside, bare=not plain(inside).startswith("not "))
            case Extreme(which=which, after=after):
                base = replace(base, adjectives=(*which.split(), *base.adjectives))
                if base.modifiers and str(next(iter(after), "")).startswith("with "):
                    return base.modified(self._inside(after))
                return replace(base, last=text(base.last, " ", self._inside(after))) if after else base
            case Both(other=other):
                return self._both(base, other, many)
            case Without(other=other):
                if isinstance(other, Extreme) and other.base == description.base and not other.after:
                    return base.modified("other than ", text(Span(f"the {other.which}", other.objects)))
                if isinstance(other, One | Extreme):
                    return base.modified("other than ", self.definite(other, nested=True))
                if extra := self.beyond(other, description.base, many):
                    if len(extra) == 1 and extra[0].text.startswith("with "):
                        return base.modified("without", extra[0].text.removeprefix("with"))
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
        options = _options(description)
        phrases = list(dict.fromkeys(self.phrase(option, many) for option in options))
        if len(phrases) == 1:  # the same things in two images
            return phrases[0]
        if len({phrase.head(many) for phrase in phrases}) == 1 and all(p.modifiers for p in phrases):
            shared = replace(phrases[0], modifiers=())
            sides = [listed([modifier.words for modifier in side.modifiers]) for side in phrases]
        elif all(p.noun == phrases[0].noun and p.adjectives and not p.modifiers for p in phrases):
            shared = replace(phrases[0], adjectives=())
            sides = [text(" ".join(phrase.adjectives)) for phrase in phrases]
        else:
            shared, sides = Phrase((), "thing"), [self.indefinite(option, many) for option in options]
        return shared.modified("either " if len(sides) == 2 else "", listed(sides, "or"), bare=False)


def _options(description: Description) -> list[Description]:
    """What a union joins, however its parts are nested."""
    if not isinstance(description, Either):
        return [description]
    return [*_options(description.first), *_options(description.second)]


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
    # "With a hat" follows its noun directly: after "who is" it would mean something else.
    worn = [m.words for m in phrase.modifiers if plain(m.words).startswith(("with ", "without "))]
    others = [modifier for modifier in phrase.modifiers if modifier.words not in worn]
    direct = len(others) == 1 and others[0].bare and not nested and not worn
    pronoun = "who" if phrase.noun in PEOPLE else "that"
    lead = "" if not others else " " if direct else f" {pronoun} {'are' if many else 'is'} "
    both = "both " if len(others) == 2 else ""
    return text(" " if worn else "", listed(worn), lead, both, listed([m.words for m in others]), phrase.last)


def images_of(description: Description) -> set[str]:
    return {part.image for part in description.tree if isinstance(part, Named | Given)}


def in_image(slots: set[str]) -> str:
    """Which of several images is meant; nothing when there is only one."""
    if ALL_IMAGES in slots:
        return " across the images"
    names = {image_name(slot) for slot in slots} - {"picture"}
    if len(names) > 1:
        return f" across the {number(len(names))} images"
    return f" in the {names.pop()}" if names else ""
