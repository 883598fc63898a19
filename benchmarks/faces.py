"""How many photos "Blur the faces" holds back, with contact sheets for counting by eye what it left sharp.

python benchmarks/faces.py PHOTO... --out FOLDER
"""

import argparse
from pathlib import Path

import PIL.Image
import PIL.ImageDraw
import PIL.ImageOps

from visprog import Engine, Result

_CELL, _COLUMNS, _ROWS = 500, 4, 3


def marked(result: Result) -> PIL.Image.Image:
    """The edited photo. Doubts that were hidden are yellow, and open ones red."""
    picture = result.drafts[0].pil
    for doubt in result.trace.steps[-1].doubts:
        PIL.ImageDraw.Draw(picture).rectangle(doubt.object.box, outline="yellow" if doubt.hidden else "red")
    return PIL.ImageOps.contain(picture, (_CELL, _CELL))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    engine, cells, doubted, held = Engine(), [], 0, 0
    for path in arguments.photos:
        result = engine.run("blur(faces())", path)
        if result.failure:
            raise SystemExit(result.error)
        cells.append(marked(result))
        doubted += bool(result.trace.steps[-1].doubts)
        held += bool(result.trace.doubts)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for number, start in enumerate(range(0, len(cells), _COLUMNS * _ROWS)):
        sheet = PIL.Image.new("RGB", (_COLUMNS * _CELL, _ROWS * _CELL))
        for n, cell in enumerate(cells[start : start + _COLUMNS * _ROWS]):
            sheet.paste(cell, (n % _COLUMNS * _CELL, n // _COLUMNS * _CELL))
        sheet.save(arguments.out / f"faces-{number}.png")
    print(f"Of {len(cells)} photos, {doubted} had a doubt, and {held} are held back.")


if __name__ == "__main__":
    main()
