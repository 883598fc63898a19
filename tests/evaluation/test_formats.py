import json
import os
import shutil

import pytest

from visprog import InputError, limits
from visprog.evaluation.datasets import Source, read_items
from visprog.evaluation.datasets.formats import FORMATS

GQA = {
    "07": {"question": "Is it red?", "imageId": "n1", "answer": "no", "types": {"structural": "verify"}},
    "08": {"question": "What is it?", "imageId": "n2"},
}


@pytest.fixture
def gqa(tmp_path):
    for name in ("questions", "images"):
        (tmp_path / name).mkdir()
    (tmp_path / "questions/testdev_balanced_questions.json").write_text(json.dumps(GQA))
    (tmp_path / "questions/val_balanced_questions.json").write_text(json.dumps({"09": GQA["07"]}))
    return tmp_path


@pytest.mark.parametrize(
    ("inside", "split", "ids"),
    [
        ("", None, ["train-0", "train-1", "val-0", "val-1"]),
        ("", "test", ["test-0", "test-1"]),
        ("questions", "val", ["val-0", "val-1"]),
        ("questions/CLEVR_val_questions.json", None, ["val-0", "val-1"]),
    ],
)
def test_clevr_is_read_from_its_folder_or_a_file(clevr, inside, split, ids):
    items = read_items(Source("clevr", clevr / inside, split))
    assert [item.id for item in items] == ids
    assert all(os.path.isfile(item.images[0]) for item in items)
    last = items[-1]
    if split == "test":
        assert (last.answer, last.gold_program(), last.true_scene()) == (None, None, None)
    else:
        assert (last.answer, last.type, len(last.true_scene().objects)) == ("cylinder", "query_attribute", 3)
        assert last.gold_program() == 'query("shape", behind(find("thing"), find("tiny ball")))'


def test_a_clevr_file_kept_elsewhere_finds_the_scenes_beside_its_images(clevr, tmp_path):
    (tmp_path / "x/y").mkdir(parents=True)
    path = shutil.copy(clevr / "questions/CLEVR_val_questions.json", tmp_path / "x/y/explanations.json")
    item = read_items(Source("clevr", path, images=clevr / "images/val"))[0]
    assert os.path.isfile(item.images[0]) and item.true_scene()


def test_an_official_split_may_exceed_the_limit_on_text_files(clevr, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_FILE_BYTES", 100)
    assert len(read_items(Source("clevr", clevr, "train"))) == 2


def test_gqa_defaults_to_testdev_and_takes_types_where_given(gqa):
    first, second = read_items(Source("gqa", gqa))
    assert (first.id, first.answer, first.type, first.images) == (
        "07",
        "no",
        "verify",
        (f"{gqa}/images/n1.jpg",),
    )
    assert (second.answer, second.type) == (None, "all")
    assert [item.id for item in read_items(Source("gqa", gqa, "val"))] == ["09"]


def test_nlvr2_pairs_its_images_and_groups_by_sentence(nlvr2):
    items = read_items(Source("nlvr2", nlvr2))
    assert [os.path.basename(path) for path in items[1].images] == ["dev-0-1-img0.png", "dev-0-1-img1.png"]
    assert all(os.path.isfile(path) for item in items for path in item.images)
    assert [(item.group, item.answer) for item in items[:3]] == [
        ("dev-0-0", "yes"),
        ("dev-0-0", "no"),
        ("dev-1-0", "yes"),
    ]


def test_nlvr2s_training_images_are_in_numbered_folders(tmp_path):
    (tmp_path / "photos/train/37").mkdir(parents=True)
    (tmp_path / "photos/train/37/train-5-0-img0.png").touch()
    (tmp_path / "train.json").write_text('{"identifier": "train-5-0-1", "sentence": "s", "directory": 37}')
    (item,) = read_items(Source("nlvr2", tmp_path, images=tmp_path / "photos"))
    assert item.images[1] == f"{tmp_path}/photos/train/37/train-5-0-img1.png"


def test_predictions_are_in_each_official_form(nlvr2):
    predictions = list(zip(read_items(Source("nlvr2", nlvr2)), ["Yes", "two", None], strict=False))
    written = {name: form.format_predictions(predictions) for name, form in FORMATS.items()}
    assert written["nlvr2"] == "dev-0-0-0,True\ndev-0-1-0,Unknown\ndev-1-0-0,Unknown\n"
    assert written["clevr"] == "yes\n2\nunknown\n"
    assert json.loads(written["gqa"])[1] == {"questionId": "dev-0-1-0", "prediction": "2"}


GOOD = '{"id": 1, "question": "q", "images": ["a.png"]}\n'


@pytest.mark.parametrize(
    ("form", "content", "message"),
    [
        ("jsonl", "", "holds no questions"),
        ("jsonl", GOOD + "{oops", "line 2: .* Expected a JSON object a line"),
        ("jsonl", '{"images": ["a.png"]}', 'line 1: "question" is missing'),
        ("jsonl", '{"question": "q", "images": []}', "it names 0 images"),
        ("jsonl", '{"question": "q", "images": [1]}', "must be a list of texts"),
        ("jsonl", '{"question": "q", "image": "a", "answer": ["x"]}', "the answer must be one"),
        ("jsonl", "[1]", "line 1"),
        ("jsonl", GOOD * 2, "2 items have the id '1'"),
        ("clevr", GOOD * 2, "not valid JSON"),
        ("clevr", "{}", '"questions" is missing'),
        ("clevr", '{"questions": [{"question": "q"}]}', 'question 0: "image_filename" is missing'),
        ("gqa", "[]", "Expected a GQA file"),
        ("gqa", '{"questions": []}', "Expected a GQA file"),
        ("nlvr2", '{"identifier": "x", "sentence": "s"}', "does not have four fields"),
        ("clever", "", "Did you mean clevr?"),
    ],
)
def test_a_wrong_file_is_refused_with_the_place_and_the_expected_shape(tmp_path, form, content, message):
    (tmp_path / "data").write_text(content)
    with pytest.raises(InputError, match=message):
        read_items(Source(form, tmp_path / "data"))


def test_a_wrong_path_or_split_is_refused(clevr, tmp_path):
    for source, message in [
        (Source("clevr", tmp_path / "absent"), "does not exist"),
        (Source("clevr", clevr, "vall"), "Did you mean val?"),
        (Source("clevr", clevr, images=tmp_path / "absent"), "is not a folder"),
        (Source("gqa", tmp_path), "holds no"),
        (Source("clevr", clevr / "questions/CLEVR_val_questions.json", "val"), "is a file"),
    ]:
        with pytest.raises(InputError, match=message):
            read_items(source)
