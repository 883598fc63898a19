"""One example made into many: other nouns, attributes and numbers, and the slips of real typing."""

import ast
import random
import re
from collections.abc import Sequence

from visprog import plural, singular
from visprog.planner import Example
from visprog.planner.examples import STRING

# A word is swapped only for another of its group.
_GROUPS = [
    group.split()
    for group in (
        "cube block sphere ball cylinder",
        "shiny metal metallic matte rubber",
        "small tiny large big",
        "red blue green yellow purple cyan brown gray",
        "white black pink grey golden beige",
        "wooden plastic striped broken empty parked rusty wet dirty ripe folded damaged spotted leather",
    )
]
_COINED = 0.2  # of swapped nouns
_PURPOSES = (
    "parking dining washing shopping cutting rolling frying watering walking folding sewing ironing filing "
    "fishing sleeping vending loading packing climbing drinking mixing safety traffic potted stuffed"
)
_NUMBERS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_GENERIC = {
    "thing",
    "object",
    "item",
    "face",
    "person",
    "shape",
    "left",
    "right",
    "color",
    "size",
    "one",
    "number",
}


def nouns_in(examples: Sequence[Example]) -> list[str]:
    """The noun that ends each phrase that the examples search for."""
    return sorted({noun for example in examples for noun in _sought(example.program)})


def any_noun(nouns: Sequence[str], draw: random.Random) -> str:
    return _coined(nouns, draw) if draw.random() < _COINED else draw.choice(nouns)


def swapped(example: Example, nouns: Sequence[str], draw: random.Random) -> Example:
    """Only words that stand both in the request and in the program's strings are changed."""
    said = set(re.findall(r"[a-z]+", example.question.lower()))
    written = set(re.findall(r"[a-z]+", " ".join(STRING.findall(example.program))))
    changes: dict[str, str] = {}
    for word in sorted(written):
        group = next((group for group in _GROUPS if word in group), None)
        if group and said & {word, f"{word}s"}:
            # Two words must stay two, or "cubes or spheres" could become "cubes or cubes".
            free = [other for other in group if other == word or other not in written | set(changes.values())]
            new = draw.choice(free)
            changes |= {word: new, f"{word}s": f"{new}s"}
    for noun in sorted(_sought(example.program)):
        if said & {noun, plural(noun)} and plural(noun) != noun and draw.random() < 0.8:
            new = any_noun(nouns, draw)
            if new not in written and new not in changes.values():
                changes |= {noun: new, plural(noun): plural(new)}
    question = _replaced(example.question, changes)
    program = STRING.sub(lambda found: _replaced(found[0], changes), example.program)
    return _renumbered(Example(question, program), draw)


def mistyped(example: Example, draw: random.Random) -> Example:
    """The same program for a request that is typed less carefully."""
    question, chance = example.question, draw.random()
    if chance < 0.08 and question not in example.program:
        question = question.lower().rstrip("?.")
    elif chance < 0.16:
        words = question.split()
        n = draw.randrange(len(words))
        if len(word := words[n]) > 4 and word.isalpha():
            at = draw.randrange(2, len(word) - 1)
            slip = draw.choice([word[at + 1], word[at] * 2 + word[at + 1], word[at + 1] + word[at]])
            words[n] = word[:at] + slip + word[at + 2 :]
        question = " ".join(words)
    return Example(question, example.program)


def spoiled(program: str, nouns: Sequence[str], draw: random.Random) -> str | None:
    """With a mistake of the planner's own kind: a wrong noun, or a lost adjective, call or edit."""
    slips = [program.rpartition("; ")[0]] * 3 if "); " in program else []
    for node in ast.walk(ast.parse(program)):
        text = ast.get_source_segment(program, node) if isinstance(node, ast.expr) else None
        match node:
            case ast.Call(func=ast.Name(id="find"), args=[ast.Constant(value=str(phrase)), *_]) if text:
                shorter = phrase.partition(" ")[2] or draw.choice(nouns)
                slips.append(program.replace(text, text.replace(phrase, shorter), 1))
            case ast.Call(args=[ast.Call() as inner, _, *_]) | ast.BinOp(left=ast.Call() as inner) if text:
                slips.append(program.replace(text, ast.get_source_segment(program, inner) or "", 1))
    return draw.choice(slips) if slips else None


def _coined(nouns: Sequence[str], draw: random.Random) -> str:
    """A name that the planner must copy and not mend: "pallet" is no "palette", nor "parking" "parked"."""
    first, second = draw.sample(nouns, 2)
    if draw.random() < 0.5:
        return f"{draw.choice([first, draw.choice(_PURPOSES.split())])} {second}"
    ending = draw.choice([second[-draw.randint(2, 4) :]] * 4 + ["ch", "sh", "x"])  # the last three take "es"
    word = first[: draw.randint(3, 5)] + ending
    return word if singular(word) == word == singular(plural(word)) else first


def _sought(program: str) -> set[str]:
    phrases = re.findall(r'\bfind\("([a-z ]+)"', program)
    grouped = {word for group in _GROUPS for word in group}
    return {noun for p in phrases if singular(noun := p.split()[-1]) == noun} - _GENERIC - grouped


def _replaced(text: str, changes: dict[str, str]) -> str:
    def replace(found: re.Match[str]) -> str:
        article, word = found.groups()
        if (new := changes.get(word.lower())) is None:
            return found[0]
        article = f"{article[0]}{'n' * (new[0] in 'aeiou')} " if article else ""
        return article + (new.capitalize() if word[0].isupper() else new)

    return re.sub(r"\b([Aa]n? )?([A-Za-z]+)\b", replace, text)


def _renumbered(example: Example, draw: random.Random) -> Example:
    """For a request with one number, which stands in the program too."""
    numbers = [n for n in ast.walk(ast.parse(example.program)) if type(getattr(n, "value", None)) is int]
    compared = re.search(r"(?<=[=<>,] )([2-9]|10)\b", example.program)
    if len(numbers) != 1 or not compared:
        return example
    old, new = int(compared[0]), draw.randint(2, 10)
    said = re.findall(rf"\b(?:{old}|{_NUMBERS[old - 2]})\b", example.question)
    if len(said) != 1:
        return example
    question = re.sub(rf"\b{said[0]}\b", draw.choice([str(new), _NUMBERS[new - 2]]), example.question)
    return Example(
        question, example.program[: compared.start()] + str(new) + example.program[compared.end() :]
    )
