from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import PIL.ImageFilter
import pytest

from scripted import picture, scripted_engine
from visprog import Image

COFFEE = Image.open(Path(__file__).parents[2] / "examples/photos/coffee.jpg")
SOFT = np.asarray(COFFEE.pil.filter(PIL.ImageFilter.GaussianBlur(3)))
SHAKEN = np.asarray(COFFEE.pil.filter(PIL.ImageFilter.BoxBlur((6, 0))))


@pytest.mark.parametrize(
    ("image", "blurry", "dark"),
    [(COFFEE, False, False), (SOFT, True, False), (SHAKEN, True, False), (COFFEE.array // 4, False, True)],
    ids=["sharp", "out of focus", "shaken", "dim"],
)
def test_blur_and_darkness_are_told_apart(image, blurry, dark):
    assert [scripted_engine().run(program, image).value for program in ("blurry()", "dark()")] == [
        blurry,
        dark,
    ]


def test_the_date_and_name_come_from_the_file_and_not_from_its_pixels():
    engine, bare = scripted_engine(), Image(picture(), "a.jpg")
    dated = replace(bare, name="b.jpg", taken=datetime(2021, 3, 4, 5, 6))
    assert [engine.run("name(image)", image).answer for image in (bare, dated)] == ["a.jpg", "b.jpg"]
    assert engine.run("taken()", dated).answer == "2021-03-04 05:06"
    assert "does not record when" in engine.run("taken()", bare).error
