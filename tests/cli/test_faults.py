"""Faults of an endpoint or the machine, as each command ends on them."""

import os
from pathlib import Path

import pytest
from command_line import visprog
from loopback import SILENCE, Loopback, fault

CUPS = "How many cups are there?"
KEY = "sk-test-0123456789abcdef"
ASK = ["ask", CUPS, "table.png", "--trace", "t.json", "--report", "r.html"]


@pytest.fixture
def through(desk, monkeypatch):
    """Runs a command against an endpoint that always takes one step."""
    monkeypatch.delenv("VISPROG_LLM")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def run(step, *arguments, timeout=20):
        with Loopback(step) as server:
            return visprog(*arguments, "--llm", "m", "--llm-url", server.url, "--llm-timeout", timeout)

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        ASK,
        ["plan", CUPS],
        ["batch", CUPS, "table.png", "--out", "out"],
        ["eval", "jsonl", "questions.jsonl", "--out", "out"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_refused_key_exits_1_with_no_other_model_and_no_trace_of_the_key(desk, through, arguments):
    desk.write("questions.jsonl", '{"question": "How many?", "images": ["table.png"]}')
    ended = through(fault(401, f"Incorrect API key: {KEY}"), *arguments)
    assert (ended.code, ended.out, desk.loads) == (1, "", [])
    assert "refused the key" in ended.err and KEY not in ended.err
    assert not [path for path in Path().rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_silent_endpoint_ends_at_the_timeout_that_the_flag_gives(through):
    ended = through(SILENCE, *ASK, "--json", timeout=0.2)
    assert (ended.code, ended.json["status"]) == (1, "error")
    assert "did not reply within 0.2 s" in ended.json["error"]


def test_a_question_that_is_not_about_the_image_exits_2_with_no_answer(desk):
    desk.replies("decline()")
    ended = visprog("ask", "Who are you?", "table.png")
    assert (ended.code, ended.out, desk.loads) == (2, "", ["llm"])
    assert "not a question about the image" in ended.err


def test_a_question_that_is_not_about_an_image_gets_no_program(desk):
    desk.replies("decline()")
    ended = visprog("plan", "Who are you?")
    assert (ended.code, ended.out) == (2, "")
    assert "not a question about the image" in ended.err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs Linux's device that is always full")
def test_a_full_disk_exits_1_and_keeps_the_answer_and_the_other_files(desk):
    ended = visprog("ask", CUPS, "table.png", "--trace", "/dev/full", "--report", "r.html")
    assert (ended.code, ended.out) == (1, "2\n")
    assert "the disk is full" in ended.err and Path("r.html").exists()
