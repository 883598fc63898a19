"""The default models on real photos, and their fast forms against the fp32 originals."""

import subprocess
import sys

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
import tiny_vision as tiny

from visprog import Box, Image, Query

pytestmark = pytest.mark.models

CAT, COFFEE = (Image.open(tiny.PHOTOS / name) for name in ("cat.jpg", "coffee.jpg"))
CUP = Box(*np.array([0.28, 0.04, 0.69, 0.76]) * ([COFFEE.width, COFFEE.height] * 2))


def both(role, name, **options):
    return (tiny.load(role, name, None, precision, **options) for precision in ("auto", "fp32"))


def overlap(first, second, image):
    a, b = (region.mask.render(image.box) for region in (first, second))
    return (a & b).sum() / (a | b).sum()


def test_the_detector_finds_the_cup_as_fp32_does():
    fast, reference = (
        detector.detect([COFFEE])[0] for detector in both("detector", "transformers", size=480, bits=32)
    )
    assert Box(*fast.xyxy[fast.scores[:, fast.labels.index("cup")].argmax()]).iou(CUP) > 0.8
    assert len(fast.labels) == 80 and "plate" not in fast.labels  # named in its configuration, never trained
    np.testing.assert_allclose(fast.scores[:3], reference.scores[:3], atol=1e-3)
    np.testing.assert_allclose(fast.xyxy[:3], reference.xyxy[:3], atol=0.1)


def test_the_detector_finds_the_cup_in_8_bits():
    (found,) = tiny.load("detector", "transformers", size=480).detect([COFFEE])
    cups = found.scores[:, found.labels.index("cup")]
    assert cups.max() > 0.9 and Box(*found.xyxy[cups.argmax()]).iou(CUP) > 0.8


def test_the_open_detector_sees_what_transformers_own_pipeline_does():
    from transformers import AutoProcessor

    fast, reference = both("open_detector", "transformers")
    texts, towers = ["a photo of a cup", "A saucer's rim, 2 cm.", "cuillère à café"], reference._towers
    inputs = AutoProcessor.from_pretrained(reference._checkpoint.folder)(
        text=[texts], images=COFFEE.pil, return_tensors="pt"
    )
    expected = towers._model(**inputs)
    logits, boxes = expected.logits[0].numpy(), expected.pred_boxes[0].numpy()
    (look,), vectors = fast.look([COFFEE]), fast._towers.texts(texts)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert (vectors * expected.text_embeds[0].numpy()).sum(1).min() > 0.99
    np.testing.assert_allclose([look.logits(vector).max() for vector in vectors], logits.max(0), atol=0.5)
    x, y, width, height = boxes[logits[:, 0].argmax()] * ([COFFEE.width, COFFEE.height] * 2)
    cup = Box(*look.xyxy[look.logits(vectors[0]).argmax()])
    assert cup.iou(Box(x, y, x, y).padded(width / 2, height / 2)) > 0.9 and cup.iou(CUP) > 0.7


def test_the_matcher_tells_photos_apart_as_fp32_does():
    texts = ["A photo of a cat.", "a photo of a cup of coffee"]
    fast, reference = (
        np.array([*matcher.embed_images([CAT, COFFEE]), *matcher.embed_texts(texts)])
        for matcher in both("matcher", "transformers")
    )
    assert (fast[:2] @ fast[2:].T).argmax(1).tolist() == [0, 1]
    assert (fast * reference).sum(1).min() > 0.98


def test_blip_answers_as_transformers_own_greedy_decoding_does():
    from transformers import BlipProcessor

    from visprog_modules.backends.loading.hub import fetch

    fast, reference = both("vqa", "blip")
    queries = [Query(CAT, "What animal is this?"), Query(CAT, "What colours is its fur?")]
    processor = BlipProcessor.from_pretrained(fetch("Salesforce/blip-vqa-base"))
    for query, ours, plain in zip(queries, fast.answer(queries), reference.answer(queries), strict=True):
        tokens = reference._network._model.generate(**processor(CAT.pil, query.question, return_tensors="pt"))
        assert list(plain) == [processor.decode(tokens[0], skip_special_tokens=True)]
        assert ours == pytest.approx(plain, abs=0.05)
    assert fast.choose(queries[:1], ("polar bear", "cat", "dog"))[0]["cat"] > 0.95
    assert len(fast.answer(queries[1:], top=3)[0]) == 3


def test_sam_masks_the_cup_as_fp32_does():
    fast, reference = (sam.segment([CUP], COFFEE)[0] for sam in both("segmenter", "transformers"))
    assert fast.mask.box.iou(CUP) > 0.8 and 0.4 < fast.mask.area / CUP.area < 0.9
    assert overlap(fast, reference, COFFEE) > 0.95


def test_segment_anything_agrees_with_transformers_on_the_same_weights():
    meta = tiny.load("segmenter", "segment-anything", tiny.meta_sam).segment([CUP], COFFEE)[0]
    assert overlap(meta, tiny.load("segmenter", "transformers").segment([CUP], COFFEE)[0], COFFEE) > 0.95


def test_sam_proposes_each_shape_once_and_masks_a_tiny_one():
    shapes = {"red": Box(40, 60, 160, 180), "blue": Box(300, 200, 326, 226), "green": Box(380, 40, 440, 100)}
    picture = PIL.Image.new("RGB", (480, 320), "grey")
    for colour, box in shapes.items():
        PIL.ImageDraw.Draw(picture).ellipse(box, colour)
    image, sam = Image.open(picture), tiny.load("segmenter", "transformers")
    (regions,) = sam.propose([image])
    assert [sum(r.mask.box.iou(box) > 0.7 for r in regions) for box in shapes.values()] == [1, 1, 1]
    (small,) = sam.segment([shapes["blue"]], image)
    assert small.mask.area == pytest.approx(np.pi * 13.5**2, rel=0.15)


def test_the_fast_forms_import_neither_torch_nor_transformers():
    script = f"""
import sys
from pathlib import Path
from visprog import BackendConfig, Image, Query
from visprog_modules.backends import declarations as models

image, cache = Image.open({str(tiny.PHOTOS / "cat.jpg")!r}), Path({str(tiny.SCRATCH)!r})
load = lambda backend, **options: backend.load(BackendConfig(backend.model, cache, "cpu", options=options))
load(models.transformers_detector, size=128).detect([image])
load(models.transformers_matcher).embed_texts(["cat"])
load(models.transformers_segmenter, size=128).propose([image])
load(models.blip_vqa, size=64).answer([Query(image, "What is it?")])
print(sorted({{"torch", "transformers"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
