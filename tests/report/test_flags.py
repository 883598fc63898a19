"""No message in a page advises a flag."""

import pytest

from scripted import picture, picture_file, scripted_engine
from visprog import Image, module
from visprog.batch import run_batch
from visprog.errors import StepError
from visprog.report import without_flags


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("It took too long. Raise --step-timeout.", "It took too long."),
        ("It is busy. Wait for it to end, or choose another --out.", "It is busy. Wait for it to end."),
        (
            "No memory. Close programs, or shrink it, or use --llm-url.",
            "No memory. Close programs, or shrink it.",
        ),
        ('No zone. Name one, as in --zone "gate=0.5,0,0.5,1". Then ask.', "No zone. Name one. Then ask."),
        ("--column is for records. Leave it out.", "column is for records. Leave it out."),
        ("Did you mean door? Add --zone. Then ask again.", "Did you mean door? Then ask again."),
        ("a--b.jpg is -5 wide -- or so, or not.", "a--b.jpg is -5 wide -- or so, or not."),
    ],
)
def test_advice_about_a_flag_goes_and_the_rest_stays(message, shown):
    assert without_flags(message) == shown


@module
def failing(image: Image) -> int:
    """It never works."""
    raise StepError("It is too dark. Use a flash, or add --brighten.")


def test_a_report_gives_the_fix_that_needs_no_flag_above_the_steps():
    top = scripted_engine(modules=[failing]).run("failing(image)", picture()).report().split("</article>")[0]
    assert "Use a flash." in top and "--brighten" not in top


@pytest.mark.parametrize(
    ("program", "flag"), [('blur(find("cup"))', "--export"), ("failing(image)", "--brighten")]
)
def test_a_gallery_names_none(tmp_path, program, flag):
    photo = picture_file(tmp_path / "photos" / "a.png")
    run_batch(scripted_engine(modules=[failing]), [photo], tmp_path / "out", program=program, progress=False)
    page = (tmp_path / "out" / "index.html").read_text()
    assert ("what was to be hidden" in page or "Use a flash." in page) and flag not in page
