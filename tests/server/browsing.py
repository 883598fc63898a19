"""What a person does on the pages."""

import base64
from pathlib import Path

from playwright.sync_api import expect

from visprog import load_trace


def ask(page, question):
    expect(page.locator("#submit")).to_be_enabled()
    page.get_by_label("Question", exact=True).fill(question)
    page.keyboard.press("Enter")
    expect(page.locator(".run h2").last).to_have_text(question)


def answered(page, text):
    expect(page.locator(".run").last.locator(".answer")).to_have_text(text)


def click(page, name):
    page.get_by_role("button", name=name).last.click()


def downloaded(page, name):
    with page.expect_download() as download:
        click(page, name)
    return Path(download.value.path())


def boxes(page):
    return [item.box for item in load_trace(downloaded(page, "Download trace")).steps[0].output.items]


def drop(page, name, content):
    script = """([name, data]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    page.evaluate(script, [name, base64.b64encode(content).decode()])


def on_screen(figure, *points):
    """Where points of the picture are, once it is in view."""
    figure.evaluate("node => node.scrollIntoView({block: 'center'})")
    script = """(node, points) => points.map(([x, y]) =>
        new DOMPoint(x, y).matrixTransform(node.querySelector(".picture").getScreenCTM()).toJSON())"""
    return [(point["x"], point["y"]) for point in figure.evaluate(script, [list(each) for each in points])]


def drag(page, figure, start, end):
    for point, action in zip(on_screen(figure, start, end), (page.mouse.down, page.mouse.up), strict=True):
        page.mouse.move(*point, steps=4)
        action()


def touch(page, figure, *fingers):
    """Move each finger from one point of the picture to another."""
    ends, device = [on_screen(figure, *finger) for finger in fingers], page.context.new_cdp_session(page)
    for n, kind in enumerate(["touchStart", *["touchMove"] * 4]):
        points = [{"x": x0 + (x1 - x0) * n / 4, "y": y0 + (y1 - y0) * n / 4} for (x0, y0), (x1, y1) in ends]
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def set_value(page, name, value):
    page.get_by_label(f"Change {name}").last.click()
    page.get_by_label(f"New value of {name}").last.fill(value)
    page.keyboard.press("Enter")
