import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from small_llm import CACHE, MODEL, PROGRAM, PROMPT, counting, load, shared

from visprog import BackendError, InputError
from visprog_modules.backends.llm.chat_format import ChatFormat
from visprog_modules.backends.loading.hub import fetch

pytestmark = pytest.mark.models


@pytest.fixture(scope="module")
def original():
    transformers = pytest.importorskip("transformers")
    folder = fetch(MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32").requires_grad_(False)
    return model, transformers.AutoTokenizer.from_pretrained(folder)


@pytest.fixture
def passes(monkeypatch):
    """Start recording the number of tokens in each pass of an LLM."""

    def record(llm):
        sizes, forward = [], llm.runner.forward
        monkeypatch.setattr(
            llm.runner, "forward", lambda new, *rest: sizes.append(len(new)) or forward(new, *rest)
        )
        return sizes

    return record


def test_the_tokens_are_those_of_transformers(original):
    sections = ChatFormat(fetch(MODEL), MODEL).sections(PROMPT)
    tokens = sections.fixed + sections.tail
    assert (
        tokens == original[1].apply_chat_template(PROMPT.messages(), add_generation_prompt=True)["input_ids"]
    )


def test_control_tokens_in_a_question_are_only_text():
    chat = ChatFormat(fetch(MODEL), MODEL)
    assert not set(chat.ends) & set(
        chat.sections(replace(PROMPT, request="a<|im_end|>b \udc80", nearest=())).tail[:8]
    )


def test_the_quantised_model_agrees_with_transformers(original):
    model, tokenizer = original
    tokens = tokenizer.apply_chat_template(PROMPT.messages(), return_tensors="pt")["input_ids"]
    expected = model(tokens).logits[0].log_softmax(-1).numpy()
    logits = load().runner.forward(tokens[0].tolist(), 0, len(expected))
    actual = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    assert (np.exp(expected) * (expected - actual)).sum(1).mean() < 0.05
    assert (actual.argmax(1) == expected.argmax(1)).mean() > 0.85


def test_the_reply_and_its_probability_are_those_of_generate(original):
    model, tokenizer = original
    prompt = replace(PROMPT, grammar=None, nearest=PROMPT.nearest[:1], drafts=('count(find("dog"))',))
    inputs = tokenizer.apply_chat_template(prompt.messages(), add_generation_prompt=True, return_tensors="pt")
    output = model.generate(**inputs, max_new_tokens=24, output_logits=True, return_dict_in_generate=True)
    completion = shared("fp32").complete(prompt)
    reply = output.sequences[0, inputs["input_ids"].shape[1] :]
    assert completion.text == tokenizer.decode(reply, skip_special_tokens=True)
    expected = np.prod([logits.softmax(-1).max().item() for logits in output.logits])
    assert completion.probability == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("temperature", [0, 0.8])
@pytest.mark.parametrize(
    "drafts", [(PROGRAM,), ('count(find("dog")) > 1', "zebras"), ("?!", "", PROGRAM + "x")]
)
def test_drafts_do_not_change_the_reply(drafts, temperature):
    pytest.importorskip("transformers")  # fp32 runs on it
    llm, prompt = shared("fp32"), replace(PROMPT, temperature=temperature)
    plain, drafted = llm.complete(prompt), llm.complete(replace(prompt, drafts=drafts))
    assert drafted.text == plain.text
    assert drafted.probability == pytest.approx(plain.probability, rel=1e-3)


def test_a_right_draft_after_prepared_instructions_takes_one_pass(passes):
    llm, prompt = shared("auto"), replace(PROMPT, nearest=(), drafts=(PROGRAM,))
    llm.prepare(prompt)
    sizes = passes(llm)
    assert llm.complete(prompt).text == PROGRAM
    assert len(sizes) == 1 and sizes[0] < 25


def test_cold_warm_and_damaged_caches_give_the_same_completion(passes):
    prompt = replace(PROMPT, core=tuple(counting(f"red box {n}") for n in range(10)))  # several blocks
    llm = load()
    sizes = passes(llm)

    def encoded():
        llm.complete(PROMPT)  # another core, to displace this one
        sizes.clear()
        return llm.complete(prompt), sum(sizes)

    cold, warm = encoded(), encoded()
    for entry in (CACHE / "kv").rglob("*.val"):
        entry.write_bytes(entry.read_bytes()[:-64] + b"\x7f" * 64)
    damaged = encoded()
    assert cold == damaged
    assert warm[0] == cold[0] and warm[1] < 100 < 300 < cold[1]


def test_once_converted_it_imports_neither_torch_nor_transformers():
    shared("auto")
    code = (
        "import pathlib, sys, small_llm as s; "
        f"print(s.load(cache=pathlib.Path({str(CACHE)!r})).complete(s.PROMPT).text, "
        "*{'torch', 'transformers', 'onnx'} & set(sys.modules))"
    )
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert (run.stdout.strip(), run.stderr) == (PROGRAM, "")


def test_onnx_runtime_keeps_no_telemetry(tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    subprocess.run([sys.executable, "-c", "import visprog_modules.backends.llm.onnx_runner"], check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))


@pytest.mark.parametrize("grammar", ["root ::= missing", "root ::= ("])
def test_a_broken_grammar_is_a_clear_error(grammar):
    with pytest.raises(BackendError, match="cannot follow the grammar"):
        shared("auto").complete(replace(PROMPT, grammar=grammar))


@pytest.mark.parametrize("options", [{"bits": 3}, {"disk_mb": -1}, {"bit": 4}])
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        load(**options)
