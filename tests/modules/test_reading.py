import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest

from scripted import ScriptedVQA, picture, scripted_engine
from visprog import Box, Engine, Reading
from visprog.trace import typed_value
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


def sheet(text, degrees=0):
    """A reader that sees these rows, in which a bar parts two columns, turned about the picture's middle."""
    turn, lines = np.exp(1j * np.radians(degrees)), []
    for n, row in enumerate(text.splitlines()):
        for column, cell in enumerate(row.split("|")):
            x, y, width = 330 * column - 220, 20 * n - 100, 8 * len(cell)
            points = (np.array([0, width, width + 14j, 14j]) + complex(x, y)) * turn + (300 + 300j)
            corners = np.column_stack([points.real, points.imag])
            box = Box(*corners.min(0), *corners.max(0))
            lines.append(Reading("" if "?" in cell else cell, box, 0.99, tuple(corners.ravel())))

    class Reader:
        def read(self, images):
            return [lines[::-1] for _ in images]

    return Reader()


PAPER = np.random.default_rng(0).integers(100, 255, (600, 600, 3), np.uint8)
BILL = """Corner Shop
Tel 020 7946 0018|14/03/2024
Bread|2.10
Cheese|6.25
Subtotal|8.35
Tax|0.50
Total|8.85
Cash|20.00
Change|11.15"""


def on(text, program, said=None, degrees=0):
    return scripted_engine(ocr=sheet(text, degrees), vqa=Answering(said)).run(program, PAPER)


@pytest.mark.parametrize("degrees", [0, 5, -12, 90, 180, 250])
def test_rows_follow_the_text_however_it_lies(degrees):
    assert on(BILL, "read(image)", degrees=degrees).answer == BILL.replace("|", " ").replace("\n", " ")


@pytest.mark.parametrize(
    ("written", "said", "value"),
    [
        ("-22.50", "22.50", -22.5),
        ("(22.50)", "22.50", -22.5),
        ("22.50-", "22.50", -22.5),
        ("RM 4.40", "4.40", 4.4),
        ("1.234,50", "1.234,50", 1234.5),
        ("1 234.50", "1 234.50", 1234.5),
        (".5 mg", "5 mg", 0.5),
    ],
)
def test_an_amount_is_answered_as_printed_and_has_its_value(written, said, value):
    result = on(f"Corner Shop\nTotal|{written}", 'read_off(image, "What is the total?")', {said: 0.9})
    assert (result.answer, result.value, typed_value(result.trace)) == (written, value, value)


@pytest.mark.parametrize(
    "said", [{"8.35 0.50": 0.6}, {"20.00": 0.4, "8.85": 0.1}, {"8.35": 0.4, "8.85": 0.3}]
)
def test_the_label_and_the_arithmetic_outweigh_a_wavering_model(said):
    result = on(BILL, 'read_off(image, "What is the final total?")', said)
    words = result.trace.steps[0].words
    assert result.answer == "8.85" and [word.text for word in words if word.used] == ["8.85"]
    assert sum(word.runner_up for word in words) == 1


@pytest.mark.parametrize(
    ("question", "asked"),
    [
        ("What is the total on this receipt?", False),
        ("What is the date?", False),
        ("In which currency is the total?", True),
        ("Is there a total?", True),
    ],
)
def test_the_model_is_spared_only_when_a_label_accounts_for_the_whole_question(question, asked):
    assert ("vlm" in on(BILL, f'read_off(image, "{question}")', {"no": 0.9}).trace.steps[0].roles) == asked


def test_two_values_that_are_not_on_the_page_are_unsure():
    assert on("Corner Shop", 'read_off(image, "How much?")', {"4.15 0.25": 0.9}).status == "unsure"


@pytest.mark.parametrize(
    ("more", "value", "open_to_doubt"),
    [
        ("", "2018-05-04", True),
        ("\nReturn by|04/19/2018", "2018-04-05", False),
        ("\nPrinted 5 April 2018", "2018-04-05", False),
    ],
)
def test_a_date_says_when_its_day_and_month_could_be_swapped(more, value, open_to_doubt):
    result = on(
        "Date|04/05/2018 18:10" + more, 'read_off(image, "What is the date?")', {"04/05/2018 18:10": 0.9}
    )
    assert (result.answer, result.value) == ("04/05/2018", value)
    assert any("day or the month" in note for note in result.trace.steps[0].caveats) == open_to_doubt


DATE, TOTAL = 'read_off(image, "What is the date?")', 'read_off(image, "What is the total?")'


@pytest.mark.parametrize(
    ("program", "value"),
    [
        (f'{DATE} < "1 April 2024"', True),
        (f'{DATE} == "2024-03-14"', True),
        (f'{DATE} - "2024-03-01"', 13),
        (f'max([{DATE}, "2024-01-01"])', "2024-03-14"),
        (f"{TOTAL} + 2.2", 1103.3),
        (f"{TOTAL} == 1101.1", True),
        (f"sum([{TOTAL}, {TOTAL}, {TOTAL}])", 3303.3),
        (f'{{"date": {DATE}, "total": {TOTAL}}}', {"date": "2024-03-14", "total": 1101.1}),
    ],
)
def test_programs_compare_and_add_what_was_read(program, value):
    vqa = ScriptedVQA()
    vqa._answer = lambda _, question: {"14/03/2024" if question.endswith("date?") else "1.101,10": 0.9}
    result = scripted_engine(ocr=sheet("Date|14/03/2024\nTotal|1.101,10 €"), vqa=vqa).run(program, PAPER)
    assert result.value == typed_value(result.trace) == value, result.error


def test_a_comparison_that_turns_on_the_order_of_day_and_month_is_not_sure():
    result = on("Date|04/05/2018", f'{DATE} > "2018-04-20"', {"04/05/2018": 0.9})
    assert result.trace.steps[-1].probability <= 0.5


def test_a_persons_value_is_typed_too():
    result = on(BILL, f"{TOTAL}", {"8.85": 0.9})
    assert result.rerun({result.trace.steps[0].name: "(RM 4.40)"}).value == -4.4


@pytest.mark.parametrize(
    ("text", "words", "found"),
    [
        ("WARRANTY: two years", "warranty", True),
        ("Warranly lasts", "warranty", True),
        ("T0TAL", "total", True),
        ("Café open", "cafe", True),
        ("keep this side\nup please", "side up", True),
        ("TAXINVOICE", "tax invoice", True),
        ("保修期两年", "保修", True),
        ("category", "cat", False),
        ("house", "horse", False),
        ("Order 1234568", "1234567", False),
    ],
)
def test_says_tolerates_a_misread_letter_but_not_another_word(text, words, found):
    assert on(text, f'says(image, "{words}")').value is found


CARD = """Call +44 20 7946 0018|ann@example.org
(555) 010-2368 or 555.010.2369
Card 4111 1111 1111 1111|12.50 13.75 14.00
Name: Ann Lee|2024-03-14 18:10"""


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("phone numbers", ["+44 20 7946 0018", "(555) 010-2368", "555.010.2369"]),
        ("email address", ["ann@example.org"]),
        ("card number", ["4111 1111 1111 1111"]),
        ("price", ["12.50", "13.75", "14.00"]),
        ("date", ["2024-03-14"]),
        ("name", ["Ann Lee"]),
    ],
)
def test_text_is_found_by_its_kind(kind, texts):
    result = on(CARD, f'[read(x) for x in find_text("{kind}")]', {"ann lee": 0.9}, degrees=8)
    assert sorted(result.answer.split(", ")) == sorted(texts)


def test_a_bar_covers_its_words_along_their_slant_and_no_others():
    result = on(BILL, 'black_out(find_text("phone number"))', degrees=20)
    black = (result.image.array == 0).all(-1)
    for word in result.trace.steps[0].words:
        x, y = map(round, Box(*word.box).center)
        assert black[y, x] == (word.text in ("020", "7946", "0018"))
    assert not result.trace.doubts and "7946" not in result.explanation + "".join(result.notes)


def test_a_few_words_can_be_spared_out_of_a_line():
    result = on("Paid on 14/03/2024 by Ann", 'black_out(find_text() - find_text("date"))')
    for word in result.trace.steps[0].words:
        x, y = map(round, Box(*word.box).center)
        assert result.image.array[y, x].any() == (word.text == "14/03/2024")


@pytest.mark.parametrize("program", ["read(image)", 'says(image, "exit")', TOTAL])
def test_writing_that_cannot_be_read_is_told_apart_from_none(program):
    result = on("????\n????\n????", program)
    assert result.status == "unsure" and "script that the reader lacks" in result.error


def test_writing_that_cannot_be_read_is_hidden_as_text_and_is_a_doubt_as_anything_else():
    assert on("????\nExit", "count(find_text())").answer == "2"
    assert [d.reason for d in on("????\nExit", 'blur(find_word("Ann"))').trace.doubts] == [
        "Some writing could not be read."
    ]


def roll(rows, size=26):
    page = PIL.Image.new("RGB", (420, 40 * len(rows) + 40), "white")
    for n, (item, price) in enumerate(rows):
        PIL.ImageDraw.Draw(page).text((20, 20 + 40 * n), item, "black", font_size=size)
        PIL.ImageDraw.Draw(page).text((400, 20 + 40 * n), price, "black", anchor="ra", font_size=size)
    return page


ROWS = [("BREAD", "2.10"), ("REFUND", "-4.50"), ("TOTAL", "-2.40")]


@pytest.mark.models
@pytest.mark.parametrize(("rows", "degrees"), [(ROWS, 6), (ROWS, 90), (ROWS, 185), (ROWS * 7, 0)])
def test_the_reader_keeps_each_price_beside_its_item_and_joins_its_pieces(rows, degrees):
    page = roll(rows).rotate(degrees, PIL.Image.Resampling.BICUBIC, True, fillcolor="white")
    result = scripted_engine(settings={"cache": False, "options": {"ocr": {"size": 420}}}).run(
        "read(image)", page
    )
    assert result.answer == " ".join(map(" ".join, rows)), result.error


@pytest.mark.models
@pytest.mark.parametrize("edit", ["blur", "pixelate"])
def test_hidden_text_cannot_be_read_again(edit):
    result = scripted_engine(settings={"cache": False}).run(f"read({edit}(find_text()))", roll(ROWS))
    assert not result.answer and result.status != "error"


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


@pytest.mark.parametrize(("asked", "sure"), [("fare", True), ("discount", False)])
def test_an_amount_with_another_label_is_no_sure_answer(asked, sure):
    engine = scripted_engine(ocr=Ticket(), vlm=Answering({"$14.50": 0.95}))
    result = engine.run(f'read_off(image, "What is the {asked}?")', picture())
    assert (result.answer, result.status) == ("$14.50", "ok" if sure else "unsure")
    assert any("labelled “Fare”" in note for note in result.notes) != sure


@pytest.mark.parametrize(
    ("rows", "total"),
    [
        ("Total|33.92; Rounding|-0.02; |33.90; Cash|50.00; Change|16.10", "33.90"),
        ("Total|33.92; Rounding|0.02; Amount payable|33.90; Visa|33.90", "33.90"),
        ("Total|33.92; Discount|3.92; Grand total|30.00; Visa|30.00", "30.00"),
        ("Total|33.92; Service 10%|3.39; Tax|2.24; Grand total|39.55", "39.55"),
        ("Total|33.92; Tip|5.00; Total|38.92", "38.92"),
        ("Total amount|33.92; Total paid|50.00; Total change|16.08", "33.92"),
        ("Amount due|33.92; Cash|50.00; Change|16.08; Total savings|4.10", "33.92"),
        ("Total incl. VAT|33.92; Visa|33.92; VAT summary; Total|32.00; Tax|1.92", "33.92"),
        ("Sub total|33.92; Tax|2.04; Balance|35.96; Cash|40.00; Change|4.04", "35.96"),
        ("Total 2 items|33.92; Total tax|1.92; Visa|33.92", "33.92"),
        ("Total|33.92; Voucher|10.00; Balance due|23.92", "33.92"),
    ],
)
def test_the_total_is_the_last_one_whatever_it_is_called(rows, total):
    bill = "Shop\nTea|12.40\nCake|21.52\n" + rows.replace("; ", "\n")
    assert on(bill, TOTAL, {"33.92": 0.4}).answer == total


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("for Dan; PAPER HOUSE; 27, Mill Road; Leeds LS1 4AB", "PAPER HOUSE"),
        ("TAX INVOICE; Oak & Ash; 12 High Street; Leeds LS1 4AB", "Oak & Ash"),
        ("24 QUICK MART LTD (519537-X); 4 High Street", "24 QUICK MART LTD"),
        ("NORTHERN STAR BOOK; CO. (M) SDN BHD; (113825-W)", "NORTHERN STAR BOOK CO. (M) SDN BHD"),
        ("EASTERN HARDWARE AND; TOOLS LTD; 5 Dock Road", "EASTERN HARDWARE AND TOOLS LTD"),
        ("PIZZA TOWN; MARLOW FOODS LTD; Reg 419060", "MARLOW FOODS LTD"),
        ("Welcome to Green Grocer; 1200 Main St", "Green Grocer"),
    ],
)
def test_the_company_is_the_whole_name_over_the_particulars(heading, name):
    result = on(
        heading.replace("; ", "\n") + "\nTea|2.00", 'read_off(image, "Who is the seller?")', {"tea": 0.1}
    )
    assert result.answer == name


LETTER = (
    "Oak & Ash\n12 High Street\nLittle Wenlock\nLeeds LS1 4AB\nTel: 0113 496 0018\nA Short Walk\nin the Hills"
)


@pytest.mark.parametrize(
    ("question", "said", "answer"),
    [
        ("What is the address?", "12 high street", "12 High Street Little Wenlock Leeds LS1 4AB"),
        ("What is the title?", "a short walk in the hills", "A Short Walk in the Hills"),
    ],
)
def test_an_answer_runs_over_several_rows_and_all_its_words_are_marked(question, said, answer):
    result = on(LETTER, f'read_off(image, "{question}")', {said: 0.9})
    assert result.answer == " ".join(word.text for word in result.trace.steps[0].words if word.used) == answer


@pytest.mark.parametrize(("sureness", "answer"), [(0.02, "8:00"), (0.9, "12:52")])
def test_the_vqa_model_answers_when_nothing_that_was_read_convinces(sureness, answer):
    engine = scripted_engine(ocr=Lines(), vlm=Answering({"12:52": sureness}), vqa=Answering({"8:00": 0.3}))
    result = engine.run('read_off(image, "What time is it?")', picture())
    assert result.answer == answer
    assert any("VQA model's" in note for note in result.notes) == (answer == "8:00")


def test_a_word_in_a_script_that_the_reader_lacks_is_never_surely_absent():
    assert on("MOCKBA", 'says(image, "Москва")').status == "unsure"
    assert on("MOCKBA", 'blur(find_word("Москва"))').trace.doubts
    assert on("Выход", 'says(image, "Москва")').value is False


@pytest.mark.parametrize("program", ["{} > {}", "{} + {}", "sum([{}, {}])", "max([{}, {}])"])
@pytest.mark.parametrize(("tare", "status"), [("5 kg", "unsure"), ("50 G", "ok"), ("50.5", "ok")])
def test_amounts_in_different_units_are_not_compared_or_added(program, tare, status):
    reads = (f'read_off(image, "What is the {label}?")' for label in ("weight", "tare"))
    assert on(f"Weight|900 g\nTare|{tare}", program.format(*reads), {"x": 0.1}).status == status


def test_several_readings_are_explained_in_one_breath():
    assert on(BILL, f'{{"date": {DATE}, "total": {TOTAL}}}', {"x": 0.1}).explanation == (
        "The text in the picture gives “14/03/2024” as the date, and “8.85” as the total."
    )


@pytest.mark.parametrize(
    ("question", "said", "answer"),
    [
        ("How much did I end up paying?", "6.25", "8.85"),
        ("What did the dairy cost?", "6.25", "6.25"),
        ("When did I pay?", "14/03/2024", "14/03/2024"),
    ],
)
def test_a_question_about_no_amount_in_particular_means_the_total(question, said, answer):
    result = on(BILL, f'read_off(image, "{question}")', {said: 0.6})
    assert result.answer == answer
    assert any("taken to ask for the total" in note for note in result.notes) == (answer == "8.85")


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("How heavy is it?", {"15g": 0.05}),
        ("Who is it for?", {"no": 0.2}),
        ("What is the date?", {"12:30": 0.99}),
        ("What is the total?", {"corner shop": 0.99}),
    ],
)
def test_a_guess_or_an_answer_of_the_wrong_form_is_unsure_until_a_person_corrects_it(question, said):
    result = on("Corner Shop\nOpen 12:30\nSweets 15G\nNuts 20G", f'read_off(image, "{question}")', said)
    assert result.status == "unsure" and result.answer and question in result.error
    assert result.rerun({result.trace.steps[0].name: "4.40"}).status == "ok"


@pytest.mark.parametrize(
    ("text", "told"),
    [("MOCKBA", True), ("PECTOPAH\nCaxap|45.00", True), ("Pharmacy", False), ("TAX\nMuseum of Art", False)],
)
def test_letters_that_all_have_cyrillic_twins_get_a_message(text, told):
    assert ("look-alikes" in on(text, "read(image)").explanation) == told


@pytest.mark.parametrize(
    ("row", "numbers"),
    [
        ("TEL:03-51221701,51313091 FAX:03-51215716", ["03-51221701", "51313091", "03-51215716"]),
        ("Tel.0113 496 0018/19", ["0113 496 0018/19"]),
        ("555-0134/555-0135", ["555-0134", "555-0135"]),
        ("Tel 12 34 56", ["12 34 56"]),
        ("Call 1-800-FLOWERS", ["1-800-FLOWERS"]),
        ("Oak Ltd (1135772-K) VAT No: 001531760640", []),
        ("9556641320027 17 Cocoa", []),
    ],
)
def test_every_phone_number_in_a_row_is_hidden_and_other_numbers_are_not(row, numbers):
    black = (on(row, 'black_out(find_text("phone number"))').image.array == 0).all(-1)
    line = sheet(row).read([None])[0][0]
    middles = ((round(line.box.x0 + 8 * n + 4), round(line.box.center[1])) for n in range(len(row)))
    hidden = "".join(letter for letter, (x, y) in zip(row, middles, strict=True) if black[y, x])
    assert all(number in hidden for number in numbers) and bool(hidden) == bool(numbers)


@pytest.mark.parametrize(("other", "status"), [("5 kg", "unsure"), ("50 g", "ok")])
def test_the_greatest_of_amounts_in_different_units_is_unsure(other, status):
    program = 'read(max(find_text("price"), key=lambda x: read(x)))'
    assert on(f"Flour|900 g\nSugar|{other}", program).status == status
