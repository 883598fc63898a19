"""A real LLM small enough for tests, and a prompt that it can manage."""

import functools
import tempfile
from pathlib import Path

from visprog import BackendConfig, Prompt, Turn
from visprog_modules.backends.declarations import local_llm

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GRAMMAR = r"""
root ::= "count(" objects ")" (" > " [0-9])?
objects ::= "find(\"" [a-z ]{1,20} "\")" | "left_of(" objects ", " objects ")"
"""


def counting(thing):
    return Turn(f"How many {thing}s are there?", f'count(find("{thing}"))')


QUESTION, PROGRAM = counting("zebra")
PROMPT = Prompt(
    QUESTION,
    "Write a program for each question.",
    core=(counting("dog"), counting("cup")),
    nearest=(counting("cow"), counting("car")),
    grammar=GRAMMAR,
    max_tokens=24,
)

_cache = tempfile.TemporaryDirectory()
CACHE = Path(_cache.name)


def load(precision="auto", cache=CACHE, model=MODEL, **options):
    return local_llm.load(BackendConfig(str(model), cache, "cpu", precision, options=options))


shared = functools.cache(load)
