"""Blurs a clip's faces and saves it. Then looks for faces in every frame of that file, at a low threshold.

    python benchmarks/blurring.py CLIP OUT.mp4

OUT.png shows, before and after, each find and the faces of the clip itself, for judging by eye.
"""

import argparse
from pathlib import Path

import PIL.Image

from visprog import Box, Engine, Video

THRESHOLD = 0.4  # the default is 0.62
_CELL, _COLUMNS, _MOST = 96, 16, 96


def sheet(places: list[tuple[int, Box]], before: Video, after: Video) -> PIL.Image.Image:
    picture = PIL.Image.new("RGB", (_COLUMNS * _CELL, (len(places) // _COLUMNS + 1) * 2 * _CELL))
    for n, (number, box) in enumerate(places):
        for row, video in enumerate((before, after), n // _COLUMNS * 2):
            cell = video.frames(number).crop(box.scaled(3)).pil.resize((_CELL, _CELL))
            picture.paste(cell, (n % _COLUMNS * _CELL, row * _CELL))
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    before = Video.open(arguments.clip)
    result = Engine().run("FACES = faces()\nblur(FACES)", before)
    print(result.status, result.error or "")
    blurred = result.accept().image
    assert blurred and result.execution
    blurred.save(arguments.out)
    after, left = Video.open(arguments.out), []
    finder = Engine(options={"faces": {"threshold": THRESHOLD}}).models.backend("faces")
    for number in after.numbers:
        (found,) = finder.faces([after.frames(number)])
        left += [(number, Box(*box)) for box in found.xyxy[found.scores[:, 0] >= 0.5]]
    frames = sorted({number for number, _ in left})
    print(f"{len(after.numbers)} of {len(before.numbers)} frames written; a face in {len(frames)}: {frames}")
    tracks = [item.track for item in result.execution.outcomes["FACES"].value]
    seen = [(before.clip.number_at(t), track.box_at(t)) for track in tracks for t in track.times]
    places = [*left[:_MOST], *seen[:: len(seen) // _MOST + 1]]
    sheet(places, before, after).save(arguments.out.with_suffix(".png"))


if __name__ == "__main__":
    main()
