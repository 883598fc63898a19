"""What a later command leaves off keeps its value, and what it gives differently is refused."""

import os
import shutil
from pathlib import Path

import pytest
from faces_of_people import PEOPLE, leftmost

from scripted import picture_file
from visprog import Correction, Engine, InputError
from visprog.batch import Folder, Review, engine_for, run_batch

BLUR = 'blur(find("cup"))'
PLUGIN = """import visprog
open("loaded", "w").close()
@visprog.module
def seven() -> int:
    return 7
"""


@pytest.mark.parametrize("pattern", ["private/*", "photos/private"])
def test_what_was_excluded_is_never_published(job, monkeypatch, pattern):
    job.photo("photos/private/me.png", 1)
    job.program(BLUR, "photos", "--exclude", pattern, "--export", "public", "--no-pictures")
    job.photo("photos/4.png", 4)
    assert job.program(BLUR, "photos").out.startswith("4 items")
    os.mkdir("elsewhere"), os.rename("photos", "elsewhere/moved")
    monkeypatch.chdir("elsewhere")
    for inputs in (["moved"], []):
        assert "Passed over what is excluded" in job.run(*inputs, "--quiet", out="../out").out
    assert sorted(os.listdir("../public")) == ["1.png", "2.png", "3.png", "4.png"]
    assert not os.path.exists("../out/gallery/thumbnails")


@pytest.mark.parametrize(
    ("folder", "inputs", "pattern"),
    [
        ("private", "photos", "private/*"),
        ("private", "alias", "photos/private"),
        ("private", "photos", "alias/private"),
        ("prive\u0301", "photos", "priv\xe9/*"),
    ],
)
def test_nor_through_a_link_or_another_spelling_of_its_accents(job, folder, inputs, pattern):
    job.photo(f"photos/{folder}/me.png", 1)
    os.symlink("photos", "alias"), os.symlink(folder, "photos/best")
    os.symlink(f"{folder}/me.png", "photos/favourite.png")
    job.program(BLUR, inputs, "--exclude", pattern, "--export", "public")
    assert sorted(os.listdir("public")) == ["1.png", "2.png", "3.png"]


def test_a_run_that_is_stopped_before_its_first_item_keeps_its_exclusions(job, monkeypatch):
    monkeypatch.setenv("MISHAP", "interrupt 1.png")
    program = 'blur(find("cup", mishap(image)))'
    assert job.program(program, "photos", "--exclude", "2.*", "--export", "public").code == 130
    assert job.program(program, "photos").code == 0 and sorted(os.listdir("public")) == ["1.png", "3.png"]


@pytest.mark.parametrize(
    ("arguments", "difference"),
    [
        (["--exclude", "3.*"], "--exclude"),
        (["--exclude", "3.*", "--prune"], "--exclude"),
        (["--exclude", "2.*", "--exclude", "3.*"], "--exclude"),
        (["--no-pictures"], "choice of pictures (--no-pictures)"),
        (["--effort", "normal"], "effort"),
        (["--min-confidence", "0"], "minimum confidence"),
        (["--set", "detector.size=2"], "detector model"),
        (["--zone", "gate=0,0,1,0.5"], "set of zones"),
        (["--fps", "3", "--per", "video", "--device", "cpu", "--effort", "fast"], None),
        ([], None),
    ],
)
def test_an_option_is_kept_or_its_difference_named(job, arguments, difference):
    settings = (
        "--effort",
        "fast",
        "--min-confidence",
        0.2,
        "--set",
        "detector.size=1",
        "--zone",
        "gate=0,0,1,1",
    )
    job.count("photos", "--exclude", "2.*", *settings)
    before, ended = Folder("out").spec, job.run(*arguments)
    assert f"with a different {difference}." in ended.err if difference else ended.code == 0
    assert (Folder("out").spec.settings, Folder("out").spec.exclude) == (before.settings, before.exclude)


def test_more_can_be_excluded_with_prune(job):
    job.program(BLUR, "photos", "--exclude", "2.*", "--export", "public")
    job.run("--exclude", "2.*", "--exclude", "3.*", "--prune")
    assert list(job.answers()) == os.listdir("public") == ["1.png"]


def test_a_correction_runs_on_the_jobs_settings_and_not_the_reviewers(job):
    picture_file(Path("set/a.png"), PEOPLE[:2])
    careful = Engine(modules=[leftmost], models={"faces": "leftmost"}, options={"faces": {"threshold": 0.5}})
    run_batch(careful, ["set"], "out", program="blur(faces())", export="public", progress=False)
    result, _ = Review("out").open("a.png", Engine(modules=[leftmost]))
    row = Review("out").save(
        "a.png", result.rerun({result.steps[0]["name"]: Correction(add=[(150, 0, 170, 20)])})
    )
    assert row["edited"] == 3 and os.listdir("public") == ["a.png"]


def test_the_job_keeps_its_own_copy_of_its_concepts_and_no_secret(job):
    shutil.copy(Path(__file__).parents[1] / "teaching/format1.concepts", "mine.concepts")
    secrets = ("--llm-url", "http://me:s3cret@127.0.0.1:1/v1", "--set", "vqa.api_key=s3cret")
    job.count("photos", "--concepts", "mine.concepts", *secrets)
    taught = Engine(concepts="mine.concepts").models.setup.files
    os.remove("mine.concepts")
    assert engine_for(Folder("out"), Engine()).models.setup.files == taught
    assert not any(b"s3cret" in content for content in job.contents("out").values())


def test_a_plug_in_loads_only_when_named_or_on_resuming_a_job_of_ones_own(job, monkeypatch):
    scripted = [
        each for path in os.environ["VISPROG_PLUGINS"].split(os.pathsep) for each in ("--plugin", path)
    ]
    job.program("seven()", "photos", *scripted, "--plugin", job.write("seven.py", PLUGIN))
    job.photo("photos/4.png", 4)
    assert job.run().code == 0 and job.answers()["4.png"] == "7"
    os.remove("loaded"), job.write("seven.py", PLUGIN + "# edited")
    with pytest.raises(InputError, match=r"--plugin .*seven\.py"):
        Review("out").open("1.png", Engine())
    monkeypatch.setenv("VISPROG_CACHE_DIR", "another-persons")
    assert "--plugin" in job.run().err and not os.path.exists("loaded")


def test_someone_elses_job_chooses_no_endpoint(job, monkeypatch):
    job.count("photos", "--llm-url", "http://127.0.0.1:1/v1", "--llm", "openai:theirs")
    assert engine_for(Folder("out"), Engine()).models.choices["llm"].host == "127.0.0.1:1"
    monkeypatch.setenv("VISPROG_CACHE_DIR", "another-persons")
    assert engine_for(Folder("out"), Engine()).models.choices["llm"].host is None


def test_the_summary_counts_what_was_passed_over_and_takes_images_with_odd_names(job):
    for name in ("photos/IMG_1", "photos/a.jpg_large", "photos/1.png_original"):
        shutil.copy("photos/2.png", name)
    job.write("photos/notes.doc", "text")
    out = job.count("photos", "--quiet").out
    assert "10 cups in 5 photos" in out and "Passed over what is not an image: notes.doc." in out
    assert [each["example"] for each in job.json("summary.json")["passed_over"]] == [
        "1.png_original",
        "notes.doc",
    ]
