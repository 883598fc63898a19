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


def drag(page, figure, start, end, size=(200, 120)):
    figure.evaluate("node => node.scrollIntoView({block: 'center'})")
    frame = figure.bounding_box()
    for (x, y), action in [(start, page.mouse.down), (end, page.mouse.up)]:
        page.mouse.move(
            frame["x"] + frame["width"] * x / size[0], frame["y"] + frame["height"] * y / size[1], steps=4
        )
        action()


def set_value(page, name, value):
    click(page, f"Change {name}")
    page.get_by_label(f"New value of {name}").last.fill(value)
    page.keyboard.press("Enter")
