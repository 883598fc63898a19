import json

import pytest

from scripted import scripted_engine
from visprog import InputError
from visprog.planner import Example, append_example, read_examples

PAIRS = [("How many cups?", 'count(find("cup"))'), ("Any dogs?", 'x = find("dog")\nexists(x)')]
BLOCKS = "".join(f"Question: {question}\nProgram:\n{program}\n\n" for question, program in PAIRS)
ROWS = [{"Question": question, "program": program} for question, program in PAIRS]

# Laid out as VisProg's prompt files are: a list of strings, or one template.
LISTED = '''import random

CURATED_EXAMPLES=[
"""Statement: Just one picture has a kite.
Program:
ANSWER0=VQA(image=LEFT,question='Is there a kite?')
ANSWER1=VQA(image=RIGHT,question='Is there a kite?')
ANSWER2=EVAL(expr='{ANSWER0} xor {ANSWER1}')
FINAL_ANSWER=RESULT(var=ANSWER2)
""",
"""Question: How many kites fly?
Program:
BOX0=LOC(image=IMAGE,object='kite')
ANSWER0=COUNT(box=BOX0)
FINAL_RESULT=RESULT(var=ANSWER0)"""
]

def create_prompt(inputs):
    return "".join(CURATED_EXAMPLES) + "\\nQuestion: {question}\\nProgram:".format(**inputs)
'''
TEMPLATE = '''PROMPT = """Write a program.

Instruction: Count the kites
Program:
BOX0=LOC(image=IMAGE,object='kite')
FINAL_RESULT=COUNT(box=BOX0)

Instruction: {instruction}
Program:
"""
'''


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "examples.txt").write_bytes(text.encode(encoding))
        return tmp_path / "examples.txt"

    return write


def pairs(examples):
    return [(example.question, example.program) for example in examples]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (BLOCKS, "utf-8-sig"),
        (BLOCKS.replace("\n", "\r\n"), "utf-16"),
        ("My examples\n\n# a comment\n" + BLOCKS.replace("Question:", "  QUESTION :"), "utf-8"),
        (BLOCKS.replace("Program:\n", "program: "), "utf-8"),
        (BLOCKS.replace("Program:\n", ""), "utf-8"),
        (json.dumps(ROWS, indent=1), "utf-8"),
        ("\n\n".join(map(json.dumps, ROWS)), "utf-8"),
    ],
)
def test_examples_read_the_same_however_they_are_saved(file, text, encoding):
    assert pairs(read_examples(file(text, encoding))) == PAIRS


@pytest.mark.parametrize(
    ("text", "programs"),
    [
        (
            LISTED,
            ['VQA(left, "Is there a kite?") ^ VQA(right, "Is there a kite?")', 'COUNT(LOC(image, "kite"))'],
        ),
        (TEMPLATE, ['COUNT(LOC(image, "kite"))']),
    ],
)
def test_visprogs_prompt_files_serve_as_examples(file, caplog, text, programs):
    engine = scripted_engine(settings={"examples": [file(text)]})
    assert [example.program for example in reversed(engine.library.own)] == programs
    assert not caplog.text
    prompt = engine.planner.prompt(engine.library.own[0].question)
    assert programs[-1] in [turn.assistant for turn in prompt.nearest]
    assert '"COUNT("' in prompt.grammar


@pytest.mark.parametrize("heading", ["Qestion: Any dogs?\n", "**Question:** Any dogs?\n", ""])
def test_a_program_whose_heading_is_lost_is_not_taught_for_the_question_before(file, caplog, heading):
    text = BLOCKS.replace("Question: Any dogs?\n", heading)
    engine = scripted_engine(settings={"examples": [file(text)]})
    assert not any("dog" in example.program for example in engine.library.own)
    assert "it has no question" in caplog.text


def test_a_first_example_with_a_misspelt_heading_is_not_lost_in_silence(file, caplog):
    engine = scripted_engine(settings={"examples": [file('Qestion: Cups?\nProgram: find("cup")\n' + BLOCKS)]})
    assert len(engine.library.own) == 2
    assert "line 2" in caplog.text and "it has no question" in caplog.text


def test_an_invalid_example_is_named_and_the_rest_are_used(file, caplog):
    engine = scripted_engine(settings={"examples": [file("Question: Why?\nProgram: why()\n" + BLOCKS)]})
    assert len(engine.library.own) == 2
    assert "examples.txt, line 1" in caplog.text and "there is no module why" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no examples"),
        ("question,program\nWhy?,why()", "holds no examples"),
        ("# format: 2\n" + BLOCKS, "has format 2"),
        ('{"question": "a", "program": "b"}\n{"question": "a"}', "line 2: expected a JSON object"),
        ("[1]", "item 1: expected a JSON object"),
    ],
)
def test_an_unusable_file_names_the_cause(file, text, message):
    with pytest.raises(InputError, match=message):
        read_examples(file(text))


@pytest.mark.parametrize("before", [None, BLOCKS, "\n".join(map(json.dumps, ROWS))])
def test_an_added_example_follows_those_in_the_file(file, tmp_path, before):
    path = tmp_path / "new" / "mine.txt" if before is None else file(before)
    append_example(path, Example("Why?", 'ask(image, "Why?")'))
    assert pairs(read_examples(path)) == [*(PAIRS if before else []), ("Why?", 'ask(image, "Why?")')]
