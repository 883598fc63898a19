"""Fit the weights that turn the vision models' scores into probabilities.

    python -m training.calibrate boxes --labels ANNOTATIONS IMAGES [--model detector=NAME]
    python -m training.calibrate looks --labels ANNOTATIONS IMAGES ["CLASS=PHRASE" ...] --labels ...
    python -m training.calibrate covered --labels ANNOTATIONS IMAGES "helmet=hard hat" --bare head
    python -m training.calibrate judges --questions FORMAT PATH --questions ...

ANNOTATIONS is a COCO file. "CLASS=PHRASE" seeks only that class, by that phrase, and "*=PHRASE" seeks all as
one. Only the photos at even positions are used. With `--spare QUESTIONS.jsonl`, the photos that such a file
holds out are left out instead, of labels and of questions. The weights go into the model's file in
modules/backends/vision/calibrations. Fit in the order above, as each builds on the last.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visprog import Box, Context, Engine, Image, Object, Objects, VisprogError, canonical, logit, write_atomic
from visprog.evaluation.datasets import Item, Source, read_items
from visprog.runtime.context import StepContext
from visprog_modules.perception.boxes import Proposals, detected, distinct_boxes
from visprog_modules.perception.heads import heads_in
from visprog_modules.perception.identifying import answers_about, subject_of
from visprog_modules.perception.judging import asked_if_it_is, matcher_margin
from visprog_modules.perception.phrases import read_phrase
from visprog_modules.perception.presence import JUDGES, overlooked_evidence
from visprog_modules.perception.vocabulary import rival_values
from visprog_modules.perception.weighing import FORMAT, file_of, tables_of, weigh

from .regression import Sample, checked, fit

FEWEST = 50
SAME_IOU = 0.35  # a box that counts an object need not fit it closely
SPECK = 0.002  # of the photo: labellers mark smaller things, but a person who counts passes them over
ABSENT = 0.07  # the weight of a search for a class that is not there, as few such are asked for
UNUSUAL = Path(__file__).with_name("unusual_nouns.txt")


Tables = Iterator[tuple[str, str, list[Sample]]]  # a role, a table, and what it is fitted on


class Photo(NamedTuple):
    image: Image
    sought: dict[str, list[Box]]  # the true boxes for each phrase
    boxes: dict[str, list[Box]]  # by class


def labelled(annotations: str, images: str, *renamed: str, spared: set[str]) -> Iterator[Photo]:
    data = json.loads(Path(annotations).read_text(encoding="utf-8"))
    names = {category["id"]: category["name"] for category in data["categories"]}
    phrases = [each.split("=")[::-1] for each in renamed] or [[name, name] for name in names.values()]
    left = [record for record in data["images"] if record["file_name"] not in spared]
    for record in left if len(left) < len(data["images"]) else left[::2]:
        boxes: dict[str, list[Box]] = {name: [] for name in ("*", *names.values())}
        own = [label for label in data["annotations"] if label["image_id"] == record["id"]]
        for label in own:
            x, y, width, height = label["bbox"]
            for name in ("*", names[label["category_id"]]):
                boxes[name].append(Box(x, y, x + width, y + height))
        crowds = {names[label["category_id"]] for label in own if label.get("iscrowd")}
        sought = {phrase: boxes[name] for phrase, name in phrases if name not in crowds}
        yield Photo(Image.open(Path(images, record["file_name"])), sought, boxes)


def are_real(items: Sequence[Object], truth: Sequence[Box]) -> list[bool]:
    """Each true box vouches for the first item that fits it."""
    left, verdicts = list(truth), []
    for item in items:
        best = max(left, key=item.box.iou, default=None)
        verdicts.append(best is not None and item.box.iou(best) >= SAME_IOU)
        if best and verdicts[-1]:
            left.remove(best)
    return verdicts


def box_tables(photos: Sequence[Photo], context: Context) -> Tables:
    boxes, missed = [], []
    for photo in photos:
        (found,) = context.detector.detect([photo.image])
        for name, truth in photo.sought.items():
            items, evidence = distinct_boxes(found, photo.image, [name])
            real, weight = are_real(items, truth), 1.0 if truth else ABSENT
            plain = [box for box in truth if box.area >= SPECK * photo.image.box.area]
            boxes.append(Sample(evidence, real, weight, name))
            unboxed = sum(are_real(items, plain)) < len(plain)
            missed.append(Sample({"found": np.log1p(sum(real))}, [unboxed], weight, name))
    yield from (("detector", "boxes", boxes), ("detector", "missed", missed))


def look_tables(photos: Sequence[Photo], context: Context) -> Tables:
    """Photos that are labelled with several classes are taken for everyday ones, with nothing unusual."""
    model, classes = context.backend("open_detector"), context.detector.vocabulary() or ()
    lines = UNUSUAL.read_text(encoding="utf-8").splitlines()[1:]
    unusual: dict[str, list[Box]] = {noun: [] for line in lines for noun in line.split(", ")}
    searches = [
        (phrase, truth, own)
        for photo in photos
        if (look := context.open_detector.look([photo.image])[0])
        for phrase, truth in ((unusual if len(photo.sought) > 1 else {}) | photo.sought).items()
        if (own := Proposals.of(look, photo.image, phrase, context)).items
    ]
    present = [(own, are_real(own.items, truth), phrase) for phrase, truth, own in searches if truth]
    yield "open_detector", "instances", [Sample(own.instances(own), real, 1, p) for own, real, p in present]
    presence = [Sample(own.presence(), [bool(t)], 1.0 if t else ABSENT, p) for p, t, own in searches]
    yield "open_detector", "presence", presence
    chances = [float(weigh("presence", sample.evidence, model)) for sample in presence]
    bests, overlooked = [own.items[0] for *_, own in searches], []
    for best, sample, chance in zip(bests, presence, chances, strict=True):
        if best.label in classes:
            (found,) = context.detector.detect([best.image])
            closed = Objects(
                best.image, (*detected(found, best.image, [best.label], context.backend("detector")),)
            )
            if not len(closed):
                overlooked.append(sample._replace(evidence=overlooked_evidence(chance, closed)))
    yield "open_detector", "overlooked", overlooked
    for judge in JUDGES:  # each on the doubts that those before it leave, and a little beyond
        asked = {
            n: {"seen": logit(chance), "opinion": judge.opinion(bests[n], context)}
            for n, chance in enumerate(chances)
            if judge.doubtful[0] / 2 < chance < (1 + judge.doubtful[1]) / 2
        }
        yield "open_detector", judge.table, [presence[n]._replace(evidence=asked[n]) for n in asked]
        for n, evidence in asked.items():
            chances[n] = float(weigh(judge.table, evidence, model))


def covered_tables(photos: Sequence[Photo], context: Context, bare: str) -> Tables:
    samples = []
    for n, photo in enumerate(photos):
        (look,) = context.open_detector.look([photo.image])
        for phrase, worn in photo.sought.items():
            for head in heads_in(look, photo.image, phrase, "head", context) if look else ():
                truth = max([*worn, *photo.boxes[bare]], key=head.item.box.iou, default=None)
                if truth and head.item.box.iou(truth) >= SAME_IOU:
                    samples.append(Sample(head.evidence, [truth in worn], group=str(n)))
    yield "open_detector", "covered", balanced(samples)


def judge_tables(items: Sequence[Item], context: Context, engine: Engine) -> Tables:
    """From the questions whose program ends by judging one object."""
    fits, matches, answers = [], [], []
    for item in items:
        try:
            plan = engine.plan(item.question)
        except VisprogError:
            continue
        last = plan.program.by_name.get(plan.program.result)
        if not last or last.module not in ("matches", "query", "name") or item.answer is None:
            continue
        given = {
            name: getattr(each, "name", None) or getattr(each, "value", None) for name, each in last.arguments
        }
        earlier = replace(plan.program, steps=plan.program.steps[:-1], result=str(given["target"]))
        run = engine.interpreter.execute(earlier, {"image": Image.open(item.images[0])})
        if not isinstance(run.value, Objects):
            continue
        target, photo = run.value[0], item.images[0]
        if last.module == "matches" and (words := read_phrase(str(given["phrase"]), None).words.split()):
            values, truth = [word for word in words if rival_values(word)], [item.answer == "yes"]
            margin = {"matcher": matcher_margin(target, values, context)}
            asked = {"asked": logit(asked_if_it_is(target, words, context)[1])}
            fits += [Sample(margin, truth, group=photo)] if values == words else []
            matches.append(Sample(margin | asked, truth, group=photo))
        elif last.module != "matches" and (subject := subject_of(target, context)):
            names, evidence = answers_about(target, str(given.get("attribute", "name")), subject, context)
            right = [canonical(name) == canonical(item.answer) for name in names]
            answers.append(Sample(evidence, right, group=photo))
    yield "matcher", "fits", balanced(fits)
    yield "vqa", "matches", balanced(matches)
    yield "vqa", "answers", answers


def balanced(samples: Sequence[Sample]) -> list[Sample]:
    """Yes and no weigh the same, since their shares in one data set say nothing about another."""
    counts = Counter(sample.outcomes[0] for sample in samples)
    return [sample._replace(weight=len(samples) / 2 / counts[sample.outcomes[0]]) for sample in samples]


def store(table: str, weights: dict[str, float], model: str) -> None:
    lines = [f"# For {model}. Written by training/calibrate.py; see default.toml.", f"format = {FORMAT}"]
    for title, numbers in (tables_of(model) | {table: weights}).items():
        lines += ["", f"[{title}]", *(f"{name} = {number}" for name, number in numbers.items())]
    write_atomic(file_of(model), "\n".join([*lines, ""]).encode())
    tables_of.cache_clear()


def main(arguments: Sequence[str] | None = None, engine: Engine | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["boxes", "looks", "covered", "judges"])
    parser.add_argument("--labels", action="append", nargs="+", default=[])
    parser.add_argument("--questions", action="append", nargs=2, default=[], metavar=("FORMAT", "PATH"))
    parser.add_argument("--spare", action="append", type=Path, default=[], metavar="QUESTIONS.jsonl")
    parser.add_argument("--model", action="append", default=[], metavar="ROLE=NAME")
    parser.add_argument("--bare", default="head", help="the class of bare heads")
    options = parser.parse_args(arguments)
    engine = engine or Engine(models=dict(choice.split("=", 1) for choice in options.model))
    context: Context = StepContext(engine.models, None, None)  # type: ignore[assignment]
    held = (item for path in options.spare for item in read_items(Source("jsonl", path, half="held-out")))
    spared = {Path(image).name for item in held for image in item.images}
    photos = [photo for labels in options.labels for photo in labelled(*labels, spared=spared)]
    asked = (item for kind, path in options.questions for item in read_items(Source(kind, Path(path))))
    items = [item for item in asked if Path(item.images[0]).name not in spared]
    tables = {
        "boxes": box_tables(photos, context),
        "looks": look_tables(photos, context),
        "covered": covered_tables(photos, context, options.bare),
        "judges": judge_tables(items, context, engine),
    }[options.what]
    for role, table, samples in tables:
        default, verdicts = tables_of("default")[table], sum(len(sample.outcomes) for sample in samples)
        if verdicts < FEWEST:
            print(f"{table}: only {verdicts} verdicts, so its weights stay as they are")
            continue
        store(table, weights := fit(samples, default), context.backend(role))
        print(f"{table}: {weights}, from {verdicts} verdicts; {checked(samples, default)}")


if __name__ == "__main__":
    main()
