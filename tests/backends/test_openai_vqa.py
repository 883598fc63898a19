import base64
import math

import pytest
import tiny_vision as tiny
from loopback import Loopback, chat, fault

from visprog import BackendError, Declined, Image, Query

QUERY = Query(tiny.noise(3000, 1500), "What colour is it?")


def reply(*tokens, text=None):
    """Each token is its alternatives with their probabilities, the chosen one first."""
    listed = [[{"token": text, "logprob": math.log(p)} for text, p in token.items()] for token in tokens]
    content = [{**options[0], "top_logprobs": options} for options in listed]
    return chat(text or "".join(token["token"] for token in content), logprobs={"content": content})


def vqa(server):
    return tiny.load("vqa", "openai", "seer", url=server.url)


def test_the_request_carries_the_question_and_a_smaller_picture():
    with Loopback("Red.") as server:
        assert vqa(server).answer([QUERY]) == [{"red": 0.75}]
    picture, text = server.requests[0].body["messages"][0]["content"]
    sent = Image.open(base64.b64decode(picture["image_url"]["url"].partition(",")[2]))
    assert (sent.width, sent.height) == (1024, 512) and text["text"].startswith(QUERY.question)


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ([{"Red": 0.6, "Pink": 0.2, "red": 0.1, "Blue": 0.05}, {".": 0.5}], {"red": 0.7, "pink": 0.2}),
        ([{"Dark": 0.8, "Light": 0.2}, {" red": 0.5}], {"dark red": 0.4}),
    ],
)
def test_answers_take_their_probabilities_from_logprobs(tokens, expected):
    with Loopback(reply(*tokens)) as server:
        assert vqa(server).answer([QUERY], top=2)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (reply({"Red": 0.6, "Bl": 0.2, "I": 0.2}), [0.75, 0.25, 0]),
        ("It is blue, not red.", [0.125, 0.75, 0.125]),
        ("Red and white", [0.125, 0.125, 0.75]),
    ],
)
def test_the_options_share_the_probability(said, expected):
    with Loopback(said) as server:
        (shares,) = vqa(server).choose([QUERY], ("red", "blue", "red and white"))
    assert list(shares.values()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ("Bored", "answered 'bored', which is none of: red, blue"),
        ("", "takes images"),
        (chat("", "length"), "Raise vqa.max_tokens"),
        (chat(None, "content_filter"), "its content filter"),
        (chat(None, message={"content": None, "refusal": "Not this one"}), "Not this one"),
        (fault(400, "Unsafe image", code="content_policy_violation"), "declined this input"),
    ],
)
def test_a_refusal_or_an_unusable_reply_is_a_fault_of_that_photo_alone(said, message):
    with Loopback(said) as server, pytest.raises(Declined, match=message):
        vqa(server).choose([QUERY], ("red", "blue"))


def test_a_bad_key_is_not_blamed_on_the_photo():
    with (
        Loopback(fault(401, "No.")) as server,
        pytest.raises(BackendError, match="refused the key") as raised,
    ):
        vqa(server).answer([QUERY])
    assert not isinstance(raised.value, Declined)


def test_an_account_that_may_not_have_logprobs_gets_answers_without_them():
    forbidden = fault(403, "You are not allowed to request logprobs from this model")
    orphan = fault(400, "The 'top_logprobs' parameter is only allowed when 'logprobs' is enabled.")
    with Loopback(forbidden, orphan, "Red") as server:
        assert vqa(server).answer([QUERY]) == [{"red": 0.75}]
    assert not {"logprobs", "top_logprobs"} & set(server.requests[-1].body)


@pytest.mark.parametrize(
    "thought",
    [
        [{"<think>": 1.0}, {"No": 0.9, "Yes": 0.1}, {" wait, yes": 0.3}, {"</think>": 1.0}, {"\n": 1.0}],
        [{"analysis": 1.0}, {"<|message|>": 1.0}, {"Yes": 0.2, "No": 0.8}, {"<|end|>": 1.0}, {"final": 1.0}],
    ],
)
def test_the_logprobs_of_reasoning_are_passed_over(thought):
    with Loopback(reply(*thought, {"Yes": 0.99, "No": 0.01}, {"<|im_end|>": 0.5}, text="Yes")) as server:
        model = vqa(server)
        shares = [*model.choose([QUERY], ("yes", "no")), *model.answer([QUERY], top=2)]
    assert shares == [pytest.approx({"yes": 0.99, "no": 0.01})] * 2
    assert server.requests[0].body["reasoning_effort"] == "none"


def test_a_server_without_logprobs_is_reported_once(caplog):
    with Loopback(chat([{"type": "text", "text": "Red"}])) as server:
        assert vqa(server).answer([QUERY] * 2) == [{"red": 0.75}] * 2
    assert caplog.text.count("gave no logprobs") == 1


def test_a_free_reply_gets_the_question_word_for_word_and_room_to_reason():
    with Loopback(chat("", "length"), "A red cup.\nIt is full.") as server:
        (written,) = vqa(server).write([QUERY], 20)
    assert (written.text, written.truncated) == ("A red cup.\nIt is full.", False)
    assert [request.body["max_tokens"] for request in server.requests] == [20, 1024]
    assert server.requests[0].body["messages"][0]["content"][1]["text"] == QUERY.question
