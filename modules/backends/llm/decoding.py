"""Writes a reply under a grammar, checking several guessed tokens in each pass of the model."""

import functools
import re
from collections.abc import Collection, Sequence

import numpy as np
from llguidance import LLMatcher, LLTokenizer, grammar_from

from visprog import BackendError, Completion, Prompt, singular

from .runner import Runner

_MATCHED = range(6, 1, -1)  # how many of the reply's last tokens a draft must have, to be guessed from
_GUESSED = 4  # tokens at a time. Each adds a fifth to the time of a pass
_GOOD_REASON = 4.0  # the lead in logits that it takes to end a word otherwise than the request does
_STOPPING_SHORT = 5  # times that, to leave off its last letter: "couche" is no singular of "couches"
_LIKELIEST = 12  # tokens, among which one that copies the request is favoured
_WORD = re.compile("[a-z]+")


class Decoder:
    def __init__(self, runner: Runner, tokenizer: str, ends: list[int], fluent: bool = False) -> None:
        """A `fluent` model knows the language, so what it would write outside the grammar counts as doubt."""
        self._runner, self._ends, self._fluent = runner, ends, fluent
        self._tokenizer = LLTokenizer(tokenizer, n_vocab=runner.vocabulary, eos_token=ends)
        self._compiled = functools.lru_cache(maxsize=8)(self._compile)

    def decode(self, prompt: Prompt, pending: list[int], start: int) -> Completion:
        """The reply, given a KV cache filled up to `start` and the prompt's remaining tokens.

        Every token is chosen from the model's own logits. A right guess only saves the pass that would
        have computed the next ones.
        """
        reply: list[int] = []
        probability = 1.0
        matcher = None if prompt.grammar is None else self._compiled(prompt.grammar).deep_copy()
        drafts = [self._tokenizer.tokenize_bytes(draft.encode(errors="replace")) for draft in prompt.drafts]
        random = np.random.default_rng(prompt.seed % 2**64)
        limit = min(prompt.max_tokens, self._runner.context - start - len(pending))
        said = _words(" ".join([prompt.request, *(turn.user for turn in prompt.history)]))

        def finish(truncated: bool) -> Completion:
            text = self._tokenizer.decode_bytes(reply).replace(b"\xff", b"").decode(errors="replace")
            return Completion(text, truncated, probability)

        while True:
            guess = _guess(reply, drafts, matcher)[: limit - len(reply)]
            rows = self._runner.forward(pending + guess, start, len(guess) + 1)
            start += len(pending)
            for logits, guessed in zip(rows, [*guess, None], strict=True):
                if self._fluent:
                    self._favour_copying(logits, reply, said)
                allowed = _allowed(matcher, len(logits))
                chances = _softmax(logits)[allowed] if self._fluent else _softmax(logits[allowed])
                noise = prompt.temperature * random.gumbel(size=len(allowed)) if prompt.temperature else 0
                best = np.argmax(logits[allowed] + noise)
                token = int(allowed[best])
                if token not in self._ends and len(reply) >= limit:
                    return finish(truncated=True)
                probability *= float(chances[best])
                if token in self._ends:
                    return finish(truncated=False)
                reply.append(token)
                if matcher is not None:
                    matcher.consume_token(token)
                    _check(matcher)
                    if matcher.is_stopped():
                        return finish(truncated=False)
                if token != guessed:
                    break
                start += 1
            pending = reply[-1:]

    def _favour_copying(self, logits: np.ndarray, reply: list[int], said: Collection[str]) -> None:
        """A small model copies a word piece by piece, and may turn off into another: "tr-uck", "tr-actor"."""
        text = self._tokenizer.decode_str(reply).lower()
        begun = re.search(r"[a-z]+$", text) if text.count('"') % 2 else None
        endings = [word[len(begun[0]) :] for word in said if word.startswith(begun[0])] if begun else []
        if not (begun and endings):
            return
        # One piece may be a word of its own, as "metal" is in "metallic". Several are being copied.
        pieced = len(begun[0]) > len(self._tokenizer.decode_str(reply[-1:]))
        lead = _GOOD_REASON * (_STOPPING_SHORT if pieced and max(map(len, endings)) == 1 else 1)
        onward = (token for ending in endings for token in self._tokenizer.tokenize_str(ending)[:1])
        for token in {*np.argpartition(-logits, _LIKELIEST)[:_LIKELIEST].tolist(), *onward}:
            piece = self._tokenizer.decode_str([token]).lower()
            letters = match[0] if (match := _WORD.match(piece)) else ""
            fits = any(e.startswith(letters) for e in endings) if letters == piece else letters in endings
            logits[token] += lead * fits

    def _compile(self, grammar: str) -> LLMatcher:
        try:
            matcher = LLMatcher(self._tokenizer, grammar_from("gbnf", grammar), log_level=0)
        except Exception as error:  # llguidance's GBNF reader raises nothing narrower
            raise BackendError(f"The LLM cannot follow the grammar: {error}") from error
        _check(matcher)
        return matcher


def _guess(reply: list[int], drafts: Sequence[list[int]], matcher: LLMatcher | None) -> list[int]:
    """The tokens that the grammar forces next, and then those of a draft that the reply is copying."""
    forced = matcher.compute_ff_tokens() if matcher else []
    guess = forced + _following(reply + forced, drafts)
    guess = guess[: matcher.validate_tokens(guess)] if matcher else guess
    return guess if len(guess) > 1 else []  # a pass over several tokens takes slower kernels


def _following(reply: list[int], drafts: Sequence[list[int]]) -> list[int]:
    if drafts and drafts[0][: len(reply)] == reply:  # a guess at the whole reply, and right so far
        return drafts[0][len(reply) :]
    for length in _MATCHED:
        for draft in drafts:
            for end in range(length, len(draft)):
                if draft[end - length : end] == reply[-length:]:
                    return draft[end : end + _GUESSED]
    return []


def _words(text: str) -> set[str]:
    return {form for word in _WORD.findall(text.lower()) for form in (word, singular(word))}


def _allowed(matcher: LLMatcher | None, vocabulary: int) -> np.ndarray:
    if matcher is None:
        return np.arange(vocabulary)
    mask = np.frombuffer(matcher.compute_bitmask(), np.uint8)
    _check(matcher)
    return np.flatnonzero(np.unpackbits(mask, count=vocabulary, bitorder="little"))


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max())
    if np.isnan(total := weights.sum()):
        raise BackendError("The LLM's output is not a number. Try --precision fp32.")
    return weights / total


def _check(matcher: LLMatcher) -> None:
    if matcher.is_error():
        reason = matcher.get_error().strip().partition("\n")[0]
        raise BackendError(f"The LLM cannot follow the grammar: {reason}")
