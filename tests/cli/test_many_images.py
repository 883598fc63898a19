"""Folders, standard input, several results, and answers with parts."""

import io
from pathlib import Path

import pytest
from command_line import ROOT, visprog

from scripted import picture_file
from visprog import Image

BLUR = '[blur(find("cup", i), i) for i in images]'


@pytest.fixture(autouse=True)
def album(desk):
    Path("album").mkdir()
    picture_file("album/a.png")
    picture_file("album/b.jpg", [])
    picture_file("album/c.png", [("cup", (10, 10, 60, 60))])


def run(program, *arguments):
    Path("p.vp").write_text(program)
    return visprog("run", "p.vp", *arguments)


def rows(ended):
    return [line.split() for line in ended.err.splitlines()]


def test_a_folder_is_its_photos_in_order():
    ended = run('[count(find("cup", i)) for i in images]', "album", "table.png")
    assert ended.out == "2, 0, 1, 2\n"
    assert [row[:2] for row in rows(ended) if row[0] in ("a.png", "b.jpg")] == [
        ["a.png", "2"],
        ["b.jpg", "0"],
    ]


def test_which_photo_is_answered_by_its_name():
    ended = run('min(images, key=lambda i: count(find("cup", i)))', "album", "--quiet")
    assert ended == (0, "b.jpg\n", "")


def test_a_dash_is_the_image_on_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("table.png").read_bytes())))
    assert run('count(find("cup"))', "-").out == "2\n"
    assert "only one file" in visprog("run", "-", "-").err


@pytest.mark.parametrize(
    ("program", "inputs", "output", "written"),
    [
        (BLUR, "album", "done", ["done/a.png", "done/b.jpg", "done/c.png"]),
        (BLUR, "album", "done/x.png", ["done/x-a.png", "done/x-b.png", "done/x-c.png"]),
        (
            '[crop(x) for x in find("cup")]',
            "table.png",
            "done/x.png",
            ["done/x-table-1.png", "done/x-table-2.png"],
        ),
    ],
)
def test_several_images_are_saved_under_their_photos_names(program, inputs, output, written):
    assert run(program, inputs, "-o", output).code == 0
    assert sorted(path.as_posix() for path in Path("done").iterdir()) == written
    assert all(Image.open(path).width for path in written)


def test_saving_never_replaces_a_photo():
    before = Path("album/c.png").read_bytes()
    ended = run(BLUR, "table.png", "album/c.png", "-o", "album")
    assert (ended.code, Path("album/c.png").read_bytes()) == (2, before)
    assert "would overwrite" in ended.err
    assert not Path("album/table.png").exists()


def test_nor_what_was_taught():
    taught = (ROOT / "tests/teaching/format1.concepts").read_bytes()
    Path("pods").write_bytes(taught)
    ended = run(BLUR, "table.png", "--concepts", "pods", "--trace", "pods")
    assert (ended.code, Path("pods").read_bytes()) == (2, taught)


def test_a_record_is_a_table_and_typed_json():
    program = '{"[b]cups": count(find("cup")), "a dog": exists(find("dog"))}'
    ended = run(program, "table.png")
    assert ended.out == "[b]cups: 2, a dog: no\n"
    result = run(program, "table.png", "--json").json
    cups = next(step for step in result["steps"] if step["module"] == "count")
    assert ["[b]cups", "2", f"{cups['probability']:.2f}"] in rows(ended)
    assert result["value"] == {"[b]cups": 2, "a dog": False}


@pytest.mark.parametrize("program", ['locate(find("spoon"))', 'name(rightmost(find("cup") | find("spoon")))'])
def test_where_and_which_carry_their_boxes(program):
    assert "spoon at 130, 70, 180, 90" in run(program, "table.png").err
    assert [130, 70, 180, 90] in [each["box"] for each in run(program, "table.png", "--json").json["objects"]]


def test_a_scene_graph_answers_a_loop_with_no_model(desk):
    program = 'tally(query("color", x) for x in find("cup"))'
    first = run(program, "table.png", "--scene-graph", "scene.json")
    Path(".loads").unlink()
    assert run(program, "table.png", "--scene", "scene.json").out == first.out == "red: 2\n"
    assert not desk.loads
