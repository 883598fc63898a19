"""The review page, in Chromium, on scripted back ends."""

import pytest
from colour_features import SIZE, ColourFeatures, scatter
from playwright.sync_api import expect
from server.browsing import answered, click, drag

from scripted import picture_file, scripted_engine
from visprog import Correction
from visprog.audit import Audit
from visprog.batch import Folder, Review, run_batch
from visprog.teaching import finder, network, views

pytestmark = pytest.mark.browser


def at_item(page, name, answer):
    expect(page.locator(".run h2")).to_have_text(name)
    answered(page, answer)


def test_items_are_corrected_accepted_and_taken_back_across_a_reload_and_a_restart(page, serve, visit, batch):
    site = serve(folders=[batch.parent])
    visit(site)
    page.get_by_role("link", name="Review a batch").click()
    at_item(page, "3.png", "3")
    with page.expect_event("dialog") as asked, site.busy():
        page.once("dialog", lambda dialog: dialog.dismiss())
        click(page, "Remove cup 1")
        click(page, "Next item")  # it waits for the correction, and asks before dropping it
    assert "unsaved" in asked.value.message
    at_item(page, "3.png", "2")
    serve(folders=[batch.parent], port=site.stop())
    click(page, "Save to batch")
    expect(page.locator("#tally")).to_have_text("1 of 4 items reviewed, 1 corrected.")
    assert Folder(batch).row("3.png")["answer"] == "2"
    page.keyboard.press("n")
    at_item(page, "2.png", "2")
    page.keyboard.press("a")
    at_item(page, "1.png", "1")
    assert Folder(batch).row("2.png")["accepted"]

    Review(batch).accept("1.png")  # by someone else
    click(page, "Remove cup 1")
    page.keyboard.press("s")
    expect(page.locator(".run [role=alert]").first).to_contain_text("someone else")
    click(page, "Open it again")
    expect(page.get_by_role("button", name="Withdraw")).to_be_visible()
    page.go_back()
    at_item(page, "2.png", "2")
    page.go_back()
    page.reload()
    at_item(page, "3.png", "2")
    click(page, "Take back")
    at_item(page, "3.png", "3")
    expect(page.locator("#tally")).to_have_text("2 of 4 items reviewed, 0 corrected.")

    click(page, "Audit a random sample")
    expect(page.locator("#items .badge")).to_have_text(["no truth"] * 4)
    for drawn in Audit(batch).sample():
        expect(page.locator(".run h2")).to_have_text(drawn.id)
        page.get_by_label("Its true answer").fill("5")
        page.keyboard.press("Enter")
    expect(page.locator("#audit")).to_contain_text("4 of 4")
    expect(page.locator(".estimate")).to_have_text(Audit(batch).estimate().sentence)
    assert Audit(batch).estimate().estimate == 20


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
    page.get_by_role("link", name="Review a batch").click()
    page.locator("#items").get_by_title("2.png").click()
    at_item(page, "2.png", "1")
    drag(page, page.locator(".figure"), lanterns["2.png"][0][:2], lanterns["2.png"][0][2:], SIZE)
    answered(page, "2")
    click(page, "More like these")
    click(page, "Add 2 suggestions")
    answered(page, "4")
    click(page, "Save to batch")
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
