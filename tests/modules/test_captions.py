import pytest

from scripted import picture, scripted_engine


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('shows(image, "a red cup")', "yes"),
        ('shows(image, "a dog")', "no"),
        ('shows(find("spoon"), "a cup")', "no"),
        ('describe(find("spoon"))', "spoon"),
        ("differences(image, image)", "They are the same picture."),
    ],
)
def test_pictures_are_put_into_words(program, answer):
    assert scripted_engine().run(program, picture()).answer == answer
