"""Edits one after another, an answer that goes with an edit, and tables."""

import pytest

from core import IMAGE, SIGNATURES
from scripted import picture, scripted_engine
from visprog import Image, ProgramError
from visprog.cli.tables import answer_table
from visprog.language import compile_program, format_expression, format_steps

CUPS, SPOON = 'find("cup")', 'find("spoon")'
EACH = '[blur(find("cup", i), i) for i in images]'


def compiled(text):
    return compile_program(text, SIGNATURES)


@pytest.mark.parametrize(
    ("chain", "nested"),
    [
        (f"erase({CUPS}); blur({SPOON})", f"blur({SPOON}, erase({CUPS}))"),
        (f'erase({CUPS})\ntag({SPOON}, color="red")', f'tag({SPOON}, erase({CUPS}), color="red")'),
        (f"erase({CUPS}); blur({SPOON}, image)", f"blur({SPOON}, erase({CUPS}))"),
        (f"erase({CUPS}); tag({CUPS}, blur({SPOON}))", f"tag({CUPS}, blur({SPOON}, erase({CUPS})))"),
        (f"crop({CUPS}); blur({SPOON})", f"blur({SPOON}, crop({CUPS}))"),
        (f"image; blur({SPOON})", f"blur({SPOON})"),
        (
            f"erase({CUPS}); blur({SPOON}) if dark() else image",
            f"blur({SPOON}, erase({CUPS})) if dark() else erase({CUPS})",
        ),
        (
            "blur(faces(left), left); tag(faces(left), left)",
            "tag(faces(left), blur(faces(left), left))",
        ),
        (f"{EACH}; [tag(faces(i), i) for i in images]", f"[tag(faces(i), i) for i in {EACH}]"),
    ],
)
def test_an_edit_works_on_what_the_line_before_made_and_finds_its_objects_in_the_original(chain, nested):
    assert format_expression(compiled(chain), SIGNATURES) == format_expression(compiled(nested), SIGNATURES)


@pytest.mark.parametrize(
    "text",
    [
        f'erase({CUPS}); emoji({SPOON}, "smiling_face"); tag({CUPS}, label="gone")',
        f"count({CUPS}); tag({CUPS})",
        f"exists({SPOON}); blur({CUPS}); erase({SPOON})",
    ],
)
def test_a_chain_is_printed_as_it_was_written_and_its_steps_compile_to_the_same(text):
    program = compiled(text)
    assert format_expression(program, SIGNATURES) == text
    assert compiled(format_steps(program)) == program
    assert program.modules == {step.module for step in program.steps}


@pytest.mark.parametrize(
    "text",
    ["blur(faces(left), left); blur(faces(right), right)", f"{EACH}; blur(faces(picture(1)), picture(1))"],
)
def test_a_line_that_would_drop_the_edit_before_it_is_refused(text):
    with pytest.raises(ProgramError, match="that edit is lost"):
        compiled(text)


@pytest.mark.parametrize("program", [f"count({CUPS}); tag({CUPS})", f"tag({CUPS}); count({CUPS})"])
def test_an_answer_and_an_edit_come_from_one_run(program):
    engine = scripted_engine()
    result = engine.run(program, IMAGE)
    assert (result.status, result.value) == ("ok", 2)
    assert result.image.digest == engine.run(f"tag({CUPS})", IMAGE).image.digest != IMAGE.digest
    assert "two cups" in result.explanation.lower() or "2 cups" in result.explanation
    assert result.report()


def test_a_table_has_a_row_for_each_object():
    program = f'[{{"name": name(x), "side": side(x)}} for x in {CUPS} | {SPOON}]'
    result = scripted_engine().run(program, IMAGE)
    assert sorted(result.answer.split("; ")) == [
        "cup (side: left)",
        "cup (side: left)",
        "spoon (side: right)",
    ]
    assert sorted((row["object"]["box"][0], row["name"], row["side"]) for row in result.rows) == [
        (10, "cup", "left"),
        (70, "cup", "left"),
        (130, "spoon", "right"),
    ]
    assert ["spoon", "right"] in [line.split()[-2:] for line in answer_table(result).splitlines()]


def test_a_table_has_a_row_for_each_photo_and_a_missing_answer_shifts_no_other():
    photos = [Image(picture([]), "bare.png"), Image(picture(), "laid.png")]
    program = '[{"cups": count(find("cup", i)), "spoon": side(find("spoon", i))} for i in images]'
    result = scripted_engine().run(program, *photos)
    assert result.answer == "bare.png (cups: 0, spoon: unknown); laid.png (cups: 2, spoon: right)"
    assert result.to_dict()["rows"] == [
        {"image": "bare.png", "cups": 0, "spoon": None},
        {"image": "laid.png", "cups": 2, "spoon": "right"},
    ]
