from pathlib import Path

import numpy as np
import pytest

from scripted import (
    CLASSES,
    ScriptedDetector,
    ScriptedMatcher,
    ScriptedOpenDetector,
    ScriptedVQA,
    picture,
    scripted_engine,
)
from visprog import Box, Detections, Engine, Image, Mask, Region

YARD = [
    ("cup", (10, 10, 40, 40)),
    ("cup", (50, 10, 75, 35)),
    ("dog", (100, 10, 150, 50)),
    ("bus", (10, 70, 90, 110)),
    ("lantern", (150, 70, 180, 110)),
]
PHOTOS = Path(__file__).parents[2] / "examples/photos"


def find(phrase, **backends):
    return scripted_engine(**backends).run(f"find({phrase!r})", picture(YARD))


class FixedDetector(ScriptedDetector):
    def __init__(self, *rows):
        super().__init__()
        self.rows = rows

    def detect(self, images, phrases=()):
        scores = [[score * (name == kind) for name in CLASSES] for kind, score, _ in self.rows]
        boxes = np.array([box for *_, box in self.rows], float).reshape(-1, 4)
        return [Detections(boxes, np.array(scores).reshape(-1, len(CLASSES)), CLASSES) for _ in images]


@pytest.mark.parametrize(
    ("phrase", "labels"),
    [
        ("cup", ["cup", "cup"]),
        ("the Cups", ["cup", "cup"]),
        ("mugs", ["mug", "mug"]),
        ("red mug", ["mug", "mug"]),
        ("blue cup", []),
        ("animal", ["dog"]),
        ("vehicles", ["bus"]),
        ("lantern", ["lantern"]),
        ("cat", []),
        ("camel", []),
        ("pink lanterns", ["lantern"]),
        ("blue lantern", []),
        ("glasses", []),
        ("puppy", []),
        ("thing", ["bus", "cup", "cup", "dog", "lantern"]),
        ("yellow thing", ["bus"]),
    ],
)
def test_find_takes_plurals_synonyms_groups_adjectives_and_unknown_nouns(phrase, labels):
    assert sorted(find(phrase).value.labels) == labels


def test_an_unknown_noun_is_found_where_it_is():
    assert [tuple(item.box) for item in find("lantern").value] == [(150, 70, 180, 110)]


def test_a_detected_class_needs_no_other_model():
    assert set(find("cup").trace.models) == {"detector"}


def test_an_absent_noun_is_not_the_nearest_thing_even_when_vqa_is_doubtful():
    vqa = ScriptedVQA({"Is there a camel in the picture?": {"yes": 0.5, "no": 0.5}})
    assert len(find("camel", vqa=vqa).value) == 0


def test_a_photo_is_looked_at_once_and_a_clear_find_needs_no_other_model():
    eyes = ScriptedOpenDetector()
    program = 'count(find("lantern")) + count(find("camel")) + count(find("kettle"))'
    result = scripted_engine(open_detector=eyes).run(program, picture(YARD))
    assert (result.value, eyes.calls[1:], set(result.trace.models)) == (1, [], {"detector", "open_detector"})


class Opinionated(ScriptedMatcher):
    """Above 0 it agrees that a lantern is one, below 0 it denies it, and at 0 it cannot tell."""

    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def logit_scale(self):
        return self.scale


@pytest.mark.parametrize(
    ("effort", "matcher", "yes", "found", "judges"),
    [
        ("normal", 30, 0.05, 1, ["matcher"]),
        ("normal", -30, 0.95, 0, ["matcher"]),
        ("normal", 0, 0.95, 1, ["matcher", "VQA model"]),
        ("normal", 0, 0.05, 0, ["matcher", "VQA model"]),
        ("fast", -30, 0.05, 1, []),
    ],
)
def test_a_doubt_goes_to_the_matcher_and_then_to_the_vqa_model(effort, matcher, yes, found, judges):
    vqa = ScriptedVQA({"Is there a lantern in the picture?": {"yes": yes, "no": 1 - yes}})
    backends = {"vqa": vqa, "matcher": Opinionated(matcher), "open_detector": ScriptedOpenDetector(-1.9)}
    result = find("lantern", **backends, settings={"effort": effort})
    shown = [name for table in result.trace.steps[0].tables for name in table.rows[0]]
    assert (len(result.value), shown[1:]) == (found, [f"with the {judge}" for judge in judges])
    assert len(vqa.calls) == ("VQA model" in judges)


def test_an_edit_that_hides_takes_a_faint_sign_that_the_judges_deny():
    backends = {"matcher": Opinionated(-30), "open_detector": ScriptedOpenDetector(-2.6)}
    assert len(find("lantern", **backends).value) == 0
    result = scripted_engine(**backends).run('blur(find("lantern"))', picture(YARD))
    assert len(result.trace.steps[0].output.items) == 1


@pytest.mark.parametrize(("seen", "answer"), [("yes", "yes"), ("no", "no")])
def test_nothing_is_beside_a_faint_find_that_the_vqa_model_does_not_see(seen, answer):
    vqa = ScriptedVQA({"Is there a lantern in the picture?": seen})
    engine = scripted_engine(vqa=vqa, open_detector=ScriptedOpenDetector(-4.5))
    result = engine.run('exists(left_of(find("dog"), find("lantern")))', picture(YARD))
    assert result.answer == answer


@pytest.mark.parametrize(
    ("relation", "seen", "count"), [("on", "yes", 2), ("on", "no", 0), ("under", "yes", 0)]
)
def test_the_picture_stands_for_a_surface_that_only_the_vqa_model_sees(relation, seen, count):
    engine = scripted_engine(vqa=ScriptedVQA({"Is there a lawn in the picture?": seen}))
    result = engine.run(f'count(related(find("cup"), "{relation}", find("lawn")))', picture(YARD))
    assert (result.value, "whole picture stands for it" in result.explanation) == (count, count > 0)


def test_the_picture_does_not_stand_for_a_surface_that_a_test_ruled_out():
    engine = scripted_engine(vqa=ScriptedVQA({"Is there a blue bus in the picture?": "yes"}))
    assert engine.run('count(related(find("cup"), "on", find("blue bus")))', picture(YARD)).value == 0


def test_an_open_detector_with_no_look_is_given_the_phrase_and_keeps_its_own_threshold():
    class Prompted:
        def look(self, images, whole=False):
            return [None] * len(images)

        def detect(self, images, phrases=()):
            boxes = np.array([[5, 5, 50, 50], [90, 5, 140, 50.0]])
            return [Detections(boxes, np.array([[0.1], [0.01]]), phrases, threshold=0.05)]

    assert find("kayaks", open_detector=Prompted()).value.labels == ["kayak"]


def test_what_the_detector_misses_gets_a_second_look_and_a_note():
    result = find("dog", detector=FixedDetector())
    assert [tuple(item.box) for item in result.value] == [(100, 10, 150, 50)]
    assert result.notes == ["The detector found no dog. The open detector found what is shown."]


def test_duplicate_boxes_count_once():
    detector = FixedDetector(("cup", 0.99, (10, 10, 40, 40)), ("cup", 0.98, (11, 11, 41, 41)))
    assert len(find("cup", detector=detector).value) == 1


def test_a_zero_shot_detector_is_given_the_phrase():
    class ZeroShot:
        def vocabulary(self):
            return None

        def detect(self, images, phrases=()):
            scores = np.array([[0.6 if phrases == ("red kayak",) else 0.0], [0.05]])
            return [Detections(np.array([[5, 5, 50, 50], [90, 5, 140, 50.0]]), scores, phrases)]

    assert find("red kayaks", detector=ZeroShot()).value.labels == ["red kayak"]


def test_boxes_found_in_a_crop_are_in_the_original_s_coordinates():
    result = scripted_engine().run('find("dog", crop(find("dog")))', picture(YARD))
    assert [tuple(item.box) for item in result.value] == [(100, 10, 150, 50)]


def test_segment_adds_masks_and_keeps_identity():
    engine = scripted_engine()
    plain, outlined = (engine.run(p, picture(YARD)).value for p in ('find("cup")', 'segment(find("cup"))'))
    assert [item.id for item in outlined] == [item.id for item in plain]
    assert sorted(item.mask.area for item in outlined) == [625, 900]


@pytest.mark.parametrize(("kind", "name", "area"), [("cup", "mug", 1600), ("spoon", "spoon", 1500)])
def test_only_a_holder_s_outline_includes_what_shows_inside_it(kind, name, area):
    array = picture([(kind, (10, 10, 50, 50)), ("lantern", (25, 25, 35, 35))])
    (item,) = scripted_engine().run(f'segment(find("{name}"))', array).value
    assert item.mask.area == pytest.approx(area)


def test_things_are_wholes_not_parts_groups_or_shadows():
    array = picture([("lantern", (20, 20, 60, 60)), ("spoon", (60, 20, 90, 60))]).copy()
    array[70:110, 100:160] = 250  # barely darker than the background

    class Overlapping:
        def propose(self, images):
            boxes = [
                (20, 20, 90, 60),
                (20, 20, 60, 30),
                (20, 20, 60, 60),
                (60, 20, 90, 60),
                (100, 70, 160, 110),
            ]
            return [[Region(Mask(Box(*box), np.ones((4, 4), bool)), 0.95) for box in boxes]]

    blind = {"detector": FixedDetector(), "open_detector": ScriptedOpenDetector(-9)}
    result = scripted_engine(segmenter=Overlapping(), **blind).run('find("thing")', array)
    assert sorted(tuple(item.box) for item in result.value) == [(20, 20, 60, 60), (60, 20, 90, 60)]


def test_an_empty_phrase_is_an_error():
    assert "nothing to look for" in find(" ").error


@pytest.fixture(scope="module")
def real():
    engines = []
    return lambda: engines[0] if engines else engines.append(Engine()) or engines[0]


@pytest.mark.models
@pytest.mark.parametrize(
    ("photo", "phrase", "present"),
    [
        ("coffee.jpg", "cup", True),
        ("coffee.jpg", "spoon", True),
        ("coffee.jpg", "saucer", True),
        ("coffee.jpg", "camel", False),
        ("cat.jpg", "animal", True),
        ("cat.jpg", "lantern", False),
        ("rocket.jpg", "rocket", True),
    ],
)
def test_the_default_models_find_what_is_there_and_nothing_else(real, photo, phrase, present):
    assert real().run(f"exists(find({phrase!r}))", Image.open(PHOTOS / photo)).value is present


@pytest.mark.models
def test_a_cup_is_outlined_with_its_handle_and_without_the_spoon(real):
    photo = Image.open(PHOTOS / "coffee.jpg")
    outline = real().run('segment(find("cup"))', photo).value[0].mask.render(photo.box)
    assert outline[265:285, 208:228].mean() > 0.9
    assert outline[290:310, 345:375].mean() < 0.1


@pytest.mark.parametrize(("kind", "inverted"), [("dog", True), ("spoon", False)])
def test_a_mask_of_the_background_round_an_animal_is_turned_inside_out(kind, inverted):
    class Hollow:
        def segment(self, boxes, image):
            y, x = np.ogrid[-1:1:40j, -1:1:40j]
            return [Region(Mask(box, x**2 + y**2 > 1), 0.9) for box in boxes]

    array = picture([(kind, (20, 20, 100, 100))])
    (item,) = scripted_engine(segmenter=Hollow()).run(f'segment(find("{kind}"))', array).value
    assert item.mask.render(Box(0, 0, 200, 120))[60, 60] == inverted


@pytest.mark.parametrize(("looks", "found"), [("human face", 1), ("belly", 0)])
def test_a_huge_face_is_dropped_only_when_the_matcher_sees_something_else(looks, found):
    class Huge:
        def faces(self, images):
            return [Detections(np.array([[10, 10, 150, 110.0]]), np.array([[0.98]]), ("face",))]

    class Sees(ScriptedMatcher):
        def embed_images(self, images):
            return self.embed_texts([looks] * len(images))

    assert len(scripted_engine(faces=Huge(), matcher=Sees()).run("faces()", picture()).value) == found
