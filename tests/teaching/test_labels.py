"""Labels as people have them give the right boxes, or a clear message."""

import json

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from colour_features import SIZE, coco_file

from scripted import blobs, picture, picture_file
from visprog import Box, InputError
from visprog.teaching.labels import read_labels
from visprog.teaching.labels.naming import renamed, with_properties
from visprog.teaching.labels.photos import checked

CUP = ("cup", (16, 12, 48, 36))
SPOON = ("spoon", (100, 60, 120, 90))


def boxes(photos):
    return [[(mark.name, mark.box.pixels()) for mark in photo.marks] for photo in photos]


def edited(file, change):
    data = json.loads(file.read_text())
    change(data)
    file.write_text(json.dumps(data), encoding="utf-8-sig")
    return file


@pytest.mark.parametrize(
    ("image", "label", "names", "text"),
    [
        ("images/train/a.png", "labels/train/a.txt", "data.yaml", "names:\n  0: no\n  1: cup\n"),
        ("train/images/a.png", "train/labels/a.txt", "data.yaml", "nc: 2\nnames: ['spoon', 'cup']\n"),
        ("a.png", "a.txt", "classes.txt", "\ufeffspoon\r\ncup\r\n"),
    ],
)
@pytest.mark.parametrize(
    "line",
    [
        "1 0.2 0.2 0.2 0.2",
        "1 .2 .2 .2 .2 0.9\r\n",
        "1 .1 .1 .3 .1 .3 .3 .1 .3",
        "1 .2 .1 .3 .2 .2 .3 .1 .2 17",  # a rotated box of CVAT's track 17
        "1 .2 .2 .2 .2 .15 .15 2 .25 .25 2",  # Label Studio's key points
    ],
)
def test_yolo_layouts_give_the_same_boxes(tmp_path, image, label, names, text, line):
    picture_file(tmp_path / image, [CUP], SIZE)
    (tmp_path / label).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / label).write_text(line)
    (tmp_path / names).write_text(text, encoding="utf-8")
    assert boxes(checked(read_labels(tmp_path))) == [[CUP]]


def test_the_key_points_of_a_yolo_pose_are_not_taken_for_an_outline(tmp_path):
    picture_file(tmp_path / "a.png", [CUP], SIZE)
    (tmp_path / "a.txt").write_text("0 .2 .2 .2 .2 .15 .15 2 0 0 0")
    (tmp_path / "data.yaml").write_text("kpt_shape: [2, 3]\nnames: [cup]\n")
    assert boxes(checked(read_labels(tmp_path))) == [[CUP]]


def test_an_empty_yolo_file_is_a_label_and_a_missing_one_is_not(tmp_path):
    for name in "ab":
        picture_file(tmp_path / f"{name}.png")
    (tmp_path / "a.txt").touch()
    assert [photo.labelled for photo in read_labels(tmp_path, named=False)] == [True, False]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": "0 .2 .2 .2 .2"}, "does not name its classes"),
        ({"a.txt": "\n0 .2 nan .2 .2", "classes.txt": "cup"}, "a.txt, line 2"),
        ({"a.txt": "3 .2 .2 .2 .2", "classes.txt": "cup"}, "class 3 has no name"),
        ({"a.txt": "0 30 20 10 10", "classes.txt": "cup"}, "from 0 to 1"),
        ({"a.txt": "0 .2 .2 .2 .2 -0.52", "classes.txt": "cup"}, "angle of rotation"),
        ({"a.txt": "1 1 9 1 9 9 1 9 cup 0", "classes.txt": "cup"}, "DOTA"),
        ({"annotations.xml": "<annotations/>"}, "XML.*Export COCO"),
        ({"a.json": '[{"annotations": []}]'}, "Label Studio's own JSON"),
        ({"a.json": "[1"}, "Expected a COCO"),
        ({"a.json": '{"images": [], "categories": []}'}, '"annotations" is missing'),
        ({}, "holds no labels"),
    ],
)
def test_bad_labels_say_what_is_wrong(tmp_path, files, message):
    picture_file(tmp_path / "a.png")
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        checked(read_labels(tmp_path))


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("drawn_upright", [True, False])
def test_boxes_follow_a_photo_that_exif_turns(tmp_path, orientation, drawn_upright):
    file = coco_file(tmp_path, [[CUP], [CUP]])

    def turn(data):
        for n, value in enumerate([orientation, 6]):
            stored, exif = PIL.Image.fromarray(picture([CUP], SIZE)), PIL.Image.Exif()
            exif[0x0112] = value
            stored.save(tmp_path / f"images/{n}.png", exif=exif)
            if drawn_upright:
                upright = PIL.ImageOps.exif_transpose(PIL.Image.open(tmp_path / f"images/{n}.png"))
                ys, xs = np.nonzero(np.asarray(upright)[..., 1] < 100)
                box = [xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1]
                data["annotations"][n]["bbox"] = list(map(int, box))
                data["images"][n] |= {"width": upright.width, "height": upright.height}

    photo = checked(read_labels(edited(file, turn)))[0]
    assert photo.marks[0].box.iou(blobs(photo.open())[0][1].box) > 0.99


def turned_photo(path, orientation=6):
    """Upright, it is 120 wide and 160 high."""
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(picture([], SIZE)).save(path, exif=exif)


@pytest.mark.parametrize(
    ("info", "written", "upright"),
    [
        ({"contributor": "Label Studio"}, {"bbox": [10, 20, 30, 40]}, (10, 20, 40, 60)),
        (
            {"contributor": "Label Studio"},
            {"bbox": [40, 60, 40, 30], "segmentation": [[1]]},
            (30, 80, 60, 120),
        ),
        ({}, {"bbox": [10, 125, 30, 30]}, (10, 125, 40, 155)),
    ],
)
def test_label_studio_gives_the_stored_size_with_upright_boxes(tmp_path, info, written, upright):
    def export(data):
        data["info"] = info
        data["images"][0]["file_name"] = "../upload/1/0a1b2c3d-0.png"
        data["annotations"][0] |= written

    file = edited(coco_file(tmp_path, [[CUP], [CUP]]), export)
    turned_photo(tmp_path / "images/0.png")
    turned_photo(tmp_path / "images/1.png", 3)
    assert boxes(checked(read_labels(file))) == [[("cup", upright)], [CUP]]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"attributes": {"occluded": False, "rotation": 90.0}}, [(20, 8, 44, 40)]),
        ({"attributes": {"occluded": False, "rotation": 315}}, [(12, 4, 52, 44)]),
        ({"attributes": {"occluded": False}, "iscrowd": 1, "segmentation": {"counts": [1]}}, [CUP[1]]),
        ({"attributes": {"outside": True}}, []),
    ],
)
def test_cvat_rotations_masks_and_tracks_are_honoured(tmp_path, written, expected):
    file = edited(coco_file(tmp_path, [[CUP]]), lambda data: data["annotations"][0].update(written))
    assert [mark.box.pixels() for mark in read_labels(file)[0].marks if not mark.crowd] == expected


def test_roboflow_splits_are_read_together_unless_a_photo_was_left_turned(tmp_path):
    for split in ("train", "valid"):
        coco_file(tmp_path / split, [[CUP]]).rename(tmp_path / split / "_annotations.coco.json")
    (tmp_path / "README.roboflow.txt").write_text("* Resize to 160x120 (Stretch)")
    assert boxes(checked(read_labels(tmp_path))) == [[CUP], [CUP]]
    turned_photo(tmp_path / "train/images/0.png", 3)
    for path in (tmp_path, tmp_path / "train/_annotations.coco.json"):
        with pytest.raises(InputError, match="Auto-Orient"):
            read_labels(path)


def test_a_batch_says_that_its_boxes_are_on_the_stored_pixels(tmp_path):
    file = edited(coco_file(tmp_path, [[CUP]]), lambda data: data["images"][0].update(orientation=3))
    turned_photo(tmp_path / "images/0.png", 3)
    assert boxes(checked(read_labels(file))) == [[("cup", (112, 84, 144, 108))]]


def test_boxes_are_scaled_clipped_or_left_out_with_a_warning(tmp_path, caplog):
    def spoil(data):
        data["images"][0] |= {"width": 320, "height": 240, "file_name": "C:\\photos\\0.png"}
        data["annotations"][1]["bbox"] = [150, 110, 15, 15]
        data["annotations"][2]["bbox"] = [500, 0, 10, 10]
        data["images"][3]["file_name"] = "gone.png"
        data["images"][4]["width"] = 999

    photos = checked(read_labels(edited(coco_file(tmp_path, [[CUP]] * 5), spoil)))
    assert boxes(photos) == [[("cup", (8, 6, 24, 18))], [("cup", (150, 110, 160, 120))]]
    for said in ("outside their photo, as in 2.png", "gone.png", "4.png is 160x120"):
        assert said in caplog.text


def test_photos_that_are_all_elsewhere_ask_for_their_folder(tmp_path):
    file = coco_file(tmp_path, [[CUP]])
    (tmp_path / "images").rename(tmp_path / "other")
    with pytest.raises(InputError, match="--images"):
        checked(read_labels(file))
    assert boxes(checked(read_labels(file, tmp_path / "other"))) == [[CUP]]


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({"*": "Ware"}, ["ware", "ware"]),
        ({"cups": "mug"}, ["mug", "spoon"]),
        ({"spoon": "cups"}, ["cup", "cup"]),
    ],
)
def test_classes_can_be_renamed_and_merged(tmp_path, new, expected):
    (photo,) = renamed(read_labels(coco_file(tmp_path, [[CUP, SPOON]])), new)
    assert [mark.name for mark in photo.marks] == expected


@pytest.mark.parametrize(
    ("names", "asked", "expected"),
    [
        (["chipped", "not chipped", "cup"], [], {("", SPOON[1], False), ("cup", CUP[1], True)}),
        (["chipped", "cup", "cup"], ["chipped"], {("cup", SPOON[1], False), ("cup", CUP[1], True)}),
    ],
)
def test_a_class_can_be_a_property(tmp_path, names, asked, expected):
    file = coco_file(tmp_path, [[CUP, SPOON, CUP]], lambda kind, photo, n: names[n])
    (photo,) = with_properties(read_labels(file), asked)
    assert {(m.name, m.box, dict(m.properties)["chipped"]) for m in photo.marks} == {
        (name, Box(*box), value) for name, box, value in expected
    }
