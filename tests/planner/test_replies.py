import logging

import pytest
from loopback import Loopback, chat, fault

from core import IMAGE
from scripted import ScriptedLLM, scripted_engine
from visprog import BackendError, Completion, Engine, InputError, Settings

PROGRAM = 'count(find("cup"))'
KEY = "sk-test-0123456789abcdef"


@pytest.mark.parametrize(
    "reply",
    [
        "{}",
        "```python\n{}\n```",
        "Sure! Here it is:\n\n```\n{}\n```\nIt counts (all of) the cups.",
        "```python\n{}",
        "```text\nFind, then count.\n```\n```python\n{}\n```",
        "Program: {}",
        "**Program:** {}",
        "The program is `{}`.",
        "Here you go:\n{}\n\nThis finds the cups, then counts them.",
        "{}\nThat should do it.",
        "{}.",
        '<think>\nPerhaps exists(find("dog"))?\n</think>\n{}',
        'Perhaps this?\nexists(find("dog"))\n</think>\n{}',
        "{}\nAnswer: 7",
        "{}\n7",
        '{}\n\nQuestion: Any dogs?\nProgram: exists(find("dog"))',
        "Certainly.\nQuestion: How many cups (or mugs)?\nProgram:\n{}",
        'cups = find("cup")\n\nn = count(cups)\nn',
    ],
)
def test_the_program_is_found_among_fences_and_chatter(reply):
    engine = scripted_engine(reply.format(PROGRAM))
    result = engine.ask("How many cups?", IMAGE)
    assert (result.answer, [step["module"] for step in result.steps]) == ("2", ["find", "count"])
    assert len(engine.models.loaded["llm"].calls) == 1


@pytest.mark.parametrize("phrase", ["```a```", "<think>a</think>", "Question: why", "`b(`"])
def test_what_a_string_holds_is_not_taken_for_chatter(phrase):
    program = f'count(find("{phrase}"))'
    assert scripted_engine(program).plan(f"How many {phrase}?").program.source == program


@pytest.fixture
def ask_through(monkeypatch):
    """Asks through the OpenAI back end, and gives the result and the server's requests."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def ask(*script, **settings):
        with Loopback(*script) as server:
            url = (
                server.url.replace("//", f"//user:{KEY}@") if settings.pop("password", False) else server.url
            )
            seeing = {role: each for role, each in scripted_engine().models.loaded.items() if role != "llm"}
            engine = Engine(llm="scripted", llm_url=url, backends=seeing, **settings)
            return engine.ask("How many cups?", IMAGE), server.requests

    return ask


def test_a_chatty_endpoint_is_understood(ask_through):
    result, requests = ask_through(f"Of course:\n```python\n{PROGRAM}\n```\nAnything else?")
    assert (result.answer, result.program, len(requests)) == ("2", PROGRAM, 1)
    assert [m.model_dump() for m in result.trace.plan.prompt] == requests[0].body["messages"]


def test_a_repair_is_given_the_checkers_message(ask_through):
    result, requests = ask_through('cuont(find("cup"))', PROGRAM)
    wrong, repair = requests[1].body["messages"][-2:]
    assert wrong["content"] == 'cuont(find("cup"))'
    assert "there is no module cuont" in repair["content"] and "Did you mean count?" in repair["content"]
    assert (result.answer, result.trace.plan.fallback) == ("2", False)
    assert [bool(attempt.error) for attempt in result.trace.plan.attempts] == [True, False]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("", "empty"),
        ("cups", "cups is not defined"),
        ("2", "calls no module"),
        ('x = find("cup")\ny = 2', "calls no module"),
        ('reckon("cup")', "there is no module reckon"),
        ("import os", "imports are not allowed"),
        (chat(PROGRAM, "length"), "cut off"),
    ],
)
def test_after_two_repairs_the_question_goes_to_vqa_and_the_output_says_so(ask_through, reply, cause):
    result, requests = ask_through(reply)
    assert len(requests) == 3
    assert (result.status, result.program) == ("ok", 'ask(image, "How many cups?")')
    (note,) = (note for note in result.to_dict()["notes"] if note.startswith("Fallback"))
    assert cause in note
    assert "directly to VQA" in result.report()


def test_a_refused_key_is_an_error_and_not_a_fallback(ask_through):
    result, requests = ask_through(fault(401, "Incorrect API key"))
    assert (result.status, result.steps, len(requests)) == ("error", [], 1)
    assert isinstance(result.failure, BackendError)


@pytest.mark.parametrize("password", [False, True])
@pytest.mark.parametrize("reply", [PROGRAM, fault(401, f"Incorrect API key: {KEY}"), f"{PROGRAM} # {KEY}"])
def test_no_key_reaches_a_trace_report_log_or_cache(ask_through, caplog, reply, password):
    caplog.set_level(logging.DEBUG, "visprog")
    result, requests = ask_through(reply, password=password)
    assert requests[0].headers["authorization"]
    stored = [path.read_bytes() for path in Settings.load().cache_dir.rglob("*") if path.is_file()]
    assert stored or result.status == "error"
    for text in (result.trace.model_dump_json(), result.report(), caplog.text, repr(result.engine.settings)):
        assert KEY not in text
    assert not any(KEY.encode() in data for data in stored)


def test_a_question_that_is_not_about_the_image_gets_no_invented_answer():
    result = scripted_engine("decline()").ask("Who are you?", IMAGE)
    assert result.answer is None
    assert "not a question about the image" in result.error and "\n" not in result.error
    assert isinstance(result.failure, InputError)


@pytest.mark.parametrize(("probability", "program"), [(0.5, PROGRAM), (0.99, "decline()")])
def test_a_hesitant_decline_is_planned_again_without_that_choice(probability, program):
    engine = scripted_engine(Completion("decline()", probability=probability), PROGRAM)
    plan = engine.plan("Know how many cups?")
    assert plan.program.source == program
    offered = ['"decline("' in prompt.grammar for prompt in engine.models.loaded["llm"].calls]
    assert offered == ([True, False] if program == PROGRAM else [True])
    assert ("not sure enough" in (plan.attempts[0][1] or "")) == (program == PROGRAM)


def test_after_two_doubtful_refusals_none_is_offered():
    engine = scripted_engine(
        *(Completion(f"{name}()", probability=0.5) for name in ("decline", "cannot_do")), PROGRAM
    )
    assert engine.plan("Know how many cups?").program.source == PROGRAM
    offered = ['"cannot_tell("' in prompt.grammar for prompt in engine.models.loaded["llm"].calls]
    assert offered == [True, True, False]


@pytest.mark.parametrize(
    ("still", "probability", "module"),
    [(True, 0.6, "query"), (True, 0.95, "duration"), (False, 0.6, "duration")],
)
def test_a_doubtful_program_about_time_is_planned_again_for_a_photo(still, probability, module):
    first = Completion('duration(find("spoon"))', probability=probability)
    engine = scripted_engine(first, 'query("length", find("spoon"))')
    assert module in engine.plan("How long is the spoon?", still=still).program.modules


@pytest.mark.parametrize(
    ("question", "program", "probability", "fallback"),
    [
        ("How many cups are there?", 'count(find("cup"))', 0.05, True),
        ("How many cups are there?", 'count(find("cup"))', 0.3, False),
        ("Find the cups", 'find("cup")', 0.05, False),
        ("Blur the cups", 'blur(find("cup"))', 0.05, False),
    ],
)
def test_a_mere_guess_at_a_short_answer_is_left_to_the_vqa_model(question, program, probability, fallback):
    trained = ScriptedLLM(Completion(program, probability=probability))
    planner = scripted_engine(planner=trained).planner
    plan = planner.plan(question, still=True)
    assert (plan.fallback, "ask" in plan.program.modules) == (fallback, fallback)
    assert any("Fallback" in note for note in plan.notes) == fallback
