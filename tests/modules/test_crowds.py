"""Small, crowded and unfamiliar things."""

import pytest

from scripted import ScriptedDetector, ScriptedMatcher, ScriptedVQA, picture, scripted_engine
from visprog import Detections


def grid(kind, side):
    corners = range(10, 40 * side, 40)
    return picture([(kind, (x, y, x + 20, y + 20)) for x in corners for y in corners], (40 * side, 40 * side))


class FewSlots(ScriptedDetector):
    """Reports at most 30 objects in one view."""

    def detect(self, images, phrases=()):
        return [Detections(d.xyxy[:30], d.scores[:30], d.labels) for d in super().detect(images)]


@pytest.mark.parametrize(("effort", "found", "incomplete"), [("fast", 30, True), ("normal", 49, False)])
def test_a_crowd_is_searched_in_tiles_and_counted_once(effort, found, incomplete):
    engine = scripted_engine(detector=FewSlots(), settings={"effort": effort})
    cups = engine.run('find("cup")', grid("cup", 7)).value
    assert (len(cups), cups.incomplete) == (found, incomplete)
    assert {(item.box.width, item.box.height) for item in cups} == {(20, 20)}


@pytest.mark.parametrize(("effort", "views"), [("normal", 1), ("thorough", 5)])
def test_an_easy_photo_takes_one_look_and_a_large_object_stays_whole(effort, views):
    detector, array = ScriptedDetector(), picture([("bus", (20, 90, 280, 200))], (300, 300))
    buses = scripted_engine(detector=detector, settings={"effort": effort}).run('find("bus")', array).value
    assert ([tuple(item.box) for item in buses], len(detector.calls)) == ([(20, 90, 280, 200)], views)


def test_more_instances_than_the_first_proposals_hold_are_found():
    assert scripted_engine().run('count(find("lantern"))', grid("lantern", 6)).answer == "36"


def test_a_hat_is_found_on_its_wearer():
    class SeesHats(ScriptedVQA):
        def _answer(self, image, question):
            return super()._answer(image, question.replace("hat", "lantern"))

    things = [("person", (10, 10, 40, 110)), ("lantern", (18, 12, 32, 22)), ("person", (120, 10, 150, 110))]
    (hat,) = scripted_engine(vqa=SeesHats()).run('find("hat")', picture(things)).value
    assert hat.box.x1 < 41 and hat.box.y1 < 30


def test_a_part_is_sought_within_its_owner():
    class SeesWheels(ScriptedMatcher):
        def embed_texts(self, texts):
            return super().embed_texts([text.replace("wheel", "pink lantern") for text in texts])

    vqa = ScriptedVQA({"Is there a wheel in the picture?": "yes"})
    array = picture([("bus", (20, 20, 80, 60)), ("lantern", (25, 45, 35, 55))], (500, 400))
    wheels = scripted_engine(vqa=vqa, matcher=SeesWheels()).run('find("wheel")', array).value
    assert [tuple(item.box) for item in wheels] == [(25, 45, 35, 55)]
