"""The speed of `visprog search`. Times are wall-clock and then CPU, in seconds.

python benchmarks/search.py ordering                      100,000 stored vectors; no model
python benchmarks/search.py indexing FOLDER               against a bare loop over the matcher
python benchmarks/search.py hits FOLDER train             the first five hits, against a full batch
python benchmarks/search.py ranks FOLDER instances.json   where the order puts each labelled class
"""

import argparse
import contextlib
import json
import os
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from visprog import Engine, Image, InputError
from visprog.batch import Folder, run_batch
from visprog.batch.inputs.sources import find_items
from visprog.search import Search
from visprog.search.embedding import embed
from visprog.search.index import STILL, Index
from visprog.search.job import index_path

HITS, WIDTH = 5, 768


@contextlib.contextmanager
def timed(name: str) -> Iterator[list[float]]:
    wall, cpu, seconds = time.perf_counter(), time.process_time(), list[float]()
    yield seconds
    seconds += [time.perf_counter() - wall, time.process_time() - cpu]
    print(f"{name}: {seconds[0]:.2f} s, {seconds[1]:.2f} s of CPU", flush=True)


def looking_for(thing: str) -> str:
    return f'exists(find("{thing}"))'


def ordering(count: int) -> None:
    dice = np.random.default_rng(0)

    class RandomMatcher:
        def embed_texts(self, texts: list[str]) -> list[np.ndarray]:
            return list(dice.standard_normal((len(texts), WIDTH), np.float32))

    with tempfile.TemporaryDirectory() as folder:
        engine = Engine(cache_dir=Path(folder, "cache"))
        engine.models.loaded["matcher"] = (
            RandomMatcher()
        )  # under the usual matcher's name, so the index is a file
        paths = [os.path.join(folder, "photos", str(n // 1000), f"{n}.jpg") for n in range(count)]
        for path in paths:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            Path(path).touch()
        with contextlib.closing(Index(index_path(engine))) as index:
            index.add(
                (
                    (path, STILL),
                    f"0:{os.stat(path).st_mtime_ns}:{n}",
                    STILL,
                    dice.standard_normal(WIDTH, np.float32),
                )
                for n, path in enumerate(paths)
            )
        with timed(f"Listing {count:,} files"):
            job = Search(
                engine, [Path(folder, "photos")], program=f"{looking_for('dog')} and not {looking_for('cat')}"
            )
        with timed("Checking each for changes, and ordering"):
            job.order()
        print(f"Index: {os.path.getsize(index_path(engine) or '') / count:.0f} bytes a photo")


def indexing(folder: str, count: int) -> None:
    items, matcher = find_items([folder], None).items[:count], Engine().models.backend("matcher")
    items = [item for item in items if item.time is None]
    matcher.embed_images([Image.open(items[0].images[0])])
    with timed(f"A bare loop over {len(items)} photos") as bare:
        for start in range(0, len(items), 16):
            with contextlib.suppress(InputError):
                matcher.embed_images([Image.open(item.images[0]) for item in items[start : start + 16]])
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(Index(Path(scratch, "index"))) as index,
        timed("Indexing") as ours,
    ):
        list(embed(items, matcher, index))
    print(f"Indexing runs at {bare[0] / ours[0]:.0%} of the bare loop; by CPU time, {bare[1] / ours[1]:.0%}")


def hits(folder: str, thing: str) -> None:
    Search(Engine(), [folder], program=looking_for(thing)).order()
    with timed(f"The first {HITS} hits, models loading included") as first:
        job = Search(Engine(cache=False), [folder], program=looking_for(thing), top=HITS)
        found = len(list(job))
    print(f"{found} hits from {job.coverage.checked} photos verified, of {job.coverage.total}")
    with tempfile.TemporaryDirectory() as out:
        with timed("A full batch") as full:
            run_batch(Engine(cache=False), [folder], out, program=looking_for(thing), progress=False)
        holders = sum(row["answer"] == "yes" for row in Folder(out).rows())
    print(f"{full[0] / first[0]:.1f} times sooner, for a thing that the batch finds in {holders} photos")


def ranks(folder: str, labels: Path) -> None:
    """By the labels, so no detector runs. Photos of the folder that they do not cover count as misses."""
    data, engine = json.loads(labels.read_text()), Engine()
    names = {each["id"]: each["name"] for each in data["categories"]}
    files = {each["id"]: each["file_name"] for each in data["images"]}
    holders = defaultdict(set)
    for box in data["annotations"]:
        holders[names[box["category_id"]]].add(files[box["image_id"]])
    needed, by_chance = [], []
    for thing, photos in sorted(holders.items()):
        order = [
            Path(scene[0].images[0]).name
            for scene in Search(engine, [folder], program=looking_for(thing)).order()
        ]
        places = [n for n, name in enumerate(order, 1) if name in photos]
        if HITS <= len(places) <= len(order) / 10:
            needed.append(places[HITS - 1])
            by_chance.append(HITS * (len(order) + 1) / (len(places) + 1))
            print(f"{thing}: in {len(places)} of {len(order)} photos; hit {HITS} is photo {needed[-1]}")
    print(
        f"Median over {len(needed)} classes: {statistics.median(needed)}; "
        f"unordered, {statistics.median(by_chance):.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("figure", choices=["ordering", "indexing", "hits", "ranks"])
    parser.add_argument("folder", nargs="?")
    parser.add_argument("subject", nargs="?", help="a thing to look for, or a COCO JSON file")
    parser.add_argument("--count", type=int, help="photos, for ordering and indexing")
    options = parser.parse_args()
    if options.figure == "ordering":
        ordering(options.count or 100_000)
    elif options.figure == "indexing":
        indexing(options.folder, options.count or 200)
    elif options.figure == "hits":
        hits(options.folder, options.subject)
    else:
        ranks(options.folder, Path(options.subject))


if __name__ == "__main__":
    main()
