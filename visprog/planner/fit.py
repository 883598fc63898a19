"""Whether a valid program fits its request. Each finding is a sentence, for the LLM and for the reader."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..registry import Module
from ..values.convert import read_number
from .examples import Example
from .prompts import prompt_data
from .retrieval import words_of
from .usage import Usage, stem, stems_of, strings_in, symbols_in

_MOST_NAMED = 4
_SEEKING = ("search", "match")  # the kinds of module whose text says what to look for


@dataclass(frozen=True)
class Fit:
    modules: Mapping[str, Module]
    usage: Usage
    taught: Sequence[Example] = ()  # shown to the LLM; their wording may stand for other words
    earlier: str = ""  # the question and program before a follow-up
    plug_ins: frozenset[str] = frozenset()  # the names of their modules

    def misfits(self, request: str, program: str) -> list[str]:
        """`program` is on one line."""
        tree = ast.parse(program)
        found = [*self._invented(request, tree), *self.left_out(request, program), *self._idle(tree, program)]
        return list(dict.fromkeys(found))

    def _sought(self, node: ast.AST) -> list[str]:
        if not (isinstance(node, ast.Call) and (module := self.modules.get(getattr(node.func, "id", "")))):
            return []
        texts = (getattr(argument, "value", None) for argument in node.args)
        return [text for text in texts if isinstance(text, str) and module.meaning.kind in _SEEKING]

    def _invented(self, request: str, tree: ast.AST) -> Iterator[str]:
        lent = " ".join(strings_in(e.program) for e in self.taught if self._shares_a_topic(e, request))
        said = stems_of(f"{request} {self.earlier} {lent} {prompt_data('fit')['implied']}")
        for phrase in (phrase for node in ast.walk(tree) for phrase in self._sought(node)):
            if not all(any(self.usage.alike(s, word) for s in said) for word in stems_of(phrase)):
                yield f'The program looks for "{phrase}", which the request does not mention.'

    def _shares_a_topic(self, example: Example, request: str) -> bool:
        shared = set(stems_of(example.question)) & set(stems_of(request))
        return any(not self.usage.may_go_unsaid(word) for word in shared)

    def left_out(self, request: str, program: str) -> Iterator[str]:
        """The one finding that is often mistaken, since a request has many words that ask for nothing."""
        symbols, written = symbols_in(program), set(stems_of(strings_in(program)))
        written |= set(stems_of(" ".join([*symbols, prompt_data("fit")["idle"]])))
        for example in self.taught:  # the words that it leaves out, the program may too
            written |= set(stems_of(example.question)) - set(stems_of(strings_in(example.program)))
        if symbols & self.modules.keys() - self.usage.symbols.keys():
            return  # a plug-in's module may stand for any words
        if asked_for := sorted(
            name for name in self.plug_ins if set(stems_of(name)) <= set(stems_of(request))
        ):
            yield f'The program leaves out "{asked_for[0]}".'
            return
        sentences = [_words(sentence) for sentence in re.split(r"(?<=[.?!:;])\s+", request)]
        # A sentence that gave the program nothing is context, or an instruction on the answer's form.
        used = [s for s in sentences if any(self._is_topic(w) and self._is_among(w, written) for w in s)]
        asks_attribute = any(
            self.modules[s].meaning.kind == "attribute" for s in symbols & self.modules.keys()
        )
        lost = [
            word
            for sentence in used or sentences[:1]
            for n, word in enumerate(sentence)
            if not self._is_among(word, written)
            # The answers that it offers, as in "Is it large or small?", or a number that only sets the scene.
            and not (asks_attribute and ("or" in sentence[max(n - 2, 0) : n + 3] or read_number(word)))
            and self._matters(word, sentence[:n], sentence[n + 1 :], symbols, written)
        ]
        if lost:
            named = ", ".join(f'"{word}"' for word in list(dict.fromkeys(lost))[:_MOST_NAMED])
            yield f"The program leaves out {named}."

    def _is_among(self, word: str, written: set[str]) -> bool:
        return any(self.usage.alike(stem(word), other) for other in written)

    def _is_topic(self, word: str) -> bool:
        return not self.usage.may_go_unsaid(stem(word))

    def _matters(
        self, word: str, before: list[str], after: list[str], symbols: set[str], written: set[str]
    ) -> bool:
        """Whether a word that is in none of the program's strings is not said in another way either."""
        data, usage = prompt_data("fit"), self.usage
        edits = {s for s in symbols & self.modules.keys() if self.modules[s].meaning.kind == "edit"}
        if edits & usage.usual_signs(stem(word)):  # as "white" and "except" are said by greying all else
            return False
        if word in data["negations"].split():
            negators = {*data["negators"], *(usage.usual_signs(stem("without")) & self.modules.keys())}
            rhetorical = before[-1:] == ["or"] or (len(before) == 1 and after[:1] == ["there"])
            return not rhetorical and not symbols & negators
        number = read_number(word)
        if type(number) is int and (number > 1 or word.isdigit()):
            which = set(before[-2:]) & set(data["definite"].split())  # "the two cups"
            return str(number) not in symbols and not which and "for" not in symbols
        if not self._is_topic(word):
            return not usage.is_said_by(stem(word), symbols)
        if usage.is_common(stem(word)):
            return True
        # Of a rare word nothing is known, so it counts only where a noun or an adjective would stand.
        leads = bool(before and after) and stem(after[0]) in written and self._is_topic(after[0])
        named = leads or bool(set(before[-1:]) & set(data["before_a_topic"].split()))
        return named and not usage.is_slip(stem(word))

    def _idle(self, tree: ast.AST, program: str) -> Iterator[str]:
        """Parts whose value is the same for every picture."""
        for node in ast.walk(tree):
            operands = _operands(node)
            if len({ast.dump(operand) for operand in operands}) < len(operands):
                yield f"{ast.get_source_segment(program, node)} sets a thing against itself."
            elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd):
                nouns = [stems_of(p)[-1:] for side in operands for p in self._sought(side)]
                anything = [[word] for word in stems_of(prompt_data("fit")["implied"])]
                if len(nouns) == 2 and nouns[0] != nouns[1] and not any(n in anything for n in nouns):
                    yield f"{ast.get_source_segment(program, node)} needs one object to be two things."


def _words(text: str) -> list[str]:
    return [word for word in words_of(text.replace("-", " ")) if word.isalnum()]


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.BinOp(op=ast.Sub() | ast.BitAnd() | ast.BitOr() | ast.Div()):
            return [node.left, node.right]
        case ast.BoolOp() | ast.Dict():
            return node.values
    return []
