"""The page, in Chromium, on scripted back ends."""

import re
import zipfile

import PIL.Image
import pillow_heif
import pytest
from clips import clip_file, frames_of, walker
from faces_of_people import PEOPLE, Faces
from playwright.sync_api import expect
from server.browsing import answered, ask, boxes, click, downloaded, drag, drop, on_screen, set_value, touch

from scripted import ScriptedDetector, ScriptedVQA, picture, picture_file
from visprog import Image, load_trace
from visprog.planner import read_examples

pytestmark = pytest.mark.browser


def test_steps_arrive_then_a_wrong_box_is_removed_and_a_follow_up_builds_on_that(page, site, visit):
    visit(site)
    ask(page, "Count the cups slowly.")
    expect(page.locator(".step .box")).to_have_count(2)
    expect(page.locator(".step h3")).to_have_text("Look for cups in the picture.")
    expect(page.locator(".answer")).to_have_count(0)
    site.gate.set()
    answered(page, "2")
    ask(page, "Are there more cups than spoons?")
    answered(page, "yes")
    card = page.locator(".run").last
    card.locator(".evidence .c0 .box").first.click()
    answered(page, "no")
    origins = ["corrected", "ran again", "reused", "reused", "ran again"]
    expect(card.locator(".step .badge:not(.unsure)")).to_have_text(origins)
    ask(page, "And how many of those are red?")
    answered(page, "1")


def test_a_dragged_box_lands_on_the_originals_pixels_and_can_be_undone(page, site, visit):
    visit(site)
    ask(page, "How many cups are there?")
    answered(page, "2")
    drag(page, page.locator(".evidence .figure"), (60, 100), (30, 40))  # it ends on a cup
    answered(page, "3")
    assert pytest.approx((30, 40, 60, 100), abs=1) in boxes(page)
    click(page, "Undo")
    answered(page, "2")


def test_the_keyboard_restores_a_near_miss_draws_a_box_and_sets_a_value(page, serve, visit):
    # At any other effort, a second look would find the cups.
    visit(serve(backends={"detector": ScriptedDetector(score=0.1)}, settings={"effort": "fast"}))
    ask(page, "How many cups are there?")
    answered(page, "0")
    page.get_by_role("button", name="Restore cup 1").press("Enter")
    answered(page, "1")
    expect(page.get_by_role("button", name="Remove cup 1")).to_be_focused()
    page.get_by_role("button", name="Draw a box").first.press("Enter")
    for key in ("ArrowRight", "Shift+ArrowDown", "Enter"):
        page.keyboard.press(key)
    answered(page, "2")
    assert (84, 48, 124, 74.4) in boxes(page)
    page.get_by_label("Change step 2").press("Enter")
    page.get_by_label("New value").fill("many")
    page.keyboard.press("Enter")
    expect(page.locator(".run [role=alert]").first).to_contain_text("'many'")
    page.get_by_label("New value").fill("9")
    page.keyboard.press("Enter")
    answered(page, "9")


def test_a_program_is_edited_with_the_checkers_help_and_saved_as_an_example(page, site, visit):
    visit(site)
    ask(page, "How many cups are there?")
    page.get_by_label("Program", exact=True).fill('cuont(find("spoon"))')
    expect(page.locator(".diagnostic")).to_contain_text("Did you mean count?")
    page.get_by_label("Program", exact=True).fill('count(find("spoon"))')
    page.keyboard.press("Control+Enter")
    answered(page, "1")
    page.get_by_text("Save as an example").click()
    page.get_by_label("The question that").fill("How many spoons are there?")
    click(page, "Save example")
    expect(page.locator(".notice.ok")).to_contain_text(str(site.examples_file))
    (saved,) = read_examples(site.examples_file)
    assert (saved.question, saved.program) == ("How many spoons are there?", 'count(find("spoon"))')
    assert "spoon" in downloaded(page, "Download report").read_text()


def test_a_heic_photo_shows_and_its_edit_downloads(page, site, visit, tmp_path):
    heif = pillow_heif.from_pillow(PIL.Image.fromarray(picture()))
    heif.save(tmp_path / "phone.heic", quality=-1, chroma=444)
    visit(site, tmp_path / "phone.heic")
    expect(page.locator("#images img")).to_have_js_property("naturalWidth", 200)
    ask(page, "Show the largest cup.")
    expected = site.ask("Show the largest cup.")["answer"]
    image = Image.open(downloaded(page, "Download image"))
    assert expected == f"an image, {image.width}x{image.height}"


def test_a_dropped_file_says_what_became_of_it_and_a_bad_one_is_named(page, site, visit):
    visit(site)
    drop(page, "notes.png", b"words")
    expect(page.locator("#images-error")).to_contain_text("notes.png")
    drop(page, "empty.png", Image(picture([])).encode())
    expect(page.locator("#images-note")).to_contain_text("Added empty.png, to ask about with table.png")
    expect(page.locator("#images .badge")).to_have_text(["left", "right"])
    ask(page, "Does the left have more cups?")
    answered(page, "yes")
    drop(page, "next.png", Image(picture()).encode())
    expect(page.locator("#images-note")).to_contain_text("next.png replaced 2 images")
    click(page, "Use both")
    ask(page, "How many cups are there in all?")
    answered(page, "4")
    ask(page, "Blur the cups in every photo.")
    answered(page, "3 pictures")
    drag(page, page.locator(".result .figure").last, (130, 70), (180, 90))
    expect(page.locator(".result .figure").last.locator(".box")).to_have_count(3)
    with zipfile.ZipFile(downloaded(page, "Download images")) as archive:
        assert archive.namelist() == ["1-table.png", "2-empty.png", "3-next.png"]
        spoons = [Image.open(archive.read(name)).array[70:90, 130:180] for name in archive.namelist()]
    assert [(spoon == picture()[70:90, 130:180]).all() for spoon in spoons] == [True, False, False]


def test_records_and_lists_are_corrected_by_entry_and_why_shows_the_photo(page, site, visit):
    visit(site)
    ask(page, "How many cups and how many spoons are there?")
    set_value(page, "spoons", "4")
    expect(page.locator(".answer .record b")).to_have_text(["2", "4"])
    ask(page, "What color is each cup?")
    set_value(page, "cup 2", "green")
    answered(page, "red, green")
    card = page.locator(".run").last
    expect(card.locator(".rounds").first.locator("tr:has(.picture) th")).to_have_text(["cup 1", "cup 2"])
    assert card.inner_text().lower().count("a person set the color of the second cup") == 1
    confidence = card.locator(".outcome .confidence").inner_text()
    ask(page, "Why?")
    expect(card.locator(".why[open]")).to_contain_text("It found two")
    expect(card.locator(".outcome .confidence")).to_have_text(confidence)
    expect(card.locator(".evidence .box")).to_have_count(2)


def test_two_tabs_of_a_thread_keep_each_others_work_and_it_is_listed_later(page, site, visit):
    visit(site)
    ask(page, "How many cups are there?")
    answered(page, "2")
    other = page.context.new_page()
    other.add_init_script("BroadcastChannel = class { postMessage() {} }")  # as in a tab that is frozen
    other.goto(page.url)
    answered(other, "2")
    click(page, "Remove cup 1")
    ask(page, "How many spoons are there?")
    expect(page.locator(".answer")).to_have_text(["1", "1"])
    click(other, "Remove cup 2")
    answered(other, "0")
    click(page, "Start afresh")
    page.reload()
    page.get_by_text("Earlier threads").click()
    page.get_by_role("link", name="How many cups are there?").click()
    expect(page.locator(".answer")).to_have_text(["0", "1"])


def test_a_finger_pinches_and_draws_on_an_edit(page, site, visit):
    page.set_viewport_size({"width": 390, "height": 760})
    visit(site)
    ask(page, "Blur the cups.")
    answered(page, "1 picture")
    figure = page.locator(".result .figure")
    touch(page, figure, [(140, 60), (110, 60)], [(160, 60), (170, 60)])
    expect(figure).to_contain_class("zoomed")
    figure.get_by_role("button", name="Draw a box").click()
    touch(page, figure, [(135, 55), (165, 70)])
    expect(page.locator(".explanation")).to_contain_text("drew one box")
    expect(figure).to_contain_class("zoomed")
    trace = load_trace(downloaded(page, "Trace with originals"))
    assert trace.corrections[0].add[0] == pytest.approx((135, 55, 165, 70), abs=1)


def test_a_doubtful_edit_shows_with_its_doubt_and_downloads_once_accepted(page, serve, visit, tmp_path):
    visit(serve(backends={"faces": Faces()}), picture_file(tmp_path / "people.png", PEOPLE))
    ask(page, "Blur the faces.")
    expect(page.locator(".result .doubt")).not_to_have_count(0)
    download = page.get_by_role("button", name="Download image")
    expect(download).to_be_disabled()
    page.get_by_label("accept it as it is").check()
    assert Image.open(downloaded(page, "Download image")).width == 200
    click(page, "Cover it")  # the other doubt is left, and the result is a new one
    expect(download).to_be_disabled()
    click(page, "Nothing to hide")
    expect(page.get_by_label("accept it as it is")).to_have_count(0)
    expect(download).to_be_enabled()


def test_a_value_is_corrected_by_clicking_the_right_words(page, site, visit):
    visit(site)
    ask(page, "What is the price?")
    answered(page, "9.99")
    expect(page.locator(".evidence .runner-up title")).to_contain_text("4.40")
    expect(page.locator(".evidence .mark title")).to_contain_text("9.99")
    for word in ("4.40", "RM"):
        page.locator(f'[data-word="{word}"]').click()
    click(page, "Set value")
    answered(page, "RM 4.40")


def test_a_clip_takes_a_zone_and_its_tracks_are_merged_and_removed(page, site, visit, tmp_path):
    walks = [walker("person", (10, y), (170, y), range(40)) for y in (5, 45)]
    visit(site, clip_file(tmp_path / "street.mp4", *walks, walker("person", (10, 85), (40, 85), range(40))))
    ask(page, "How many people cross the gate?")
    expect(page.locator(".run .notice.error:visible").first).to_contain_text("Draw it")
    assert "--zone" not in page.inner_text("main")
    click(page, "Draw a zone")
    for point in on_screen(page.locator("dialog .figure"), (100, 1), (100, 119)):
        page.mouse.click(*point)
    page.get_by_label("Its name").fill("gate")
    click(page, "Add zone")
    answered(page, "2")
    tracks = page.locator("form[data-merges]").first
    for box in tracks.get_by_role("checkbox").all():
        box.check()
    tracks.get_by_role("button", name="Merge").click()
    answered(page, "1")
    tracks.get_by_role("button", name="Remove person").click()
    answered(page, "0")
    ask(page, "Black out the people.")
    assert len(frames_of(downloaded(page, "Download clip"))) == 40


def test_nothing_is_lost_to_a_rerun_a_reload_or_a_restart(page, serve, site, visit):
    visit(site)
    ask(page, "How many cups are there?")
    answered(page, "2")
    ask(page, "And how many of those are red?")
    answered(page, "2")
    assert page.locator(".run").last.bounding_box()["y"] < 100
    first, stale = page.locator(".run").first, page.get_by_text("Out of date").nth(1)
    first.get_by_label("Program", exact=True).fill("an edit that is not run")
    first.get_by_role("button", name="Remove cup 1").click()
    expect(first.locator(".answer")).to_have_text("1")
    first.get_by_role("button", name="Remove cup 2").dispatch_event("click", {"detail": 2})
    first.get_by_role("button", name="Undo").click()
    expect(first.locator(".answer")).to_have_text("2")  # so the second click of the pair did nothing
    expect(stale).to_be_hidden()
    with page.expect_download() as download, site.busy():
        for name in ("Remove cup 1", "Remove cup 2", "Download trace"):
            first.get_by_role("button", name=name).click()
    assert load_trace(download.value.path()).answer == "0"
    expect(stale).to_be_visible()
    expect(first.get_by_label("Program", exact=True)).to_have_value("an edit that is not run")

    page.get_by_role("link", name="API").click()
    page.wait_for_url("**/docs")
    page.go_back()
    page.get_by_label("Question", exact=True).fill("And half a")
    page.reload()
    expect(page.locator(".answer")).to_have_text(["0", "2"])
    expect(page.locator("#question")).to_have_value("And half a")
    expect(first.get_by_label("Program", exact=True)).to_have_value("an edit that is not run")
    port = site.stop()
    ask(page, "How many spoons are there?")
    expect(page.locator("#question")).to_have_value("How many spoons are there?")
    serve(port=port)
    click(page, "Try again")
    answered(page, "1")
    page.get_by_role("button", name="Ask again").first.click()
    expect(page.locator(".answer")).to_have_text(["0", "0", "1"])
    first.get_by_role("button", name="Restore cup 1").click()
    expect(first.locator(".answer")).to_have_text("1")
    first.get_by_label("Program", exact=True).fill('count(find("dog"))')
    page.keyboard.press("Control+Enter")
    expect(first.get_by_text("was dropped")).to_be_visible()


# While this transaction lasts, which is until the page closes, the database writes nothing.
STALL_THE_DATABASE = """() => new Promise((resolve) => {
    indexedDB.open("visprog").onsuccess = ({ target }) => {
        const store = target.result.transaction("kept", "readwrite").objectStore("kept");
        const again = () => (store.count().onsuccess = again);
        resolve(void again());
    };
})"""


def test_what_is_typed_outlives_a_reload_before_the_database_has_written(page, site, visit):
    visit(site)
    ask(page, "How many cups are there?")
    answered(page, "2")
    page.evaluate(STALL_THE_DATABASE)
    page.get_by_label("Program", exact=True).fill("count(find(")
    ask(page, "How many spoons are there?")  # it shows in the thread, and is not yet stored there
    page.reload()
    expect(page.get_by_label("Program", exact=True).first).to_have_value("count(find(")
    expect(page.locator("#question")).to_have_value("How many spoons are there?")
    later = page.context.new_page()
    later.goto(page.url)
    expect(later.locator("#question")).to_have_value("How many spoons are there?")


def test_a_value_that_is_being_typed_outlives_a_correction_that_ends_meanwhile(page, site, visit):
    visit(site)
    ask(page, "How many cups are there?")
    answered(page, "2")
    with site.busy():
        click(page, "Remove cup 1")
        page.get_by_label("Change step 2").click()
        page.get_by_label("New value").fill("1")
    answered(page, "1")
    page.keyboard.type("7\n")
    answered(page, "17")
    expect(page.get_by_label("New value")).to_be_hidden()


def test_text_is_only_data_and_a_phone_needs_no_sideways_scroll(page, serve, visit, tmp_path):
    markup = "<img src=x id=made>" + "w" * 80
    page.set_viewport_size({"width": 360, "height": 700})
    site = serve(backends={"vqa": ScriptedVQA({"What does it say?": markup})})
    visit(site, picture_file(tmp_path / f"{markup}.png"))
    ask(page, "What does it say?")
    answered(page, markup)
    expect(page.locator(".run .notice.unsure:visible")).to_contain_text("Fallback")
    ask(page, "Are there more cups than spoons?")
    answered(page, "yes")
    assert page.locator("#made").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_refusal_advises_no_flag(page, serve, visit):
    visit(serve(max_upload_mb=0.1))
    drop(page, "large.png", bytes(200_000))
    expect(page.locator("#images-error")).to_have_text(re.compile(r"over the limit.*Scale the image down\.$"))


def test_a_run_can_be_stopped(page, site, visit):
    visit(site)
    ask(page, "Count the cups slowly.")
    click(page, "Stop")
    expect(page.locator(".run [role=alert]").first).to_have_text("Stopped.")
    site.gate.set()
    ask(page, "How many spoons are there?")
    answered(page, "1")


def test_the_page_asks_for_the_token(page, serve, visit):
    visit(serve(token="a-token-for-these-tests"))
    for label, token in [("VISPROG_TOKEN", "mistaken"), ("That token is wrong", "a-token-for-these-tests")]:
        page.get_by_label(label).fill(token)
        page.keyboard.press("Enter")
    expect(page.locator("#images img")).to_be_visible()
    ask(page, "How many cups are there?")
    assert "cups" in downloaded(page, "Download report").read_text()


def test_the_api_page_lists_every_route_and_can_call_one(page, site, visit):
    visit(site)
    page.get_by_role("link", name="API").click()
    paths = list(site.http.get("/openapi.json").json()["paths"])
    expect(page.locator(".opblock-summary-path")).to_have_count(len(paths))
    page.set_viewport_size({"width": 360, "height": 700})
    route = page.locator(".opblock", has=page.locator('[data-path="/api/check"]'))
    route.locator(".opblock-summary-control").click()
    for name in ("Try it out", "Execute"):
        route.get_by_role("button", name=name).click()
    expect(route.locator(".live-responses-table")).to_contain_text("find(phrase=")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
