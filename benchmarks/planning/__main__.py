"""The planner alone: no vision model runs.

python -m benchmarks.planning DATA [SET ...] [--half tuning|held-out] [--limit N] [--llm NAME] [--rows FILE]

Where there is a true scene, a program is right if it gives the right answer on it.
"""

import argparse
import functools
import json
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from visprog import Box, Engine, Image, InputError, ProgramError, Scene, SceneObject, canonical
from visprog.engine import open_inputs
from visprog.evaluation.datasets import Source, read_items
from visprog.evaluation.datasets.items import sample
from visprog.planner import Earlier, Plan, read_examples
from visprog.planner.retrieval import drafts

from . import unseen_modules, written

Row = dict[str, Any]
BLANK = Image(np.zeros((320, 480, 3), np.uint8))
_CLEVR = {
    "clevr-humans": "clevr_humans/questions/CLEVR_train_questions.json",
    "clevr-official": "clevr/questions/CLEVR_train_questions.json",
    "clevr-generated": "clevr/questions/generated_questions.json",
}
_WRITTEN = ["kinds", "loose", "chatty", "fresh/edits", "fresh/text", "fresh/video"]


class Bench:
    def __init__(self, given: argparse.Namespace) -> None:
        self.given = given
        models = {"planner": given.planner} if given.planner else {}
        self.settings = {"llm": given.llm} if given.llm else {"models": models}
        self._loaded: dict[str, Any] = {}

    def engine(self, **more: Any) -> Engine:
        engine = Engine(**self.settings, **more)
        engine.models.loaded = self._loaded  # one copy of the model serves every set
        return engine

    def items(self, kind: str, name: str) -> list[Any]:
        source = Source(kind, self.given.data / name, half=self.given.half)
        return sample(read_items(source), self.given.limit, 0)

    def half(self, things: list[Any]) -> list[Any]:
        start = {"tuning": 0, "held-out": 1}.get(self.given.half)
        return (things if start is None else things[start::2])[: self.given.limit]

    def clevr(self, name: str) -> Iterator[Row]:
        engine = self.engine(domain="clevr")
        for item in self.items("clevr", _CLEVR[name]):
            scene = item.true_scene()

            def right(plan: Plan, item: Any = item, scene: Scene | None = scene) -> bool:
                return _answer(engine, plan, scene) == canonical(item.answer)

            if self.given.filler:  # the baseline with no LLM: the nearest example, with the words swapped
                nearest = engine.library.by_structure(item.question, 1, 1)
                try:
                    filled = engine.check(drafts(item.question, nearest, engine.domain)[0])
                except ProgramError:
                    yield {"right": False}
                else:
                    yield {"right": right(Plan(filled))}
            else:
                yield _judged(engine, item.question, right) | {"gold": item.answer}

    def everyday(self, _: str) -> Iterator[Row]:
        engine, scenes = self.engine(), [_room(random.Random(seed)) for seed in range(6)]
        for example in self.half(read_examples(Path(__file__).with_name("everyday.txt"))):
            gold = Plan(engine.check(example.program))

            def right(plan: Plan, gold: Plan = gold) -> bool:
                return all(_answer(engine, plan, s) == _answer(engine, gold, s) for s in scenes)

            yield _judged(engine, example.question, lambda p, g=gold: p.program == g.program or right(p))  # type: ignore[misc]

    def plug_ins(self, name: str) -> Iterator[Row]:
        """With all ten modules loaded, or with only the one that a request is for."""
        together = self.engine(modules=unseen_modules.MODULES)
        alone = {m.name: self.engine(modules=[m]) for m in unseen_modules.MODULES} if "alone" in name else {}
        for request, text in self.half(list(unseen_modules.REQUESTS.items())):
            gold = together.check(text)
            engine = next((alone[module] for module in gold.modules if module in alone), together)
            yield _judged(engine, request, lambda plan, gold=gold: plan.program == gold)  # type: ignore[misc]

    def requests(self, name: str) -> Iterator[Row]:
        """A file of requests with their right programs, in the format that `written` describes."""
        engine = self.engine(backends={"inpainter": object()})  # so that `replace` may be planned
        for case in self.half(written.read(Path(__file__).parent / f"{name}.txt", engine)):
            right = functools.partial(case.is_met_by, engine)
            yield _judged(engine, case.request, right, case.images, case.earlier)

    def statements(self, _: str) -> Iterator[Row]:
        engine = self.engine()
        for item in self.items("jsonl", "vsr/questions.jsonl"):
            yield _judged(engine, item.question, lambda plan: plan.program.type == "truth")

    def not_refused(self, _: str) -> Iterator[Row]:
        engine = self.engine()
        for item in self.items("jsonl", "vqa/questions.jsonl"):
            yield _judged(engine, item.question, lambda plan: not plan.refusal)

    def nlvr2(self, _: str) -> Iterator[Row]:
        """Only planned: a reader judges the programs in --rows."""
        engine = self.engine()
        sentences = dict.fromkeys(
            item.question for item in read_items(Source("nlvr2", self.given.data / "nlvr2/dev.json"))
        )
        return (_judged(engine, sentence, None, 2) for sentence in self.half(list(sentences)))

    def faults(self, _: str) -> Iterator[Row]:
        """Only planned, as above."""
        engine = self.engine()
        lines = (self.given.data / "wording/faults.tsv").read_text().splitlines()[1:]
        for request, fault in self.half([line.split("\t") for line in lines]):
            yield _judged(engine, request, None, 2 if "two photos" in request or "two images" in fault else 1)


SETS: dict[str, Callable[[Bench, str], Iterator[Row]]] = {
    **dict.fromkeys(_CLEVR, Bench.clevr),
    **dict.fromkeys(_WRITTEN, Bench.requests),
    "everyday": Bench.everyday,
    "plug-ins-alone": Bench.plug_ins,
    "plug-ins-together": Bench.plug_ins,
    "vsr-yes-or-no": Bench.statements,
    "vqa-not-refused": Bench.not_refused,
    "nlvr2": Bench.nlvr2,
    "faults": Bench.faults,
}


def _judged(
    engine: Engine,
    request: str,
    right: Callable[[Plan], bool] | None,
    images: int = 1,
    earlier: Earlier | None = None,
) -> Row:
    try:
        plan = engine.planner.plan(request, images, 0, earlier)
    except InputError as error:
        return {"request": request, "program": str(error), "right": False if right else None, "confidence": 0}
    return {
        "request": request,
        "program": plan.program.source,
        "right": right(plan) if right else None,
        "probability": plan.probability,
        "confidence": plan.confidence,
        "misfits": plan.misfits,
        "vetoed": bool(plan.misfits and plan.program.edit),
        "attempts": plan.attempts,
    }


def _answer(engine: Engine, plan: Plan, scene: Scene | None) -> str | None:
    answer = engine.execute(plan, open_inputs([BLANK]), scene=scene).answer
    return None if answer is None else canonical(answer)


def _room(draw: random.Random) -> Scene:
    """One lamp, one sofa and some of each other thing, with random attributes, places and relations."""
    others = ["person", "chair", "mug", "bottle", "book", "plate", "table", "hat"]
    labels = ["lamp", "sofa", *(label for label in others for _ in range(draw.randint(1, 6)))]
    labels += [label for label in ("cat", "dog") for _ in range(draw.choice([0, 0, 1, 4]))]
    values = {"color": "red blue green white", "material": "wooden metal", "state": "broken empty whole"}
    objects = []
    for label in labels:
        x, y, side = draw.uniform(0, 420), draw.uniform(0, 260), draw.uniform(15, 60)
        attributes = {name: draw.choice(words.split()) for name, words in values.items()}
        objects.append(SceneObject(Box(x, y, x + side, y + side), label, attributes))
    kinds = [("person", "wearing", "hat"), ("book", "on", "table"), ("plate", "on", "table")]
    kinds += [("person", "holding", held) for held in ("mug", "bottle", "book")]
    relations = [
        (a, relation, b)
        for subject, relation, other in kinds
        for a, first in enumerate(labels)
        for b, second in enumerate(labels)
        if (first, second) == (subject, other) and draw.random() < 0.15
    ]
    return Scene(tuple(objects), tuple(relations))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS), help=", ".join(SETS))
    parser.add_argument("--half", choices=["tuning", "held-out"])
    parser.add_argument("--limit", type=int)
    parser.add_argument("--llm", help="plan with this untrained LLM")
    parser.add_argument("--planner", help="the folder of another adapter")
    parser.add_argument("--filler", action="store_true", help="the CLEVR sets' baseline with no LLM")
    parser.add_argument("--rows", type=argparse.FileType("w"), help="write each request's row as JSON Lines")
    given = parser.parse_args()
    bench = Bench(given)
    for name in given.sets:
        rows = list(SETS[name](bench, name))
        for row in rows if given.rows else ():
            print(json.dumps({"set": name} | row), file=given.rows, flush=True)
        wrong = [row for row in rows if row["right"] is False]
        sure = sum(row.get("confidence", 0) > 0.8 for row in wrong)
        judged = f"{len(rows) - len(wrong)} right ({1 - len(wrong) / len(rows):.1%}), {sure} wrong above 0.8"
        vetoed = [row["right"] for row in rows if row.get("vetoed")]
        if vetoed:
            judged += f"; no image for {vetoed.count(True)} right edits and {vetoed.count(False)} wrong ones"
        print(f"{name}: {len(rows)} requests, {'not judged' if rows[0]['right'] is None else judged}")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
