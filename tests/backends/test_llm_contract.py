"""What every LLM back end promises. The endpoint route runs against a real llama-server."""

from dataclasses import replace

import pytest
from llama_server import llama_server
from small_llm import MODEL, PROGRAM, PROMPT, shared

from visprog import BackendConfig, BackendError, Prompt, Turn
from visprog_modules.backends.declarations import openai_llm
from visprog_modules.backends.loading.hub import fetch

pytestmark = pytest.mark.models


@pytest.fixture(scope="module", params=["auto", "fp32", "llama-server"])
def llm(request, tmp_path_factory):
    if request.param != "llama-server":
        yield shared(request.param)
        return
    scratch = tmp_path_factory.mktemp("llama")
    with llama_server(fetch(MODEL), scratch) as url, pytest.MonkeyPatch.context() as patch:
        patch.delenv("OPENAI_API_KEY", raising=False)
        yield openai_llm.load(BackendConfig("", scratch, url=url))


def test_it_follows_the_examples(llm):
    completion = llm.complete(PROMPT)
    assert (completion.text, completion.truncated, completion.notes) == (PROGRAM, False, ())


def test_the_grammar_overrules_the_examples(llm):
    assert llm.complete(replace(PROMPT, grammar='root ::= "café " [7-8]')).text in ("café 7", "café 8")


def test_it_reads_the_history(llm):
    told = Turn("My dog is called Biscuit.", "Your dog is called Biscuit.")
    assert "Biscuit" in llm.complete(Prompt("What is my dog called?", history=(told,), max_tokens=12)).text


def test_a_reply_that_is_cut_off_says_so(llm):
    completion = llm.complete(replace(PROMPT, max_tokens=3))
    assert completion.truncated and completion.text and PROGRAM.startswith(completion.text)


def test_sampling_follows_the_seed(llm):
    prompt = Prompt("Name a thing.", max_tokens=5, temperature=1.5)
    first, other, again = (llm.complete(replace(prompt, seed=seed)).text for seed in (1, 2, 1))
    assert first == again != other


def test_too_long_a_prompt_is_a_clear_error(llm):
    with pytest.raises(BackendError, match="longer context"):
        llm.complete(Prompt("word " * 9000))
