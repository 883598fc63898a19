"""The index and search. Times are processor seconds, compared within one run.

python benchmarks/search.py counting FOLDER A,B,C   new nouns over indexed photos, against nothing stored
python benchmarks/search.py rare FOLDER NOUN --release CHECKOUT
                                                    a search that decides every photo, against that version
python benchmarks/search.py disk FOLDER             what the index holds of a photo, tiles included
python benchmarks/search.py indexing FOLDER         against a bare loop over the same models
python benchmarks/search.py scale                   the first 20 hits among synthetic looks; no model
python benchmarks/search.py ranks FOLDER LABELS     mean average precision of the order, and of the matcher's
python benchmarks/search.py like FOLDER LABELS      --like, on odd photos; --fit fits it on even ones

LABELS is a COCO JSON file. Photos that the index lacks are indexed first, which is not timed.
With --ready they are left out instead.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import visprog.search
from visprog import Backend, Box, Detections, Engine, Image, InputError, Look
from visprog.batch import run_batch
from visprog.batch.inputs.sources import find_items
from visprog.index import STILL, Embedding, Index, Vectors
from visprog.index.contents import stamp_now
from visprog.index.looks import decoder_of
from visprog.runtime.caching.codec import pack, unpack
from visprog.runtime.models import LOOKS
from visprog.search import Search, index_photos
from visprog.search.indexing import vectors_of
from visprog.search.likeness import example_vector
from visprog.storage import DiskCache

HITS, BOXES, WIDTH = 20, 136, 512
# So many synthetic photos have the thing, and the matcher sees it in them by so many standard deviations:
# that puts 65% of them in the first tenth of its order, which is about what it does on COCO.
HOLDERS, SIGNAL = 200, 1.67
# What the release's search does with each photo. Loading and converting its models is not timed.
EARLIER = """
import sys, time, visprog
checkout, program, *photos = sys.argv[1:]
engine = visprog.Engine(cache=False, cache_dir=f"{checkout}/cache")
for photo in photos:
    started, loaded = time.process_time(), len(engine.models.loaded)
    assert engine.run(program, photo).status != "error"
    if len(engine.models.loaded) > loaded:
        started = time.process_time()
        engine.run(program, photo)
    print(time.process_time() - started)
"""


@contextlib.contextmanager
def timed(name: str) -> Iterator[list[float]]:
    started, seconds = time.process_time(), list[float]()
    yield seconds
    seconds.append(time.process_time() - started)
    print(f"{name}: {seconds[0]:.2f} s", flush=True)


def photos_in(folder: str) -> list[str]:
    return [str(item.images[0]) for item in find_items([folder], None).items if item.time is None]


def indexed(photos: list[str], only_ready: bool) -> list[str]:
    if not only_ready:
        index_photos(Engine(), photos, progress=True)
    models = Engine().models
    index, wanted = models.index, {models.index_key(role) for role in ("detector", "open_detector")}
    return [photo for photo in photos if index.seen_by(index.files.known(photo) or "", STILL) >= wanted]


def looking_for(thing: str) -> str:
    return f'exists(find("{thing}"))'


def apart(scratch: str, name: str, usual: bool, **settings: str) -> Engine:
    """With no result of any earlier question, and with the usual index or an empty one."""
    engine = Engine(None, **settings)  # type: ignore[arg-type]
    engine.models.disk = DiskCache(Path(scratch, name), 10**9)
    engine.models.index = engine.models.index if usual else Index(Path(scratch, name))
    return engine


def counting(photos: list[str], nouns: list[str], effort: str, sample: int) -> None:
    """The first noun also pays for the gallery's pictures. Loading the models is not timed."""
    some = photos[:: len(photos) // sample or 1]
    with tempfile.TemporaryDirectory() as scratch:

        def seconds(engine: Engine, part: list[str], noun: str) -> float:
            out, started = tempfile.mkdtemp(dir=scratch), time.process_time()
            run_batch(engine, part, out, program=f'count(find("{noun}"))', progress=False)
            return (time.process_time() - started) / len(part)

        ours = apart(scratch, "ours", True, effort=effort)
        for noun in nouns:
            plain = apart(scratch, noun, False, effort=effort)
            plain.models.loaded = ours.models.loaded
            seconds(plain, photos[-3:], noun)
            slow, quick = seconds(plain, some, noun), seconds(ours, photos, noun)
            print(f"{noun}: {quick:.3f} s a photo, against {slow:.3f}: {slow / quick:.1f} times as fast")


def rare(photos: list[str], noun: str, effort: str, sample: int, release: Path) -> None:
    """Our time includes loading the models. The release's is of a random sample, and leaves that out."""
    with tempfile.TemporaryDirectory() as scratch:
        with timed(f"Searching {len(photos)} photos") as ours:
            job = Search(apart(scratch, "ours", True, effort=effort), photos, program=looking_for(noun))
            list(job)
        print(f"    {job.coverage} Loaded: {', '.join(job.engine.models.loaded)}")
        packages = {"visprog": "visprog", "visprog_modules": "modules", "visprog_prompts": "prompts"}
        for package, folder in packages.items():
            Path(scratch, package).symlink_to(release.absolute() / folder)
        some = random.Random(0).sample(photos, min(sample, len(photos)))
        command = [sys.executable, "-c", EARLIER, str(release.absolute()), looking_for(noun), *some]
        printed = subprocess.check_output(command, cwd=scratch, text=True)
    theirs = np.array(printed.split(), float)
    mean, error = theirs.mean(), theirs.std() / np.sqrt(len(theirs))
    print(f"The release: {mean:.2f} s a photo over {len(theirs)}, with a standard error of {error:.2f}")
    print(f"{mean * len(photos) / ours[0]:.0f} times as fast")


def disk(photos: list[str]) -> None:
    """The default models' looks, as questions have left them, packed into an index of their own."""
    models = Engine().models
    digests = {models.open(photo).digest for photo in photos}
    keys, tables = {models.index_key(role) for role in ("detector", "open_detector")}, models.index.rows()
    looks = [
        (*row[:3], pack(unpack(row[3]))) for row in tables["looks"] if row[0] in digests and row[2] in keys
    ]
    with tempfile.TemporaryDirectory() as scratch:
        index = Index(Path(scratch))
        index.merge({"photos": [row for row in tables["photos"] if row[3] in digests], "looks": looks})
        vector = np.ones(len(models.call("matcher", "embed_texts", ["a photo"])[0]))
        Vectors(index.database, "matcher").add([Embedding(each, STILL, STILL, vector) for each in digests])
        size, tiled = index.size / len(digests), len({row[0] for row in looks if row[1]})
    print(f"{size / 1000:.1f} KB a photo, over {len(digests)} photos, of which {tiled} have tiles")


def indexing(photos: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        engine = apart(scratch, "index", usual=False)
        methods = [(role, LOOKS[role]) for role in ("detector", "open_detector")]
        models = [getattr(engine.models.backend(r), m) for r, m in [*methods, ("matcher", "embed_images")]]
        for model in models:  # each half of a model loads on first use
            model([Image.open(photos[0])])
        with timed(f"A bare loop over {len(photos)} photos") as bare:
            for image in map(Image.open, photos):
                for model in models:
                    model([image])
        with timed("Indexing") as ours:
            index_photos(engine, photos)
    print(f"{bare[0] / ours[0]:.0%} of the bare loop's speed")


class Synthetic:
    """Every role, for the texts alone: the photos are empty files, so reading a pixel would fail."""

    def vocabulary(self) -> tuple[str, ...]:
        return ("person",)

    def embed_texts(self, texts: Sequence[str]) -> list[np.ndarray]:
        dice = (np.random.default_rng(zlib.crc32(text.split()[-1].encode())) for text in texts)
        return [unit(each.standard_normal(WIDTH, np.float32)) for each in dice]

    embed_phrases = embed_texts


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def synthetic_engine(folder: str) -> Engine:
    roles = ("detector", "open_detector", "matcher")
    backends = [Backend(role, "synthetic", lambda _: Synthetic()) for role in roles]
    return Engine(modules=backends, models=dict.fromkeys(roles, "synthetic"), cache_dir=folder, effort="fast")


def make_archive(folder: str, count: int) -> None:
    models, dice = synthetic_engine(folder).models, np.random.default_rng(0)
    (thing,), ones = Synthetic().embed_texts(["lantern"]), np.ones(BOXES, np.float32)
    corners = dice.uniform(0, 300, (BOXES, 2)).astype(np.float32)
    plain = unit(dice.standard_normal((BOXES, WIDTH), np.float32))
    looks = [
        pack(
            Look(np.hstack([corners, corners + 150]), levels, -ones / 2, ones * 12, ("",) * BOXES, -ones, 0.1)
        )
        for levels in (np.rint(127 * each).astype(np.int8) for each in (plain, np.vstack([thing, plain[1:]])))
    ]
    nothing = pack(Detections(np.zeros((0, 4)), np.zeros((0, 1)), ("person",)))
    for start in range(0, count, 1000):
        os.makedirs(part := os.path.join(folder, "photos", str(start)))
        tables: dict[str, list[tuple[object, ...]]] = defaultdict(list)
        embeddings = []
        for n in range(start, min(start + 1000, count)):
            Path(path := os.path.join(part, f"{n}.jpg")).touch()
            name, has = dice.bytes(16).hex(), n % (count // HOLDERS) == 0
            tables["files"].append((os.fsencode(path), stamp_now(path), "", name[:20]))
            tables["photos"].append((name[:20], STILL, decoder_of(path), name, 640, 480, "[]", None))
            for role, data in (("detector", nothing), ("open_detector", looks[has])):
                tables["looks"].append((name, "", models.index_key(role), data))
            vector = dice.standard_normal(WIDTH, np.float32) + thing * SIGNAL * has
            embeddings.append(Embedding(name[:20], STILL, STILL, unit(vector)))
        models.index.merge(tables)
        vectors_of(models).add(embeddings)


def search_archive(folder: str) -> None:
    engine, photos = synthetic_engine(folder), [Path(folder, "photos")]
    with timed("    Listing the files") as listing:
        find_items(photos, None)
    listed = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    with timed(f"    The first {HITS} hits, listing included") as first:
        job = Search(engine, photos, program=looking_for("lantern"), top=HITS)
        assert len(list(job)) == HITS
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"    {first[0] / listing[0]:.1f} times the listing; {memory:.0f} MB at most, {listed:.0f} to list")


def scale(counts: Sequence[int]) -> None:
    for count in counts:
        print(f"{count:,} photos", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            for work, arguments in (
                (make_archive, (count,)),
                (search_archive, ()),
            ):  # each has its own memory
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    pool.submit(work, folder, *arguments).result()


def labelled(folder: str, labels: str) -> tuple[list[str], dict[str, dict[int, Box]]]:
    """The photos, and for each class the largest box in each photo that has one, by the photo's position."""
    data = json.loads(Path(labels).read_text())
    names = {each["id"]: each["name"] for each in data["categories"]}
    positions = {each["id"]: n for n, each in enumerate(data["images"])}
    boxes: dict[str, dict[int, Box]] = defaultdict(dict)
    for each in sorted(data["annotations"], key=lambda each: each["area"]):
        x, y, width, height = each["bbox"]
        boxes[names[each["category_id"]]][positions[each["image_id"]]] = Box(x, y, x + width, y + height)
    photos = [os.path.abspath(os.path.join(folder, each["file_name"])) for each in data["images"]]
    index_photos(Engine(), photos, progress=True)
    return photos, boxes


def average_precision(right: Sequence[bool] | np.ndarray) -> float:
    right = np.asarray(right)
    return float((np.cumsum(right) / np.arange(1, len(right) + 1))[right].mean())


def ranks(folder: str, labels: str) -> None:
    photos, boxes = labelled(folder, labels)
    engines = {"With looks": Engine(), "The matcher alone": Engine(cache=False)}  # which reads no looks
    for name, engine in engines.items():
        precisions = []
        for thing, holders in boxes.items():
            job = Search(engine, photos, program=looking_for(thing))
            list(job.survey())
            precisions.append(average_precision([photos.index(i.paths[0]) in holders for i in job.order()]))
        print(f"{name}: {np.mean(precisions):.2f}, over {len(boxes)} classes in {len(photos)} photos")


def like(folder: str, labels: str, fit: bool) -> None:
    """An example is a class's largest box in a photo. Right are the others of its half with that class."""
    (photos, boxes), models = labelled(folder, labels), Engine().models
    images = [models.open(photo) for photo in photos]
    looks = models.call("open_detector", "look", images)
    halves: list[list[tuple[np.ndarray, np.ndarray]]] = [[], []]
    for holders in boxes.values():
        for n, box in list(holders.items())[:6]:
            others = [m for m in range(n % 2, len(photos), 2) if m != n]
            if box.area > images[n].box.area / 100 and holders.keys() & others:
                with contextlib.suppress(InputError):
                    vector, _ = example_vector(models, images[n], box)
                    logits = np.array([looks[m].logits(vector).max() for m in others])
                    halves[n % 2].append((logits, np.isin(others, list(holders))))
    file = Path(visprog.search.__file__).with_name("likeness.json")
    if fit:
        logits, right = map(np.concatenate, zip(*halves[0], strict=True))
        inputs, weights = np.stack([logits, np.ones_like(logits)], 1), np.zeros(2)
        for _ in range(25):  # logistic regression, by Newton's method
            p = 1 / (1 + np.exp(-inputs @ weights))
            weights += np.linalg.solve((inputs.T * p * (1 - p)) @ inputs, inputs.T @ (right - p))
        file.write_text(json.dumps({"slope": round(weights[0], 3), "bias": round(weights[1], 3)}) + "\n")
    line, (logits, right) = json.loads(file.read_text()), map(np.concatenate, zip(*halves[1], strict=True))
    hits = line["slope"] * logits + line["bias"] > 0
    mean = np.mean([average_precision(truth[np.argsort(-scores)]) for scores, truth in halves[1]])
    print(
        f"{len(halves[1])} examples: mean average precision {mean:.2f}, where chance has {right.mean():.2f}"
    )
    print(f"{right[hits].mean():.0%} of hits are right, and {hits[right].mean():.0%} of the right are hits")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("figure", choices=["counting", "rare", "disk", "indexing", "scale", "ranks", "like"])
    parser.add_argument("folder", nargs="?")
    parser.add_argument("subject", nargs="?", help="a noun, or a COCO JSON file")
    parser.add_argument("--count", type=int, nargs="+", help="photos; for scale, each size to try")
    parser.add_argument("--sample", type=int, default=100, help="photos for the baseline to run")
    parser.add_argument("--release", type=Path, help="for rare: a checkout of the version to compare with")
    parser.add_argument("--ready", action="store_true", help="use only the photos that are indexed already")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--fit", action="store_true", help="for like: write likeness.json anew")
    given = parser.parse_args()
    if given.figure == "scale":
        scale(given.count or [1000, 10_000, 100_000])
    elif given.figure == "ranks":
        ranks(given.folder, given.subject)
    elif given.figure == "like":
        like(given.folder, given.subject, given.fit)
    elif given.figure == "indexing":
        indexing(photos_in(given.folder)[: given.count[0] if given.count else 100])
    else:
        photos = indexed(photos_in(given.folder)[: given.count[0] if given.count else None], given.ready)
        if given.figure == "disk":
            disk(photos)
        elif given.figure == "rare":
            rare(photos, given.subject, given.effort, given.sample, given.release)
        else:
            counting(photos, given.subject.split(","), given.effort, given.sample)


if __name__ == "__main__":
    main()
