import json
import os
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from camera_files import video_file
from command_line import visprog, visprog_process

from scripted import embedded, picture, picture_file, scripted_engine
from visprog import BackendError, Engine
from visprog.index import STILL
from visprog.index.contents import hash_of
from visprog.search import Search, index_photos, search
from visprog.search.indexing import vectors_of

DOG = 'exists(find("dog"))'
REPLIES = {
    "a dog": 'find("dog")',
    "photos with no cup": 'not exists(find("cup"))',
    "How many dogs?": 'count(find("dog"))',
    "Blur the dogs": 'blur(find("dog"))',
    "What color is the dog?": 'query("color", find("dog"))',
    "What is this?": 'ask(image, "What is this?")',
    "Is it a dog?": 'ask(image, "Is it a dog?")',
    "Who are you?": "decline()",
}
DOGS = ["photos/7.png", "photos/8.png", "photos/9.png"]


@pytest.fixture(autouse=True)
def photos(scripted_environment, tmp_path, monkeypatch):
    """Cups, but for dogs in 7 and 8. In 9 a dog hides behind a cup, which is all that the matcher sees."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCRIPTED_REPLIES", json.dumps([REPLIES]))
    for n in range(10):
        things = [("dog" if n in (7, 8) else "cup", (10, 10, 60 + n, 60))]
        picture_file(f"photos/{n}.png", things + [("dog", (100, 10, 130, 40))] * (n == 9))


def embeddings():
    return len(Engine().models.index.rows()["vectors"])


def run(program=DOG, inputs="photos", engine=None, **options):
    job = Search(engine or Engine(), inputs, program=program, **options)
    return [os.path.relpath(hit.path) for hit in job], job.coverage


def test_every_hit_is_printed_even_one_that_the_embedding_misses():
    ended = visprog("search", "a dog", "photos")
    assert (ended.code, sorted(ended.out.splitlines())) == (0, DOGS)
    assert "Checked 10 of 10: 3 yes, 7 no" in ended.err


@pytest.mark.parametrize("question", ["a dog", "photos with no cup", "Is it a dog?"])
def test_top_stops_having_checked_only_the_likeliest(question):
    ended = visprog("search", question, "photos", "--top", 2)
    assert sorted(ended.out.splitlines()) == DOGS[:2] and "Checked 2 of 10" in ended.err


@pytest.mark.parametrize(
    ("form", "hits"),
    [("{} and {}", 1), ("{} and not {}", 2), ("not {} and {}", 7), ("not ({} or {})", 1), ("{} or {}", 10)],
)
def test_and_or_and_not_put_their_hits_first(form, hits):
    picture_file("photos/bus.png", [("bus", (5, 5, 90, 90))])
    index_photos(Engine(), ["photos"])
    assert run(form.format(DOG, 'exists(find("cup"))'), top=hits)[1].checked == hits


def test_json_and_python_give_the_evidence():
    [line] = visprog("search", "a dog", Path("photos").absolute(), "--json", "--top", 1).out.splitlines()
    [hit] = search("a dog", "photos", top=1)
    assert json.loads(line)["path"] == str(hit.path) and os.path.relpath(hit.path) in DOGS
    assert json.loads(line)["explanation"] == hit.explanation and "dog" in hit.explanation
    assert json.loads(line)["confidence"] == hit.confidence == hit.result.confidence
    assert hit.result.trace.pictures["image"].data.startswith("data:image/jpeg")


def test_a_pipeline_gets_each_name_exactly():
    odd = os.fsdecode(b"-two\nlines caf\xe9.png")
    shutil.copy(DOGS[0], odd)
    listed = f"photos/0.png\0{odd}\0"
    ended = visprog_process("search", "a dog", "-", "-0", "--quiet", input=listed, errors="surrogateescape")
    assert ended == (0, f"./{odd}\0", "")
    assert len(visprog("search", "a dog", f"./{odd}").out.splitlines()) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["How many dogs?", "photos"], "gives a number, not yes or no"),
        (["Blur the dogs", "photos"], "gives an image"),
        (["What color is the dog?", "photos"], "gives text"),
        (["What is this?", "photos"], "text such as 'cup'"),
        (["Who are you?", "photos"], "Who are you?"),
        (["photos/1.png", "photos/2.png"], "Put a question"),
        (["a dog", "fotos"], "no file or folder fotos"),
        (["a dog", "photos", "--top", 0], "1 or more"),
        (["a dog", "photos", "--fps", 0], "above 0"),
        (["a dog", "photos", "--report", "photos/1.png"], "must end in .html"),
        (["--like", "photos/1.png:1,2,3", "photos"], "four numbers"),
        (["--like", "photos/1.png:300,0,400,50", "photos"], "200 by 120"),
        (["--like", "photos/1.png:150,70,190,110", "photos"], "No object was found"),
    ],
)
def test_what_is_no_yes_or_no_is_refused(arguments, cause):
    ended = visprog("search", *arguments)
    assert (ended.code, ended.out) == (2, "") and cause in ended.err


def test_a_program_that_names_nothing_checks_the_photos_in_their_order():
    assert run("1 < 2", top=2)[0] == ["photos/0.png", "photos/1.png"]


def test_a_bad_file_is_named_and_the_rest_are_searched():
    Path("photos/3.png").write_bytes(b"not an image")
    ended = visprog("search", "a dog", "photos", "--quiet")
    assert (ended.code, sorted(ended.out.splitlines())) == (3, DOGS) and "3.png" in ended.err


def test_a_model_that_fails_on_everything_stops_the_search():
    engine = scripted_engine()
    engine.models.loaded["detector"].detect = lambda *_: 1 / 0
    with pytest.raises(BackendError, match="one photo after another"):
        run(engine=engine)


def test_unsure_photos_are_listed_apart():
    ended = visprog(
        "search", "Is it a dog?", "photos", "--min-confidence", 0.99, "--report", "r.html", "--quiet"
    )
    assert ended.out == "" and all(f"photos/{n}.png" in ended.err for n in range(10))
    hits, unsure = Path("r.html").read_text().split('id="unsure"')
    assert (hits.count("<img"), unsure.count("<img")) == (0, 10)


def test_the_report_has_each_hits_picture_and_sentence_and_keeps_names_as_text():
    os.rename(DOGS[0], "photos/<b>.png")
    assert visprog("search", "a dog", "photos", "--report", "r.html").code == 0
    page = Path("r.html").read_text()
    assert page.count("<img") == 3 and "&lt;b&gt;.png" in page and "<b>" not in page
    assert next(search("a dog", "photos")).explanation in page


@pytest.mark.parametrize(
    ("example", "found"), [("photos/7.png", DOGS), ("photos/9.png:98,8,131,42", DOGS), ("bus.png", [])]
)
def test_like_finds_more_of_one_object(example, found):
    picture_file("bus.png", [("bus", (5, 5, 90, 90))])
    ended = visprog("search", "--like", example, "photos")
    assert (ended.code, sorted(ended.out.splitlines())) == (0, found)


def test_like_leaves_the_callers_engine_as_it_was():
    engine = Engine()
    [hit] = Search(engine, "photos", like=(DOGS[0], None), top=1)
    assert len(hit.objects) == 1 and "like_example" not in engine.registry.modules


def test_the_first_hit_does_not_wait_for_the_rest_to_be_embedded(monkeypatch):
    monkeypatch.setattr("visprog.search.ordering._MOST_EMBEDDED", 4)
    shutil.copy(DOGS[0], "photos/2.png")
    hits, coverage = run(top=1)
    assert (hits, embeddings(), coverage.checked) == (["photos/2.png"], 4, 1)
    hits, coverage = run()
    assert sorted(hits) == ["photos/2.png", *DOGS] and coverage.checked == 10


def test_in_a_large_archive_the_embeddings_choose_whose_looks_are_read(monkeypatch):
    monkeypatch.setattr("visprog.index.contents._SETTLED_SECONDS", -1)
    visprog("index", "photos")
    monkeypatch.setattr("visprog.search.ordering._BLOCK", 3)
    hits, coverage = run(top=2)
    assert (sorted(hits), coverage.checked) == (DOGS[:2], 2) and sorted(run()[0]) == DOGS


def test_looks_that_a_batch_left_need_no_embedding():
    Path("p.txt").write_text('count(find("cup"))')
    visprog("batch", "--program", "p.txt", "photos", "--out", "out")
    hits, coverage = run(top=3)
    assert (sorted(hits), embeddings(), coverage.checked) == (DOGS, 0, 3)


def test_the_index_follows_files_that_come_go_move_and_change():
    engines = Engine(), Engine()
    assert [run(engine=each)[1].checked for each in engines] == [10, 10] and embeddings() == 10
    assert not getattr(engines[1].models.loaded.get("matcher"), "calls", None)
    os.rename(DOGS[0], "photos/moved.png")
    os.remove(DOGS[1])
    os.utime("photos/2.png", (0, 0))
    picture_file("photos/5.png", [("dog", (5, 5, 90, 90))])
    picture_file("photos/new.png", [("bus", (5, 5, 90, 90))])
    hits, coverage = run(top=3)
    assert sorted(hits) == ["photos/5.png", "photos/9.png", "photos/moved.png"]
    assert (embeddings(), coverage.checked) == (12, 3)


@pytest.mark.parametrize(("shown", "adopted"), [("red cup", True), ("what another matcher saw", False)])
def test_an_index_of_format_1_moves_in_if_its_matcher_is_the_same(shown, adopted):
    path = Engine().settings.cache_dir / "search" / "0123456789abcdef" / "index.sqlite"
    path.parent.mkdir(parents=True)
    script = (Path(__file__).parent.parent / "fixtures" / "search-index-1.sql").read_text()
    with sqlite3.connect(path).executescript(script).connection as old:
        old.execute("INSERT INTO photos VALUES (2, 'a', -1, '', ?, -1)", [hash_of("photos/0.png")])
        old.execute("INSERT INTO vectors VALUES (2, 0.002, ?)", [np.int8(embedded(shown) * 500).tobytes()])
    old.close()
    run(inputs="photos/0.png")
    moved = vectors_of(Engine().models).get("d4e24d749a4fe2f161af", STILL)
    assert (moved and moved.vector.tolist(), path.exists()) == (([0, -1], False) if adopted else (None, True))


def test_a_survey_that_is_cut_short_ranks_what_it_has_seen(monkeypatch):
    monkeypatch.setattr("visprog.search.ordering._MOST_EMBEDDED", 8)
    job = Search(Engine(), "photos", program=DOG)
    next(job.survey())
    assert [item.id for item in job.order()] == [f"{n}.png" for n in (7, *range(7), 8, 9)]


def test_skimming_misses_photos_and_estimates_how_many(monkeypatch):
    monkeypatch.setattr("visprog.search.job._SKIM_SAMPLE", 4)
    for n in range(9):
        shutil.copy(DOGS[2], f"photos/hidden {n}.png")
    hits, coverage = run(skim=10)
    estimate, least = coverage.recall
    assert coverage.checked == 6 and least < len(hits) / 12 < 1 and least < estimate < 0.6
    assert "at least" in visprog("search", "a dog", "photos", "--skim", 10, "--quiet").err


def test_a_video_is_printed_once_and_its_frames_have_times():
    cup, dog = (picture([(kind, (16, 16, 96, 96))]) for kind in ("cup", "dog"))
    video_file("clips/a.mp4", [cup, cup, dog, dog, cup, dog], rate=1)
    ended = visprog("search", "a dog", "clips")
    assert ended.out == "clips/a.mp4\n" and "yes at 0:02" in ended.err
    frames = map(json.loads, visprog("search", "a dog", "clips", "--json").out.splitlines())
    assert [(frame["time"], frame["reused"]) for frame in frames] == [(2, None), (3, 2), (5, None)]


def test_a_program_about_time_searches_whole_videos():
    for name, places in (("right", range(10, 130, 10)), ("left", range(120, 0, -10))):
        video_file(f"clips/{name}.mp4", [picture([("dog", (x, 30, x + 50, 80))]) for x in places], rate=5)
    shutil.copy(DOGS[0], "clips")
    Path("clips/bad.mp4").write_bytes(b"not a video")
    Path("p.txt").write_text('moving(find("dog"), "left")')
    ended = visprog("search", "--program", "p.txt", "clips", "--report", "r.html", "--json")
    [hit] = map(json.loads, ended.out.splitlines())
    assert (ended.code, hit["path"], "time" in hit) == (3, "clips/left.mp4", False)
    assert "Checked 4 of 4: 1 yes" in ended.err and "1 failed" in ended.err and "bad.mp4" in ended.err
    assert "left.mp4" in Path("r.html").read_text() and "<img" in Path("r.html").read_text()
