"""What the gallery's page makes of the rows' fields, and how it keeps its place."""

from pathlib import Path

import pytest

from visprog.batch import Folder, Panel, write_gallery

pytestmark = pytest.mark.browser


@pytest.fixture
def open_with(job, page):
    """Opens the gallery of three photos, whose rows are given more fields by id."""
    job.count("photos")

    def open_with(fields=None, **above):
        folder = Folder("out")
        for name, own in (fields or {}).items():
            folder.amend(name, **own)
        page.goto(write_gallery(folder, "Cups", **above).absolute().as_uri())
        return page

    return open_with


def ids(page):
    return page.locator(".item .id").all_inner_texts()


def test_the_answer_is_on_top_and_what_needs_a_second_look_comes_first(open_with):
    look = {"second_look": ["People, but <no> face."]}
    fields = {"2.png": look | {"accepted": True}, "3.png": look | {"edited": 0}}
    page = open_with(fields, answer=["6 in all.", "Most: 3.png."], warnings=["It holds the originals."])
    assert page.inner_text(".headline") == "6 in all." and "originals" in page.inner_text("main .notice")
    first, _, accepted = page.locator(".item").all_inner_texts()
    assert first.startswith("People, but <no> face.") and "0 objects edited" in first
    assert "accepted" in accepted and "face" not in accepted
    page.get_by_label("Order").select_option("given")
    assert ids(page) == ["1.png", "2.png", "3.png"]


def test_a_records_columns_are_shown_and_sorted_by(open_with):
    values = {"1.png": 2, "2.png": 10, "3.png": None}
    page = open_with({name: {"result": "record", "value": {"dogs": n}} for name, n in values.items()})
    page.get_by_label("Order").select_option(label="Highest first: dogs")
    assert page.locator(".columns b").all_inner_texts() == ["10", "2", "no answer"]


def test_the_view_survives_a_reload_and_back_and_menus_count_what_is_left(open_with):
    page = open_with({"3.png": {"status": "unsure"}})
    page.get_by_label("Status").select_option("ok")
    page.get_by_label("Order").select_option("highest")
    assert page.locator("[name=answer] option").all_inner_texts() == ["Any answer", "1 (1)", "2 (1)"]
    page.reload()
    page.goto(Path("out/job.json").absolute().as_uri())
    page.go_back()
    assert (page.get_by_label("Status").input_value(), ids(page)) == ("ok", ["2.png", "1.png"])
    page.goto(page.url.partition("#")[0] + "#order=nonsense&type=none&page=9")
    page.wait_for_function("location.hash === ''")
    assert (page.get_by_label("Status").input_value(), len(ids(page))) == ("", 3)


def test_keys_work_after_a_click_in_the_report(open_with):
    page = open_with()
    page.get_by_title("1.png").click()
    report = page.frame_locator("#report iframe")
    report.locator(".crops").get_by_text("cup 1").click()
    page.keyboard.press("ArrowRight")
    report.get_by_text("2.png").filter(visible=True).first.click()
    page.keyboard.press("Escape")
    page.locator("#opened").wait_for(state="hidden")


def test_a_timeline_joins_frames_with_one_answer_and_opens_them(open_with):
    frames = {
        f"{n}.png": {"time": 58 + n, "answer": "no" if n == 1 else "yes", "images": ["a.mp4"]}
        for n in (1, 2, 3)
    }
    page = open_with(frames)
    assert [each.get_attribute("title") for each in page.locator(".track button").all()] == [
        "0:59: no",
        "1:00 to 1:01: yes",
    ]
    stretch = page.locator(".track button").last
    stretch.click(position={"x": stretch.bounding_box()["width"] * 0.75, "y": 10})
    assert page.inner_text("#name") == "3.png"
    page.go_back()
    page.locator("#opened").wait_for(state="hidden")
    assert "index.html" in page.url


@pytest.mark.parametrize("width", [1280, 390])
def test_the_items_start_on_the_first_screen_however_many_panels_there_are(open_with, width):
    page = open_with(summary=[Panel("Plot", "<p style='height: 150px'></p>")] * 6)
    page.set_viewport_size({"width": width, "height": 800})
    assert page.locator(".item").first.bounding_box()["y"] < 700
