import os
import shutil
from pathlib import Path

import pytest

from scripted import scripted_engine
from visprog.batch import Folder, run_batch, write_gallery

pytestmark = pytest.mark.browser

CONFIDENCES = {"1.png": 0.9, "2.png": 0.0, "3.png": 0.4, "two.png": 0.6}


@pytest.fixture
def gallery(job, page):
    """The page of a batch that was moved, and whose photos are gone."""
    job.photo("photos/two.png", 2)
    job.write("photos/0.png", "")
    run_batch(scripted_engine(), ["photos"], "first", question="How many cups?")
    os.rename("first", "out")
    shutil.rmtree("photos")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    visit(page)
    yield page
    assert all(url.startswith((Path("out").absolute().as_uri(), "data:")) for url in requests)


def visit(page):
    page.goto(Path("out/index.html").absolute().as_uri())


def ids(page):
    return page.locator(".item .id").all_inner_texts()


def test_it_opens_from_disk_with_thumbnails_and_a_plot_of_the_answers(gallery):
    assert gallery.inner_text("h1") == "How many cups?"
    assert ids(gallery) == ["0.png", *CONFIDENCES]
    assert [bar.split() for bar in gallery.locator("#answers button").all_inner_texts()] == [
        ["1", "1"],
        ["2", "2"],
        ["3", "1"],
    ]
    gallery.wait_for_function("[...document.images].filter((image) => image.naturalWidth).length === 4")


def test_the_least_confident_come_first_and_failures_last(gallery):
    folder = Folder("out")
    for name, confidence in CONFIDENCES.items():
        folder.amend(name, confidence=confidence)
    write_gallery(folder, "How many cups?")
    gallery.reload()
    gallery.get_by_label("Order").select_option("least")
    assert ids(gallery) == ["2.png", "3.png", "two.png", "1.png", "0.png"]


def test_filters_narrow_the_items(gallery):
    gallery.locator("#answers button").nth(1).click()
    assert ids(gallery) == ["2.png", "two.png"]
    gallery.get_by_label("Search").fill("TWO")
    assert ids(gallery) == ["two.png"]
    gallery.get_by_text("Clear filters").click()
    gallery.get_by_label("Status").select_option("error")
    assert ids(gallery) == ["0.png"]


def test_an_item_opens_its_trace_and_the_keys_move_on(gallery):
    report = gallery.frame_locator("#report iframe")
    gallery.get_by_title("0.png").click()
    report.get_by_text("empty").first.wait_for()
    gallery.keyboard.press("ArrowRight")
    found = report.get_by_text("cup 1").filter(visible=True).first
    found.wait_for()
    gallery.reload()
    found.wait_for()
    gallery.keyboard.press("a")
    gallery.locator("#quiz img").wait_for()
    assert gallery.locator("#report").is_hidden()


def test_it_fits_a_phone(gallery):
    gallery.set_viewport_size({"width": 360, "height": 700})
    assert gallery.evaluate("document.documentElement.scrollWidth") == 360


def test_a_missing_report_is_explained(gallery):
    shutil.rmtree("out/gallery/items")
    gallery.get_by_title("1.png").click()
    assert "Keep the gallery folder beside this page" in gallery.inner_text("#report .notice")


def test_names_questions_and_answers_are_shown_and_never_run(job, page):
    markup = "</script></title><b id=injected>{{ 7 * 7 }}"
    job.replies({markup: f'"{markup}" if exists(find("cup")) else "none"'})
    job.run(markup + "?", job.write("m.csv", f"id,image,question\n{markup},photos/1.png,{markup}\n"))
    visit(page)
    assert ids(page) == page.locator(".item .answer").all_inner_texts() == [markup]
    page.click(".item")
    report = page.frame_locator("#report iframe")
    report.get_by_text(markup).first.wait_for()
    assert page.locator("#injected").count() == report.locator("#injected").count() == 0


def test_ten_thousand_items_are_sorted_whole_but_drawn_a_page_at_a_time(job, page):
    job.count("photos/1.png")
    folder = Folder("out")
    first = folder.item("1.png")
    with folder.transaction():
        for n in range(1, 10_000):
            folder.database.items.add(
                first.changed(id=f"copy {n}", answer=str(n % 500), confidence=1 - n / 10_000)
            )
    assert write_gallery(folder, "Many").stat().st_size < 2_000_000
    visit(page)
    page.get_by_label("Order").select_option("least")
    assert ids(page) == [f"copy {n}" for n in range(9999, 9939, -1)]
    page.get_by_text("Next page").click()
    assert (ids(page)[0], page.inner_text("#page")) == ("copy 9939", "Page 2 of 167")
    assert page.evaluate("document.querySelectorAll('*').length") < 2_000
