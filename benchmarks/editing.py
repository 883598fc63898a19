"""Editing and tagging on COCO, from plain language through the planner.

python benchmarks/editing.py DATA_DIR

Cutting out: the IoU of the result's opaque pixels with COCO's mask, for every object that is the only one
of its class in its photo. Tagging: F1 of the drawn labels, where one is right if it names the class of an
object whose box it meets at IoU 0.5. A run that fails scores nothing. Plans and model results are cached,
so an interrupted run resumes.
"""

import argparse
import random
import statistics
import sys
from collections import Counter
from pathlib import Path

from coco_data import Instance, load_instances

from visprog import Box, Engine, Image, Result
from visprog.trace import ObjectsValue
from visprog_modules.perception.vocabulary import same_meaning, tidy

Photos = dict[Path, list[Instance]]

_TAGGING = {
    "animal": "Tag the animals with their species.",
    "vehicle": "Tag the vehicles by kind.",
    "furniture": "Tag the furniture by kind.",
}
_NOT_FURNITURE = ("potted plant", "toilet")  # COCO files them there, but nobody who asks would mean them
_LEAST_SHARE = 0.01  # of the photo, for the figure on objects that are large enough to be worth cutting out


def singles(photos: Photos) -> list[tuple[Path, Instance]]:
    """The objects that are alone in their class, shuffled so that any first few are a fair sample."""
    alone = [
        (path, instance)
        for path, instances in photos.items()
        for instance in instances
        if not instance.crowd and sum(other.name == instance.name for other in instances) == 1
    ]
    return random.Random(0).sample(alone, len(alone))


def cutout(engine: Engine, path: Path, instance: Instance) -> tuple[float, float]:
    """The IoU, and the share of the photo that the object covers."""
    photo = Image.open(path)
    result, iou = engine.ask(f"Cut out the {instance.name}.", photo), 0.0
    if result.image and result.image.alpha is not None and result.image.box == photo.box:
        ours, gold = result.image.alpha > 0, instance.mask(photo.width, photo.height)
        iou = float((ours & gold).sum() / (ours | gold).sum())
    _log(path, f"{instance.name} IoU {iou:.2f}", result)
    return iou, instance.area / photo.box.area


def drawn_labels(result: Result) -> list[tuple[str, Box]]:
    """What the last step drew, best first."""
    step = result.trace.steps[-1] if result.status == "ok" else None
    source = step.inputs["objects"].ref if step and step.module == "tag" else None
    value = result.trace.value_of(source) if source else None
    return [(item.label, Box(*item.box)) for item in value.items] if isinstance(value, ObjectsValue) else []


def tally(labels: list[tuple[str, Box]], gold: list[Instance]) -> Counter[str]:
    """As in COCO's own scoring, a label on a crowd of the right class is neither right nor wrong."""
    unmatched, counts = [instance for instance in gold if not instance.crowd], Counter[str]()
    for label, box in labels:
        named = [instance for instance in gold if tidy(label) in same_meaning(instance.name)]
        best = max((i for i in named if i in unmatched), key=lambda i: i.box.iou(box), default=None)
        if best and best.box.iou(box) >= 0.5:
            unmatched.remove(best)
            counts["right"] += 1
        elif not any(instance.crowd and box.share_inside(instance.box) >= 0.5 for instance in named):
            counts["wrong"] += 1
    counts["missed"] = len(unmatched)
    return counts


def tagging(engine: Engine, photos: Photos, group: str) -> tuple[Counter[str], Counter[str]]:
    """The counts for the group as people mean it, and for the whole of COCO's supercategory."""
    everyday, whole = Counter[str](), Counter[str]()
    for path, instances in photos.items():
        if gold := [instance for instance in instances if instance.group == group]:
            result = engine.ask(_TAGGING[group], path)
            labels = drawn_labels(result)
            whole.update(tally(labels, gold), photos=1)
            if gold := [instance for instance in gold if instance.name not in _NOT_FURNITURE]:
                everyday.update(tally(labels, gold), photos=1)
            _log(
                path,
                f"{dict(Counter(i.name for i in gold))} as {dict(Counter(n for n, _ in labels))}",
                result,
            )
    return everyday, whole


def _f1(name: str, counts: Counter[str]) -> str:
    right, wrong, missed = counts["right"], counts["wrong"], counts["missed"]
    f1 = 2 * right / max(2 * right + wrong + missed, 1)
    detail = f"{right} right, {wrong} wrong, {missed} missed; {counts['photos']} runs"
    return f"Tagging {name}: F1 {f1:.3f} ({detail})"


def _log(path: Path, outcome: str, result: Result) -> None:
    print(path.stem, outcome, result.error or " ".join(result.program.split()), sep="\t", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds val2017/ and annotations/, itself or under coco/")
    parser.add_argument("--task", choices=("cutout", "tagging"), help="only this one")
    parser.add_argument("--limit", type=int, help="cut out only a random sample of this many objects")
    arguments = parser.parse_args()
    folder = arguments.data / "coco" if (arguments.data / "coco").is_dir() else arguments.data
    engine, photos = Engine(), load_instances(folder)
    if arguments.task != "cutout":
        results = {group: tagging(engine, photos, group) for group in _TAGGING}
        for group, (counts, _) in results.items():
            print(_f1(group, counts))
        everyday, whole = (sum(column, Counter[str]()) for column in zip(*results.values(), strict=True))
        print(_f1("all three", everyday))
        print(_f1("all three, with potted plants and toilets as furniture", whole))
    if arguments.task != "tagging":
        scored = [cutout(engine, *single) for single in singles(photos)[: arguments.limit]]
        for name, least in (("all", 0.0), (f"at least {_LEAST_SHARE:.0%} of the photo", _LEAST_SHARE)):
            if ious := [iou for iou, share in scored if share >= least]:
                poor, none = sum(0 < iou < 0.3 for iou in ious), ious.count(0)
                print(
                    f"Cutting out, {name}: median IoU {statistics.median(ious):.3f} ({len(ious)} objects); "
                    f"{poor} under 0.3, and {none} not found or found elsewhere"
                )


if __name__ == "__main__":
    main()
