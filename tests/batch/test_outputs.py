import base64
import re
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from command_line import visprog

from scripted import picture, picture_file, scripted_engine
from visprog import Context, Image, load_trace, module
from visprog.batch import Folder, run_batch
from visprog.batch.output.tables import as_cell


def test_the_spreadsheet_holds_the_rows(job):
    job.write('photos/é, "q";\n.png', "")
    job.count("photos")
    assert Path("out/results.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert [(row["id"], row["status"], row["answer"], row["error"]) for row in job.sheet()] == [
        (row["id"], row["status"], row["answer"] or "", row["error"] or "") for row in job.rows()
    ]
    assert float(job.sheet()[0]["confidence"]) == job.rows()[0]["confidence"]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1", "\t1", "\r1", "\uff1d1", "-2\n=1"])
def test_a_formula_stays_text(text):
    assert as_cell(text) == as_cell([text]) == f"'{text}"


@pytest.mark.parametrize("value", ["-3", "-0.5", "a=b", "2", "", 0.5, None])
def test_any_other_cell_is_unchanged(value):
    assert as_cell(value) == value


def test_formulas_in_ids_questions_and_answers_stay_text_in_the_spreadsheet_only(job):
    job.replies({"@cups?": '"=2+2" if exists(find("cup")) else "none"'})
    job.run(job.write("m.csv", "id,image,question\n=1+1,photos/1.png,@cups?\n"))
    (row,) = job.sheet()
    assert (row["id"], row["question"], row["answer"]) == ("'=1+1", "'@cups?", "'=2+2")
    assert job.answers() == {"=1+1": "=2+2"}


def test_found_objects_are_coco_json(job):
    picture_file(Path("set/deep/table.png"))
    job.photo("set/bare.png", 0)
    job.write("set/broken.png", "")
    job.program('count(find("cup") | find("spoon"))', "set")
    data = job.json("coco.json")
    assert data["images"] == [
        {"id": 1, "file_name": "bare.png", "width": 80, "height": 80},
        {"id": 2, "file_name": "deep/table.png", "width": 200, "height": 120},
    ]
    names = {category["id"]: category["name"] for category in data["categories"]}
    assert sorted(
        (names[a["category_id"]], a["image_id"], a["bbox"], a["area"]) for a in data["annotations"]
    ) == [
        ("cup", 2, [10, 20, 40, 40], 1600),
        ("cup", 2, [70, 20, 30, 30], 900),
        ("spoon", 2, [130, 70, 50, 20], 1000),
    ]
    assert [annotation["id"] for annotation in data["annotations"]] == [1, 2, 3]


def test_coco_holds_only_the_objects_that_the_answer_is_about(job):
    job.program('count(right_of(find("thing"), largest(find("cup"))))', picture_file(Path("table.png")))
    assert sorted(annotation["bbox"][0] for annotation in job.json("coco.json")["annotations"]) == [70, 130]


def test_rows_have_upright_boxes_and_coco_has_them_on_the_stored_pixels(job):
    stored = picture([("cup", (10, 20, 50, 40))], (120, 80))
    for turn in range(1, 9):
        exif = PIL.Image.Exif()
        exif[0x0112] = turn
        PIL.Image.fromarray(stored).save(f"photos/{turn}.png", exif=exif)
    job.count("photos")
    data = job.json("coco.json")
    assert [(each["width"], each.get("orientation", 1)) for each in data["images"]] == [
        (120, n) for n in range(1, 9)
    ]
    assert [each["bbox"] for each in data["annotations"]] == [[10, 20, 40, 20]] * 8
    assert (job.rows()[5]["sizes"], job.rows()[5]["objects"][0]["box"]) == ([[80, 120]], [40, 10, 60, 50])


def test_each_image_of_a_pair_has_its_own_objects(job):
    manifest = job.write("photos/m.csv", "left,right\n1.png,3.png\n")
    job.program('count(find("cup", left)) > count(find("cup", right))', manifest)
    assert sorted(annotation["image_id"] for annotation in job.json("coco.json")["annotations"]) == [
        1,
        2,
        2,
        2,
    ]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("objects", ['segment(find("cup"))', 'find("cup")'])
def test_pycocotools_makes_a_mask_of_an_outline_or_a_box(job, objects):
    reader = pytest.importorskip("pycocotools.coco")
    job.program(f"count({objects})", "photos/1.png")
    data = reader.COCO("out/coco.json")
    cup = (Image.open("photos/1.png").array != 255).any(-1)
    assert np.array_equal(data.annToMask(data.anns[1]), cup)


def test_edits_go_under_out_and_the_inputs_stay_as_they_were(job):
    job.photo("photos/deep/1.png", 4)
    job.photo("photos/1.jpg", 5)
    before = job.contents("photos")
    assert job.program('erase(find("cup"))', "photos").code == 0
    assert job.contents("photos") == before
    rows = job.rows()
    assert len({row["output"] for row in rows}) == len(rows) == 5
    for row in rows:
        assert re.fullmatch(rf"images/[\w-]+\{Path(row['id']).suffix}", row["output"])
        edited, original = Image.open(Path("out", row["output"])), Image.open(row["images"][0])
        assert edited.array.shape == original.array.shape
        assert min(edited.array[40, 20]) > 200 > min(original.array[40, 20])


def test_an_id_that_spells_a_path_writes_nothing_there(job):
    before = job.contents("photos")
    job.program('erase(find("cup"))', job.write("m.csv", "id,image\n../../photos/1,photos/1.png\n"))
    assert job.contents("photos") == before
    assert len(job.contents("out/images")) == 1


def test_an_items_trace_renders_as_a_report(job):
    job.run("How many cups?", "photos")
    assert visprog("report", Path("out", job.rows()[1]["trace"]), "-o", "report.html").code == 0
    assert "How many cups?" in Path("report.html").read_text()


def test_a_records_names_are_columns_and_its_objects_say_their_name(job):
    program = '{"=cups": count(find("cup")), "status": exists(find("spoon")), "dogs": count(find("dog"))}'
    job.program(program, picture_file(Path("table.png")))
    assert job.rows()[0]["value"] == {"=cups": 2, "status": True, "dogs": 0}
    (row,) = job.sheet()
    assert (row["'=cups"], row["status"], row["status (answer)"], row["dogs"]) == ("2", "ok", "yes", "0")
    assert [each["name"] for each in job.json("coco.json")["annotations"]] == ["=cups", "=cups", "status"]
    (record,) = Folder("out").records()
    assert (record["=cups"], record["status"], record["status (answer)"]) == (2, "ok", True)


@pytest.mark.parametrize(
    ("program", "field"),
    [('[query("color", x) for x in {}]', "value"), ('tally(query("color", x) for x in {})', "name")],
)
def test_the_objects_of_a_list_or_tally_say_what_they_were_counted_as(job, program, field):
    job.program(program.format('find("cup") | find("spoon")'), picture_file(Path("table.png")))
    objects = sorted((each["x0"], each[field]) for each in Folder("out").objects())
    assert objects == [(10, "red"), (70, "red"), (130, "blue")]


def test_a_row_may_have_more_than_two_images(job):
    manifest = job.write("photos/m.jsonl", '{"images": ["1.png", "2.png", "3.png"]}')
    job.program('sum(count(find("cup", i)) for i in images)', manifest)
    assert job.rows()[0]["value"] == 6
    assert sorted(each["image_id"] for each in job.json("coco.json")["annotations"]) == [1, 2, 2, 3, 3, 3]


def test_a_picture_is_stored_once_and_the_trace_finds_it(job):
    job.count("photos/2.png")
    (picture,) = load_trace(Path("out", job.rows()[0]["trace"])).pictures.values()
    assert Image.open(base64.b64decode(picture.data.partition(",")[2])).width == 140
    assert sum(content.count(picture.data.encode()) for content in job.contents("out").values()) == 1


def test_a_trace_that_is_taken_out_of_its_folder_says_that_it_has_no_picture(job):
    job.count("photos/2.png")
    trace = load_trace(shutil.copy(Path("out", job.rows()[0]["trace"]), "photos"))
    assert trace.answer == "2" and "gallery folder" in trace.pictures["image"].notes[0]


def test_with_no_pictures_none_is_stored(job):
    assert job.count("photos", "--no-pictures").code == 0
    files = job.contents("out")
    assert not any(path.suffix == ".jpg" or re.search(rb"image/(webp|jpeg);", files[path]) for path in files)
    assert Folder("out").trace("2.png").answer == "2"


def test_half_a_character_in_a_modules_note_stops_nothing(job):
    @module
    def scrawl(image: Image, *, context: Context) -> str:
        context.note("read \udc80")
        return "a\ud83d"

    tally = run_batch(scripted_engine(modules=[scrawl]), ["photos"], "out", program="scrawl(image)")
    assert tally.ok == 3 and Folder("out").trace("1.png").answer == "a?"


def test_a_second_batch_decodes_no_photo(job, monkeypatch):
    job.count("photos")
    monkeypatch.setattr(PIL.PngImagePlugin.PngImageFile, "load_prepare", lambda _: 1 / 0)
    assert job.program('exists(find("cup"))', "photos", out="second").code == 0
    assert Folder("second").trace("2.png").pictures == Folder("out").trace("2.png").pictures
