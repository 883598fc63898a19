"""The data files that ship with visprog, and the words of a prompt. Training uses the same ones."""

import functools
import importlib.resources
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..language import REQUIRED, Signature, input_names
from ..values import Type


def prompts_folder() -> Path:
    return Path(str(importlib.resources.files("visprog_prompts")))


@functools.cache
def prompt_data(name: str) -> dict[str, Any]:
    return tomllib.loads((prompts_folder() / f"{name}.toml").read_text(encoding="utf-8"))


def instructions(images: int, modules: Iterable[Signature]) -> str:
    """For an LLM that knows nothing of the language."""
    inputs = " and ".join(input_names(images)) + " (together: images)" if images == 2 else "images"
    return prompt_data("planner")["instructions"].format(
        inputs="image" if images == 1 else inputs, modules="\n".join(map(entry, modules))
    )


def heading(images: int, unfamiliar: Iterable[str] = ()) -> str:
    """For the trained planner: the number of images, and an entry for each module that is new to it."""
    return "\n".join([prompt_data("planner")["headings"][min(images, 3) - 1], *unfamiliar])


def as_follow_up(question: str) -> str:
    return prompt_data("planner")["follow_up"].format(question=question)


def repair(question: str, problem: str, trained: bool) -> str:
    """The request again, with what was wrong with the last program."""
    return prompt_data("planner")["short_repair" if trained else "repair"].format(
        problem=problem.split("\n")[0] if trained else problem, question=question
    )


def entry(signature: Signature) -> str:
    """A module in a prompt. Each token there slows every question, so the usual types go unsaid."""
    usual = {Type.TEXT, Type.OBJECTS, Type.IMAGE}
    parameters = (
        p.name + ("" if p.default is REQUIRED else f"={p.default!r}")
        if p.types <= usual and not p.choices
        else str(p)
        for p in signature.parameters
    )
    return f"{signature.name}({', '.join(parameters)}) -> {signature.returns}: {signature.summary}"
