"""The report of an edit holds nothing that the edit covered."""

import base64
import io
import re

import numpy as np
import PIL.Image
import pytest

from scripted import PALETTE, ScriptedVQA, picture, scripted_engine
from visprog import Box, Context, Image, Objects, Reading, load_trace, module
from visprog.cli import main
from visprog.report.marks import marked_picture


@module
def worded(objects: Objects, context: Context) -> Objects:
    """The same objects, after reading them."""
    context.words(objects.image, [Reading(text="555-0199", box=Box(10, 20, 50, 60), score=0.9)])
    context.tabulate("Read", [{"text": "555-0199"}])
    return objects


def shows_a_cup(data):
    pixels = np.asarray(PIL.Image.open(io.BytesIO(data)).convert("RGB")).astype(int)
    return (np.abs(pixels - PALETTE["cup"]).max(-1) < 25).sum() > 20


def leaks(html):
    return any(shows_a_cup(base64.b64decode(data)) for data in re.findall(r'base64,([^"]+)"', html))


@pytest.mark.parametrize(
    ("program", "photos"),
    [
        ('black_out(worded(find("cup")))', 1),
        ('black_out(find("cup"), blur(find("spoon")))', 1),
        ('ask(black_out(find("cup")), "What is it?")', 1),
        ('cutout(find("spoon"))', 1),
        ('replace(find("cup"), "a vase")', 1),  # it fails, with no inpainter
        ('black_out(find("cup", left), left)', 2),
        ('[black_out(find("cup", i), i) for i in images]', 3),
    ],
)
def test_only_a_request_puts_the_originals_in(program, photos):
    result = scripted_engine(modules=[worded]).run(program, *[picture()] * photos)
    assert not leaks(result.report()) and "555-0199" not in result.report()
    assert not shows_a_cup(marked_picture(result.trace))
    assert leaks(result.report(originals=True))


def test_an_earlier_answer_in_the_thread_stays_out_too():
    programs = {
        "What number is it?": 'ask(image, "What number is it?")',
        "Black out the cups.": 'black_out(find("cup"))',
    }
    engine = scripted_engine(programs, vqa=ScriptedVQA({"What number is it?": "555-0199"}))
    edit = engine.ask("Black out the cups.", after=engine.ask("What number is it?", picture()))
    assert "555-0199" not in edit.report() and "555-0199" in edit.report(originals=True)


def test_the_report_command_takes_the_same_choice(tmp_path):
    trace, report = tmp_path / "trace.json", tmp_path / "report.html"
    scripted_engine().run('black_out(find("cup"))', Image(picture())).save_trace(trace, originals=True)
    for flags in ([], ["--originals"]):
        assert main(["report", str(trace), "-o", str(report), *flags]) == 0
        assert leaks(report.read_text()) == bool(flags)


class Ocr:
    def read(self, images):
        return [[Reading(text="José 555-123-4567", box=Box(10, 95, 190, 115), score=0.99)] for _ in images]


@pytest.mark.parametrize(
    ("program", "secret"),
    [
        ('black_out(find_word("555-123-4567"))', "4567"),
        ('black_out(find_word("José"))', "Jos"),
        ('black_out([t for t in find_text() if says(t, "José")])', "Jos"),
        ('black_out([t for t in find_text() if read(t) == "555-123-4567"])', "4567"),
        ('black_out(find_text()); [count(find_word(n)) for n in ["José"]]', "Jos"),
    ],
)
def test_the_words_that_a_request_has_hidden_are_masked_in_the_report(program, secret, tmp_path):
    request = "Black out JOSÉ" if secret == "Jos" else "Black out 555 123 4567"
    engine = scripted_engine({request: program, "Why?": "evidence"}, ocr=Ocr())
    result = engine.ask(request, picture())
    assert result.answer is not None and secret in result.report(originals=True)
    for html in (result.report(), engine.ask("Why?", after=result).report()):
        assert "Black out" in html and secret.lower() not in re.sub(r'base64,[^"]+', "", html).lower()
    result.save_trace(tmp_path / "trace.json")
    assert engine.restore(load_trace(tmp_path / "trace.json"), picture()).program == result.program


@pytest.mark.parametrize(
    ("asked", "program", "secret"),
    [
        ("Black out the phone number 555 123 4567", 'black_out(find_text("phone number"))', "4567"),
        ("Black out the cup, which is Okonkwo's", 'black_out(find("cup"))', "okonkwo"),
        ("Black out the cup marked kx-4471", 'black_out(find("cup"))', "4471"),
        ("Black out all text, such as josé", "black_out(find_text())", "josé"),
        ("Black out the cup that Rose holds", 'black_out(find("cup"))', "rose holds"),
    ],
)
def test_so_is_a_secret_that_only_the_request_spells(asked, program, secret):
    result = scripted_engine({asked: program}, ocr=Ocr()).ask(asked, picture())
    html = re.sub(r'base64,[^"]+', "", result.report())
    assert "Black out" in html and secret not in html.lower()
    assert secret in result.report(originals=True).lower()


@pytest.mark.parametrize("asked", ["Please hide every cup for me.", "Can you anonymise the cups? Thanks"])
def test_a_request_in_everyday_words_stays_whole(asked):
    assert asked in scripted_engine({asked: 'blur(find("cup"))'}).ask(asked, picture()).report()
