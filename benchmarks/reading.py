"""How well read_off answers questions about receipts, as they lie or turned, and how its time grows.

python benchmarks/reading.py RECEIPTS/questions.jsonl [--half held-out] [--turned]
python benchmarks/reading.py --long
"""

import argparse
import random
import time
from collections import defaultdict
from pathlib import Path

import PIL.Image
import PIL.ImageDraw

from visprog import Engine, Image, canonical, printed
from visprog.evaluation.datasets import Source, read_items
from visprog_modules.text.evidence import identity

_SURE = 0.8


def turned(path: Path) -> PIL.Image.Image:
    """By one, two or three quarters, and tilted by 3 to 12 degrees as well. Each photo has its own angle."""
    draw = random.Random(path.name)
    degrees = 90 * draw.randint(1, 3) + draw.choice((-1, 1)) * draw.uniform(3, 12)
    return Image.open(path).pil.rotate(degrees, PIL.Image.Resampling.BICUBIC, True, fillcolor="white")


def accuracy(questions: Path, half: str, turn: bool) -> None:
    engine, marks = Engine(), defaultdict(list)
    for item in sorted(read_items(Source("jsonl", questions, half=half)), key=lambda item: item.images):
        path = Path(item.images[0])
        result = engine.run(f"read_off(image, {item.question!r})", turned(path) if turn else path)
        is_sure = result.status == "ok" and (result.confidence or 0) >= _SURE
        for group in ("all", item.type, *[f"{item.type}, at {_SURE} or more"] * is_sure):
            marks[group].append(canonical(result.answer or "") == canonical(item.answer or ""))
        given, true = (identity(printed(answer or "")) for answer in (result.answer, item.answer))
        marks[f"{item.type}, by value and whatever the spaces and marks"].append(given == true)
    for group, right in sorted(marks.items()):
        print(f"{group}: {sum(right)} of {len(right)} right")


def growth() -> None:
    engine, seconds = Engine(cache=False), {}
    for count in (2, 20, 200):  # the first loads the model
        rows = [(f"ITEM {chr(65 + n % 26) * 3}", f"{n + 1}.{n * 37 % 90 + 10}") for n in range(count)]
        page = PIL.Image.new("RGB", (620, 40 * count + 80), "white")
        for n, (name, price) in enumerate(rows):
            PIL.ImageDraw.Draw(page).text((30, 40 + 40 * n), name, "black", font_size=26)
            PIL.ImageDraw.Draw(page).text((590, 40 + 40 * n), price, "black", anchor="ra", font_size=26)
        started = time.process_time()
        text = engine.run("read(image)", page).answer or ""
        seconds[count] = time.process_time() - started
        print(f"{sum(' '.join(row) in text for row in rows)} of {count} rows right")
    print(f"200 rows took {seconds[200] / seconds[20]:.1f} times the processor time of 20")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, nargs="?")
    parser.add_argument("--half", default="held-out", choices=["tuning", "held-out"])
    parser.add_argument("--turned", action="store_true")
    parser.add_argument("--long", action="store_true")
    arguments = parser.parse_args()
    if arguments.long:
        growth()
    elif arguments.questions:
        accuracy(arguments.questions, arguments.half, arguments.turned)
    else:
        parser.error("give a questions file, or --long")


if __name__ == "__main__":
    main()
