import io

import numpy as np
import PIL.Image
import pytest
from tiny_vision import PHOTOS

from scripted import ScriptedVQA, picture, scripted_engine
from visprog import Box, Completion, Image
from visprog_modules.changes import changed_parts

TABLE = [("cup", (10, 5, 50, 45)), ("cup", (70, 20, 100, 50)), ("spoon", (140, 90, 190, 110))]


class Writer(ScriptedVQA):
    def __init__(self, reply):
        super().__init__()
        self.reply = reply

    def write(self, queries, max_tokens=64):
        return [self.reply for _ in queries]


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('shows(image, "a red cup")', "yes"),
        ('shows(image, "there is a dog.")', "no"),
        ('shows(find("spoon"), "a cup")', "no"),
        ('describe(find("spoon"))', "There is a blue spoon."),
    ],
)
def test_pictures_are_put_into_words(program, answer):
    assert scripted_engine().run(program, picture()).answer == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (
            Completion("In this image we can see a cat.\nIt is 2.5 kg. It naps."),
            "It shows a cat. It is 2.5 kg.",
        ),
        (Completion("A cat sits. Behind it is", truncated=True), "A cat sits."),
        (Completion("A cat sits on", truncated=True), "A cat sits on..."),
    ],
)
def test_a_description_is_at_most_two_whole_sentences(reply, answer):
    assert scripted_engine(vlm=Writer(reply)).run("describe(image)", picture()).answer == answer


@pytest.mark.parametrize(
    ("things", "answer"),
    [
        (TABLE, "They are the same picture."),
        (TABLE[:2], "At the bottom right: spoon in the first, nothing in the second."),
        ([("dog", TABLE[0][1]), *TABLE[1:]], "At the top left: cup in the first, dog in the second."),
        (
            [("bus", (0, 0, 120, 120)), ("cup", (150, 10, 190, 40))],
            "First: There is a red cup and a blue spoon and a red cup. "
            "Second: There is a yellow bus and a red cup. Found only in the first: a spoon. "
            "Found only in the second: a bus. Cups: 2 in the first, 1 in the second.",
        ),
    ],
)
def test_differences_are_told_by_place_in_one_scene_and_by_content_between_two(things, answer):
    assert scripted_engine().run("differences(left, right)", picture(TABLE), picture(things)).answer == answer


def test_a_change_is_found_though_the_camera_and_the_light_moved():
    photo = Image(np.asarray(Image.open(PHOTOS / "cat.jpg").thumbnail(450)))

    def retaken(array):
        saved = io.BytesIO()
        PIL.Image.fromarray((array[9:, 14:] * 0.8).astype(np.uint8)).rotate(1).save(saved, "JPEG", quality=70)
        return Image.open(saved.getvalue()).crop(Box(6, 6, photo.width - 20, photo.height - 15))

    marked = photo.array.copy()
    marked[100:140, 200:240] = (0, 0, 255)
    ((before, after),) = changed_parts(photo, retaken(marked))
    assert before.iou(Box(200, 100, 240, 140)) > 0.5 and after.iou(Box(186, 91, 226, 131)) > 0.5
    assert changed_parts(photo, retaken(photo.array)) == []
    assert changed_parts(photo, Image(photo.array[::-1].copy())) is None


@pytest.mark.parametrize("size", [(1, 1), (900, 2)])
def test_pictures_of_any_shape_can_be_compared(size):
    result = scripted_engine().run("differences(left, right)", picture([], size), picture())
    assert result.status == "ok", result.error
