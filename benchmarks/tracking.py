"""Tracking, on clips of people with MOTChallenge labels: IDF1, distinct people, crossings and time.

    python benchmarks/tracking.py FOLDER [--peer PYTHON] [--time]
    python benchmarks/tracking.py FOLDER --hour      writes an hour of video there, and watches the memory

FOLDER has NAME.mp4 and NAME.txt. PYTHON is an interpreter with the `trackers` package, whose ByteTrack then
gets the same boxes and has its gaps filled in the same way. It needs an environment of its own, because its
opencv-python overwrites our headless build.
"""

import argparse
import itertools
import json
import resource
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import av
import networkx
import numpy as np

from visprog import Detections, Engine, Image, Video, overlaps
from visprog.runtime.video.searching import INTERVAL, sampled

FIND = 'find("person")'
BYTETRACK = """
import json, sys
import numpy as np, supervision, trackers
frames, settings = json.load(sys.stdin)
for options in settings:
    tracker = trackers.ByteTrackTracker(**options)
    for frame, rows in frames:
        rows = np.reshape(rows, (-1, 5))
        found = tracker.update(supervision.Detections(rows[:, :4], confidence=rows[:, 4]))
        for id_, box in zip(found.tracker_id, found.xyxy):
            if id_ >= 0:
                print(frame + 1, id_, *box[:2], *(box[2:] - box[:2]), sep=",", end=" ")
    print()
"""


def read_rows(text: str) -> np.ndarray:
    """Frame, id, x0, y0, x1, y1."""
    rows = np.reshape([line.split(",")[:6] for line in text.split()], (-1, 6)).astype(float)
    rows[:, 4:] += rows[:, 2:4]
    return rows


def idf1(truth: np.ndarray, found: np.ndarray) -> float:
    """Each true id is paired with one found id, so that most boxes agree at IoU 0.5."""
    hits = Counter[tuple[float, float]]()
    for frame in np.unique(truth[:, 0]):
        a, b = (rows[rows[:, 0] == frame] for rows in (truth, found))
        hits.update((a[n, 1], b[m, 1]) for n, m in np.argwhere(overlaps(a[:, 2:], b[:, 2:])[0] >= 0.5))
    graph = networkx.Graph((("true", a), ("found", b), {"weight": n}) for (a, b), n in hits.items())
    agreed = sum(graph.edges[pair]["weight"] for pair in networkx.max_weight_matching(graph))
    return float(200 * agreed / (len(truth) + len(found)))


def crossers(rows: np.ndarray, width: int) -> tuple[int, int]:
    """How many people's centres pass the middle to the left, and to the right."""
    ways = [np.diff((rows[rows[:, 1] == n][:, [2, 4]].mean(1) > width / 2) * 1) for n in set(rows[:, 1])]
    return sum(-1 in each for each in ways), sum(1 in each for each in ways)


def filled(rows: np.ndarray) -> np.ndarray:
    """With a box in every frame between an id's first and last."""
    parts = [rows[:0]]
    for own in (rows[rows[:, 1] == n] for n in set(rows[:, 1])):
        frames = np.arange(own[0, 0], own[-1, 0] + 1)
        parts.append(np.stack([np.interp(frames, own[:, 0], column) for column in own.T], 1))
    return np.concatenate(parts)


def bytetrack(python: str, video: Video, truth: np.ndarray) -> np.ndarray:
    """Its best tracks for this clip, of several settings."""
    engine, numbers = Engine(effort="fast"), sampled(video.times, video.numbers, INTERVAL["normal"])
    sets = ((n, engine.run(FIND, video.frames(n)).value) for n in numbers)
    frames = [(n, [(*item.box, item.score) for item in found.candidates]) for n, found in sets]
    settings = [
        {
            "frame_rate": len(numbers) / video.duration,
            "lost_track_buffer": memory,
            "track_activation_threshold": least,
            "high_conf_det_threshold": least - 0.1,
        }
        for memory, least in itertools.product((30, 90), (0.5, 0.7, 0.8, 0.9))
    ]
    given = json.dumps([frames, settings])
    done = subprocess.run([python, "-c", BYTETRACK], input=given, capture_output=True, text=True, check=True)
    runs = (filled(read_rows(line)) for line in done.stdout.splitlines())
    return max(runs, key=lambda rows: idf1(truth, rows))


def time_share(path: Path) -> float:
    """Processor time for tracking, over that of the same search on every frame, judged from six."""
    engine, video = Engine(cache=False), Video.open(path)
    single = Engine(cache=False, effort="fast", backends={"detector": engine.models.backend("detector")})
    single.run(FIND, video.frames(0))
    started, some = time.process_time(), video.numbers[1 :: len(video.numbers) // 6]
    engine.run(FIND, path)
    tracked = time.process_time()
    for number in some:
        single.run(FIND, video.frames(number))
    return (tracked - started) / ((time.process_time() - tracked) / len(some) * len(video.numbers))


def memory_over_an_hour(path: Path) -> None:
    """A bright square crosses a dark picture every 20 seconds, and a stand-in detector finds it."""
    with av.open(path, "w") as out:
        stream = out.add_stream("libx264", 5, {"preset": "ultrafast"}, width=320, height=180)
        for n in range(5 * 3600):
            pixels = np.zeros((180, 320, 3), np.uint8)
            pixels[60:100, n % 100 * 16 : n % 100 * 16 + 40] = 255
            out.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        out.mux(stream.encode())

    class Squares:
        calls = 0

        def vocabulary(self) -> tuple[str]:
            return ("person",)

        def detect(self, images: list[Image], phrases: object = ()) -> list[Detections]:
            if not self.calls % 600:
                print(f"{images[0].name}: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")
            self.calls += 1
            columns = np.flatnonzero(images[0].array[80, :, 0] > 128)
            xyxy = np.reshape([columns[0], 60, columns[-1], 100] if len(columns) > 1 else [], (-1, 4))
            return [Detections(xyxy.astype(float), np.ones((len(xyxy), 1)), ("person",))]

    answer = Engine(backends={"detector": Squares()}).run(f"count({FIND})", path).answer
    print(f"{answer} of 180 counted: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--time", action="store_true", help="also time the clips of 25 frames a second")
    parser.add_argument("--hour", action="store_true")
    arguments = parser.parse_args()
    if arguments.hour:
        return memory_over_an_hour(arguments.folder / "hour.mkv")
    engine, scores = Engine(), defaultdict(list)
    for path in sorted(arguments.folder.glob("*.mp4")):
        truth, video = read_rows(path.with_suffix(".txt").read_text()), Video.open(path)
        with tempfile.TemporaryDirectory() as folder:
            engine.run(FIND, video).save_tracks(Path(folder, "tracks.txt"))
            found = read_rows(Path(folder, "tracks.txt").read_text())
        ways = tuple(
            engine.run(f'count(crossing({FIND}, "middle", "{w}"))', video).value for w in ("left", "right")
        )
        results = {"visprog": (found, ways)}
        if arguments.peer:
            rows = bytetrack(arguments.peer, video, truth)
            results["ByteTrack"] = rows, crossers(rows, video.width)
        print(f"{path.stem}: {len(set(truth[:, 1]))} people, crossing {crossers(truth, video.width)}")
        for name, (rows, ways) in results.items():
            scores[name].append(idf1(truth, rows))
            print(f"  {name:10} IDF1 {scores[name][-1]:.1f}, {len(set(rows[:, 1]))} people, crossing {ways}")
        if arguments.time and round(len(video.times) / video.duration) == 25:
            print(f"  time: {time_share(path):.2f} of searching every frame")
    print("Mean IDF1:", ", ".join(f"{name} {np.mean(each):.1f}" for name, each in scores.items()))


if __name__ == "__main__":
    main()
