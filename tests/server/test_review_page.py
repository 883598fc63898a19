"""The review page, in Chromium, on scripted back ends."""

import zipfile

import pytest
from colour_features import SIZE, ColourFeatures, scatter
from playwright.sync_api import expect
from server.browsing import answered, click, drag

from scripted import TABLE, picture_file, scripted_engine
from visprog import Correction
from visprog.audit import Audit
from visprog.batch import Folder, Review, run_batch
from visprog.batch.output import gallery
from visprog.teaching import finder, network, views

pytestmark = pytest.mark.browser


def at_item(page, name, answer):
    expect(page.locator(".run h2")).to_have_text(name)
    answered(page, answer)


def test_items_are_corrected_accepted_and_taken_back_across_a_reload_and_a_restart(page, serve, visit, batch):
    site = serve(folders=[batch.parent])
    visit(site)
    page.get_by_role("link", name="Folders").click()
    at_item(page, "3.png", "3")
    with page.expect_event("dialog") as asked, site.busy():
        page.once("dialog", lambda dialog: dialog.dismiss())
        click(page, "Remove cup 1")
        click(page, "Next item")  # it waits for the correction, and asks before dropping it
    assert "unsaved" in asked.value.message
    at_item(page, "3.png", "2")
    serve(folders=[batch.parent], port=site.stop())
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#tally")).to_have_text("1 of 4 items reviewed, 1 corrected.")
    assert Folder(batch).row("3.png")["answer"] == "2"
    page.keyboard.press("n")
    at_item(page, "2.png", "2")
    page.keyboard.press("a")
    at_item(page, "1.png", "1")
    assert Folder(batch).row("2.png")["accepted"]
    expect(page.locator("#tally")).to_contain_text("2 of 4")  # after which nothing moves under the drag

    theirs, _ = Review(batch).open("1.png", site.engine)
    Review(batch).save("1.png", theirs.rerun({"OBJECTS0": Correction(add=[(150, 70, 190, 110)])}))
    drag(page, page.locator(".evidence .figure"), (80, 70), (120, 110))
    page.keyboard.press("s")
    expect(page.locator(".run [role=alert]").first).to_contain_text(
        "Your corrections are now added to theirs"
    )
    expect(page.locator("#tally")).to_have_text("3 of 4 items reviewed, 2 corrected.")
    page.keyboard.press("s")
    expect(page.locator(".headline")).to_contain_text("7")
    page.go_back()
    at_item(page, "2.png", "2")
    page.go_back()
    page.reload()
    at_item(page, "3.png", "2")
    click(page, "Take back")
    at_item(page, "3.png", "3")
    expect(page.locator("#tally")).to_have_text("2 of 4 items reviewed, 1 corrected.")
    click(page, "Put my corrections back")
    at_item(page, "3.png", "2")

    click(page, "Audit a random sample")
    expect(page.locator("#items .badge")).to_have_text(["no truth"] * 4)
    for drawn in Audit(batch).sample():
        expect(page.locator(".run h2")).to_have_text(drawn.id)
        page.get_by_label("Its true answer").fill("5")
        page.keyboard.press("Enter")
    expect(page.locator("#audit")).to_contain_text("4 of 4")
    expect(page.locator("#estimate strong")).to_have_text(Audit(batch).estimate().sentence)
    assert Audit(batch).estimate().estimate == 20


def test_more_like_these_puts_the_photos_that_show_one_next(page, serve, visit, tmp_path):
    scenes = {"a.png": ["cup", "dog"], "b.png": ["dog"], "c.png": ["dog", "cup"]}
    for n, (name, kinds) in enumerate(scenes.items()):
        picture_file(tmp_path / "photos" / name, scatter(kinds, n), SIZE)
    program = 'count(find("cup"))'
    run_batch(scripted_engine(), [tmp_path / "photos"], tmp_path / "out", program=program, progress=False)
    visit(serve(folders=[tmp_path]))
    page.get_by_role("link", name="Folders").click()
    page.locator("#items").get_by_title("a.png").click()
    at_item(page, "a.png", "1")
    click(page, "More like these")
    click(page, "More in other photos")
    expect(page.locator("#items button:has(.again) .name")).to_have_text(["c.png"])
    click(page, "Next item")
    at_item(page, "c.png", "1")


def test_more_like_these_and_learning_from_the_corrections(page, serve, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(finder, "STEPS", 250)  # flat colours take far less learning than photos do
    monkeypatch.setattr(views, "_VARIANTS", views._VARIANTS[:1])
    for name in ("_NEAR", "_BACKGROUND", "_MISTAKEN"):
        monkeypatch.setattr(network, name, getattr(network, name) // 8)
    # The scripted detector takes no lantern for a cup. The person does.
    scenes = {f"{n}.png": scatter(["cup", "dog"] + ["lantern"] * (1 + n % 3), n) for n in range(6)}
    lanterns = {name: [box for kind, box in things if kind == "lantern"] for name, things in scenes.items()}
    for name, things in scenes.items():
        picture_file(tmp_path / "photos" / name, things, SIZE)
    engine, out = scripted_engine(), tmp_path / "out"
    run_batch(engine, [tmp_path / "photos"], out, program='count(find("cup"))', progress=False)
    for name in ("0.png", "1.png", "3.png"):
        result, _ = Review(out).open(name, engine)
        Review(out).save(name, result.rerun({result.steps[0]["name"]: Correction(add=lanterns[name])}))

    visit(serve(folders=[tmp_path], backends={"features": ColourFeatures()}))
    page.get_by_role("link", name="Folders").click()
    page.locator("#items").get_by_title("2.png").click()
    at_item(page, "2.png", "1")
    drag(page, page.locator(".evidence .figure"), lanterns["2.png"][0][:2], lanterns["2.png"][0][2:])
    answered(page, "2")
    click(page, "More like these")
    click(page, "More in other photos")
    expect(page.locator(".run .notice.ok")).to_contain_text("5 other photos")
    click(page, "Add 2 suggestions")
    answered(page, "4")
    page.get_by_role("button", name="Save", exact=True).click()
    click(page, "Learn from my corrections")
    expect(page.locator(".changes li")).to_have_text(["4.png1 → 3", "5.png1 → 4"], timeout=120_000)
    page.locator(".changes").get_by_role("button", name="5.png").click()
    at_item(page, "5.png", "4")
    click(page, "Remove cup 1")  # a correction runs with what was learned, too
    answered(page, "3")
    click(page, "Undo")
    answered(page, "4")
    page.get_by_role("button", name="Undo learning").click()
    at_item(page, "5.png", "1")
    assert [row["answer"] for row in Folder(out).rows()] == ["2", "3", "4", "2", "1", "1"]


def start(page, question, button):
    page.get_by_label("Question, edit or what to find").fill(question)
    page.get_by_role("button", name=button, exact=True).click()


def linked(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return download.value.path()


def test_a_folder_is_asked_stopped_resumed_searched_and_exported_in_the_page(page, serve, visit, tmp_path):
    for n in range(4):
        picture_file(tmp_path / "photos" / f"{n}.png", TABLE[:n])
    site = serve(folders=[tmp_path / "photos"], token="a-token-for-these-tests")
    page.add_init_script("try { sessionStorage['visprog-token'] = 'a-token-for-these-tests' } catch {}")
    visit(site)
    page.get_by_role("link", name="Folders").click()
    start(page, "Count the cups slowly.", "Ask of each")
    assert site.holding.wait(60)
    with page.expect_response("**/stop"):
        click(page, "Stop")
    site.gate.set()
    expect(page.locator("#done")).to_contain_text("Stopped at 1 of 4 items")
    click(page, "Resume")
    expect(page.locator(".headline")).to_contain_text("5 in 4 photos")
    assert len(linked(page, "Table (CSV)").read_text().splitlines()) == 5
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Gallery").click()
    popup.value.get_by_title("3.png").click()
    expect(popup.value.frame_locator("#report iframe").locator(".answer")).to_have_text("2")
    assert popup.value.evaluate("origin") == "null"  # so a folder from elsewhere cannot use the API

    page.get_by_text("New job").click()
    start(page, "photos with a spoon", "Search")
    expect(page.locator("#items .name")).to_have_text(["3.png"])
    click(page, "List all items")
    expect(page.locator("#items .name")).to_have_count(4)
    page.get_by_text("New job").click()
    start(page, "Blur the cups.", "Ask of each")
    answered(page, "1 picture")
    assert "Audit" not in page.inner_text("#job") and "200x120" not in page.inner_text("#review-view")
    with zipfile.ZipFile(linked(page, "Export (ZIP)")) as archive:
        assert archive.namelist() == [f"{n}.png" for n in range(4)]


def test_200_items_are_paged_on_a_phone_and_audited_twice(page, serve, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "render_report", lambda _: "")  # most of an item's time
    photo = picture_file(tmp_path / "cup.png", [("cup", (2, 2, 12, 12))], (24, 16))
    (tmp_path / "list.csv").write_text("id,image\n" + "".join(f"{n:03},{photo.name}\n" for n in range(200)))
    out, program = tmp_path / "out", 'count(find("cup"))'
    run_batch(
        scripted_engine(), [tmp_path / "list.csv"], out, program=program, progress=False, pictures=False
    )
    audit = Audit(out)
    audit.draw(40)
    for drawn in audit.sample():
        audit.record(drawn.id, "1")
    page.set_viewport_size({"width": 390, "height": 760})
    visit(serve(folders=[tmp_path]))
    page.get_by_role("link", name="Folders").click()
    page.locator("#items").get_by_title("099").click()
    at_item(page, "099", "1")
    Review(out).accept("005")  # by someone else, which shifts the server's order
    click(page, "Next item")
    at_item(page, "100", "1")
    expect(page.locator(".evidence .figure")).to_be_in_viewport(ratio=0.9)
    expect(page.locator("#items .name")).to_have_count(200)
    click(page, "Draw 40 more")
    expect(page.locator("#audit")).to_contain_text("40 of 80")
    at_item(page, Audit(out).sample()[40].id, "1")
