import numpy as np
import pytest

from visprog_modules.backends.vision.answers import best_sequences, ranked, shares, tidy

# Token 0 ends a sequence. The likeliest first token does not start the likeliest sequence.
NEXT = {(): [0.05, 0.55, 0.4], (1,): [0.5, 0.3, 0.2], (2,): [0.9, 0.05, 0.05]}


def predict(prefixes):
    return np.log([NEXT.get(prefix, [0.98, 0.01, 0.01]) for prefix in prefixes])


@pytest.mark.parametrize(
    ("width", "max_tokens", "expected"),
    [
        (1, 5, {(1,): 0.275}),
        (2, 5, {(2,): 0.36, (1,): 0.275}),
        (3, 5, {(2,): 0.36, (1,): 0.275, (): 0.05}),
        (1, 1, {(1,): 0.55}),
    ],
)
def test_sequences_come_with_their_whole_probability(width, max_tokens, expected):
    assert dict(best_sequences(predict, {0}, width, max_tokens)) == pytest.approx(expected)


def test_two_spellings_of_an_answer_add_up():
    assert list(ranked([("no", 0.375), ("yes", 0.25), ("yes", 0.25)]).items()) == [
        ("yes", 0.5),
        ("no", 0.375),
    ]


def test_shares_survive_very_unlikely_and_repeated_options():
    assert shares(["a", "b", "a"], [-2000, -2000, -2000]) == {"a": 0.5, "b": 0.5}


@pytest.mark.parametrize(
    ("reply", "answer"),
    [(" Yes.", "yes"), ("**Red**\nBecause...", "red"), ("<think>Hm.</think>\n3.5", "3.5"), ("  ", "")],
)
def test_a_reply_is_tidied(reply, answer):
    assert tidy(reply) == answer
