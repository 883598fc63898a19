"""The patterns from which the planner's lessons are composed."""

import random

import pytest
from grammars import accepts, matcher_for

from core import SIGNATURES
from training.planner.composing import Composer, record
from training.planner.lessons import COMPOSED
from visprog.language import compile_program
from visprog.planner.grammar import grammar


def composer():
    return Composer(lambda draw: draw.choice(["apple", "kite", "lamp", "fork", "couch"]))


@pytest.mark.parametrize("category", [name for name in COMPOSED if name != "plug_in"])
def test_every_composed_program_type_checks_and_can_be_written(category):
    _, images = COMPOSED[category]
    patterns, draw, matcher = composer(), random.Random(0), matcher_for(grammar(SIGNATURES.values(), images))
    for _ in range(60):
        for request, program, _ in patterns.turns(category, draw):
            assert not set(request) & set("<>{}|@")
            compile_program('those = find("cup")\n' * (images == 1) + program, SIGNATURES, images)
            assert accepts(matcher, program), program


def test_a_pattern_that_the_planner_gets_wrong_is_drawn_more_often():
    patterns, draw = composer(), random.Random(0)
    left, right = patterns.categories["side"]
    for _ in range(10):
        record([left], loss=5.0)
        record([right], loss=0.0)
    drawn = [patterns.turns("side", draw)[0].program for _ in range(200)]
    assert drawn.count("left") > 4 * drawn.count("right") > 0
