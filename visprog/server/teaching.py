"""Programs that a person saves for the planner to learn from."""

import logging
from pathlib import Path

from ..engine import Engine
from ..errors import InputError
from ..explanations import WHY
from ..language import format_expression
from ..planner import Example, append_example, checked_question, read_examples
from ..planner.library import THOSE
from .schemas import SavedExample
from .workbench import KeptRun

log = logging.getLogger("visprog")


class SavedExamples:
    def __init__(self, engine: Engine, file: Path) -> None:
        self.engine, self.file = engine, file.absolute()
        if self.file.is_file() and self.file.stat().st_size:
            for example in read_examples(self.file):
                self._teach(example)
            log.info("Using the examples saved in %s", self.file)

    def save(self, run: KeptRun, question: str | None) -> SavedExample:
        execution = run.result.execution
        if execution is None or execution.status == "error" or not execution.program.modules:
            raise InputError(
                "Only a program that calls a module and runs can be an example. Correct it first."
            )
        trace, asked = run.result.trace, run.result.trace.question
        builds_on = trace.earlier and (
            run.reused or trace.method == WHY or THOSE in execution.program.by_name
        )
        if builds_on and question in (None, asked):
            raise InputError(
                "A follow-up makes sense only after its first question. "
                "Reword it to stand alone, as in 'How many cups are red?'"
            )
        if not (question or asked):
            raise InputError("This run has no question. Give the one that its program answers.")
        program = format_expression(execution.program, self.engine.registry.signatures)
        example = Example(checked_question(question or asked or ""), program, str(self.file))
        if example not in self.engine.library.own:
            append_example(self.file, example)
            self._teach(example)
        return SavedExample(question=example.question, program=program, file=str(self.file))

    def _teach(self, example: Example) -> None:
        """Two programs for one question would contradict each other, so the later one replaces the other."""
        library = self.engine.library
        library.own = [other for other in library.own if other.question != example.question]
        library.add(example)  # which puts it first
