"""Miscount against the number of photos taught, as a table and a plot.

    python benchmarks/teaching.py WORK plot.svg --archive pills.json pill all 5,10,20

Each archive is a COCO file, a name, the category to count (or all), and the numbers of photos. It is taught
on the first photos of its tuning half and measured on its held-out half. WORK keeps features and results, so
the same command resumes, and the seconds shown leave out features and looks that were there already.
--draws N also teaches the fewest photos N times over, each time drawn at random from the tuning half.
"""

import argparse
import time
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np

from visprog import Engine, Image, InputError
from visprog.concepts import Concepts
from visprog.evaluation import Mode, Source, evaluate
from visprog.teaching import save_concepts, teach
from visprog.teaching.labels import read_labels
from visprog.teaching.labels.naming import renamed
from visprog.teaching.learning import learn_concepts
from visprog.teaching.trials import hits
from visprog.teaching.views import Tools

COLOURS = ("#0b62a4", "#c2500a", "#2a7d3c", "#7a3fa0")
LEFT, TOP, WIDTH, HEIGHT = 56, 16, 420, 220

Point = tuple[int, float]  # photos taught, and miscount


class KeptFeatures:
    """The default features, computed once for each photo and scale."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.models = folder, Engine().models
        folder.mkdir(parents=True, exist_ok=True)

    def patches(self, images: Sequence[Image], cells: int) -> list[np.ndarray]:
        files = [self.folder / f"{image.digest}-{cells}.npy" for image in images]
        for image, file in zip(images, files, strict=True):
            if not file.exists():
                np.save(file, self.models.backend("features").patches([image], cells)[0])
        return [np.load(file) for file in files]


def loose_f1(concepts: Concepts, engine: Engine, labels: Path, name: str, category: str) -> float:
    """At IoU 0.3, on the held-out half."""
    matched = boxes = 0
    for photo in read_labels(labels)[1::2]:
        found = np.array([item.box for item in concepts.find(name, photo.open(engine.models), Tools(engine))])
        true = np.array([mark.box for mark in photo.marks if category in ("all", mark.name)])
        matched, boxes = matched + hits(found, true).sum(), boxes + len(found) + len(true)
    return 2 * matched / boxes


def draw(work: Path, labels: Path, name: str, category: str, photos: int, draws: int) -> None:
    engine, dice = Engine(backends={"features": KeptFeatures(work / "features")}), np.random.default_rng(0)
    tuning = renamed(read_labels(labels)[::2], {"*" if category == "all" else category: name})
    scores: list[float] = []
    while len(scores) < draws:
        try:
            lesson = learn_concepts([tuning[n] for n in dice.choice(len(tuning), photos, False)], engine)
        except InputError as error:
            if "too few examples" not in str(error):
                raise
            continue
        scores.append(loose_f1(Concepts(lesson.concepts), engine, labels, name, category))
    print(
        f"{name}, {draws} draws of {photos} photos: F1 at IoU 0.3 {np.mean(scores):.3f}", np.round(scores, 2)
    )


def measure(work: Path, labels: Path, name: str, category: str, photos: int) -> Point:
    backends, file = {"features": KeptFeatures(work / "features")}, work / f"{name}-{photos}.concepts"
    if not file.exists():
        started, names = time.process_time(), {"*" if category == "all" else category: name}
        lesson = teach(
            labels, Engine(backends=backends), names=names, half="tuning", limit=photos, suggest=False
        )
        save_concepts(lesson.concepts, file)
        print(f"{name}, {photos} photos: {time.process_time() - started:.0f} CPU seconds; {lesson.figures}")
    source = Source("coco", labels, half="held-out", categories=() if category == "all" else (category,))
    engine, mode = Engine(concepts=[str(file)], backends=backends), Mode(program=f'count(find("{name}"))')
    figures = evaluate(engine, source, work / f"{name}-{photos}", mode, progress=False)["counting"]
    concepts = engine.models.concepts
    print(
        f"{name}, {photos} photos, on {' and '.join(concepts[name].models)}: held-out miscount",
        f"{figures['miscount']:.1%}, F1 {figures['f1']:.2f} at IoU 0.5 and",
        f"{loose_f1(concepts, engine, labels, name, category):.3f} at 0.3",
        flush=True,
    )
    return photos, figures["miscount"]


def plot(curves: dict[str, list[Point]]) -> str:
    points = [point for curve in curves.values() for point in curve]
    most, worst = max(n for n, _ in points), int(max(miscount for _, miscount in points) * 10) + 1

    def x(photos: float) -> float:
        return round(LEFT + WIDTH * photos / most, 1)

    def y(miscount: float) -> float:
        return round(TOP + HEIGHT * (1 - miscount * 10 / worst), 1)

    def text(at_x: float, at_y: float, words: str, anchor: str = "middle", colour: str = "#333") -> str:
        return f'<text x="{at_x}" y="{at_y}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'

    parts = [
        "<title>Miscount against the number of photos taught</title>",
        '<rect width="560" height="284" fill="#fff"/>',
    ]
    for tenth in range(worst + 1):
        parts.append(f'<path d="M{LEFT} {y(tenth / 10)}h{WIDTH}" stroke="#ddd"/>')
        parts.append(text(LEFT - 8, y(tenth / 10) + 4, f"{tenth * 10}%", "end"))
    parts += [text(x(n), y(0) + 18, str(n)) for n in sorted({0, *(n for n, _ in points)})]
    parts.append(text(x(most / 2), y(0) + 38, "Miscount on other photos, by the number of photos taught"))
    for (name, curve), colour in zip(curves.items(), COLOURS, strict=False):
        line = " ".join(f"{x(n)},{y(miscount)}" for n, miscount in curve)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{x(n)}" cy="{y(miscount)}" r="4" fill="{colour}"/>' for n, miscount in curve]
        parts.append(text(x(curve[-1][0]) + 10, y(curve[-1][1]) + 4, name, "start", colour))
    size = 'width="560" height="284" style="font:13px sans-serif"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("svg", type=Path)
    parser.add_argument(
        "--archive", nargs=4, action="append", required=True, metavar=("FILE", "NAME", "CATEGORY", "PHOTOS")
    )
    parser.add_argument("--draws", type=int, default=0)
    given = parser.parse_args()
    for labels, name, category, photos in given.archive if given.draws else ():
        draw(given.work, Path(labels), name, category, min(map(int, photos.split(","))), given.draws)
    curves = {
        name: sorted(measure(given.work, Path(labels), name, category, int(n)) for n in photos.split(","))
        for labels, name, category, photos in given.archive
    }
    given.svg.write_text(plot(curves))


if __name__ == "__main__":
    main()
