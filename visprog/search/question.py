"""What a search is given: its photos, and a request or a program that must say yes or no of each."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..batch.inputs.sources import find_items
from ..batch.items import Item
from ..engine import Engine, Result
from ..errors import InputError
from ..language import Program, format_expression
from ..planner import Plan
from ..values import Type
from ..values.convert import read_truth

ASK_YES_OR_NO = (
    'Ask a yes/no question or describe the photos, as in "more than three people"; or use visprog batch.'
)
_NEVER_YES_OR_NO = ("attribute", "measure", "place", "summary")
PATIENCE = 5  # model failures in a row, or first answers that are no yes or no, before the work stops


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
    if compiled.type is Type.OBJECTS:
        return replace(plan, program=_whether_any(engine, compiled))
    last = compiled.by_name.get(compiled.result)
    kind = modules[last.module].meaning.kind if last and not last.operator else None
    # Other text may be a yes or a no, as from a question to the vision model. Only running it tells.
    if compiled.type is Type.TRUTH or (compiled.type is Type.TEXT and kind not in _NEVER_YES_OR_NO):
        return plan
    raise InputError(
        f"{subject} gives {compiled.type.noun}, not yes or no: {compiled.source.strip()}\n{ASK_YES_OR_NO}"
    )


def verdict(result: Result) -> bool | None:
    """None for an answer that is neither yes nor no."""
    return read_truth(result.answer) if result.answer else None


def _whether_any(engine: Engine, program: Program) -> Program:
    for module in engine.registry.modules.values():
        if module.meaning.kind == "existence":
            return engine.check(f"{module.name}({format_expression(program, engine.registry.signatures)})", 1)
    raise InputError(f"The program gives objects, and no module says whether there are any. {ASK_YES_OR_NO}")
