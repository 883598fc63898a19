"""The corpus as short chats, in which every program is learnt and is an example for the next."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from visprog import Turn, plural
from visprog.planner import Example, briefing, load_domain
from visprog.planner.examples import parse_examples
from visprog.planner.fit import Fit
from visprog.planner.library import FOLLOW_UPS, SHELVES, corpus, usage
from visprog.planner.retrieval import StructureIndex
from visprog.registry import Registry
from visprog.values import Type

from .variation import mistyped, nouns_in, spoiled, swapped

_TURNS = 6
_NEIGHBOURS = 12
_EASY = re.compile(r"(ask|read_off|choose)\(image|decline")
_EASY_SHARE = 0.5  # of these programs, what an epoch takes
_HARD = (
    "shapes",
    "contrasts",
    "short",
    "clauses",
    "variety",
    "naming",
    "particulars",
)  # files that an epoch takes twice
_REPAIRS = 0.2  # of lessons
_ELLIPSES = ("And {}?", "What about {}?", "and the {}?", "How about {}?", "Same for {}.", "Now {}")


@dataclass(frozen=True)
class Lesson:
    heading: str
    turns: Sequence[Turn]
    wrong: int | None = None  # the turn whose program is there to be repaired, and is not learnt


@dataclass(frozen=True)
class Invented:
    """A module that does not exist."""

    name: str
    entry: str  # as the planner lists it
    examples: list[Example]


class Shelf:
    """Examples, and the nearest others to each."""

    def __init__(self, examples: Sequence[Example], index: StructureIndex | None = None) -> None:
        self.examples, self.index = examples, index or StructureIndex(examples)
        self._near: dict[Example, list[Example]] = {}

    def near(self, example: Example) -> list[Example]:
        if example not in self._near:
            found = self.index.nearest(example.question, _NEIGHBOURS)
            self._near[example] = [other for other in found if other != example]
        return self._near[example]

    def chains(
        self, examples: Sequence[Example], draw: random.Random, length: int = _TURNS
    ) -> Iterator[list[Example]]:
        """Each of `examples` once, each after its nearest unused one, as retrieval would place it."""
        unused = dict.fromkeys(draw.sample(examples, len(examples)))
        while unused:
            chain = [unused.popitem()[0]]
            while unused and len(chain) < length:
                near = (other for link in reversed(chain) for other in self.near(link) if other in unused)
                chain.append(next(near, None) or next(iter(unused)))
                del unused[chain[-1]]
            yield chain[::-1]


class Course:
    def __init__(self, own: Sequence[Example] = ()) -> None:
        """`own` are a user's examples, each of which is taught three times as often as the corpus's."""
        self.shelves = {n: Shelf(corpus(shelf)) for n, shelf in enumerate(SHELVES, 1)}
        self.follow_ups, self.own = Shelf(corpus(FOLLOW_UPS)), own
        domain = load_domain("clevr")
        formal = [_plain_nouns(example) for example in parse_examples(domain.examples, domain.name)]
        self.formal = Shelf(formal, StructureIndex(formal, domain))
        self.nouns = nouns_in(corpus(SHELVES[0]))
        self.fit = Fit(Registry.load().modules, usage())
        self.invented = _invented(Path(__file__).with_name("invented_modules.txt").read_text("utf-8"))

    def epoch(self, seed: int) -> list[Lesson]:
        draw, lessons = random.Random(seed), []
        for images, shelf in self.shelves.items():
            taken = [e for e in shelf.examples if not _EASY.match(e.program) or draw.random() < _EASY_SHARE]
            again = [e for e in shelf.examples if any(f"{name}.txt" in e.origin for name in _HARD)]
            chains = [*shelf.chains(taken, draw), *shelf.chains(again, draw)]
            lessons += [self._lesson(images, chain, draw) for chain in chains]
        # A long program is learnt best just after its like.
        longest = [example for example in self.formal.examples if example.program.count("find(") > 2]
        for chain in (
            *self.formal.chains(self.formal.examples, draw, 2),
            *self.formal.chains(longest, draw, 2),
        ):
            lessons.append(self._lesson(1, [chain[0], chain[0], chain[-1], chain[-1]], draw))
        chains = list(self.follow_ups.chains(self.follow_ups.examples, draw, 4))
        lessons += [self._follow_ups(chain, draw) for chain in chains]
        lessons += [self._plug_in(module, draw) for module in self.invented * 3]
        for example in [*self.own] * 3:
            images = next(n for n in self.shelves if example.suits(n))
            lesson = self._lesson(images, self.shelves[images].near(example)[:2], draw)
            lessons.append(Lesson(lesson.heading, [*lesson.turns, Turn(example.question, example.program)]))
        return draw.sample(lessons, len(lessons))

    def _varied(self, example: Example, draw: random.Random) -> Turn:
        example = mistyped(swapped(example, self.nouns, draw) if draw.random() < 0.8 else example, draw)
        return Turn(example.question, example.program)

    def _lesson(self, images: int, chain: Sequence[Example], draw: random.Random) -> Lesson:
        turns = [self._varied(example, draw) for example in chain]
        request, program = turns[-1]
        slip = spoiled(program, self.nouns, draw) if draw.random() < _REPAIRS else None
        if slip and (found := self.fit.misfits(request, slip, Type.TEXT)):
            again = briefing.repair(request, " ".join(found), trained=True)
            turns[-1:] = [Turn(request, slip), Turn(again, program)]
            return Lesson(briefing.heading(images), turns, wrong=len(turns) - 2)
        return Lesson(briefing.heading(images), turns)

    def _follow_ups(self, chain: Sequence[Example], draw: random.Random) -> Lesson:
        turns = [self._varied(example, draw) for example in chain]
        turns = [Turn(briefing.as_follow_up(question), program) for question, program in turns]
        simple = [e for e in self.shelves[1].examples if len(re.findall(r'find\("\w+"\)', e.program)) == 1]
        first, second = (self._varied(example, draw) for example in draw.sample(simple, 2))
        turns.insert(-1, first)
        noun = draw.choice(self.nouns)  # "And dogs?" repeats the last question for another noun
        request = briefing.as_follow_up(draw.choice(_ELLIPSES).format(plural(noun)))
        if second.assistant.count('"') == 2:
            turns += [second, Turn(request, re.sub(r'find\("\w+"\)', f'find("{noun}")', second.assistant))]
        return Lesson(briefing.heading(1), turns)

    def _plug_in(self, module: Invented, draw: random.Random) -> Lesson:
        """Its examples among the corpus's look-alikes, and at times beside another module's."""
        others = draw.sample(self.invented, draw.choice([0, 1]))
        own = draw.sample(module.examples, len(module.examples))
        alike = draw.sample(self.shelves[1].near(own[-1])[:5], 2)
        mixed = [*own[2:], *alike, *(draw.choice(other.examples) for other in others)]
        turns = [self._varied(e, draw) for e in (*own[:2], *draw.sample(mixed, len(mixed)))]
        listed = draw.sample([module, *others], len(others) + 1)
        heading = briefing.heading(1, [each.entry for each in listed])
        if draw.random() < 0.6:  # a new name, which can only be copied
            name = "_".join(draw.sample(self.nouns, draw.choice([1, 2])))
            heading = heading.replace(f"\n{module.name}(", f"\n{name}(")
            turns = [Turn(q, re.sub(rf'(?<![\w"]){module.name}(?=[()])', name, p)) for q, p in turns]
        return Lesson(heading, turns)


def _plain_nouns(example: Example) -> Example:
    """In the corpus's style, where any object is a "thing"."""
    return Example(example.question, re.sub(r'\bobject"', 'thing"', example.program))


def _invented(text: str) -> list[Invented]:
    modules = []
    for block in text.split("# Module: ")[1:]:
        declaration, _, examples = block.partition("\n")
        name, parameters, rest = re.split(r"[()]", declaration, maxsplit=2)
        short = re.sub(r": (text|objects?|image)( \| \w+)?", "", parameters)
        modules.append(Invented(name, f"{name}({short}){rest}", parse_examples(examples, name)))
    return modules
