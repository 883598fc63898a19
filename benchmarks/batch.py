"""Measures `visprog batch`. Run it on a quiet machine.

    python benchmarks/batch.py throughput PHOTO_DIR     against a bare loop over the same model
    python benchmarks/batch.py scale                    time and peak memory with a cheap module
    python benchmarks/batch.py size PHOTO_DIR           bytes stored for each photo of a count
    python benchmarks/batch.py review                   time to save a correction, by the number of rows

Each measurement has a process of its own, and uses no stored results.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import numpy as np
import PIL.Image
from speed import PHOTO, apart

from visprog import Engine, Image, Query
from visprog.batch import Folder, Review, run_batch

BRIGHTNESS = Path(__file__).parents[1] / "examples/brightness.py"
QUESTION = "Is this indoors?"
BATCH_SIZE = 8
# Where the detector finds nothing, `find` would go on to ask models that the bare loop does not run.
ONE_MODEL = "[perception]\nsecond_look = false\n"

Call = Callable[[Engine, list[Image]], object]
CASES: dict[str, tuple[str, Call]] = {  # a program, and the one call to a back end that it rests on
    "detector": (
        'count(find("person"))',
        lambda engine, images: engine.models.backend("detector").detect(images),
    ),
    "vqa": (
        f'ask(image, "{QUESTION}")',
        lambda engine, images: engine.models.backend("vqa").answer([Query(i, QUESTION) for i in images], 3),
    ),
}


def time_loop(case: str, photos: Sequence[Path], bare: bool) -> float:
    """Seconds for all the photos, once the model and the page templates have loaded."""
    program, call = CASES[case]
    with tempfile.TemporaryDirectory() as scratch:
        domain, out = Path(scratch, "domain.toml"), Path(scratch, "out")
        domain.write_text(ONE_MODEL)
        engine = Engine(cache=False, domain=domain)
        run_batch(engine, [PHOTO], Path(scratch, "warm-up"), program=program, progress=False)
        started = time.perf_counter()
        if bare:
            for n in range(0, len(photos), BATCH_SIZE):
                call(engine, [Image.open(photo) for photo in photos[n : n + BATCH_SIZE]])
        elif run_batch(engine, photos, out, program=program, batch_size=BATCH_SIZE, progress=False).failed:
            raise SystemExit(next(row["error"] for row in Folder(out).rows() if row["status"] == "error"))
        return time.perf_counter() - started


def throughput(options: argparse.Namespace) -> None:
    photos = sorted(options.photos.glob("*.jpg"))[: options.images]
    if not photos:
        raise SystemExit(f"{options.photos} holds no .jpg files.")
    print("| Program | Bare loop | Batch | Share |\n| --- | --- | --- | --- |")
    for case in options.cases:
        rounds = [
            [apart(time_loop, case, photos, bare) for bare in (True, False)] for _ in range(options.rounds)
        ]
        bare, batch = (len(photos) / median(seconds) for seconds in zip(*rounds, strict=True))
        print(
            f"| `{CASES[case][0]}` | {bare:.2f} images/s | {batch:.2f} images/s | {batch / bare:.0%} |",
            flush=True,
        )


def make_images(folder: Path, count: int) -> None:
    """Small, so that what grows with their number shows. All differ, so that no result is reused."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for n in range(count):
        coarse = PIL.Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8))
        coarse.resize((160, 120)).save(folder / f"{n:06}.jpg")


def measure_command(*arguments: str | Path) -> tuple[float, float]:
    """The processor time of `visprog batch`, and its peak memory in MB."""
    command = [sys.executable, "-m", "visprog", "batch", *arguments, "--no-cache", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("visprog batch failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def scale(options: argparse.Namespace) -> None:
    print("| Images | Processor time | Time an image | Peak memory | Written | Resuming when done |")
    print("| --- | --- | --- | --- | --- | --- |")
    for count in options.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            images, program, out = (Path(scratch, name) for name in ("images", "program.txt", "out"))
            make_images(images, count)
            program.write_text("brightness(image)")
            arguments = ("--program", program, images, "--out", out, "--plugin", BRIGHTNESS)
            seconds, memory = measure_command(*arguments)
            written = sum(file.stat().st_size for file in out.rglob("*") if file.is_file()) / 1e6
            again, _ = measure_command(*arguments)
        print(
            f"| {count:,} | {seconds:.1f} s | {1000 * seconds / count:.1f} ms | {memory:.0f} MB "
            f"| {written:.0f} MB | {again:.1f} s |",
            flush=True,
        )


def size(options: argparse.Namespace) -> None:
    photos = sorted(options.photos.glob("*.jpg"))[: options.images]
    engine = Engine()
    for pictures in (True, False):
        with tempfile.TemporaryDirectory() as out:
            run_batch(engine, photos, out, program=CASES["detector"][0], progress=False, pictures=pictures)
            stored = sum(file.stat().st_size for file in Path(out).rglob("*") if file.is_file())
        print(f"{stored / len(photos) / 1000:.1f} KB a photo {'with' if pictures else 'without'} pictures")


def review(options: argparse.Namespace) -> None:
    print("| Rows | A save | Writing the outputs afterwards |\n| --- | --- | --- |")
    engine = Engine(plugins=[BRIGHTNESS], cache=False)
    for count in options.sizes:
        with tempfile.TemporaryDirectory() as out:
            run_batch(engine, [PHOTO], out, program="brightness(image)", progress=False)
            folder = Folder(out)
            (item,) = folder.items()
            with folder.transaction():
                for n in range(1, count):
                    folder.add(item.changed(id=f"copy {n}"), {})
            desk = Review(folder)
            result, version = desk.open(item.id, engine)
            corrected = result.rerun({str(result.trace.result): 0})
            started = time.perf_counter()
            desk.save(item.id, corrected, version)
            saved = time.perf_counter()
            desk.flush()
            print(f"| {count:,} | {1000 * (saved - started):.0f} ms | {time.perf_counter() - saved:.1f} s |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(required=True)
    part = parts.add_parser("throughput")
    part.add_argument("photos", type=Path, help="a folder of .jpg photos, such as COCO's val2017")
    part.add_argument("--images", type=int, default=64)
    part.add_argument("--rounds", type=int, default=1, help="the median of this many is reported")
    part.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    part.set_defaults(measure=throughput)
    part = parts.add_parser("scale")
    part.add_argument("--sizes", type=int, nargs="+", default=[1_000, 10_000])
    part.set_defaults(measure=scale)
    part = parts.add_parser("size")
    part.add_argument("photos", type=Path)
    part.add_argument("--images", type=int, default=40)
    part.set_defaults(measure=size)
    part = parts.add_parser("review")
    part.add_argument("--sizes", type=int, nargs="+", default=[1_000, 50_000])
    part.set_defaults(measure=review)
    options = parser.parse_args()
    options.measure(options)


if __name__ == "__main__":
    main()
