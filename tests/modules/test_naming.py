import numpy as np
import pytest

from scripted import ScriptedMatcher, picture, scripted_engine


class Undecided(ScriptedMatcher):
    def embed_images(self, images):
        return [np.zeros(512, np.float32) for _ in images]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ('["spoon", "dog", "cup"]', ["cup", "cup", "spoon"]),
        ('["blue", "red"]', ["red", "red", "blue"]),
        ('["dog", "spoon"]', ["none of these", "none of these", "spoon"]),
    ],
)
def test_every_object_gets_its_best_name(names, labels):
    result = scripted_engine().run(f'label(find("cup") | find("spoon"), {names})', picture())
    assert [item.label for item in sorted(result.value, key=lambda item: item.box)] == labels


def test_the_detectors_class_decides_when_the_matcher_cannot():
    result = scripted_engine(matcher=Undecided()).run(
        'label(find("cup"), ["bowl", "Mug", "vase"])', picture()
    )
    assert result.value.labels == ["Mug", "Mug"]


def test_labelling_needs_a_name():
    assert "no names" in scripted_engine().run('label(find("cup"), [" "])', picture()).error
