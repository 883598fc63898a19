"""Grammars as llguidance itself reads them, over a vocabulary of single bytes."""

from llguidance import LLMatcher, LLTokenizer, TokenizerWrapper, grammar_from

END = 256


class Bytes:
    eos_token_id, bos_token_id, special_token_ids = END, None, (END,)
    tokens = (*(bytes([n]) for n in range(END)), b"<end>")

    def __call__(self, text):
        return list(text.encode() if isinstance(text, str) else text)


TOKENIZER = LLTokenizer(TokenizerWrapper(Bytes()))


def matcher_for(grammar):
    matcher = LLMatcher(TOKENIZER, grammar_from("gbnf", grammar), log_level=0)
    assert not matcher.is_error(), matcher.get_error()
    return matcher


def accepts(matcher, text):
    matcher = matcher.deep_copy()
    return matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()
