import numpy as np
import pytest

from scripted import ScriptedDetector, ScriptedOpenDetector, picture, scripted_engine
from visprog import BackendError, Box, Correction, Detections, Image, Mask, Object, Objects, module

ANN, BEN, CY = (10, 10, 50, 110), (80, 10, 120, 110), (150, 10, 190, 110)
FACES = {ANN: (18, 14, 42, 38), BEN: (92, 14, 108, 30), CY: (162, 14, 178, 30)}


def no_face(who):
    return "A person was found with no face.", (*who[:3], 58)


def photo(*people):
    array = picture([("person", box) for box in people])
    return array - np.random.default_rng(0).integers(0, 10, array.shape, np.uint8)


class Finder:
    def __init__(self, scores):
        self.boxes = np.array([FACES.get(key, key) for key in scores], float).reshape(-1, 4)
        self.scores = np.array([*scores.values()]).reshape(-1, 1)

    def faces(self, images):
        return [Detections(self.boxes, self.scores, ("face",)) for _ in images]


def run(program, people, scores, **more):
    result = scripted_engine(faces=Finder(scores), **more).run(program, photo(*people))
    assert result.drafts, result.error
    return result


def hidden(result, people=(ANN, BEN, CY)):
    changed = (result.drafts[0].array != result.drafts[0].original.array).any(-1)
    return [
        who
        for who in people
        if changed[FACES[who][1] : FACES[who][3], FACES[who][0] : FACES[who][2]].mean() > 0.8
    ]


def doubts(result):
    return [(doubt.reason, doubt.object.box) for doubt in result.trace.doubts]


@pytest.mark.parametrize(
    "edit", ["blur({})", "pixelate({})", "black_out({})", 'emoji({}, "wink")', "erase({})"]
)
def test_a_doubtful_face_is_hidden_too_and_leaves_no_doubt(edit):
    result = run(edit.format("faces()"), [ANN, BEN], {ANN: 0.99, BEN: 0.3, CY: 0.02})
    assert hidden(result) == [ANN, BEN] and not doubts(result) and result.trace.hides
    assert [(doubt.object.box, doubt.hidden) for doubt in result.trace.steps[-1].doubts] == [
        (FACES[BEN], True)
    ]


def test_an_edit_that_hides_nothing_takes_only_what_was_found():
    result = run("tag(faces())", [ANN, BEN, CY], {ANN: 0.99, BEN: 0.3})
    assert not result.trace.hides and not result.trace.steps[-1].doubts
    assert (result.drafts[0].array == result.drafts[0].original.array)[:, 80:].all()


@pytest.mark.parametrize(
    "spared", ["largest(faces())", "the(faces())", 'inside(faces(), leftmost(find("person")))']
)
def test_what_the_program_spares_is_neither_hidden_nor_a_doubt(spared):
    result = run(f"blur(faces() - {spared})", FACES, {ANN: 0.99, BEN: 0.98, CY: 0.3})
    assert hidden(result) == [BEN, CY] and not doubts(result)


def test_a_near_miss_that_overlaps_a_spared_face_is_left_to_a_person():
    result = run("blur(faces() - largest(faces()))", [ANN], {ANN: 0.99, (32, 14, 50, 34): 0.3})
    assert not hidden(result) and [box for _, box in doubts(result)] == [(32, 14, 50, 34)]


@pytest.mark.parametrize(
    ("program", "faceless"),
    [
        ("blur(faces())", [BEN, CY]),
        ('blur(faces() | find("dog"))', [BEN, CY]),
        ('blur(inside(faces(), rightmost(find("person"))))', [CY]),
        ('blur(faces() - inside(faces(), rightmost(find("person"))))', [BEN]),
        ("blur(largest(faces()))", []),
        ("blur(faces() - largest(faces()))", [BEN, CY]),
        ('blur([x for x in on_side(faces(), "top") if side(x) == "right"] - find("dog"))', [BEN, CY]),
        ('blur(faces() | find("person"))', []),
    ],
)
def test_each_person_with_no_face_is_a_doubt_if_the_program_is_about_them(program, faceless):
    assert sorted(doubts(run(program, FACES, {ANN: 0.99}))) == [no_face(who) for who in faceless]


def test_the_head_of_a_person_with_no_face_is_hidden_and_is_no_doubt():
    class Heads(ScriptedOpenDetector):
        def look(self, images, whole=False):
            return [self._look([("head", Mask(FACES[BEN], np.ones((1, 1), bool)))])]

    result = run("blur(faces())", FACES, {ANN: 0.99}, open_detector=Heads())
    assert hidden(result) == [ANN, BEN] and doubts(result) == [no_face(CY)]


def test_a_false_face_at_the_knee_settles_nothing():
    assert doubts(run("blur(faces())", [BEN], {(92, 80, 108, 96): 0.9})) == [no_face(BEN)]


def test_a_tiny_person_is_hidden_whole():
    result = run("blur(faces())", [(92, 14, 108, 44)], {})
    assert hidden(result) == [BEN] and not doubts(result)


def test_a_photo_with_no_sign_of_the_thing_has_no_doubt():
    assert not doubts(run("blur(faces())", [], {}))


@pytest.mark.parametrize("way", ["add", "keep", "remove"])
def test_a_correction_settles_one_doubt_and_uncovers_nothing(way):
    result = run("blur(faces())", FACES, {ANN: 0.3})
    (ben,) = [doubt.object.id for doubt in result.trace.doubts if doubt.object.box[0] == BEN[0]]
    change = Correction(**{way: [FACES[BEN] if way == "add" else ben]})
    result = result.rerun({result.trace.steps[0].name: change})
    assert doubts(result) == [no_face(CY)]
    assert hidden(result) == ([ANN] if way == "remove" else [ANN, BEN])


def test_a_doubtful_face_that_a_person_removes_stays_sharp():
    result = run("blur(faces())", [ANN, BEN], {ANN: 0.99, BEN: 0.3})
    (covered,) = result.trace.steps[-1].doubts
    result = result.rerun({result.trace.steps[0].name: Correction(remove=[covered.object.id])})
    assert hidden(result) == [ANN] and not doubts(result)


def test_a_check_that_could_not_run_is_a_doubt():
    class Missing:
        def vocabulary(self):
            raise BackendError("It is not downloaded.")

    ((reason, box),) = doubts(run("blur(faces())", [ANN], {ANN: 0.99}, detector=Missing()))
    assert "It is not downloaded." in reason and box == (0, 0, 200, 120)


def test_a_search_that_was_cut_short_is_a_doubt():
    @module
    def some(image: Image) -> Objects:
        """Some of them."""
        return Objects(image, (Object(image, Box(*ANN)),), incomplete=True)

    assert doubts(run("black_out(some(image))", [ANN], {}, modules=[some]))[0][0].startswith(
        "There may be more"
    )


def test_counting_faces_does_not_look_for_people():
    engine = scripted_engine(faces=Finder({ANN: 0.99}))
    result = engine.run("count(faces())", photo(ANN, BEN))
    assert result.answer == "1" and "detector" not in result.trace.models
    assert doubts(result.rerun(program="blur(faces())")) == [no_face(BEN)]


@pytest.mark.parametrize(
    ("scores", "covered", "open_doubts"),
    [
        ({}, [], 3),
        ({ANN: 0.4, BEN: 0.3, CY: 0.3}, [ANN, BEN, CY], 0),
        ({ANN: 0.45, BEN: 0.9, CY: 0.3}, [ANN, CY], 0),
    ],
)
def test_sparing_one_face_spares_no_doubtful_one(scores, covered, open_doubts):
    result = run("blur(faces() - largest(faces()))", [ANN, BEN, CY], scores)
    assert (hidden(result), len(doubts(result))) == (covered, open_doubts)
    assert any("may still show" in note for note in result.notes) == bool(open_doubts)


@pytest.mark.parametrize(
    ("program", "covered"),
    [
        ('blur(inside(faces(), find("person")))', [ANN, CY]),
        ('blur(inside(faces(), leftmost(find("person"))))', [ANN]),
        ('blur(on_side(faces(), "right"))', [CY]),
    ],
)
def test_a_near_miss_stays_hidden_until_a_test_says_no(program, covered):
    result = run(program, [ANN, CY], {ANN: 0.2, CY: 0.2}, detector=ScriptedDetector(0.7))
    assert hidden(result) == covered


def test_a_second_look_drops_none_of_the_detector_s_near_misses():
    class SeesOne(ScriptedOpenDetector):
        def _look(self, found):
            return super()._look([each for each in found if each[1].box.x0 < 60])

    result = run(
        'black_out(find("person"))', [ANN, CY], {}, detector=ScriptedDetector(0.4), open_detector=SeesOne()
    )
    assert hidden(result) == [ANN, CY]
