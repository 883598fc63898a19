"""The examples that a planner draws on: the corpus, and what plug-ins, a domain and the user teach."""

import functools
import logging
import re
from collections.abc import Iterable
from functools import cached_property

from ..concepts import Concepts
from ..language import ProgramError, compile_program, format_constant, format_expression
from ..registry import Registry
from ..registry.registry import BUILT_IN
from ..values import Domain, plural
from .examples import Example, parse_examples, read_examples
from .fit import Usage
from .prompts import prompts_folder
from .retrieval import StructureIndex, TopicIndex

log = logging.getLogger("visprog")

# In a follow-up: the objects that the last answer was about, and its explanation.
THOSE, EVIDENCE = "those", "evidence"
FOLLOW_UPS = "follow_ups"
SHELVES = ("one_image", "two_images", "many_images")  # the corpus's folders, by the number of images
_RELATED = 0.25  # how alike in topic a taught example must be to be shown


@functools.cache
def corpus(shelf: str) -> list[Example]:
    """The shipped examples in one folder. The tests check these, so they are not compiled here."""
    paths = sorted((prompts_folder() / "corpus" / shelf).glob("*.txt"))
    return [example for path in paths for example in parse_examples(path.read_text("utf-8"), str(path))]


@functools.cache
def usage() -> Usage:
    return Usage(example for shelf in (*SHELVES, FOLLOW_UPS) for example in corpus(shelf))


@functools.lru_cache(8)
def _shared_index(examples: tuple[Example, ...]) -> StructureIndex:
    """Indexing is most of what a new engine's first question costs, so engines share it."""
    return StructureIndex(examples)


class Library:
    def __init__(
        self,
        registry: Registry,
        domain: Domain | None = None,
        files: Iterable[str] = (),
        concepts: Concepts | None = None,
    ) -> None:
        self.registry, self.domain, self.concepts = registry, domain, concepts
        self.own = self._checked(example for path in files for example in read_examples(path))[::-1]
        self._by_structure: dict[str, StructureIndex] = {}

    def add(self, example: Example) -> None:
        self.own = [*self._checked([example]), *self.own]
        self._by_structure.clear()

    @cached_property
    def plugins(self) -> list[Example]:
        declared = [
            Example(question, program, f"the module {module.name}")
            for module in self.registry.modules.values()
            for question, program in module.examples.items()
        ]
        filed = [example for path in self.registry.example_files for example in read_examples(path)]
        return self._checked(declared + filed)[::-1]

    @cached_property
    def of_domain(self) -> list[Example]:
        domain = self.domain
        return self._checked(parse_examples(domain.examples, f"the domain {domain.name}")) if domain else []

    @cached_property
    def of_concepts(self) -> list[Example]:
        """An example for each taught name, which shows that it is looked for whole."""
        objects, properties = (self.concepts.objects, self.concepts.properties) if self.concepts else ((), ())
        asked = {f"How many {plural(name)} are there?": name for name in objects}
        asked |= {f"How many parts are {name}?": f"{name} part" for name in properties}
        return [
            Example(q, f"count(find({format_constant(phrase)}))", "a concept") for q, phrase in asked.items()
        ]

    @property
    def shipped(self) -> dict[str, list[Example]]:
        return {shelf: corpus(shelf) for shelf in (*SHELVES, FOLLOW_UPS)}

    def taught(self, images: int) -> list[Example]:
        """The user's examples, the domain's and the plug-ins', each with the latest first."""
        return [e for e in (*self.own, *self.of_domain[::-1], *self.plugins) if e.suits(images)]

    def match(self, question: str, images: int) -> Example | None:
        """The taught example for this very request, whatever its case, spacing and closing punctuation."""
        wanted = _bare(question)
        return next((e for e in self.taught(images) if _bare(e.question) == wanted), None)

    def core(self, images: int) -> list[Example]:
        """The examples in every prompt of an untrained LLM."""
        own = [e for e in self.of_domain if e.suits(images)][: self.domain.core] if self.domain else []
        usual = (e for e in read_examples(prompts_folder() / "core.txt") if e.suits(images))
        return own or [e for e in usual if images == 1 or e.names & {"images", "left", "right"}]

    def by_structure(self, question: str, images: int, count: int, follow_up: bool = False) -> list[Example]:
        shelf = FOLLOW_UPS if follow_up else SHELVES[min(images, 3) - 1]
        if shelf not in self._by_structure:
            taught = [] if follow_up else self.taught(images)
            taken = self.unfamiliar  # a plug-in may have a built-in's name, with another meaning
            shipped = (example for example in corpus(shelf) if not (taken and example.names & taken))
            examples = (*taught, *shipped)
            index = StructureIndex(examples, self.domain) if self.domain else _shared_index(examples)
            self._by_structure[shelf] = index
        return self._by_structure[shelf].nearest(question, count)

    def by_topic(self, question: str, images: int, count: int) -> tuple[list[Example], bool]:
        """Taught examples, and whether they share the question's topic. A plug-in's are given even if not."""
        taught = self.taught(images) + [e for e in self.of_concepts if e.suits(images)]
        signatures = self.registry.signatures
        about = [
            " ".join(f"{name} {signatures[name].summary}" for name in e.names & self.unfamiliar)
            for e in taught
        ]
        scored = TopicIndex(taught, about, self.domain).scored(question)
        chosen = [e for e, score in scored if score > _RELATED or e.names & self.unfamiliar][:count]
        return chosen, any(score > _RELATED for _, score in scored)

    @cached_property
    def unfamiliar(self) -> frozenset[str]:
        """The modules that came from elsewhere than visprog's own plug-in."""
        return frozenset(name for name, origin in self.registry.origins.items() if origin != BUILT_IN)

    @property
    def exemplified(self) -> set[str]:
        """The names in any taught example."""
        return {name for example in (*self.own, *self.of_domain, *self.plugins) for name in example.names}

    def _checked(self, examples: Iterable[Example]) -> list[Example]:
        """The valid examples, each as the one expression that the planner should learn to write."""
        valid = []
        for example in examples:
            try:
                if not example.question:
                    raise ProgramError("it has no question")
                program = compile_program(example.program, self.registry.signatures)
                text = format_expression(program, self.registry.signatures)
            except ProgramError as error:
                log.warning('Skipped the example "%s" (%s): %s', example.question, example.origin, error)
            else:
                valid.append(Example(example.question, text, example.origin))
        return valid


def _bare(question: str) -> str:
    return re.sub(r"[\s.?!\u2026]+$", "", " ".join(question.casefold().replace("\u2019", "'").split()))
