"""What a search is given: its photos, and a request or a program that must say yes or no of each."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..batch import Item
from ..batch.inputs.sources import find_items
from ..engine import Engine
from ..errors import BackendError, Declined, InferenceError, InputError, VisprogError
from ..language import format_expression
from ..planner import Plan
from ..values import Type

log = logging.getLogger("visprog")

ASK_YES_OR_NO = (
    'Ask a yes/no question or describe the photos, as in "more than three people"; or use visprog batch.'
)
_NEVER_YES_OR_NO = ("attribute", "measure", "place", "summary")
PATIENCE = 5  # model failures in a row, or first answers that are no yes or no, before the work stops


class Failures(dict[str, str]):
    """The cause by id. It stops the work when a model fails on one photo after another."""

    _in_a_row = 0

    def note(self, items: Sequence[Item], error: VisprogError | None) -> None:
        """With no `error`, the items went well."""
        faulty = isinstance(error, InferenceError) and not isinstance(error, Declined)
        self._in_a_row = self._in_a_row + 1 if faulty else 0
        if self._in_a_row == PATIENCE:
            raise BackendError(f"{error}\nThe work stopped, since a model failed on one photo after another.")
        if error:
            cause = str(error) if Path(items[0].images[0]).name in str(error) else f"{items[0].id}: {error}"
            if len(self) < PATIENCE:  # a lost drive must not fill the screen
                log.warning("%s", cause)
            self.update(dict.fromkeys((item.id for item in items), cause))


def find_photos(inputs: Sequence[str | Path], exclude: Sequence[str], fps: float) -> list[Item]:
    """Each photo and frame once, however often it is named."""
    inputs = [inputs] if isinstance(inputs, str | Path) else inputs
    items = find_items(inputs, None, exclude=exclude, fps=fps).items
    if odd := next((item for item in items if len(item.images) != 1), None):
        raise InputError(f"The row {odd.id} names a pair of images, or none. Give one image a row.")
    return list({(item.images, item.time): item for item in items}.values())


def whole_videos(items: Sequence[Item]) -> list[Item]:
    """With each video in place of its frames."""
    whole = (i if i.time is None else Item(i.id.rpartition(" @ ")[0], i.images) for i in items)
    return list(dict.fromkeys(whole))


def plan_search(engine: Engine, question: str | None, program: str | None) -> Plan:
    if (question is None) == (program is None):
        raise InputError("Give a question or description before the images, or --program, but not both.")
    plan = engine.plan(question) if question is not None else Plan(engine.check(program or "", 1))
    plan.refuse_if_declined()
    subject = f'The program for "{question}"' if question else "The program"
    compiled, modules = plan.program, engine.registry.modules
    exists = next((each.name for each in modules.values() if each.meaning.kind == "existence"), None)
    if compiled.type is Type.OBJECTS and exists:
        objects = format_expression(compiled, engine.registry.signatures)
        return replace(plan, program=engine.check(f"{exists}({objects})", 1))
    last = compiled.by_name.get(compiled.result)
    kind = modules[last.module].meaning.kind if last and not last.operator else None
    # Other text may be a yes or a no, as from a question to the vision model. Only running it tells.
    if compiled.type is Type.TRUTH or (compiled.type is Type.TEXT and kind not in _NEVER_YES_OR_NO):
        return plan
    raise InputError(
        f"{subject} gives {compiled.type.noun}, not yes or no: {compiled.source.strip()}\n{ASK_YES_OR_NO}"
    )
