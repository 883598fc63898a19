import os
import unicodedata
from pathlib import Path

import pytest

from visprog import InputError
from visprog.batch.inputs.manifests import read_manifest

CUPS, DOGS = "How many cups are there?", "Is there a dog, café or not?"
CLEAN = f'id,image,question\n007,photos/1.png,{CUPS}\nb,photos/2.png,"{DOGS}"\n'
HEADER, BODY = CLEAN.split("\n", 1)
FIRST = f'{{"id": "007", "image": "photos/1.png", "question": "{CUPS}"}}'
SECOND = f'{{"id": "b", "image": "photos/2.png", "question": "{DOGS}"}}'


def separated(by):
    return CLEAN.replace('"', "").replace(", ", "\0").replace(",", by).replace("\0", ", ")


SAVED = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "excel-unicode.txt": separated("\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252.csv": CLEAN.encode("cp1252"),
    "semicolons.csv": separated(";"),
    "sep-line.csv": "sep=;\n" + separated(";"),
    "title.csv": "Images,,\nExported on 3 May\n\n" + CLEAN,
    "blank-rows.csv": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "header-case.CSV": "ID, Image ,QUESTION\n" + BODY,
    "synonym.csv": "id,File Name,question\n" + BODY,
    "two-pasted.csv": CLEAN.replace("\nb", f"\n{HEADER}\nb"),
    "more-columns.csv": "".join(f"x,{line},\n" for line in CLEAN.splitlines()),
    "backslashes.csv": CLEAN.replace("/", "\\"),
    "no-break-spaces.csv": CLEAN.replace(" ", "\u00a0"),
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "fenced.jsonl": f"```json\n# Two photos\n{FIRST}\n// and\n{SECOND}\n```",
    "clean.jsonl": f"{FIRST}\n{SECOND}\n",
    "windows.jsonl": f"{FIRST}\r\n\r\n{SECOND}".encode("utf-16"),
    "key-case.jsonl": f"{FIRST}\n{SECOND}".replace('"image"', '"Image"').encode("utf-8-sig"),
    "array.json": f"[\n {FIRST},\n {SECOND}\n]",
}


@pytest.mark.parametrize("name", SAVED)
def test_a_manifest_reads_the_same_however_it_was_saved(job, name):
    entries = read_manifest(job.write(name, SAVED[name]))
    assert [(entry.id, entry.images, entry.question) for entry in entries] == [
        ("007", (os.path.abspath("photos/1.png"),), CUPS),
        ("b", (os.path.abspath("photos/2.png"),), DOGS),
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.csv", "", "it is empty"),
        ("m.csv", "photos/1.png,Cups?\n", "no header .* 'photos/1.png,Cups"),
        ("notes.txt", "Taken in May.\n", "no image's path"),
        ("m.csv", "image,Image\na,b\n", "`image` twice"),
        ("m.csv", "Title\nimage,question\n\na.png,Red, or blue?\n", "Line 4 .* 3 cells"),
        ("m.csv", 'image,question\na.png,"Red?\nb.png,Blue?\n', "Line 2 .* quotes"),
        ("m.csv", "image,left,right\na,b,c\n", "Line 2 .* as well as left or right"),
        ("m.csv", b"PK\x03\x04", "not a text file"),
        ("m.jsonl", f"{FIRST}\n\n{SECOND[:-9]}", "Line 3 .* not valid JSON"),
        ("m.jsonl", '{"picture": "a.png"}', 'Line 1 .* no "image"'),
        ("m.jsonl", '{"image": {"path": "a.png"}}', "Line 1 .* where text belongs"),
    ],
)
def test_an_unclear_manifest_is_refused_with_the_cause(job, name, text, cause):
    with pytest.raises(InputError, match=cause):
        list(read_manifest(job.write(name, text)))


def test_each_row_has_its_own_question_or_else_the_common_one(job):
    job.replies({CUPS: 'count(find("cup"))', DOGS: 'exists(find("dog"))', "Any cups?": 'exists(find("cup"))'})
    manifest = job.write("m.csv", f"{CLEAN}c,photos/3.png,{CUPS}\nd,photos/3.png,\n")
    assert job.run("Any cups?", manifest).code == 0
    assert job.answers() == {"007": "1", "b": "no", "c": "3", "d": "yes"}
    assert [row["question"] for row in job.rows()] == [CUPS, DOGS, CUPS, "Any cups?"]
    assert len(os.listdir("out/plans")) == 3


def test_a_program_overrides_the_rows_questions_and_says_so(job):
    assert "questions are ignored" in job.count(job.write("m.csv", CLEAN)).err
    assert job.answers() == {"007": "1", "b": "2"}


def test_rows_without_ids_keep_theirs_when_the_manifest_is_sorted(job):
    rows = [f"photos/1.png,{CUPS}", "photos/1.png,Count the cups.", f"photos/2.png,{CUPS}"]
    job.run(job.write("m.csv", "\n".join(["image,question", *rows])))
    before = job.answers()
    ended = job.run(job.write("m.csv", "\n".join(["image,question", *reversed(rows)])))
    assert "Resumed with 3 already done" in ended.err
    assert job.answers() == before


def test_paths_start_from_the_manifest_and_match_either_form_of_an_accent(job):
    job.photo(unicodedata.normalize("NFD", "photos/café.png"), 4)
    text = f"id,image\na,../photos/café.png\nb,{Path('photos/2.png').absolute()}\n"
    assert job.count(job.write("lists/m.csv", text)).code == 0
    assert job.answers() == {"a": "4", "b": "2"}


def test_pairs_come_from_the_columns_left_and_right(job):
    manifest = job.write("photos/m.csv", "Left,Right\n3.png,1.png\n1.png,2.png\n")
    assert job.program('count(find("cup", left)) > count(find("cup", right))', manifest).code == 0
    assert job.answers() == {"3.png + 1.png": "yes", "1.png + 2.png": "no"}


def test_a_bad_row_fails_alone(job):
    rows = [
        "gone,photos/9.png,Cups?",
        "blank,,Cups?",
        "mute,photos/1.png,",
        "web,http://127.0.0.1/a.png,Cups?",
    ]
    assert job.run(job.write("m.csv", "\n".join([HEADER, *rows, "good,photos/2.png,Cups?"]))).code == 3
    causes = ["9.png", "names no image", "no question", "URL"]
    assert all(cause in row["error"] for cause, row in zip(causes, job.rows(), strict=False))
    assert job.answers() == dict.fromkeys(["gone", "blank", "mute", "web"]) | {"good": "2"}


def test_a_repeated_row_runs_once_and_a_repeated_id_is_refused(job):
    assert "Line 3 " in job.count(job.write("m.csv", "image\nphotos/1.png\nphotos/1.png\n")).err
    assert job.answers() == {"photos/1.png": "1"}
    ended = job.count(job.write("m.csv", "id,image\na,photos/1.png\na,photos/2.png\n"), out="other")
    assert ended.code == 2 and "Line 3 of the manifest m.csv repeats the id a" in ended.err


@pytest.mark.parametrize("folder", [r"a\u0000", r"\ud800"])
def test_a_path_that_no_file_could_have_fails_alone(job, folder):
    manifest = job.write("m.jsonl", f'{{"id": "bad", "image": "{folder}/1.png"}}\n{FIRST}')
    assert job.count(manifest).code == 3
    assert job.answers() == {"bad": None, "007": "1"}
