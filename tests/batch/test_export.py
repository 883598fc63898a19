import base64
import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.PngImagePlugin
import pytest
from faces_of_people import PEOPLE, Faces

from scripted import ScriptedDetector, blobs, picture, picture_file, scripted_engine
from visprog import Correction, Image
from visprog.batch import Folder, Review, run_batch
from visprog.batch.output.export import kept_out

ERASE = 'erase(find("cup"))'


def exported():
    return sorted(
        path.relative_to("public").as_posix() for path in Path("public").rglob("*") if path.is_file()
    )


def cups(path):
    return sum(kind == "cup" for kind, _ in blobs(Image.open(path)))


def test_it_holds_only_the_edits_under_their_own_names_and_lists_what_it_left_out(job):
    names = ["a b/é.JPG", "a b/x.webp", "x.bmp", "x.png"]
    for name in names:
        job.photo(f"set/{name}", 2)
    job.write("set/broken.png", "")
    ended = job.program(ERASE, "set", "--export", "public")
    assert exported() == ["a b/x.webp", "a b/é.JPG", "x-2.png", "x.png"]
    assert [cups(f"public/{name}") for name in exported()] == [0] * 4
    assert PIL.Image.open("public/a b/x.webp").format == "WEBP"
    assert "8 objects edited in 4 photos." in ended.out and "Left out of the export: broken.png." in ended.out
    assert "may show what was to be hidden" in ended.out.splitlines()[-2]
    assert "may show what was to be hidden" in Path("out/index.html").read_text()


def test_it_follows_corrections_and_the_inputs(job):
    job.program(ERASE, "photos", "--export", "public")
    review = Review("out")
    result, _ = review.open("3.png", scripted_engine())
    step = result.steps[0]
    row = review.save("3.png", result.rerun({step["name"]: Correction(remove=[step["output"][0]["id"]])}))
    assert (cups("public/3.png"), row["edited"]) == (1, 2)
    review.revert("3.png")
    assert "3.png" not in exported()
    review.accept("3.png")
    assert cups("public/3.png") == 0
    os.remove("photos/1.png")
    job.write("public/notes.txt", "mine")
    job.program(ERASE, "photos", "--prune")
    assert exported() == ["2.png", "3.png", "notes.txt"]


def test_an_unsure_item_is_left_out_until_a_person_accepts_it(job):
    ended = job.program(ERASE, "photos", "--export", "public", "--min-confidence", 1)
    assert exported() == [] and "3 held back from the export until a person accepts them" in ended.out
    Review("out").accept("2.png")
    assert exported() == ["2.png"]
    Review("out").accept("2.png", accepted=False)
    assert exported() == []


def test_a_photo_that_was_deleted_stays_out_even_renamed_until_it_is_accepted(job):
    job.program(ERASE, "photos", "--export", "public")
    os.remove("public/1.png"), os.remove("public/2.png")
    os.rename("photos/2.png", "photos/two.png")
    assert "3 deleted from the export" in job.run().out and exported() == ["3.png"]
    Review("out").accept("1.png")
    assert exported() == ["1.png", "3.png"]
    shutil.rmtree("public")
    assert "Nothing was exported" in job.run().out and not os.path.exists("public")
    job.run("--export", "public")
    assert exported() == ["1.png", "3.png"]


def test_a_file_that_the_job_did_not_write_is_never_touched(job):
    job.program(ERASE, "photos", "--export", "public")
    job.write("public/1.png", "retouched"), job.write("public/4.png", "mine")
    os.mkdir("copy")
    for name in ("out", "public"):
        shutil.copytree(name, f"copy/{name}", copy_function=shutil.copy)
    job.photo("photos/1.png", 6), job.photo("photos/4.png", 4)
    before = job.contents("public")
    assert "changed by hand in the export" in job.run("--prune", out="copy/out").out
    assert [Path("copy/public", name).read_text() for name in ("1.png", "4.png")] == ["retouched", "mine"]
    assert cups("copy/public/4-2.png") == 0 and job.contents("public") == before


@pytest.mark.parametrize("export_stays", [True, False])
def test_a_job_that_is_moved_beside_another_folder_of_its_exports_name_leaves_that_alone(job, export_stays):
    job.program(ERASE, "photos", "--export", "public")
    shutil.copytree("photos", "other/public")
    os.rename("out", "other/out"), os.remove("photos/1.png"), job.photo("photos/4.png", 4)
    export_stays or shutil.rmtree("public")
    before = job.contents("other/public")
    ended = job.run("--prune", out="other/out")
    assert job.contents("other/public") == before
    assert exported() == ["2.png", "3.png", "4.png"] if export_stays else "Nothing was exported" in ended.out


def test_what_a_person_accepts_is_what_is_exported(job):
    job.program(ERASE, "photos", "--export", "public")
    review = Review("out")
    result, version = review.open("1.png", scripted_engine())
    seen = result.rerun(program='black_out(find("cup"))')  # and not saved
    review.accept("1.png", version, seen=seen)
    assert np.array_equal(Image.open("public/1.png").array, seen.image.array)


def test_a_correction_on_a_run_that_lost_a_box_is_held(job):
    job.program(ERASE, "photos", "--export", "public")
    first, second = Folder("out").item("2.png").objects  # as if an earlier visprog had found a third
    Folder("out").amend("2.png", objects=[first, second, first.model_copy(update={"box": (90, 0, 99, 9)})])
    result, _ = Review("out").open("2.png", scripted_engine())
    row = Review("out").save("2.png", result.rerun({result.steps[0]["name"]: Correction(add=[(0, 0, 9, 9)])}))
    assert "other boxes" in row["second_look"][-1] and "2.png" not in exported()


def test_the_folder_of_a_hiding_edit_holds_no_unedited_picture(job):
    job.program(ERASE, "photos/2.png")
    pictures = Folder("out").trace("2.png").pictures.values()
    shown = [Image.open(base64.b64decode(each.data.partition(",")[2])) for each in pictures]
    assert shown and all(image.array[40, 20].min() > 200 for image in shown)


def test_each_image_of_a_row_is_exported(job):
    manifest = job.write("photos/m.jsonl", '{"images": ["1.png", "2.png", "3.png"]}')
    job.program('[erase(find("cup", i), i) for i in images]', manifest, "--export", "public")
    assert [(name, Image.open(f"public/{name}").width) for name in exported()] == [
        ("1.png", 110),
        ("2.png", 140),
        ("3.png", 170),
    ]


def test_an_export_inside_the_input_folder_is_no_input(job):
    for _ in range(2):
        assert job.program(ERASE, "photos", "--export", "photos/public").out.startswith("3 items")


@pytest.mark.parametrize(
    ("program", "arguments", "cause"),
    [
        (ERASE, ["--export", "photos"], "already holds other files"),
        (ERASE, ["--export", "out/public"], "overlaps --out"),
        (ERASE, ["--keep-metadata"], "Add --export"),
        ('count(find("cup"))', ["--export", "public"], "gives no image"),
    ],
)
def test_what_would_do_harm_or_nothing_is_refused(job, program, arguments, cause):
    before = job.contents("photos")
    ended = job.program(program, "photos", *arguments)
    assert ended.code == 2 and cause in ended.err and job.contents("photos") == before


@pytest.mark.parametrize("name", ["p.jpg", "p.png", "p.webp"])
def test_date_and_place_are_kept_only_when_asked_for(job, name):
    exif = PIL.Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "The photographer"
    exif.get_ifd(0x8769)[0x9003], exif.get_ifd(0x8825)[1] = "2020:01:02 03:04:05", "N"
    PIL.Image.fromarray(np.rot90(picture())).save(name, exif=exif)
    job.program(ERASE, name, "--export", "public")
    assert not PIL.Image.open(f"public/{name}").getexif()
    job.program(ERASE, name, "--export", "public", "--keep-metadata")
    kept = PIL.Image.open(f"public/{name}").getexif()
    assert (kept.get_ifd(0x8769)[0x9003], kept.get_ifd(0x8825)[1]) == ("2020:01:02 03:04:05", "N")
    assert (kept.get(0x0112, 1), kept.get(0x013B), Image.open(f"public/{name}").width) == (1, None, 200)


def test_a_photo_is_held_until_each_doubt_is_settled_or_a_person_accepts_it(job):
    for n in range(4):
        picture_file(Path(f"set/{n}.png"), PEOPLE[:n])
    engine, review = scripted_engine(faces=Faces()), partial(Review, "out")
    run_batch(engine, ["set"], "out", program="blur(faces())", export="public")
    assert exported() == ["0.png", "1.png"] and "2 held back" in job.json("summary.json")["warnings"][0]
    assert {row["id"]: row["second_look"] for row in review().rows()[:2]} == {
        "2.png": ["A person was found with no face."],
        "3.png": ["A person was found with no face. (2 places)"],
    }
    for _, (x0, y0, x1, _) in PEOPLE[1:]:
        assert "3.png" not in exported()
        result, _ = review().open("3.png", engine)
        review().save("3.png", result.rerun({result.steps[0]["name"]: Correction(add=[(x0, y0, x1, 30)])}))
    review().accept("2.png")
    assert len(exported()) == 4 and job.json("summary.json")["second_look"] == []


def test_a_photo_with_no_sign_of_the_thing_is_exported_as_it_is(job):
    job.photo("photos/bare.png", 0)
    job.program(ERASE, "photos/bare.png", "--export", "public")
    assert np.array_equal(Image.open("public/bare.png").array, Image.open("photos/bare.png").array)


def test_a_plan_that_misfits_is_said_first_and_writes_no_image(job, caplog):
    class Detector(ScriptedDetector):
        def detect(self, images, phrases=()):
            assert 'Nothing stands for "plates".' in caplog.text and "No image will be written" in caplog.text
            return super().detect(images, phrases)

    engine = scripted_engine(ERASE, detector=Detector())
    plan = engine.plan("Erase the cups.")
    engine.plan = lambda question, _: replace(
        plan, question=question, misfits=('Nothing stands for "plates".',)
    )
    tally = run_batch(engine, ["photos"], "out", question="Erase the cups and plates.", export="public")
    assert (tally.unsure, exported(), os.path.exists("out/images")) == (3, [], False)
    assert Folder("out").summary()["misfits"] == ['Nothing stands for "plates".']


def test_an_answer_with_an_edit_gives_a_total_and_an_export(job):
    ended = job.program(f'count(find("cup")); {ERASE}', "photos", "--export", "public")
    assert "6 cups in 3 photos" in ended.out and [cups(f"public/{name}") for name in exported()] == [0] * 3


def test_photos_that_were_all_deleted_stay_out_when_the_job_moves(job):
    job.program(ERASE, "photos/1.png", "--export", "public")
    os.remove("public/1.png"), job.run(), os.renames("out", "other/out")
    assert "1 deleted from the export" in job.run(out="other/out").out and not job.contents("other/public")


def test_a_deleted_export_of_a_gone_photo_does_not_hold_back_the_next_of_its_name(job):
    job.program(ERASE, "photos", "--export", "public")
    os.remove("photos/1.png"), job.run(), job.photo("photos/1.png", 5), job.run()
    os.remove("public/1.png"), job.run()
    assert exported() == ["1-2.png", "2.png", "3.png"]


def draw_a_missed_box(item_id):
    result, _ = Review("out").open(item_id, scripted_engine())
    Review("out").save(item_id, result.rerun({result.steps[0]["name"]: Correction(add=[(70, 20, 99, 60)])}))


def rate(path):
    (tags := PIL.PngImagePlugin.PngInfo()).add_text("Rating", "5")
    PIL.Image.open(path).copy().save(path, pnginfo=tags)


@pytest.mark.parametrize("resumes", [[[], ["--prune"], ["--prune"]], [["--prune"]]])
@pytest.mark.parametrize("name", ["1.png", "renamed.png"])
def test_a_corrected_photo_that_is_tagged_or_renamed_is_never_exported_uncorrected(job, name, resumes):
    job.program('black_out(find("cup"))', "photos/", "--export", "public")
    uncorrected = Path("public/1.png").read_bytes()
    draw_a_missed_box("1.png")
    corrected = Path("public/1.png").read_bytes()
    rate("photos/1.png") if name == "1.png" else os.rename("photos/1.png", f"photos/{name}")
    for flags in resumes:
        assert "1 held back" in job.run(*flags).out and uncorrected not in job.contents("public").values()
        assert flags or Path("public/1.png").read_bytes() == corrected
    assert "lacks that correction" in kept_out(Folder("out"), Folder("out").items())[name]  # as review says
    Review("out").accept(name)
    assert Path("public", name).read_bytes() == uncorrected


def test_an_input_that_is_only_tagged_keeps_its_one_exported_file_which_follows_corrections(job):
    job.program('black_out(find("cup"))', "photos", "--export", "public")
    before = job.contents("public")
    rate("photos/1.png"), job.run()
    assert job.contents("public") == before
    draw_a_missed_box("1.png")
    assert len(exported()) == 3 and not Image.open("public/1.png").array[40, 80].any()


@pytest.mark.parametrize(("out", "deleted"), [("out", "2"), ("out", "123"), ("copy/out", "2")])
def test_a_photo_that_was_just_deleted_stays_out_of_a_new_export(job, out, deleted):
    job.program(ERASE, "photos", "--export", "first")
    for n in deleted:
        os.remove(f"first/{n}.png")
    shutil.copytree("out", "copy/out")
    job.run("--export", "public", out=out)
    assert exported() == sorted(os.listdir("first"))


def test_an_edit_that_was_replaced_in_the_jobs_folder_is_not_exported(job):
    job.program(ERASE, "photos", "--export", "public")
    before = job.contents("public")
    shutil.copy("photos/1.png", Path("out", Folder("out").item("1.png").output))
    assert job.run().code == 0 and job.contents("public") == before
    shutil.rmtree("public")
    assert "Left out of the export: 1.png" in job.run("--export", "public").out
    assert exported() == ["2.png", "3.png"]


@pytest.mark.parametrize("name", ["p.jpg", "p.png"])
def test_date_and_place_outlive_the_input_when_the_job_is_copied(job, name):
    exif = PIL.Image.Exif()
    exif.get_ifd(0x8769)[0x9003], exif.get_ifd(0x8825)[1] = "2020:01:02 03:04:05", "N"
    PIL.Image.fromarray(picture()).save(f"photos/{name}", exif=exif)
    job.program(ERASE, "photos", "--export", "public", "--keep-metadata")
    before = job.contents("public")
    os.remove(f"photos/{name}")
    shutil.copytree("out", "copy", copy_function=shutil.copy), shutil.rmtree("out")
    assert job.run(out="copy").code == 0 and job.contents("public") == before


BLACK_OUT = 'black_out(find("cup"))'


def test_a_file_that_comes_back_from_the_bin_follows_corrections_again(job):
    job.program(BLACK_OUT, "photos", "--export", "public")
    os.rename("public/1.png", "bin.png")
    assert "1 deleted from the export" in job.run().out
    os.rename("bin.png", "public/1.png")
    draw_a_missed_box("1.png")
    assert len(exported()) == 3 and not Image.open("public/1.png").array[40, 80].any()


def test_a_correction_withdraws_the_copy_that_was_exported_before_the_photos_were_renumbered(job):
    job.program(BLACK_OUT, "photos", "--export", "public")
    uncorrected = Path("public/1.png").read_bytes()
    os.rename("photos/1.png", "photos/4.png"), job.photo("photos/1.png", 5), job.run()
    draw_a_missed_box("4.png")
    assert uncorrected not in job.contents("public").values()


def test_an_earlier_export_among_the_inputs_is_no_input(job):
    job.program(ERASE, "photos", "--export", "photos/first")
    job.run("--export", "public")
    ended = job.run()
    assert exported() == ["1.png", "2.png", "3.png"] and "Passed over an earlier export: first." in ended.out


def test_an_export_among_the_inputs_moves_with_them(job):
    job.program(ERASE, "photos", "--export", "photos/public")
    os.rename("photos", "moved"), job.photo("moved/4.png", 4)
    assert job.run("moved").out.startswith("4 items")
    assert sorted(os.listdir("moved/public")) == ["1.png", "2.png", "3.png", "4.png"]


def test_an_edit_whose_name_the_export_cannot_take_is_left_out_alone(job):
    job.program(ERASE, "photos", "--export", "public")
    job.write("public/trip", "a file of mine")
    job.photo("photos/trip/4.png", 4), job.photo("photos/z.png", 5)
    assert "Left out of the export: trip/4.png." in job.run().out and "z.png" in exported()


@pytest.mark.parametrize("change", ["renamed", "copied", "saved again", "new export"])
def test_a_photo_whose_export_was_retouched_is_not_published_again_without_that(job, change):
    job.program(BLACK_OUT, "photos", "--export", "first" if change == "new export" else "public")
    file = Path("first" if change == "new export" else "public", "1.png")
    PIL.Image.open(file).rotate(180).save(file)  # as when a person covers what the models missed
    if change == "saved again":
        job.photo("photos/1.png", 5)
    elif change != "new export":
        (os.rename if change == "renamed" else shutil.copy)("photos/1.png", "photos/one.png")
    assert "held back" in job.run("--export", "public").out
    assert {*exported()} - {file.name} == {"2.png", "3.png"} and file.exists()
    assert change != "new export" or "1.png" not in exported()
