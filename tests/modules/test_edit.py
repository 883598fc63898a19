import io
import tracemalloc

import numpy as np
import PIL.Image
import pytest

from scripted import PALETTE, ScriptedSegmenter, picture, scripted_engine
from visprog import Box, Detections, Image, Mask, Region
from visprog_modules.painting import canvas, effects

THINGS = [("cup", (20, 30, 60, 70)), ("spoon", (130, 50, 180, 90))]
FACE = (80, 20, 110, 56)


def area(box, rim=0):
    x0, y0, x1, y1 = box
    inside = np.zeros((120, 200), bool)
    inside[y0 - rim : y1 + rim, x0 - rim : x1 + rim] = True
    return inside


CUP, SPOON = (area(box) for _, box in THINGS)


@pytest.fixture
def photo():
    """Textured, so that any edit shows. The cup is an L, so that its mask is not its box."""
    rng = np.random.default_rng(0)
    array = picture(THINGS)
    array[30:50, 40:60] = 255
    background = (array == 255).all(-1)
    array += rng.integers(0, 10, array.shape, np.uint8)
    array[background] = rng.integers((60, 200, 215), (120, 215, 255), (background.sum(), 3))
    return array


CUP &= ~area((40, 30, 60, 50))


class OneFace:
    def faces(self, images):
        return [Detections(np.array([FACE], float), np.array([[0.99]]), ("face",)) for _ in images]


class Pinhole(ScriptedSegmenter):
    def segment(self, boxes, image):
        return [Region(Mask(box.scaled(0.1), np.ones((1, 1), bool)), 0.9) for box in boxes]


class Blind(ScriptedSegmenter):
    def segment(self, boxes, image):
        return [None for _ in boxes]


class Flood:
    """Paints the whole view, as real inpainters disturb it all."""

    def __init__(self):
        self.calls = []

    def inpaint(self, image, mask, prompt):
        self.calls.append((image, mask, prompt))
        return np.full_like(image.array, 7)


def run(program, *photos, **backends):
    result = scripted_engine(**{"faces": OneFace(), **backends}).run(program, *photos)
    assert result.status == "ok", result.error
    return result


def changed(program, photo, **backends):
    return (run(program, photo, **backends).image.array != photo).any(-1)


@pytest.mark.parametrize(
    ("program", "must", "may"),
    [
        ('colorpop(find("cup"))', ~CUP, ~CUP),
        ('blur_background(find("cup"))', ~CUP, ~CUP),
        ('cutout(find("cup"))', ~CUP, ~CUP),
        ('blur(find("cup"))', CUP, CUP),
        ('erase(find("spoon"))', SPOON, area(THINGS[1][1], 4)),
        ('emoji(find("spoon"), "winking_face")', SPOON, area(THINGS[1][1], 15)),
        ('colorpop(find("cup") | find("spoon"))', ~(CUP | SPOON), ~(CUP | SPOON)),
        ('blur(find("cup"), erase(find("spoon")))', CUP | SPOON, CUP | area(THINGS[1][1], 4)),
    ],
)
def test_an_edit_changes_its_region_and_no_other_pixel(photo, program, must, may):
    difference = changed(program, photo)
    assert difference[must].mean() > 0.99
    assert not difference[~may].any()


@pytest.mark.parametrize("name", ["colorpop", "blur_background", "cutout", "blur", "erase"])
def test_strips_leave_no_seams(photo, monkeypatch, name):
    whole = run(f'{name}(find("cup"))', photo).image.array
    monkeypatch.setattr(canvas, "_STRIP_PIXELS", 300)
    assert np.abs(run(f'{name}(find("cup"))', photo).image.array - whole.astype(int)).max() <= 1


def test_colorpop_leaves_the_rest_gray(photo):
    rest = run('colorpop(find("cup"))', photo).image.array[~CUP]
    assert (rest == rest[:, :1]).all()


def test_a_blurred_background_has_no_halo(photo):
    assert run('blur_background(find("cup"))', photo).image.array[area((15, 30, 20, 70))][:, 1].min() > 195


def test_with_no_subject_the_whole_picture_is_background(photo):
    result = run('blur_background(find("dog"))', photo)
    assert (result.image.array != photo).any(-1).mean() > 0.95
    assert "whole picture was blurred" in result.explanation


def test_erasing_leaves_the_background_in_the_objects_place():
    result = run('erase(find("spoon"))', picture(THINGS))
    assert result.image.array[SPOON].min() > 235


def test_a_cutout_saves_as_a_transparent_png_that_hides_nothing(photo):
    saved = np.asarray(PIL.Image.open(io.BytesIO(run('cutout(find("cup"))', photo).image.encode(".png"))))
    assert (saved[..., 3] == CUP * 255).all()
    assert (saved[~CUP][:, :3] == 255).all()


def test_a_tag_shows_beside_a_cutout(photo):
    image = run('tag(find("cup"), cutout(find("cup")))', photo).image
    assert (image.alpha[~CUP] == 255).sum() > 300
    assert not image.alpha[SPOON].any()


def test_transparency_lasts_through_a_chain(photo):
    result = run('blur(find("cup"), cutout(find("cup") | find("spoon")))', photo)
    assert ((result.image.alpha > 0) == CUP | SPOON).all()


@pytest.mark.parametrize(
    "program", ["blur(faces())", "erase(faces())", 'emoji(faces(), ":)")', 'blur(label(faces(), ["child"]))']
)
def test_a_face_is_covered_whatever_the_segmenter_says(photo, program):
    difference = changed(program, photo, segmenter=Pinhole())
    assert difference[area(FACE)].mean() > 0.99
    assert not difference[~area(FACE, 12)].any()


def test_a_box_stands_in_for_a_missing_mask_and_says_so(photo):
    result = run('cutout(find("cup"))', photo, segmenter=Blind())
    assert ((result.image.alpha > 0) == area(THINGS[0][1])).all()
    assert "box stands in" in result.notes[0]


@pytest.mark.parametrize(
    "call",
    ["tag(X)", "colorpop(X)", "blur(X)", "erase(X)", "cutout(X)", 'emoji(X, ":)")'],
)
def test_with_nothing_to_edit_the_photo_is_unchanged_and_a_note_says_so(photo, call):
    result = run(call.replace("X", 'find("dog")'), photo)
    assert (result.image.array == photo).all()
    assert result.notes == ["No dog was found, so there was nothing to edit."]


def test_an_edit_of_a_crop_hits_the_object(photo):
    image = run('cutout(find("spoon"), crop(find("spoon")))', photo).image
    assert (image.alpha > 0).sum() == SPOON.sum()
    assert np.abs(image.array[image.alpha > 0].astype(int) - PALETTE["spoon"]).max() < 12


def test_objects_from_the_other_picture_are_refused(photo):
    result = scripted_engine().run('blur(find("cup", left), right)', photo, picture())
    assert "found in another picture" in result.error


def test_replace_without_an_inpainter_says_what_to_install(photo):
    result = scripted_engine().run('replace(find("cup"), "a vase")', photo)
    assert (result.status, result.image) == ("error", None)
    assert 'pip install ".[inpaint]"' in result.error


@pytest.mark.parametrize(
    ("program", "prompt"),
    [('replace(find("spoon"), "a fork")', "a fork"), ('erase(find("spoon"))', "empty background")],
)
def test_only_the_hole_is_taken_from_the_inpainter(photo, program, prompt):
    inpainter = Flood()
    pixels = run(program, photo, inpainter=inpainter).image.array
    assert (pixels[SPOON] == 7).all()
    assert (pixels == photo)[~area(THINGS[1][1], 4)].all()
    ((view, hole, asked),) = inpainter.calls
    assert asked == prompt
    assert (view.array[hole.render(view.box)][:, 0] < 45).sum() == SPOON.sum()


def test_tags_differ_by_their_text_and_leave_the_object_visible(photo):
    tagged = [
        run(f'tag(label(find("spoon"), ["{name}"]))', photo).image.array for name in ("café", "北京", "cafe")
    ]
    assert (tagged[0] == tagged[2]).all()
    assert (tagged[0] != tagged[1]).any()
    assert (tagged[0] == photo)[area(THINGS[1][1], -2)].all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 2)])
@pytest.mark.parametrize("call", ["tag(X)", "blur(X)", "blur_background(X)", "erase(X)", 'emoji(X, ":)")'])
def test_any_shape_of_picture_can_be_edited(shape, call):
    program = "half = LOC(image=IMAGE, object='RIGHT')\n" + call.replace("X", "half")
    assert run(program, np.zeros((*shape, 3), np.uint8), segmenter=Blind()).image.array.shape[:2] == shape


@pytest.mark.parametrize("effect", [effects.greyed_outside, effects.blurred, effects.transparent_outside])
def test_a_large_photo_is_copied_once(monkeypatch, effect):
    monkeypatch.setattr(canvas, "_STRIP_PIXELS", 1 << 16)
    image = Image(np.zeros((2000, 3000, 3), np.uint8))
    tracemalloc.start()
    effect(image, [Mask(Box(100, 100, 2900, 1900), np.eye(8, dtype=bool))])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * image.array.nbytes


def test_pixelate_leaves_a_few_flat_squares_and_nothing_else_changed():
    array = picture([("cup", (20, 20, 90, 90))]).astype(int)
    array[20:90, 20:90] += np.random.default_rng(0).integers(-8, 9, (70, 70, 3))
    edited = scripted_engine().run('pixelate(find("cup"))', array.astype(np.uint8)).value.array
    assert len(np.unique(edited[20:90, 20:90].reshape(-1, 3), axis=0)) <= 49
    assert (edited[:, 90:] == 255).all()


def test_black_out_covers_the_whole_box():
    edited = scripted_engine().run('black_out(find("spoon"))', picture()).value.array
    assert not edited[70:90, 130:180].any()
    assert (edited[:65] == picture()[:65]).all()


def test_tag_takes_a_label_and_a_colour():
    def tagged(options):
        return scripted_engine().run(f'tag(find("spoon"), {options})', picture())

    plain, named = (
        tagged(f'color="light green"{more}').value.array for more in ("", ', label="a longer name"')
    )
    assert tuple(plain[89, 150]) == (144, 238, 144)
    assert (named == (144, 238, 144)).all(-1).sum() > (plain == (144, 238, 144)).all(-1).sum()
    assert "Did you mean" in tagged('color="gren"').error
