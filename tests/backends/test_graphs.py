"""The ONNX graphs against transformers on random weights, and the cache that holds them."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny_vision as tiny
from safetensors.numpy import load_file, save_file

from visprog import BackendError, Query

IMAGE = tiny.noise(400, 250)


def embed(cache, model=tiny.siglip, precision="auto", **options):
    return tiny.load("matcher", "transformers", model, precision, cache, **options).embed_images([IMAGE])[0]


@pytest.mark.parametrize("size", [64, 48, 112])
def test_siglip_matches_transformers_at_any_size(size):
    assert embed(tiny.SCRATCH, size=size) @ embed(tiny.SCRATCH, precision="fp32", size=size) > 0.998


@pytest.mark.parametrize("size", [64, 96])
def test_blip_matches_transformers_at_any_size(size):
    def predict(precision):
        vqa = tiny.load("vqa", "blip", tiny.blip, precision, size=size)
        return vqa._network.next_tokens(
            vqa._encode(Query(IMAGE, "is it")), np.array([[104, 5, 6], [104, 7, 0]])
        )

    fast, reference = predict("auto"), predict("fp32")
    assert np.abs(fast - reference).mean() < 0.04 * reference.std()


def test_smolvlm_matches_transformers_on_each_image_and_after_going_back():
    fast, reference = (tiny.load("vlm", "transformers", tiny.smolvlm, p)._model for p in ("auto", "fp32"))
    assert type(fast) is not type(reference)
    results = []
    for image in (tiny.noise(64, 64), tiny.noise(64, 64, seed=1), tiny.noise(64, 64)):
        predictors = [model.read(image, "Is it?") for model in (fast, reference)]
        for reply in [(), (20,), (20, 21), (30, 21), (20,)]:
            actual, expected = (predict(reply) for predict in predictors)
            results.append((actual, expected))
    error = max(np.abs(actual - expected).mean() for actual, expected in results)
    assert error < 0.25 * np.abs(results[0][1] - results[5][1]).mean()  # what another image changes


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_a_written_reply_stops_at_its_limit_and_says_so(precision):
    (reply,) = tiny.load("vlm", "transformers", tiny.smolvlm, precision).write(
        [Query(IMAGE, "\udce9<image>")], 3
    )
    assert reply.truncated and len(reply.text) <= 3 and 0 < reply.probability < 1


def test_smolvlm_encodes_an_image_once_for_many_questions(monkeypatch):
    vlm, encodings = tiny.load("vlm", "transformers", tiny.smolvlm), []
    session = vlm._model._eyes._session
    monkeypatch.setattr(
        vlm._model._eyes, "_session", lambda **inputs: encodings.append(1) or session(**inputs)
    )
    first, _, again = vlm.choose(
        [Query(IMAGE, "a"), Query(tiny.noise(9, 9), "b"), Query(IMAGE, "a")], ("x", "y")
    )
    assert len(encodings) == 2 and first == again


@pytest.mark.parametrize(("name", "model"), [("blip", tiny.blip), ("transformers", tiny.smolvlm)])
def test_nan_is_an_error_and_never_an_answer(tmp_path, name, model):
    file = shutil.copytree(tiny.built(model), tmp_path / "model") / "model.safetensors"
    save_file({key: tensor * np.nan for key, tensor in load_file(file).items()}, file, {"format": "pt"})
    vqa = tiny.load("vqa", name, file.parent, "fp32")
    for ask in (vqa.answer, lambda queries: vqa.choose(queries, ("x", "y"))):
        with pytest.raises(BackendError, match="computed NaN"):
            ask([Query(IMAGE, "a")])


@pytest.mark.parametrize(
    "prompts", [[[[30, 40]], [[300, 200]]], [[[30, 40], [300, 200]]]], ids=["points", "box"]
)
def test_sam_matches_transformers_with_partly_filled_windows(prompts):
    def predict(precision):
        sam = tiny.load("segmenter", "transformers", tiny.sam, precision)
        return sam._network.decode(sam._view(IMAGE).encoding, np.array(prompts, np.float32))

    (masks, quality), (expected, expected_quality) = predict("auto"), predict("fp32")
    assert np.abs(masks - expected).mean() < 0.04 * expected.std()
    np.testing.assert_allclose(quality, expected_quality, atol=0.03)


def test_an_image_is_encoded_once_for_many_questions(monkeypatch):
    vqa, encodings = tiny.load("vqa", "blip", tiny.blip), []
    encode = vqa._network.encode_image
    monkeypatch.setattr(vqa._network, "encode_image", lambda pixels: encodings.append(1) or encode(pixels))
    vqa.choose(
        [Query(IMAGE, "a"), Query(tiny.noise(9, 9), "a"), Query(tiny.noise(400, 250), "b")], ("x", "y")
    )
    assert len(encodings) == 2


def test_a_graph_is_converted_once_even_when_several_want_it_together(tmp_path, caplog):
    tiny.built(tiny.siglip)
    with ThreadPoolExecutor(3) as pool:
        vectors = list(pool.map(embed, [tmp_path] * 3))
    np.testing.assert_array_equal(vectors, [embed(tmp_path)] * 3)
    assert caplog.text.count("Converting") == 1


@pytest.mark.parametrize("name", ["weights.bin", "graph.onnx", "manifest.json"])
def test_a_damaged_graph_is_written_again(tmp_path, name):
    expected = embed(tmp_path)
    (file,) = tmp_path.rglob(name)
    file.write_bytes(bytes(file.stat().st_size))
    np.testing.assert_array_equal(embed(tmp_path), expected)


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, caplog):
    (tmp_path / "file").touch()
    np.testing.assert_array_equal(embed(tmp_path / "file"), embed(tmp_path))
    assert "cannot be written" in caplog.text


def test_retrained_weights_get_a_new_graph(tmp_path):
    from safetensors.numpy import load_file, save_file

    weights = shutil.copytree(tiny.built(tiny.siglip), tmp_path / "model") / "model.safetensors"
    before = embed(tmp_path, weights.parent)
    save_file({name: -tensor for name, tensor in load_file(weights).items()}, weights)
    assert embed(tmp_path, weights.parent) @ before < 0.9


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_truncated_weights_are_named(tmp_path, precision):
    weights = shutil.copytree(tiny.built(tiny.siglip), tmp_path / "model") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:20_000])
    with pytest.raises(BackendError, match="download it again"):
        embed(tmp_path, weights.parent, precision)
