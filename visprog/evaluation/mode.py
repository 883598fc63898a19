"""How an evaluation answers its questions."""

from dataclasses import dataclass

from ..errors import InputError, choices_hint
from ..limits import MAX_VOTES

_METHODS = {"program": "planned programs", "direct": "asked directly", "clues": "clues"}
_ORACLES = {
    "scene": "true scene graphs stand in for perception",
    "program": "gold programs stand in for the planner",
    "both": "gold programs run on true scene graphs",
}


@dataclass(frozen=True)
class Mode:
    method: str = "program"
    votes: int = 1
    plan_only: bool = False
    oracle: str | None = None
    other_clues: bool = False  # the control for the clues method
    program: str | None = None  # the text of one program for every item, in the planner's place

    def __post_init__(self) -> None:
        if self.method not in _METHODS:
            raise InputError(f"There is no method '{self.method}'. {choices_hint(self.method, _METHODS)}")
        if self.oracle is not None and self.oracle not in _ORACLES:
            raise InputError(f"There is no oracle '{self.oracle}'. {choices_hint(self.oracle, _ORACLES)}")
        if not 1 <= self.votes <= MAX_VOTES:
            raise InputError(f"--votes must be from 1 to {MAX_VOTES}, not {self.votes}.")
        if self.other_clues and self.method != "clues":
            raise InputError("--other-clues is the control for --method clues. Give both.")
        given = {"--votes": self.votes > 1, "--plan-only": self.plan_only, "--oracle": self.oracle}
        flags = [flag for flag, value in given.items() if value]
        if flags and self.method != "program":
            raise InputError(
                f"{flags[0]} is about planned programs, and the {self.method} method plans none."
            )
        if self.program is not None and (self.method != "program" or flags not in ([], ["--oracle"])):
            raise InputError(
                "--program replaces the planner, so it takes no --method, --votes or --plan-only."
            )
        if self.program is not None and self.gold_programs:
            raise InputError(f"--program and --oracle {self.oracle} each replace the planner. Give one.")
        if self.plan_only and len(flags) > 1:
            raise InputError("--plan-only runs no program, so it takes neither --votes nor --oracle.")
        if self.votes > 1 and self.gold_programs:
            raise InputError(f"--votes samples the planner, which --oracle {self.oracle} replaces.")

    @property
    def gold_programs(self) -> bool:
        return self.oracle in ("program", "both")

    @property
    def true_scenes(self) -> bool:
        return self.oracle in ("scene", "both")

    @property
    def plans(self) -> bool:
        return self.method == "program" and not self.gold_programs and self.program is None

    @property
    def label(self) -> str:
        """The mode in words. Every output carries it, so an oracle's figure cannot pass for a real one."""
        votes = f", {self.votes} votes" if self.votes > 1 else ""
        if self.oracle:
            return f"ORACLE: {_ORACLES[self.oracle]}{votes}"
        if self.other_clues:
            return "CONTROL: judged on another photo's clues"
        if self.program is not None:
            return "a given program"
        if self.plan_only:
            return "planning only"
        return _METHODS[self.method] + votes
