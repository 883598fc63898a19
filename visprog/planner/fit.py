"""Whether a valid program fits its request. Each finding is a sentence, for the LLM and for the reader."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches

from ..registry import Module
from ..values import singular
from ..values.convert import read_number
from .examples import STRING, Example
from .prompts import prompt_data
from .retrieval import words_of

_SEEKING = ("search", "match")  # the kinds of module whose text says what to look for
_COMMON = 4  # uses of a word in the corpus
_SAMPLE = 40  # of its uses, about how many are looked at
_OFTEN = 0.15  # a word that this share of programs leave out may be left out
_SLIP = 0.75  # how alike a mistyped word is to the right one


class Usage:
    """Which words of a request the programs of some examples leave out, such as "the" and "biggest"."""

    def __init__(self, examples: Iterable[Example]) -> None:
        self._uses: dict[str, list[Example]] = defaultdict(list)
        for example in examples:
            # A refusal, or a question that is passed on whole, says nothing of which words matter.
            if '"' in example.program and example.question not in example.program:
                for word in set(words_of(example.question)):
                    self._uses[word].append(example)

    def is_common(self, word: str) -> bool:
        return len(self._uses.get(word, ())) >= _COMMON

    def may_go_unsaid(self, word: str, module: str = "") -> bool:
        """Whether programs often leave the word out; with `module`, only those that call it count."""
        uses = [each for each in self._uses.get(word, ()) if not module or module in each.names]
        sample = uses[:: 1 + len(uses) // _SAMPLE]
        return sum(_stem(word) not in _stems(each.program) for each in sample) >= max(_OFTEN * len(sample), 2)

    def is_idle_slip(self, word: str) -> bool:
        """Whether the common words that are spelt nearly like it may all go unsaid."""
        close = get_close_matches(word, filter(self.is_common, self._uses), 2, _SLIP)
        return bool(close) and all(map(self.may_go_unsaid, close))


@dataclass(frozen=True)
class Fit:
    modules: Mapping[str, Module]
    usage: Usage
    taught: Sequence[Example] = ()  # shown to the LLM; their wording may stand for other words
    earlier: str = ""  # the question and program before a follow-up
    plug_ins: frozenset[str] = frozenset()  # the names of their modules

    def misfits(self, request: str, program: str) -> list[str]:
        """`program` is on one line."""
        nodes = list(ast.walk(ast.parse(program)))
        found = [*self._invented(request, nodes), *self.left_out(request, program), *self._idle(nodes)]
        return list(dict.fromkeys(found))

    def left_out(self, request: str, program: str) -> list[str]:
        """The one finding that is often mistaken, since a request has many words that ask for nothing."""
        named = ", ".join(f'"{word}"' for word in self._lost(request, program)[:4])
        return [f"The program leaves out {named}."] if named else []

    def is_no_better(self, request: str, repair: str, program: str) -> bool:
        """Whether the program's only fault is some words left out, and its repair has none of them."""
        lost = set(self._lost(request, program))
        only = self.misfits(request, program) == self.left_out(request, program)
        return only and bool(lost) and lost <= set(self._lost(request, repair))

    def _lost(self, request: str, program: str) -> list[str]:
        symbols = set(re.findall(r"\w+|[-<>=!]+", STRING.sub("", program)))
        if symbols & self.plug_ins:  # a plug-in's module may stand for any words
            return []
        written = {*_stems(program), *_stems(prompt_data("fit")["idle"])}
        for example in self.taught:  # the words that it leaves out, the program may too
            written |= {*_stems(example.question)} - {*_stems(example.program)}
        sentences = [words_of(each.replace("-", " ")) for each in re.split(r"(?<=[.?!:;])\s+", request)]
        # A sentence that gave the program nothing is context, or an instruction on the answer's form.
        used = [s for s in sentences if any(self._is_topic(w) and self._is_among(w, written) for w in s)]
        lost = [name for name in sorted(self.plug_ins) if {*_stems(name)} <= {*_stems(request)}] or [
            word
            for sentence in used or sentences[:1]
            for n, word in enumerate(sentence)
            if not self._is_among(word, written) and self._matters(sentence, n, symbols, written)
        ]
        return list(dict.fromkeys(lost))

    def _matters(self, sentence: list[str], n: int, symbols: set[str], written: set[str]) -> bool:
        """Whether the n-th word, which is not in the program, is not said in another way either."""
        word, before, after = sentence[n], sentence[max(n - 2, 0) : n], sentence[n + 1 : n + 3]
        data, number = prompt_data("fit"), read_number(word)
        kinds = {name: self.modules[name].meaning.kind for name in symbols & self.modules.keys()}
        # The answers that it offers, as in "Is it large or small?", or a number that only sets the scene.
        if "attribute" in kinds.values() and (number or "or" in (*before, *after)):
            return False
        if word in data["negations"].split():
            rhetorical = before[-1:] == ["or"] or after[:1] == ["there"]
            return not rhetorical and symbols.isdisjoint(data["negators"].split())
        if type(number) is int and (number > 1 or word.isdigit()):
            definite = set(before) & set(data["definite"].split())  # "the two cups"
            return not definite and symbols.isdisjoint({str(number), "for"})
        if self.usage.is_common(word):
            # Greying all else says "black and white", though other programs have to write "white".
            edits = [name for name, kind in kinds.items() if kind == "edit"]
            # A word of an edit's name, such as "background", is idle only where this program's edits say it.
            every = (name for name, module in self.modules.items() if module.meaning.kind == "edit")
            telling = edits and len(word) > 3 and any(word in name.split("_") for name in every)
            return not any(
                self.usage.may_go_unsaid(word, each) for each in (edits if telling else ["", *edits])
            )
        # Of a rare word nothing is known, so it counts only where a noun or an adjective would stand.
        leads = bool(before and after) and _stem(after[0]) in written and self._is_topic(after[0])
        named = leads or bool(set(before[-1:]) & set(data["before_a_topic"].split()))
        is_verb = bool(set(after[:1]) & set(data["articles"].split()))  # "and vanish the cones"
        return named and not is_verb and not self.usage.is_idle_slip(word)

    def _invented(self, request: str, nodes: list[ast.AST]) -> Iterator[str]:
        topics = set(filter(self._is_topic, words_of(request)))
        lent = [e.program for e in self.taught if {*map(_stem, topics)} & {*_stems(e.question)}]
        said = words_of(
            " ".join([request, self.earlier, *lent, prompt_data("fit")["implied"]]).replace("-", " ")
        )
        for phrase in (phrase for node in nodes for phrase in self._sought(node)):
            if not all(any(self._is_among(word, {stem}) for word in said) for stem in _stems(phrase)):
                yield f'The program looks for "{phrase}", which the request does not mention.'

    def _idle(self, nodes: list[ast.AST]) -> Iterator[str]:
        """Parts whose value is the same for every picture."""
        for node in nodes:
            operands = _operands(node)
            if len({ast.dump(operand) for operand in operands}) < len(operands):
                yield f"{ast.unparse(node)} sets a thing against itself."
            elif isinstance(getattr(node, "op", None), ast.BitAnd):
                nouns = {noun for side in operands for p in self._sought(side) for noun in _stems(p)[-1:]}
                if len(nouns - {*_stems(prompt_data("fit")["implied"])}) == 2:
                    yield f"{ast.unparse(node)} needs one object to be two things."

    def _sought(self, node: ast.AST) -> list[str]:
        if not (isinstance(node, ast.Call) and (module := self.modules.get(getattr(node.func, "id", "")))):
            return []
        texts = (getattr(argument, "value", None) for argument in node.args)
        return [text for text in texts if isinstance(text, str) and module.meaning.kind in _SEEKING]

    def _is_topic(self, word: str) -> bool:
        return word.isalnum() and not self.usage.may_go_unsaid(word)

    def _is_among(self, word: str, stems: Iterable[str]) -> bool:
        """Whether one of them is the word's, but for a missing space or a slip in typing the word."""
        own = _stem(word)
        for other in stems:
            shorter, longer = sorted((own, other), key=len)
            joined = len(shorter) > 3 and len(longer) - len(shorter) > 2 and shorter in longer
            may_be_slip = len(shorter) > 2 and not self.usage.is_common(word)
            if own == other or joined or (may_be_slip and SequenceMatcher(None, own, other).ratio() >= _SLIP):
                return True
        return False


@functools.lru_cache(16384)
def _stem(word: str) -> str:
    """Enough to match "boxes" with "box", "riding" with "rides" and "wooden" with "wood"."""
    word = prompt_data("fit")["spellings"].get(singular(word), singular(word))
    short = re.sub(r"(ing|ed|en|ic|ical|al|ly|e|y)$", "", word.replace("our", "or"))
    return re.sub(r"(.)\1$", r"\1", short) if len(short) > 2 else word


def _stems(text: str) -> list[str]:
    return [_stem(word) for word in words_of(text.replace("-", " ")) if word.isalnum()]


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.BinOp(op=ast.Sub() | ast.BitAnd() | ast.BitOr() | ast.Div()):
            return [node.left, node.right]
        case ast.BoolOp() | ast.Dict():
            return node.values
    return []
