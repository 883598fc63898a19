"""Both runners on tiny random models, which cover the layouts that the real test model lacks."""

import json
from dataclasses import replace

import numpy as np
import pytest
from small_llm import MODEL, PROMPT, load

from visprog import BackendConfig, BackendError, InputError
from visprog_modules.backends.llm.local import LocalLLM
from visprog_modules.backends.llm.onnx_runner import OnnxRunner
from visprog_modules.backends.loading.hub import fetch
from visprog_modules.backends.onnx.llama import llama_shape

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

TOKENS = list(range(3, 43))
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def tiny(folder, kind="llama", **settings):
    sizes = {
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "vocab_size": 64,
        "head_dim": 16,
    }
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.1}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **sizes | heads | settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    model.save_pretrained(folder, max_shard_size="100KB")
    return model


def runner(kind, folder, bits=8):
    if kind == "torch":
        from visprog_modules.backends.llm.torch_runner import TorchRunner

        return TorchRunner(folder, BackendConfig(str(folder), folder, "cpu"))
    return OnnxRunner(
        folder, llama_shape(json.loads((folder / "config.json").read_text())), folder / "c", bits, 32
    )


def error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("settings", "bits", "tolerance"),
    [
        ({}, 8, 0.05),
        ({"tie_word_embeddings": True}, 8, 0.05),
        ({"rope_parameters": LLAMA3}, 8, 0.05),
        ({}, 4, 0.3),
    ],
)
def test_the_graph_computes_what_transformers_does(tmp_path, settings, bits, tolerance):
    expected = tiny(tmp_path, **settings)(torch.tensor([TOKENS])).logits[0].numpy()
    onnx = runner("onnx", tmp_path, bits)
    onnx.forward([*TOKENS[:30], 1, 1, 1], 0, 1)  # ends in a wrong draft
    assert error(onnx.forward(TOKENS[30:], 30, 6), expected[-6:]) < tolerance


@pytest.mark.parametrize(("kind", "model"), [("onnx", "llama"), ("torch", "llama"), ("torch", "qwen2")])
def test_a_stored_cache_gives_what_encoding_gives(tmp_path, kind, model):
    tiny(tmp_path, model)
    llm = runner(kind, tmp_path)
    llm.forward(TOKENS[:25], 0, 1)
    stored, expected = llm.read(0, 25), llm.forward(TOKENS[25:], 25, 1)
    llm.forward(TOKENS[::-1], 0, 1)
    llm.write(stored, 0)
    assert error(llm.forward(TOKENS[25:], 25, 1), expected) < 0.02


@pytest.mark.parametrize(
    "settings", [{"attention_bias": True}, {"rope_scaling": {"type": "yarn"}}, {"model_type": "phi"}]
)
def test_what_the_graph_cannot_compute_is_left_to_transformers(settings):
    assert llama_shape({"model_type": "llama", **settings}) is None


@pytest.mark.models
@pytest.mark.parametrize(("kind", "settings"), [("gemma2", {"sliding_window": 16}), ("qwen3", {})])
def test_other_architectures_reply_as_generate_does(tmp_path, kind, settings):
    model = tiny(tmp_path, kind, vocab_size=49152, eos_token_id=2, tie_word_embeddings=False, **settings)
    tokenizer = transformers.AutoTokenizer.from_pretrained(fetch(MODEL))
    tokenizer.save_pretrained(tmp_path)
    prompt = replace(PROMPT, grammar=None, max_tokens=6, drafts=("a wrong draft",))
    inputs = tokenizer.apply_chat_template(prompt.messages(), add_generation_prompt=True, return_tensors="pt")
    expected = tokenizer.decode(model.generate(**inputs, max_new_tokens=6)[0, -6:])
    llm = load(model=tmp_path, cache=tmp_path / "cache")
    assert [llm.complete(prompt).text for _ in range(2)] == [expected] * 2


def test_a_truncated_checkpoint_is_named(tmp_path):
    tiny(tmp_path)
    shard = min(tmp_path.glob("*.safetensors"))
    shard.write_bytes(shard.read_bytes()[:500])
    with pytest.raises(BackendError, match=shard.name):
        runner("onnx", tmp_path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bits": 5}, "llm.bits must be 4 or 8, not 5"),
        ({"disk_mb": -1}, "llm.disk_mb must be a number from 0"),
        ({"bit": 8}, "no option 'bit'"),
    ],
)
def test_a_bad_option_is_refused_before_the_model_is_fetched(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        LocalLLM(BackendConfig(str(tmp_path / "absent"), tmp_path, options=options))
