"""One contract for each role, held against every back end that fills it."""

import numpy as np
import pytest
import tiny_vision as tiny
from loopback import Loopback

from visprog import BackendError, Box, Image, InputError, Query

SHAPES = [tiny.noise(*size) for size in ((120, 90), (1, 1), (3000, 2), (5, 400))]
CROP = tiny.noise(200, 150, seed=1).crop(Box(60, 40, 200, 150))  # results are in its own pixels
IMAGES = [*SHAPES, CROP]


def case(name, model, precision="auto", real=False, **options):
    label = f"{name}-{getattr(model, '__name__', 'default')}-{precision}"
    return pytest.param(name, model, precision, options, id=label, marks=[pytest.mark.models] * real)


def over(*cases):
    return pytest.mark.parametrize(("name", "model", "precision", "options"), cases)


def assert_inside(box, image):
    assert 0 <= box[0] < box[2] <= image.width + 1e-3 and 0 <= box[1] < box[3] <= image.height + 1e-3


@over(
    case("transformers", None, real=True, size=128, floor=0),
    *(
        case("transformers", model, floor=0)
        for model in (tiny.detr, tiny.rt_detr, tiny.owlv2, tiny.grounding_dino)
    ),
    case("ultralytics", tiny.yolo, size=64, floor=0),
)
def test_detector(name, model, precision, options):
    detector = tiny.load("detector", name, model, precision, **options)
    phrases = ("cat", "a Red mug.", "the lantern that hangs by the old door", "")
    found = detector.detect(IMAGES, phrases)
    assert detector.detect([], phrases) == []
    for image, detections in zip(IMAGES, found, strict=True):
        assert detections.labels == (detector.vocabulary() or phrases) and "N/A" not in detections.labels
        assert detections.scores.shape == (len(detections.xyxy), len(detections.labels))
        assert ((detections.scores >= 0) & (detections.scores <= 1)).all()
        assert detections.masks is None or len(detections.masks) == len(detections.xyxy)
        for box in [*detections.xyxy, *(mask.box for mask in detections.masks or () if mask)]:
            assert_inside(box, image)
    assert len(found[-1].xyxy)
    np.testing.assert_allclose(detector.detect([CROP], phrases)[0].scores, found[-1].scores, atol=1e-5)


@over(case("transformers", tiny.owlv2, floor=0), case("transformers", None, real=True, floor=0))
def test_a_look_scores_a_phrase_as_detecting_it_does(name, model, precision, options):
    detector = tiny.load("open_detector", name, model, precision, **options)
    (pruned,), (whole,) = (detector.look([CROP], whole=whole) for whole in (False, True))
    (vector,), (found,) = detector.embed_phrases(["a red mug"]), detector.detect([CROP], ("a red mug",))
    assert 0 < len(pruned.xyxy) <= len(whole.xyxy) == len(whole.names)
    assert whole.threshold == found.threshold != 0.27
    for box in whole.xyxy:
        assert_inside(box, CROP)
    assert 1 / (1 + np.exp(-whole.logits(vector).max())) == pytest.approx(found.scores.max(), abs=0.01)


def test_a_model_that_needs_the_phrase_first_gives_no_look():
    assert tiny.load("open_detector", "transformers", tiny.grounding_dino).look([CROP]) == [None]


def test_a_sigmoid_detector_s_box_is_no_likelier_than_its_best_class_and_fits_the_unpadded_picture():
    detector = tiny.load("detector", "transformers", tiny.framed_rt_detr)

    def predict(model, inputs, output):
        assert output.logits.shape == (1, 8, 3)
        output.logits.fill_(np.log(0.3 / 0.7))
        output.pred_boxes.fill_(0.25)

    detector._model.register_forward_hook(predict)
    (found,) = detector.detect([tiny.noise(400, 200)])  # it fills the upper half of the frame
    assert found.labels == ("tv", "dining table", "potted plant")
    np.testing.assert_allclose(found.scores.sum(1), 0.3, atol=2e-4)  # scores are kept in 16 bits
    np.testing.assert_allclose(found.xyxy[0], [50, 50, 150, 150], atol=1e-3)


def test_siglip_is_given_lower_case_whatever_its_tokenizer_does(monkeypatch):
    matcher, given = tiny.load("matcher", "transformers", tiny.siglip, "fp32"), []
    monkeypatch.setattr(matcher._towers, "texts", lambda texts: given.extend(texts) or np.ones((1, 4)))
    matcher.embed_texts(["A Red Cup"])
    assert given == ["a red cup"]


@over(
    case("transformers", tiny.siglip),
    case("transformers", tiny.siglip, "fp32", size=48),
    case("transformers", tiny.clip, size=96),
)
def test_matcher(name, model, precision, options):
    matcher = tiny.load("matcher", name, model, precision, **options)
    texts = ["a cat", "", "東京", "word " * 500, *"abcdefghijkl"]
    images, words = matcher.embed_images(IMAGES), matcher.embed_texts(texts)
    assert (len(images), len(words)) == (len(IMAGES), len(texts))
    np.testing.assert_allclose(np.linalg.norm([*images, *words], axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(matcher.embed_images([CROP])[0], images[-1], atol=1e-4)
    np.testing.assert_allclose(matcher.embed_texts(["a cat"])[0], words[0], atol=1e-4)
    assert matcher.embed_images([]) == matcher.embed_texts([]) == []
    assert matcher.logit_scale() > 0


@over(
    case("transformers", tiny.sam, quality=0, stability=0, max_points=6),
    case("transformers", tiny.sam, "fp32", quality=0, stability=0, max_points=6),
    case(
        "segment-anything",
        tiny.meta_sam,
        real=True,
        size=128,
        close_up=0,
        quality=0,
        stability=0,
        max_points=6,
    ),
)
def test_segmenter(name, model, precision, options):
    segmenter = tiny.load("segmenter", name, model, precision, **options)
    proposed = segmenter.propose(IMAGES)
    for image, regions in zip(IMAGES, proposed, strict=True):
        whole, outside, flat = (
            Box(-5, -5, image.width + 5, image.height),
            Box(-9, -9, -1, -1),
            Box(0, 0, 1, 0),
        )
        *masks, beyond, empty = segmenter.segment([whole, Box(0, 0, 1, 1), outside, flat], image)
        assert beyond is None and empty is None
        assert [r.score for r in regions] == sorted((r.score for r in regions), reverse=True)
        for region in filter(None, [*regions, *masks]):
            assert 0 <= region.score <= 1 and region.mask.area > 0
            assert_inside(region.mask.box, image)
    assert proposed[-1] and segmenter.segment([], CROP) == segmenter.propose([]) == []


@over(
    case("blip", tiny.blip),
    case("blip", tiny.blip, "fp32"),
    case("transformers", tiny.smolvlm),
    case("openai", "scripted"),
)
def test_vqa(name, model, precision, options):
    queries = [Query(image, "Is it a cat?") for image in IMAGES] + [Query(CROP, "why " * 600)]
    with Loopback("No.") as server:
        vqa = tiny.load("vqa", name, model, precision, url=server.url, **options)
        check_vqa(vqa, queries)


@pytest.mark.models
def test_vqa_with_a_real_image_text_to_text_model():
    vqa = tiny.load("vqa", "transformers")
    cat = Query(Image.open(tiny.PHOTOS / "cat.jpg"), "What animal is this? <image>")
    (answers,), (shares,) = vqa.answer([cat], top=2), vqa.choose([cat], ("dog", "cat"))
    assert next(iter(answers)) == "cat" and shares["cat"] > 0.9
    check_vqa(vqa, [Query(SHAPES[2], "Is it red?")], repeat=False)


def check_vqa(vqa, queries, repeat=True):
    answered, chosen = vqa.answer(queries, top=3), vqa.choose(queries, ("yes", "no", "not at all"))
    for _, answers, shares in zip(queries, answered, chosen, strict=True):
        assert 1 <= len(answers) <= 3 and sum(answers.values()) <= 1 + 1e-5
        assert list(answers.values()) == sorted(answers.values(), reverse=True)
        assert list(shares) == ["yes", "no", "not at all"] and sum(shares.values()) == pytest.approx(1)
    assert vqa.answer([]) == vqa.choose([], ("a", "b")) == []
    if repeat:
        assert vqa.answer(queries[-1:], top=3) == answered[-1:] and len(vqa.answer(queries[:1])[0]) == 1


@over(case("transformers", tiny.depth_anything), case("transformers", tiny.metric_depth_anything))
def test_depth(name, model, precision, options):
    maps = tiny.load("depth", name, model, precision, **options).nearness(IMAGES)
    assert len(maps) == len(IMAGES)
    assert all(nearness.ndim == 2 and np.isfinite(nearness).all() for nearness in maps)


def test_metric_depth_is_inverted_so_that_nearer_is_larger():
    (nearness,) = tiny.load("depth", "transformers", tiny.metric_depth_anything).nearness([CROP])
    assert nearness.min() > 1  # its distances lie between 0 and 1


@pytest.mark.parametrize(
    ("role", "name", "model", "options", "error", "message"),
    [
        ("detector", "transformers", tiny.detr, {"sise": 640}, InputError, "no option 'sise'.*size, floor"),
        ("detector", "transformers", tiny.detr, {"size": "big"}, InputError, "from 64 to 2048, not 'big'"),
        ("detector", "transformers", tiny.detr, {"bits": 8}, InputError, "only for facebook/detr-resnet-50"),
        ("matcher", "transformers", tiny.siglip, {"size": True}, InputError, "matcher.size must be a number"),
        ("detector", "transformers", tiny.siglip, {}, BackendError, "as an object detector"),
        ("segmenter", "transformers", tiny.detr, {}, BackendError, "as SAM"),
        ("depth", "transformers", tiny.sam, {}, BackendError, "as a depth estimator"),
        ("vqa", "blip", tiny.sam, {}, BackendError, "vqa=transformers:"),
        ("matcher", "transformers", tiny.PHOTOS, {}, BackendError, "Cannot read config.json"),
    ],
)
def test_a_wrong_model_or_option_is_refused(role, name, model, options, error, message):
    with pytest.raises(error, match=message):
        tiny.load(role, name, model, **options)
