import re
from pathlib import Path

import pytest
from grammars import accepts, matcher_for

from core import SIGNATURES
from visprog import Engine, ProgramError
from visprog.language import compile_program
from visprog.planner import read_examples
from visprog.planner.grammar import grammar
from visprog.planner.library import FOLLOW_UPS, SHELVES, corpus

EARLIER = 'those = find("cup")\nevidence = "There is one cup."\n'


def faults(examples, images):
    matcher = matcher_for(grammar(SIGNATURES.values(), images))
    for example in examples:
        try:
            compile_program(EARLIER * (images == 1) + example.program, SIGNATURES, images)
        except ProgramError as error:
            yield f"{example.origin}: {error.problem}"
        if not accepts(matcher, example.program):
            yield f"{example.origin}: the grammar refuses {example.program}"


@pytest.mark.parametrize(("images", "shelf"), [*enumerate(SHELVES, 1), (1, FOLLOW_UPS)])
def test_every_program_of_the_corpus_type_checks_and_can_be_written(images, shelf):
    assert corpus(shelf)
    assert not list(faults(corpus(shelf), images))


def test_the_fixed_examples_and_the_shipped_domain_s_can_be_written(caplog):
    library = Engine(domain="clevr").library
    assert not list(faults(library.of_domain, 1))
    for images in (1, 2, 3):
        assert not list(faults(Engine().library.core(images), images))
    assert "Skipped" not in caplog.text


def key(example):
    return " ".join(re.findall(r"[^\W_]+", example.question.lower()))


def test_the_corpus_has_thousands_of_distinct_requests_and_none_of_the_benchmark_s():
    requests = {key(example) for shelf in (*SHELVES, FOLLOW_UPS) for example in corpus(shelf)}
    assert len(requests) >= 4000
    benchmark = read_examples(Path(__file__).parents[2] / "benchmarks/planning/everyday.txt")
    assert not requests & set(map(key, benchmark))
