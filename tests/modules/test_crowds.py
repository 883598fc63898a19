"""Small, crowded and unfamiliar things."""

import pytest

from scripted import ScriptedDetector, ScriptedOpenDetector, picture, scripted_engine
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


def test_a_crowd_of_unfamiliar_things_is_counted():
    assert scripted_engine().run('count(find("lantern"))', grid("lantern", 6)).answer == "36"


def test_a_large_photo_is_searched_in_tiles_when_something_is_to_be_hidden():
    def views(program):
        eyes = ScriptedOpenDetector()
        scripted_engine(open_detector=eyes).run(program, picture([("lantern", (9, 9, 40, 40))], (1300, 200)))
        return len(eyes.calls)

    assert (views('count(find("lantern"))'), views('blur(find("lantern"))')) == (1, 5)
