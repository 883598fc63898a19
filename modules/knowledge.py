"""Lists from the LLM's knowledge."""

import re

from visprog import Context, Prompt, StepError, Turn, module, singular

from .perception.vocabulary import read_noun, tidy

DEFAULT_LENGTH = 20
_LONGEST = 100
_INSTRUCTIONS = (
    "List what is asked for, best known first, as short names separated by commas. "
    "Never repeat one. Stop early if there are no more. Write nothing else."
)
_EXAMPLES = (
    Turn("Up to 8: kinds of hat", "cap, beanie, fedora, sun hat, cowboy hat, beret, top hat, helmet"),
    Turn("Up to 20: countries that border Spain", "Portugal, France, Andorra, Morocco"),
    Turn("Up to 1: the tallest mountain in Africa", "Kilimanjaro"),
    Turn(
        "Up to 12: musical instruments",
        "guitar, piano, violin, drum, flute, trumpet, saxophone, cello, harp, clarinet, accordion, banjo",
    ),
)
_KIND_WORDS = re.compile(r"\b(species|kinds?|types?|sorts?|categories|names?|common|different|of)\b", re.I)
_MARKER = re.compile(r"^\s*(\d+[.)]\s|[-*•]|and\s)\s*")


@module(
    says="for {query!r}, the language model lists {value}", step="ask the language model to list {query!r}"
)
def list_of(query: str, max: int = DEFAULT_LENGTH, *, context: Context) -> list[str]:
    """Names from general knowledge.

    The LLM lists at most `max` of them, and does not see the picture. Asked for the kinds of a broad group,
    such as animals, it follows those that the detector knows, so that whatever is found can be named.
    """
    if not 1 <= max <= _LONGEST:
        raise StepError(f"max must be from 1 to {_LONGEST}, not {max}.")
    if not query.strip():
        raise StepError('The query is empty. Say what to list, as in "dog breeds".')
    reply = context.llm.complete(
        Prompt(
            f"Up to {max}: {query}", _INSTRUCTIONS, _EXAMPLES, grammar=_grammar(max), max_tokens=16 + 12 * max
        )
    )
    for note in reply.notes:
        context.note(note)
    names = _distinct([*_detectable(query, max, context), *_names(reply.text, reply.truncated)])[:max]
    if not names:
        raise StepError(f"The LLM listed nothing for '{query}'. Reword it, or write the list in the program.")
    return names


def _grammar(most: int) -> str:
    more = f' ( ", " name ){{0,{most - 1}}}' if most > 1 else ""
    return f"root ::= name{more}\n" + r'name ::= [^ ,:;"\x00-\x1f] [^,:;"\x00-\x1f]{0,47}' + "\n"


def _names(reply: str, truncated: bool) -> list[str]:
    """A server that ignores the grammar may add a heading, bullets or numbers."""
    parts = re.split(r"[,;\n]", re.sub(r"^[^,\n]*:(\s|$)", "", reply.strip()))
    whole = parts[:-1] if truncated else parts
    return [_MARKER.sub("", part).strip(" \r\"'`*[]").removesuffix(".") for part in whole]


def _detectable(query: str, most: int, context: Context) -> tuple[str, ...]:
    """The detector's classes of the group that the query names, if it names no narrower one and they fit."""
    noun = read_noun(tidy(_KIND_WORDS.sub(" ", query)), context.detector.vocabulary() or ())
    if not noun.group or noun.modifiers or len(noun.classes) > most:
        return ()
    context.note(f"The list begins with the detector's {len(noun.classes)} kinds of {noun.head}.")
    return noun.classes


def _distinct(names: list[str]) -> list[str]:
    first: dict[str, str] = {}
    for name in filter(None, names):
        first.setdefault(singular(name.casefold()), name)
    return list(first.values())
