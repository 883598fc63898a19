from itertools import takewhile

import pytest

from visprog_modules.backends.llm.drafts import Drafts

DRAFTS = ['count(left_of(find("dog"), find("camel"))) > 1', "How many giraffes are left of the camel?"]


@pytest.mark.parametrize(
    ("drafts", "reply", "guess"),
    [
        (DRAFTS, "", DRAFTS[0]),
        (DRAFTS, 'count(left_of(find("gir', "affes"),
        (DRAFTS, 'count(left_of(find("giraffe"),', ' find("'),
        (DRAFTS, 'count(right_of(find("dog"), find("cam', 'el"))'),
        (["café au lait"], "un caf", "é au"),
    ],
)
def test_the_guess_follows_the_text_being_copied(drafts, reply, guess):
    likely = takewhile(lambda pair: pair[1] > 0.1, Drafts(drafts).following(reply.encode()))
    assert bytes(byte for byte, _ in likely).startswith(guess.encode())


@pytest.mark.parametrize(("drafts", "reply"), [([], b""), ([""], b"x\0y"), (DRAFTS, DRAFTS[0].encode())])
def test_nothing_is_guessed_past_the_drafts(drafts, reply):
    assert list(Drafts(drafts).following(reply)) == []
