import inspect
import logging
import threading
import traceback

import pytest
from loopback import HANG_UP, SILENCE, TRICKLE, Loopback, Reply, chat, fault
from openai.types import image_model
from openai.types.shared import chat_model

from visprog import BackendConfig, BackendError, Engine, InputError, Prompt, Turn
from visprog_modules.backends.declarations import openai_llm
from visprog_modules.backends.openai.endpoint import CHAT_MODEL, IMAGE_MODEL, Endpoint

KEY = "sk-test-0123456789abcdef"
PROMPT = Prompt("How many dogs?", grammar='root ::= "x"', max_tokens=50)
SPENT = fault(400, "Could not finish the message because max_tokens or model output limit was reached.")
NO_WAIT = {"Retry-After": "0.01"}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


@pytest.fixture
def llm(tmp_path):
    return lambda url, model="m", timeout=20: openai_llm.load(
        BackendConfig(model, tmp_path, url=url, timeout=timeout)
    )


def test_the_request_holds_the_chat_in_order_and_the_grammar(llm):
    turns = {name: (Turn(f"{name}?", f"{name}!"),) for name in ("core", "nearest", "history")}
    with Loopback("x") as server:
        llm(server.url).complete(Prompt("now?", "Be brief.", **turns, grammar="G", temperature=0.5, seed=3))
    (request,) = server.requests
    said = [message["content"] for message in request.body.pop("messages")]
    assert said == ["Be brief.", "core?", "core!", "nearest?", "nearest!", "history?", "history!", "now?"]
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert request.body == {
        "model": "m",
        "max_tokens": 256,
        "temperature": 0.5,
        "seed": 3,
        "grammar": "G",
        "structured_outputs": {"grammar": "G"},
        "chat_template_kwargs": {"enable_thinking": False},
    }


def test_openai_itself_gets_a_default_model_and_no_grammar(llm, monkeypatch):
    with Loopback("x") as server:
        monkeypatch.setattr("visprog_modules.backends.openai.endpoint._OPENAI", server.url)
        llm(None, model="").complete(PROMPT)
    assert server.requests[0].body.items() >= {"model": CHAT_MODEL, "reasoning_effort": "none"}.items()
    assert not {"grammar", "structured_outputs", "chat_template_kwargs"} & set(server.requests[0].body)


@pytest.mark.parametrize(
    ("step", "cause", "requests"),
    [
        (fault(401, "Incorrect API key"), "refused the key.*OPENAI_API_KEY", 1),
        (fault(403, "Country not supported"), "does not allow this.*Country not supported", 1),
        (fault(408, "Timed out", NO_WAIT), "Timed out", 3),
        (fault(409, "Conflict", NO_WAIT), "Conflict", 3),
        (fault(402, "No credit"), "wants payment.*Add credit", 1),
        (SPENT, "ran out of tokens", 2),
        (fault(404, "No such model"), "does not have the model 'm'", 1),
        (fault(429, "Slow down", NO_WAIT), "limiting requests", 3),
        (fault(429, "Slow down", {"Retry-After": "3600"}), "Try again in 3600 s", 1),
        (fault(429, "Slow down", {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), "again later", 1),
        (fault(429, "No credit", NO_WAIT, code="insufficient_quota"), "quota", 3),
        (fault(500, "Out of memory", NO_WAIT), "failed.*Out of memory", 3),
        (fault(400, "The maximum context length is 4096; lower max_tokens"), "prompt too long", 1),
        (fault(400, "the request exceeds the available context size"), "prompt too long", 1),
        (fault(400, "Roles must alternate"), "refused the request.*Roles must alternate", 1),
        (HANG_UP, "Cannot reach", 3),
        (Reply(b"<html>Welcome</html>", headers={"Content-Type": "text/html"}), "not in OpenAI's format", 1),
        (Reply(b'{"choices": [{"mess'), "not in OpenAI's format", 1),
        (Reply({"choices": []}), "not in OpenAI's format", 1),
        (Reply([1]), "not in OpenAI's format", 1),
        (Reply({"error": {"message": "Upstream is down"}}), "Upstream is down", 1),
        (chat(None, "content_filter"), "declined", 1),
        (chat("", "length"), "ran out of tokens", 2),
    ],
)
def test_a_fault_ends_with_its_cause(llm, step, cause, requests):
    with Loopback(step) as server, pytest.raises(BackendError, match=cause):
        llm(server.url).complete(PROMPT)
    assert len(server.requests) == requests


@pytest.mark.parametrize("step", [SILENCE, TRICKLE], ids=["silence", "trickle"])
def test_the_timeout_bounds_the_whole_call(llm, step):
    with Loopback(step) as server, pytest.raises(BackendError, match=r"within 0\.3 s.*--llm-timeout"):
        llm(server.url, timeout=0.3).complete(PROMPT)


def test_a_server_that_has_stopped_is_an_error(llm):
    with Loopback("x") as server:
        pass
    with pytest.raises(BackendError, match="Cannot reach"):
        llm(server.url).complete(PROMPT)


def test_no_request_is_sent_after_the_timeout(llm):
    with Loopback(fault(503, headers={"Retry-After": "0.6"}), "x") as server:
        model, threads = llm(server.url, timeout=0.3), set(threading.enumerate())
        with pytest.raises(BackendError, match="did not reply"):
            model.complete(PROMPT)
        for thread in set(threading.enumerate()) - threads:
            thread.join(10)
        assert len(server.requests) <= 1


def test_a_busy_server_or_a_dropped_connection_is_tried_again(llm):
    with Loopback(HANG_UP, fault(503, headers=NO_WAIT), "x") as server:
        assert llm(server.url).complete(PROMPT).text == "x"


def test_refused_parameters_are_dropped_once_and_noted(llm):
    renamed = fault(400, "Use 'max_completion_tokens' instead", param="max_tokens")
    with Loopback(renamed, fault(400, "Unsupported value: 'temperature'"), "x") as server:
        model = llm(server.url)
        first, second = model.complete(PROMPT), model.complete(PROMPT)
    assert len(server.requests) == 4
    assert server.requests[-1].body["max_completion_tokens"] == 50
    assert not {"max_tokens", "temperature"} & set(server.requests[-1].body)
    assert first.notes == second.notes
    assert "'temperature'" in first.notes[1]


@pytest.mark.parametrize(
    ("step", "text", "truncated"),
    [
        (chat(None), "", False),
        (chat("count(fi", "length"), "count(fi", True),
        (chat("<think>\nHm.\n</think>\n\nx"), "x", False),
        (chat("Hm.\n</think>\nx"), "x", False),
        (chat([{"type": "thinking", "text": "Hm."}, {"type": "text", "text": "x"}]), "x", False),
        (chat(None, message={"content": "", "reasoning_content": "x"}), "x", False),
    ],
)
def test_replies_are_passed_on_for_the_caller_to_judge(llm, step, text, truncated):
    with Loopback(step) as server:
        completion = llm(server.url).complete(PROMPT)
    assert (completion.text, completion.truncated) == (text, truncated)


@pytest.mark.parametrize("first", [chat("<think>Hm", "length"), SPENT])
def test_a_model_that_reasons_gets_room_to(llm, first):
    with Loopback(first, "x") as server:
        assert llm(server.url).complete(PROMPT).text == "x"
    assert [request.body["max_tokens"] for request in server.requests] == [50, 50 + 4096]


def test_with_no_model_named_the_servers_only_one_is_used(llm, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    with Loopback("x", models=["only"]) as server:
        llm(server.url + "/chat/completions", model="").complete(PROMPT)
    assert (server.requests[0].path, server.requests[0].body["model"]) == ("/v1/chat/completions", "only")
    with Loopback("x", models=["a", "b"]) as server, pytest.raises(BackendError, match=r"a, b.*--llm"):
        llm(server.url, model="").complete(PROMPT)


@pytest.mark.parametrize("status", [200, 401, 404, 500])
def test_keys_reach_no_message_reply_or_log(llm, caplog, status):
    secrets = [KEY, "url-password", "url-token", "cdef"]
    echo = f"{KEY} url-password url-token sk-test-****cdef"
    caplog.set_level(logging.INFO)
    with Loopback(echo if status == 200 else fault(status, echo, NO_WAIT)) as server:
        try:
            shown = repr(
                llm(server.url.replace("//", "//me:url-password@") + "?key=url-token").complete(PROMPT)
            )
        except BackendError as error:
            shown = "".join(traceback.format_exception(type(error), error, None))
    assert server.requests[0].path == "/v1/chat/completions?key=url-token"
    assert "[hidden]" in shown and "HTTP Request" in caplog.text
    assert not [secret for secret in secrets if secret in shown + caplog.text]


@pytest.mark.parametrize(
    ("url", "value", "error", "cause"),
    [
        (None, "", BackendError, "needs a key"),
        ("localhost:8080", KEY, InputError, "URL is not valid"),
        ("http://localhost:port/v1", KEY, InputError, "URL is not valid"),
        ("http://localhost/v1", "“sk-curly”", InputError, "Copy the key again"),
    ],
)
def test_bad_settings_are_refused_before_any_request(tmp_path, monkeypatch, url, value, error, cause):
    monkeypatch.setenv("OPENAI_API_KEY", value)
    with pytest.raises(error, match=cause):
        Endpoint(BackendConfig("m", tmp_path, url=url))


@pytest.mark.parametrize(("model", "listing"), [(CHAT_MODEL, chat_model), (IMAGE_MODEL, image_model)])
def test_the_openai_package_knows_each_default_model_and_has_not_deprecated_it(model, listing):
    offered, _, deprecated = inspect.getsource(listing).partition("Deprecated values")
    assert deprecated, "the package no longer notes deprecations here"
    assert f'"{model}"' in offered and f'"{model}"' not in deprecated


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_server_on_this_machine_is_reached_without_the_proxy(llm, monkeypatch, host):
    with Loopback("direct") as server, Loopback("proxied") as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        assert llm(server.url.replace("127.0.0.1", host)).complete(PROMPT).text == "direct"


def test_the_host_is_named_even_when_only_warnings_are_shown(caplog):
    with Loopback('count(find("cup"))') as server:
        Engine(llm="m", llm_url=server.url).plan("How many cups are there?")
    assert f"llm at {server.url.split('/')[2]}" in caplog.text
