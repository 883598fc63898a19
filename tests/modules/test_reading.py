import PIL.Image
import PIL.ImageDraw
import pytest

from scripted import ScriptedVQA, picture, scripted_engine
from visprog import Box, Engine, Reading
from visprog_modules.text.page import Page


class Lines:
    def __init__(self, *lines):
        self.lines, self.seen = lines, []

    def read(self, images):
        self.seen += images
        return [[Reading(line, Box(0, 0, 9, 9), 0.9) for line in self.lines] for _ in images]


def test_an_objects_lines_are_read_from_its_crop():
    ocr = Lines("BEST", "COOK")
    result = scripted_engine(ocr=ocr).run('read(find("spoon"))', picture())
    assert result.answer == "BEST COOK"
    assert 50 <= ocr.seen[0].width < 80


def test_no_text_is_an_empty_answer_with_a_note():
    result = scripted_engine(ocr=Lines()).run("read(image)", picture())
    assert (result.answer, result.notes) == ("", ["No text was found."])


def test_what_is_read_is_only_data():
    program = "TEXT=read(image)\nRESULT0=EVAL(expr=\"{TEXT} == 'yes'\")"
    assert scripted_engine(ocr=Lines("' or 1 or '")).run(program, picture()).answer == "no"


class Ticket:
    """Its columns are read one after the other, and lie a little askew."""

    def read(self, images):
        cells = [
            ("Blue Ferry Co. (North)", 0, 0),
            ("Date:04/11/2031", 0, 20),
            ("No. of adults", 0, 40),
            ("Fare", 0, 60),
            ("2", 150, 43),
            ("$14.50", 130, 62),
        ]
        return [
            [Reading(text, Box(x, y, x + 8 * len(text), y + 12), 0.9) for text, x, y in cells] for _ in images
        ]


class Answering(ScriptedVQA):
    def _answer(self, image, question):
        return self.answers


@pytest.mark.parametrize(
    ("said", "answer", "marked"),
    [
        ({"14.58": 0.9}, "$14.50", ["$14.50"]),
        ({"04/11/2031": 0.9}, "04/11/2031", ["04/11/2031"]),
        ({"blue fery co north": 0.9}, "Blue Ferry Co. (North)", ["Blue", "Ferry", "Co.", "(North)"]),
        ({"blue ferry": 0.9}, "Blue Ferry Co. (North)", ["Blue", "Ferry", "Co.", "(North)"]),
        ({"fare $14.50": 0.9}, "$14.50", ["$14.50"]),
        ({"sunday": 0.3, "2": 0.5}, "2", ["2"]),
        ({"no": 0.9}, "no", []),
        ({"sunday": 0.9}, "sunday", []),
    ],
)
def test_an_answer_becomes_the_words_that_were_read_and_they_are_marked(said, answer, marked):
    result = scripted_engine(ocr=Ticket(), vqa=Answering(said)).run('read_off(image, "What?")', picture())
    assert result.answer == answer
    assert [word.text for word in result.trace.steps[0].words if word.used] == marked
    assert any("not among the words" in note for note in result.notes) == (answer == "sunday")


def test_the_model_sees_each_value_beside_its_label_and_a_mark_lies_on_its_own_words():
    vqa = Answering({"04/11/2031": 0.9})
    result = scripted_engine(ocr=Ticket(), vqa=vqa).run('read_off(image, "When?")', picture())
    assert "No. of adults 2\nFare $14.50\n\nWhen?" in vqa.calls[0].question
    assert [tuple(word.box) for word in result.trace.steps[0].words if word.used] == [(40, 20, 120, 32)]


def test_of_a_long_text_the_rows_near_the_question_s_words_are_kept():
    texts = [
        "Heading",
        *["the usual small print"] * 200,
        "Deposit",
        "75.00",
        *["the usual small print"] * 200,
    ]
    page = Page([Reading(text, Box(0, 10 * n, 90, 10 * n + 8), 1.0) for n, text in enumerate(texts)])
    kept = page.excerpt("What is the deposit?", 400)
    assert kept.startswith("Heading") and "Deposit\n75.00" in kept and len(kept) < 450


def test_with_no_text_the_picture_is_asked_and_the_answer_says_so():
    result = scripted_engine(ocr=Lines()).run('read_off(image, "What is it?")', picture())
    assert result.answer == "cup" and "No text was found" in result.trace.steps[0].caveats[0]


@pytest.mark.parametrize("program", ["read(image)", 'read_off(image, "What?")'])
def test_a_lone_surrogate_in_the_text_can_be_stored_and_printed(program):
    result = scripted_engine(ocr=Lines("caf\udce9 9"), vqa=Answering({"caf 9": 0.9})).run(program, picture())
    assert result.answer == "caf? 9" and "caf? 9" in result.trace.model_dump_json()


@pytest.mark.models
def test_the_default_models_answer_from_a_sign():
    sign = PIL.Image.new("RGB", (420, 160), "white")
    PIL.ImageDraw.Draw(sign).text(
        (8, 8), "Museum tickets\nAdults $12.50\nChildren $4.00", "black", font_size=36
    )
    result = Engine(cache=False).run('read_off(image, "What is the price for children?")', sign)
    assert result.answer == "$4.00", result.error


@pytest.mark.models
@pytest.mark.parametrize(
    ("size", "text"),
    [((400, 160), "PLATFORM 9\nMind the gap"), ((130, 36), "EXIT 42"), ((1, 1), ""), ((3000, 8), "")],
)
def test_rapidocr_reads_lines_in_order(size, text):
    sign = PIL.Image.new("RGB", size, "white")
    PIL.ImageDraw.Draw(sign).text((8, 2), text, "black", font_size=28, spacing=24)
    result = scripted_engine(settings={"cache": False}).run("read(image)", sign)
    assert result.answer == " ".join(text.split()), result.error
