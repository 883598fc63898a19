from pathlib import Path

import pytest

from visprog.batch import Folder, StoredItem
from visprog.batch.output.summary import summarise


def rows(*values, **fields):
    """One for each value, named a, b, c and so on. With `time` set, they are frames a second apart."""
    made = []
    for n, value in enumerate(values):
        row = {"id": "abcdefghij"[n], "images": ["/in/x.jpg"], "value": value, "trace": "", "notes": []}
        row |= {"confidence": None, "seconds": 0, "error": None, "question": None, "status": "ok", **fields}
        row |= {"status": "error", "answer": None} if value is None else {"answer": str(value)}
        row |= {"result": "record" if isinstance(value, dict) else "number"}
        row |= {"time": float(n), "images": ["/in/x.mp4"]} if "time" in fields else {}
        made.append(StoredItem(**row))
    return made


@pytest.mark.parametrize(
    ("given", "text"),
    [
        (rows(True, False, True), "2 yes and 1 no, of 3 photos."),
        (rows("Yes", "no"), "1 yes and 1 no, of 2 photos."),
        (rows(2, 2, subject="person"), "4 people in 2 photos, a mean of 2."),
        (rows(9, subject="pill", incomplete=True), "At least 9 pills in 1 photo, a mean of 9."),
        (
            rows(0, 0, 0, 0, 1200, None),
            "A total of 1,200 in 5 photos, a mean of 240. The most, 1,200, in e. "
            "The fewest, 0, in a, b, c and 1 more. This leaves out 1 item with no answer.",
        ),
        (
            rows("0.10", "0.20"),
            "A total of 0.3 in 2 photos, a mean of 0.15. The most, 0.2, in b. The fewest, 0.1, in a.",
        ),
        (rows("007", "007", "12"), "007 (2) and 12 (1), in 3 photos."),
        (rows(["red", "red"], ["blue"], []), "red (2) and blue (1), in 3 photos."),
        (
            rows({"red": 2}, {"red": 2, "blue": 1}),
            "red: a total of 4 in 2 photos, a mean of 2. "
            "blue: a total of 1 in 2 photos, a mean of 0.5; the most, 1, in b; the fewest, 0, in a.",
        ),
        (rows({"lit": True}, {"lit": None}), "lit: 1 yes and 0 no, of 1 photo."),
        (rows({"colour": None}), ""),
        (rows(None), ""),
        (
            rows(False, True, True, False, True, time=0, subject="car"),
            "x.mp4: a car from 0:01 to 0:02 and at 0:04.",
        ),
        (rows(False, False, time=0, subject="car"), "x.mp4: no car in all 2 frames."),
        (
            rows(1, 1, 0, 3, time=0, subject="person"),
            "x.mp4: a person from 0:00 to 0:01 and 3 people at 0:03; the most in one frame is 3.",
        ),
        (
            rows(True, None, True, time=0),
            "x.mp4: yes at 0:00 and at 0:02. This leaves out 1 item with no answer.",
        ),
        (
            rows(True, True, question="Lit?") + rows(5, question="How many?"),
            "Lit? 2 yes and 0 no, of 2 photos.",
        ),
    ],
)
def test_the_answer_for_the_folder(given, text):
    assert " ".join(summarise(given, "/in")["text"]) == text


def test_a_table_of_receipts_leads_with_its_sum():
    receipts = rows(*({"shop": f"Shop {n}", "total": n} for n in range(4)))
    total, *_, shop = summarise(receipts)["text"]
    assert total.startswith("total: a total of 6 in") and shop == "shop: different in each of 4 photos."


def test_a_sum_of_amounts_that_were_read_names_what_it_leaves_out():
    def receipt(name, total, unit="RM", **fields):
        units = {"total": unit} if isinstance(total, float) else {}
        return rows({"total": total}, units=units, **fields)[0].changed(id=name)

    sure = [receipt("a", 1000.1), receipt("b", 0.2, ""), receipt("c", -4.0, status="unsure", accepted=True)]
    sure[2] = sure[2].changed(guesses=["total"])
    others = [receipt("d", 9.0, "$"), receipt("e", 5.0, status="unsure"), receipt("f", "4.15 0.25")]
    summary = summarise([*sure, *others, receipt("g", None), receipt("h", 7.0, guesses=["total"])])
    assert summary["text"] == [
        "total: a total of 996.30 RM in 3 photos; "
        "this leaves out d (another unit), e (unsure), f (not a number) and 2 more."
    ]
    assert [each["reason"] for each in summary["answers"][0]["left_out"][-2:]] == ["no value", "a guess"]


def test_frames_are_never_added_up():
    photos, video = summarise(rows(1, 2) + rows(5, 5, 5, time=0), "/in")["answers"]
    assert (photos["total"], video["most"]["value"]) == (3, 5) and "total" not in video
    assert video["spans"] == [{"value": 5, "start": 0.0, "end": 2.0}]


def test_a_batch_ends_by_saying_it_and_the_summary_and_gallery_agree(job):
    job.write("photos/broken.png", "")
    lines = job.run("Which photo has the most cups?", "photos").out.splitlines()
    assert lines[1:-1] == [
        "6 cups in 3 photos, a mean of 2.",
        "The most, 3, in 3.png.",
        "The fewest, 1, in 1.png.",
        "This leaves out 1 item with no answer.",
    ]
    summary = job.json("summary.json")
    assert (summary["text"], summary["failed"], summary["answers"][0]["total"]) == (lines[1:-1], 1, 6)
    assert lines[1] in Path("out/index.html").read_text()


def test_unsure_answers_count_and_that_is_said(job):
    ended = job.count("photos", "--min-confidence", 1)
    assert "6 cups" in ended.out and "This includes 3 unsure answers." in ended.out


def test_rows_and_objects_go_straight_into_pandas(job):
    pandas = pytest.importorskip("pandas")
    job.count("photos")
    folder = Folder("out")
    assert pandas.DataFrame(folder.records())["value"].sum() == 6
    assert pandas.DataFrame(folder.objects()).groupby("id")["x1"].max().tolist() == [30, 60, 90]
