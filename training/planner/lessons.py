"""The corpus as short chats, in which every program is learnt and is an example for the next."""

import functools
import itertools
import random
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from visprog import Turn, plural
from visprog.planner import Example, load_domain, prompts, read_examples
from visprog.planner.examples import parse_examples
from visprog.planner.fit import Fit, Usage
from visprog.planner.library import FOLLOW_UPS, SHELVES, corpus
from visprog.planner.retrieval import StructureIndex
from visprog.registry import Registry

from .composing import Composed, Composer, Pattern
from .variation import any_noun, mistyped, nouns_in, spoiled, swapped

_TURNS = 6
_NEIGHBOURS = 12
_EASY = re.compile(r"(ask|read_off|choose)\(image|decline")
_EASY_SHARE = 0.5  # of these programs, what an epoch takes
# The files that an epoch takes twice.
_HARD = ("shapes", "contrasts", "short", "clauses", "variety", "naming", "particulars")
_FOCUSED, _REPLAYED = 1.2, 0.13  # times an epoch, when some files are in focus: theirs, and the others'
_REPAIRS = 0.2  # of lessons, those that end in a mistake and its repair
_OBJECTIONS = 0.2  # and those that are searched for a right program to which the check objects
_IN_A_THREAD = 0.25  # of lessons, those whose last requests are asked as follow-ups
_COMPOSED_LESSONS = 2.4  # for each lesson from the corpus
# The categories of patterns: their shares of those lessons, and their numbers of images.
COMPOSED = {
    "edit_request": (20, 1),
    "follow_up": (10, 1),
    "video": (22, 1),
    "text": (12, 1),
    "structure": (3, 1),
    "everyday": (9, 1),
    "shapes": (11, 1),
    "plug_in": (16, 1),
    "two_images": (13, 2),
    "several_images": (2, 3),
}
_ELLIPSES = ("And {}?", "What about {}?", "and the {}?", "How about {}?", "Same for {}.", "Now {}")


@dataclass(frozen=True)
class Lesson:
    heading: str
    turns: Sequence[Turn]
    wrong: int | None = None  # the turn whose program is there to be repaired, and is not learnt
    patterns: Mapping[int, list[Pattern]] = field(default_factory=dict)  # of each composed turn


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
    def __init__(self, own: Sequence[Example] = (), focus: Collection[str] = ()) -> None:
        """`own` are a user's examples, each of which is taught three times as often as the corpus's.

        `focus` names the files that are new to an adapter. A little of the rest keeps it from forgetting.
        """
        self.focus = focus
        self.shelves = {n: Shelf(corpus(shelf)) for n, shelf in enumerate(SHELVES, 1)}
        self.follow_ups, self.own = Shelf(corpus(FOLLOW_UPS)), own
        domain = load_domain("clevr")
        formal = [_plain_nouns(example) for example in parse_examples(domain.examples, domain.name)]
        self.formal = Shelf(formal, StructureIndex(formal, domain))
        self.nouns = nouns_in(corpus(SHELVES[0]))
        # Knowing half of the corpus, the check errs on the rest as it does on new requests.
        half = [example for shelf in self.shelves.values() for example in shelf.examples[::2]]
        self.fit = Fit(Registry.load().modules, Usage(half))
        here = Path(__file__).parent
        self.invented = [module for path in sorted(here.glob("invented_*.txt")) for module in _invented(path)]
        revisions = read_examples(here / "revisions.txt")
        self.revisions = list(zip(revisions[::2], revisions[1::2], strict=True))
        self.composer = Composer(functools.partial(any_noun, self.nouns))

    def lessons(self, seed: int) -> Iterator[Lesson]:
        """Without end. Each composed lesson is made when it is due, from what the last ones have shown."""
        draw = random.Random(seed)
        from_corpus = itertools.chain.from_iterable(map(self.epoch, itertools.count(seed)))
        while True:
            composed = draw.random() < _COMPOSED_LESSONS / (1 + _COMPOSED_LESSONS)
            yield self._composed(draw) if composed else next(from_corpus)

    def epoch(self, seed: int) -> list[Lesson]:
        draw, lessons = random.Random(seed), []
        for images, shelf in self.shelves.items():
            for taken in self._passes(shelf.examples, draw):
                lessons += [self._lesson(images, chain, draw) for chain in shelf.chains(taken, draw)]
        # A long program is learnt best just after its like.
        longest = [example for example in self.formal.examples if example.program.count("find(") > 2]
        for taken in (*self._passes(self.formal.examples, draw), *self._passes(longest, draw)):
            for chain in self.formal.chains(taken, draw, 2):
                lessons.append(self._lesson(1, [chain[0], chain[0], chain[-1], chain[-1]], draw))
        for taken in self._passes(self.follow_ups.examples, draw, 2):
            lessons += [self._follow_ups(chain, draw) for chain in self.follow_ups.chains(taken, draw, 4)]
        lessons += [self._revision(*pair, draw) for pair in self.revisions]
        for module in self.invented:
            lessons += [
                self._plug_in(module, draw) for taken in self._passes(module.examples[:1], draw, 2) if taken
            ]
        for example in [*self.own] * 3:
            images = next(n for n in self.shelves if example.suits(n))
            lesson = self._lesson(images, self.shelves[images].near(example)[:2], draw)
            lessons.append(Lesson(lesson.heading, [*lesson.turns, Turn(example.question, example.program)]))
        return draw.sample(lessons, len(lessons))

    def _passes(
        self, examples: Sequence[Example], draw: random.Random, weight: int = 1
    ) -> list[list[Example]]:
        """The examples that an epoch takes once, those that it takes a second time, and so on."""

        def times(example: Example) -> float:
            file = example.origin.rpartition(".txt")[0]
            if file.endswith(tuple(self.focus)):
                return _FOCUSED
            usual = (_EASY_SHARE if _EASY.match(example.program) else 1) + file.endswith(_HARD)
            return usual * (_REPLAYED if self.focus else 1)

        return [[e for e in examples if draw.random() < weight * times(e) - n] for n in range(2 * weight)]

    def _varied(self, example: Example, draw: random.Random) -> Turn:
        example = mistyped(swapped(example, self.nouns, draw) if draw.random() < 0.8 else example, draw)
        return Turn(example.question, example.program)

    def _lesson(self, images: int, chain: Sequence[Example], draw: random.Random) -> Lesson:
        turns = [self._varied(example, draw) for example in chain]
        if draw.random() < _IN_A_THREAD:
            turns[-2:] = [Turn(prompts.as_follow_up(request), program) for request, program in turns[-2:]]
        heading = prompts.heading(images)
        for turn in turns if draw.random() < _OBJECTIONS else ():
            if again := self._repair(turn):  # the check is mistaken, so the program stands
                return Lesson(
                    heading, [*(t for t in turns if t is not turn), turn, Turn(again, turn.assistant)]
                )
        request, program = turns[-1]
        slip = spoiled(program, self.nouns, draw) if draw.random() < _REPAIRS else None
        if slip and (again := self._repair(Turn(request, slip))):
            return Lesson(heading, [*turns[:-1], Turn(request, slip), Turn(again, program)], len(turns) - 1)
        return Lesson(heading, turns)

    def _repair(self, turn: Turn) -> str:
        """What the planner would be told of this turn; empty if the check finds nothing."""
        found = self.fit.misfits(*turn) if '"' in turn.assistant else []
        return prompts.repair(turn.user, " ".join(found), trained=True) if found else ""

    def _composed(self, draw: random.Random) -> Lesson:
        """Requests of one category. The last comes after its like in the corpus, as in a real prompt."""
        [category] = draw.choices(list(COMPOSED), [share for share, _ in COMPOSED.values()])
        if category == "plug_in":
            return self._plug_in(self._composed_module(draw), draw)
        images, threaded = COMPOSED[category][1], category == "follow_up"
        threads = [self.composer.turns(category, draw) for _ in range(3 if threaded or images == 2 else 5)]
        shelf = self.follow_ups if threaded else self.shelves[images]
        alike = draw.choice(shelf.index.nearest(threads[-1][-1].request, 2))
        question = prompts.as_follow_up(alike.question) if threaded else alike.question
        threads.insert(-1, [Composed(question, alike.program, [])])
        turns, patterns = [], {}
        in_a_thread = not threaded and draw.random() < _IN_A_THREAD
        for thread in threads:
            for n, (request, program, _) in enumerate(thread):
                request = mistyped(Example(request, program), draw).question
                turns.append(Turn(prompts.as_follow_up(request) if n or in_a_thread else request, program))
            patterns[len(turns) - 1] = thread[-1].patterns
        images = draw.choice([2, 3]) if images == 3 else images
        return Lesson(prompts.heading(images), turns, patterns=patterns)

    def _composed_module(self, draw: random.Random) -> Invented:
        entry, *requests = self.composer.turns("plug_in", draw)
        name = "_".join(draw.sample(self.nouns, 2))
        examples = [Example(request, re.sub(r"\bplug\b", name, program)) for request, program, _ in requests]
        return Invented(name, entry.program.replace("plug", name, 1), examples)

    def _revision(self, edit: Example, follow_up: Example, draw: random.Random) -> Lesson:
        """The two are varied as one, so that they go on speaking of the same things."""
        both = Example(f"{edit.question}\n{follow_up.question}", f"{edit.program}\n{follow_up.program}")
        both = swapped(both, self.nouns, draw)
        (request, then), (program, revised) = both.question.split("\n"), both.program.split("\n")
        shown = [self._varied(e, draw) for e in draw.sample(self.follow_ups.near(follow_up)[:4], 2)]
        turns = [Turn(prompts.as_follow_up(question), text) for question, text in [*shown, (then, revised)]]
        turns.insert(-1, Turn(request, program))
        return Lesson(prompts.heading(1), turns)

    def _follow_ups(self, chain: Sequence[Example], draw: random.Random) -> Lesson:
        turns = [self._varied(example, draw) for example in chain]
        turns = [Turn(prompts.as_follow_up(question), program) for question, program in turns]
        simple = [e for e in self.shelves[1].examples if len(re.findall(r'find\("\w+"\)', e.program)) == 1]
        first, second = (self._varied(example, draw) for example in draw.sample(simple, 2))
        turns.insert(-1, first)
        noun = draw.choice(self.nouns)  # "And dogs?" repeats the last question for another noun
        request = prompts.as_follow_up(draw.choice(_ELLIPSES).format(plural(noun)))
        if second.assistant.count('"') == 2 and ";" not in second.assistant:
            turns += [second, Turn(request, re.sub(r'find\("\w+"\)', f'find("{noun}")', second.assistant))]
        return Lesson(prompts.heading(1), turns)

    def _plug_in(self, module: Invented, draw: random.Random) -> Lesson:
        """Its examples among the corpus's look-alikes, and at times beside another module's."""
        others = draw.sample(self.invented, draw.choice([0, 1]))
        own = draw.sample(module.examples, len(module.examples))
        alike = draw.sample(self.shelves[1].near(own[-1])[:5], draw.choice([1, 2]))
        mixed = [*own[2:], *alike, *(draw.choice(other.examples) for other in others)]
        ordered = [*own[:2], *draw.sample(mixed, len(mixed))]
        if draw.random() < 0.5:  # as in a real prompt, where a plug-in's examples stand last
            ordered.sort(key=own.__contains__)
        turns = [self._varied(example, draw) for example in ordered]
        listed = draw.sample([module, *others], len(others) + 1)
        heading = prompts.heading(1, [each.entry for each in listed])
        if draw.random() < 0.6:  # a new name, which can only be copied
            name = "_".join(draw.sample(self.nouns, draw.choice([1, 2])))
            heading = heading.replace(f"\n{module.name}(", f"\n{name}(")
            turns = [Turn(q, re.sub(rf'(?<![\w"]){module.name}(?=[()])', name, p)) for q, p in turns]
        return Lesson(heading, turns)


def _plain_nouns(example: Example) -> Example:
    """In the corpus's style, where any object is a "thing"."""
    return Example(example.question, re.sub(r'\bobject"', 'thing"', example.program))


def _invented(path: Path) -> list[Invented]:
    modules = []
    for block in path.read_text("utf-8").split("# Module: ")[1:]:
        declaration, _, examples = block.partition("\n")
        name, parameters, rest = re.split(r"[()]", declaration, maxsplit=2)
        short = re.sub(r": (text|objects?|image)( \| \w+)?", "", parameters)
        modules.append(Invented(name, f"{name}({short}){rest}", parse_examples(examples, path.name)))
    return modules
