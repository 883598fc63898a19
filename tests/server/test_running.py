"""Folder jobs that the server runs itself."""

import time

import pytest

from scripted import TABLE, picture_file
from visprog.batch import Folder


@pytest.fixture
def photos(tmp_path):
    for n in range(3):
        picture_file(tmp_path / "photos" / f"{n}.png", TABLE[:n])
    return tmp_path / "photos"


def finished(site, folder):
    while (progress := site.get("batches/progress", folder=folder))["running"]:
        time.sleep(0.02)
    return progress


def test_a_job_makes_way_for_a_question_and_then_goes_on(serve, photos):
    site = serve(folders=[photos])
    folder = site.post("batches/start", photos=".", question="Count the cups slowly.")["folder"]
    assert site.holding.wait(60)
    with site.events("How many spoons are there?") as events:
        assert next(events) == {"event": "queued", "ahead": 1}
        site.gate.set()
        assert list(events)[-1]["result"]["answer"] == "1"
    progress = finished(site, folder)
    assert (progress["done"], progress["total"], progress["error"]) == (3, 3, None)
    assert site.get("batches") == [folder]

    picture_file(photos / "new.png")
    site.post("batches/resume", folder=folder)
    assert finished(site, folder)["total"] == 4
    assert "new.png" in site.http.get(f"/{progress['files']}results.csv").text


def test_a_job_reads_and_serves_nothing_outside_its_folders(serve, photos, tmp_path):
    site, secret = serve(folders=[photos]), picture_file(tmp_path / "secret.png")
    asked = {"question": "How many cups are there?"}
    site.post("batches/start", 403, photos=str(tmp_path), **asked)
    assert "is a file" in site.post("batches/start", 400, photos="0.png", **asked)["error"]
    files = finished(site, site.post("batches/start", photos=".", **asked)["folder"])["files"]
    assert site.http.get(f"/{files}%2E%2E/%2E%2E/0.png").status_code == 403
    assert site.http.get(f"/{files}job.sqlite").status_code == 404
    assert site.http.get("/files/guess/results.csv").status_code == 404
    assert site.http.get(f"/{files}index.html").headers["content-security-policy"].startswith("sandbox")
    (photos / "link.png").symlink_to(secret)
    assert "link.png" in site.post("batches/start", 403, photos=".", **asked)["error"]


def test_a_search_runs_the_likeliest_photo_first_and_lists_the_surest_hit_first(serve, photos):
    picture_file(photos / "z.png", TABLE[2:3])
    picture_file(photos / "y.png", [("spoon", (10, 10, 60, 30))])
    site = serve(folders=[photos])
    folder = site.post("batches/start", photos=".", question="photos with a spoon", search=True)["folder"]
    assert finished(site, folder)["error"] is None
    assert {row["id"] for row in list(Folder(folder).rows())[:2]} == {"y.png", "z.png"}
    for name, confidence in (("y.png", 0.7), ("z.png", 0.9)):
        Folder(folder).amend(name, confidence=confidence)
    hits = site.get("batches/items", folder=folder, answer="yes")["items"]
    assert [hit["id"] for hit in hits] == ["z.png", "y.png"]

    restarted = serve(folders=[photos])
    picture_file(photos / "a.png", [])
    picture_file(photos / "b.png", TABLE[2:3])
    restarted.post("batches/resume", folder=folder)
    assert finished(restarted, folder)["error"] is None
    assert [row["id"] for row in Folder(folder).rows()][-2:] == ["b.png", "a.png"]


def test_a_search_for_what_is_no_yes_or_no_is_refused_before_anything_is_written(serve, photos):
    refusal = serve(folders=[photos]).post(
        "batches/start", 400, photos=".", question="How many cups are there?", search=True
    )
    assert "not yes or no" in refusal["error"] and not (photos / "visprog-runs").exists()
