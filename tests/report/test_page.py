"""The report in Chromium."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from scripted import ScriptedDetector, picture, scripted_engine
from visprog import Box, Context, Correction, Image, Reading, module

pytestmark = pytest.mark.browser

PROGRAM = 'count(left_of(find("cup"), find("spoon"))) == 2'
MARKUP = "</style></script></title><img src=x onerror=window.ran=1><b id=injected>&amp;"


@module
def echo(image: Image, words: str, context: Context) -> str:
    """<b id=injected>A summary</b>."""
    context.note(words)
    context.tabulate(words, [{words: words}, {"score": 0.25}])
    return words


def show(page, result, unfold=False):
    page.set_content(result.report())
    if unfold:
        page.evaluate("document.querySelectorAll('details').forEach((d) => { d.open = true })")
    return page


@pytest.fixture
def result():
    return scripted_engine(PROGRAM).ask("Are two cups left of the spoon?", picture(), votes=2)


def test_the_file_needs_nothing_else_and_breaks_no_policy(page, result, tmp_path):
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    html = result.report(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert not messages
    assert html.count("data:image/") == 1
    assert page.inner_text(".answer") == "yes"
    assert page.inner_text(".explanation") == "There are two cups to the left of the spoon."


def test_the_policy_stops_any_other_script(page, result):
    page.set_content(result.report().replace("</body>", "<script>window.ran = 1</script></body>"))
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("count", [0, 1, 25])
def test_the_count_equals_the_boxes_drawn(page, count):
    cups = [
        ("cup", (5 + 20 * (n % 9), 5 + 30 * (n // 9), 20 + 20 * (n % 9), 25 + 30 * (n // 9)))
        for n in range(count)
    ]
    show(page, scripted_engine().run('count(find("cup"))', picture(cups)))
    assert page.inner_text(".answer") == str(count)
    for place in (".evidence", "#step-1 .output", "#step-2 .argument"):
        assert page.locator(f"{place} .box:visible").count() == count


def test_a_box_lies_on_its_object(page, result):
    show(page, result)
    frame = page.locator("#step-2 .output .picture").bounding_box()
    box = page.locator("#step-2 .box").bounding_box()
    assert (box["x"] - frame["x"]) / frame["width"] == pytest.approx(130 / 200, abs=0.02)
    assert (box["y"] - frame["y"]) / frame["height"] == pytest.approx(70 / 120, abs=0.02)


@pytest.mark.parametrize("action", ["hover", "focus"])
def test_a_phrase_and_its_masks_light_each_other(page, result, action):
    show(page, result)
    getattr(page.locator(".explanation mark").first, action)()
    assert page.locator(".evidence .mark.lit .mask").count() == 2
    getattr(page.locator("#step-2 .crops .mark"), action)()
    assert page.locator(".explanation mark.lit").all_inner_texts() == ["the spoon"]
    colour = "(e) => getComputedStyle(e).getPropertyValue('--mark')"
    assert page.locator(".explanation mark.lit").evaluate(colour) == page.locator(".evidence g.lit").evaluate(
        colour
    )


def test_near_misses_and_sections_work_without_javascript(browser):
    result = scripted_engine().run('find("cup")', picture())
    found = result.trace.steps[0].output
    found.rejected = [found.items.pop()]
    with browser.new_context(java_script_enabled=False) as context:
        page = show(context.new_page(), result)
        assert page.locator("#step-1 .miss .box:visible").count() == 0
        page.check(".near-misses")
        assert page.locator("#step-1 .miss .box:visible").count() == 1
        page.click("#program summary")
        assert page.is_visible(".symbolic")


def test_a_graph_s_node_leads_to_its_step(page, result):
    show(page, result)
    page.click("#steps > summary")
    page.click("#graphs > summary")
    assert page.locator(".scene-graph .relation text").all_text_contents() == ["left of", "left of"]
    page.locator(".data-flow .node", has_text="left_of").click()
    assert page.evaluate("document.activeElement.id") == "step-4"
    assert page.is_visible("#step-4")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_a_phone_in_either_scheme(page, result, scheme):
    result.trace.question = "x" * 300
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme=scheme)
    show(page, result, unfold=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red > 128) == (scheme == "light")


def test_text_from_users_files_and_models_stays_text(page):
    engine = scripted_engine(MARKUP, f'echo(image, "{MARKUP}")', modules=[echo])
    show(page, engine.ask(f"What is {MARKUP}?", Image(picture(), MARKUP)), unfold=True)
    assert page.locator("#injected, img").count() == 0
    for place in ("h1", ".answer", ".explanation", "#step-1 caption", "#step-1 td", "#planning pre"):
        assert MARKUP in page.locator(place).first.inner_text()


def test_votes_attempts_models_and_heat_maps_are_shown(page):
    engine = scripted_engine("nonsense(", 'ask(image, "Is there a cup?")')
    show(page, engine.ask("Is there a cup?", picture(), votes=3).illustrate(heat_maps=True), unfold=True)
    assert page.locator("#votes li").count() == 3
    assert page.locator("#planning .badge").all_inner_texts() == ["refused", "valid"]
    assert "ScriptedVQA" in page.inner_text("#models")
    assert page.locator("#heat-maps .cell").count() == 28
    assert page.inner_text("#heat-maps .level4").startswith("cup?")


def test_failed_and_skipped_steps_are_shown(page):
    show(page, scripted_engine().run('side(find("dog"))', picture()))
    assert page.inner_text(".answer") == "No answer"
    assert page.locator(".step .badge").all_inner_texts() == ["failed", "not reached"]


def test_the_top_tells_of_corrections_and_of_notes_on_the_picture(page):
    result = scripted_engine().run(
        'count(find("cup"))', Image(picture(), "a.gif", ("Only the first frame is used.",))
    )
    wrong = result.trace.steps[0].output.items[0].id
    drawn = [(120, 10, 150, 40), (160, 10, 190, 40)]
    show(page, result.rerun({"OBJECTS0": Correction(remove=[wrong], add=drawn)}))
    assert page.inner_text(".explanation").endswith("A person drew two boxes and removed one box.")
    assert page.locator(".top .notice").all_inner_texts() == [
        "a.gif: Only the first frame is used.",
    ]
    assert page.inner_text(".outcome .badge") == "was 2"
    assert sorted(page.locator(".evidence .labels span").all_inner_texts()) == [
        f"cup {n}" for n in (1, 2, 3, 4)
    ]
    assert page.locator(".evidence .labels .removed").inner_text() == "cup 1"


def test_an_edit_is_followed_by_its_original_only_on_request(page):
    page.set_content(scripted_engine().run('blur(find("cup"))', picture()).report(originals=True))
    assert page.locator(".top figcaption b").all_inner_texts() == ["Result", "Before"]


def test_the_viewer_zooms_pans_and_keeps_labels_off_small_boxes(page):
    cups = [
        ("cup", (8 + 16 * (n % 12), 8 + 16 * (n // 12), 15 + 16 * (n % 12), 15 + 16 * (n // 12)))
        for n in range(24)
    ]
    page.set_viewport_size({"width": 1280, "height": 1000})  # a picture with room beside it stays centred
    show(page, scripted_engine().run('count(find("cup"))', picture(cups)))
    figure, labels = page.locator(".evidence .figure"), page.locator(".evidence .labels span:visible")
    rectangles = "nodes => nodes.map((node) => node.getBoundingClientRect().toJSON())"
    boxes = figure.locator(".box").evaluate_all(rectangles)
    assert figure.bounding_box()["width"] > 800 and labels.count() == 24
    for a, b in itertools.product(labels.evaluate_all(rectangles), boxes):
        assert (
            min(
                a["right"] - b["left"], b["right"] - a["left"], a["bottom"] - b["top"], b["bottom"] - a["top"]
            )
            < 1
        )

    def view():
        return [float(n) for n in figure.locator(".picture").get_attribute("viewBox").split()]

    page.mouse.move(boxes[0]["x"], boxes[0]["y"])
    page.mouse.wheel(0, -120)
    expect(figure).to_contain_class("zoomed", timeout=60_000)
    assert figure.locator(".box").first.bounding_box()["x"] == pytest.approx(boxes[0]["x"], abs=2)
    before = view()
    figure.press("+")
    figure.press("ArrowDown")
    assert view()[1] > before[1] and view()[2] == pytest.approx(before[2] / 1.5)
    figure.press("0")
    figure.press("f")
    assert view() == [0, 0, 200, 120] and figure.bounding_box()["width"] == 1280
    figure.press("h")
    assert labels.count() == figure.locator(".box:visible").count() == 0


def test_why_shows_what_was_left_out_on_the_photo(page):
    engine = scripted_engine('count(where(find("spoon"), "Is it red?"))', "evidence")
    show(page, engine.ask("Why?", after=engine.ask("How many spoons are red?", picture())))
    assert page.inner_text(".answer") == "0" and "left out one" in page.inner_text(".why")
    assert page.locator(".evidence .dropped .box:visible").count() == 1


def test_code_and_step_names_are_hidden_until_unfolded(page, result):
    assert "OBJECTS" not in show(page, result).inner_text("main")
    page.click("#step-1 .code summary")
    assert "OBJECTS0" in page.inner_text("#step-1")


def test_one_object_shows_one_probability(page):
    engine = scripted_engine(detector=ScriptedDetector(0.9))
    show(page, engine.run('side(where(find("spoon"), "Is it blue?"))', picture()), unfold=True)
    titles = page.locator(".mark title, .crops > *").all_text_contents()
    assert len(titles) > 4 and len(set(re.findall(r"\d+%", " ".join(titles)))) == 1


def test_a_record_is_a_table(page):
    show(page, scripted_engine().run('{"cups": count(find("cup")), "dog": side(find("dog"))}', picture()))
    assert page.locator(".answer th").all_inner_texts() == ["cups", "dog"]
    assert page.locator(".answer th + td").all_inner_texts() == ["2", "not found"]


def test_a_list_is_one_step_with_a_crop_beside_each_value(page):
    show(page, scripted_engine().run('[query("color", x) for x in find("cup") | find("spoon")]', picture()))
    assert page.locator(".step").count() == 4
    assert sorted(page.locator("#step-4 .rounds tr:has(.picture) b").all_inner_texts()) == [
        "blue",
        "red",
        "red",
    ]
    page.locator(".top .rounds tr", has_text="blue").hover()
    assert page.locator(".evidence .mark.lit title").text_content().startswith("spoon")


def test_a_record_of_lists_is_a_row_for_each_object(page):
    program = '{"color": [query("color", x) for x in find("cup")], "wide": [width(x) for x in find("cup")]}'
    show(page, scripted_engine().run(program, picture()))
    rows = page.locator(".answer tr:has(.picture)").all_inner_texts()
    assert [row.split() for row in rows] == [["cup", "1", "red", "40"], ["cup", "2", "red", "30"]]


def test_chosen_images_come_first_and_many_fit_a_phone(page):
    photos = [picture([]), picture([]), picture(), picture([])]
    page.set_viewport_size({"width": 360, "height": 700})
    show(page, scripted_engine().run('[i for i in images if exists(find("cup", i))]', *photos), unfold=True)
    assert page.locator(".top figcaption b").all_inner_texts()[:2] == ["Third image, chosen", "First image"]
    assert page.locator(".result .box:visible").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_follow_up_shows_the_question_before_it(page):
    engine = scripted_engine('count(find("cup"))', "count(those)")
    show(page, engine.ask("How many of those?", after=engine.ask("How many cups?", picture())))
    assert page.inner_text("#earlier").split()[1:] == ["How", "many", "cups?", "2"]


def test_words_that_were_read_are_marked(page):
    @module(kind="reading")
    def sign(image: Image, context: Context) -> str:
        context.words(image, [Reading(text="STOP", box=Box(20, 20, 80, 40), score=0.9)])
        return "STOP"

    show(page, scripted_engine(modules=[sign]).run("sign(image)", picture()))
    assert [title.split(",")[0] for title in page.locator(".mark title").all_text_contents()] == ["STOP"] * 2
    assert page.locator(".labels span").count() == 0  # which would cover the words around it
