"""From boxes to a concept that `find` and `filter` use."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from colour_features import SIZE, Blobs, ColourFeatures, Lookless, coco_file, scatter
from command_line import visprog

from scripted import ScriptedOpenDetector, picture, picture_file, scripted_engine
from visprog import Box, Image, InputError
from visprog.concepts import load_concepts, save_concepts
from visprog.concepts.finders import Candidates, Classifier, GridFinder, LookFinder, side_by_side
from visprog.teaching import finder, more_like, teach
from visprog.teaching.network import Samples, _gradients, train
from visprog.teaching.trials import better
from visprog.teaching.views import Labels, Tools

STORED = Path(__file__).parent / "format1.concepts"
NAMES = {"lantern": "full_pod", "bus": "empty_pod"}  # no scripted model knows these
SCENES = [scatter(["lantern"] * (2 + n % 3) + ["bus", "bus", "dog", "dog", "dog"], n) for n in range(6)]
NEW = scatter(["lantern"] * 5 + ["bus"] * 3 + ["dog"] * 2, 99)
PHOTO = Image(picture(NEW, SIZE))


def mark_ripe(file):
    data = json.loads(file.read_text())
    for each in data["annotations"]:
        each["attributes"] = {"ripe": each["category_id"] == "empty_pod", "occluded": False}
    file.write_text(json.dumps(data))
    return file


@pytest.fixture(scope="module", params=["blobs", "lookless"])
def taught(tmp_path_factory, request):
    """The command's output, and its file: with a head on looks, and with networks on a grid."""
    folder = tmp_path_factory.mktemp("archive")
    labels = mark_ripe(coco_file(folder, SCENES, lambda kind, *_: NAMES.get(kind)))
    picture_file(folder / "images/new.png", NEW, SIZE)
    plugin, out = Path(__file__).parents[1] / "colour_features.py", folder / "pods.concepts"
    models = ("--model", "features=colours", "--model", f"open_detector={request.param}")
    ended = visprog("teach", labels, "--out", out, "--plugin", plugin, *models)
    assert ended.code == 0, ended.err
    return ended, out


def test_teaching_ends_with_held_out_figures_and_what_to_label_next(taught):
    ended, file = taught
    assert '"full pod" was taught from 18 examples in 6 photos. Tested on photos that it had not' in ended.out
    assert "found 18 of the 18 and made 0 false finds; its counts were off by 0%" in ended.out
    assert "told yes from no 100% of the time" in ended.out and "new.png" in ended.out
    assert "Looking" in ended.err and "occluded" not in ended.out + ended.err
    concepts = load_concepts([file])
    assert (concepts.objects, concepts.properties) == (["empty pod", "full pod"], ["ripe"])


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('count(find("full pod"))', "5"),
        ('count(find("Empty pods"))', "3"),
        ('count(find("pod"))', "8"),
        ('count(find("pink pod"))', "5"),
        ('count(find("ripe pod"))', "3"),
        ('count(filter(find("pod"), "empty"))', "3"),
        ('count(filter(find("pod"), "not ripe"))', "5"),
        ('count(filter(find("pod"), "pink ripe"))', "0"),
        ('count(filter(find("bus") | find("dog"), "empty pod"))', "3"),
        ('count(find("dog"))', "2"),
    ],
)
def test_programs_use_what_was_taught(taught, engine_with, program, answer):
    assert engine_with(taught[1]).run(program, PHOTO).answer == answer


def test_the_boxes_fit_and_the_trace_says_that_they_were_taught(taught, engine_with):
    result = engine_with(taught[1]).run('find("full pod")', PHOTO)
    true = [Box(*box) for kind, box in NEW if kind == "lantern"]
    assert all(max(item.box.iou(box) for item in result.value) > 0.6 for box in true)
    assert result.trace.steps[0].caveats == ['"full pod" was taught from 18 examples in 6 photos']


def test_a_crop_gives_boxes_in_the_original(taught, engine_with):
    box = Box(*NEW[0][1])
    found = load_concepts([taught[1]]).find("full pod", PHOTO.crop(box.padded(12, 12)), Tools(engine_with()))
    assert max(item.box.iou(box) for item in found) > 0.5


@pytest.mark.parametrize("file", [STORED, STORED.with_name("format2.concepts")])
def test_a_file_of_every_format_still_works(engine_with, file):
    engine = engine_with(file)
    assert engine.run('count(find("full pod"))', PHOTO).answer == "5"
    assert engine.run('count(find("ripe pod"))', PHOTO).answer == "3"


def pods(folder, scenes):
    return coco_file(folder, scenes, lambda kind, *_: kind == "lantern" and "pod")


def test_three_photos_teach_a_head_that_needs_only_looks(tmp_path):
    lesson = teach(pods(tmp_path, SCENES[:3]), scripted_engine(features=object()))
    save_concepts(lesson.concepts, tmp_path / "a")
    look = ScriptedOpenDetector().look([PHOTO])
    stored = SimpleNamespace(open_detector=SimpleNamespace(look=lambda images: look))
    blank = Image(np.zeros_like(PHOTO.array))
    assert len(load_concepts([tmp_path / "a"]).find("pod", blank, stored)) == 5


class Undiscerning(ScriptedOpenDetector):
    """It sees only the dogs."""

    def _look(self, found):
        return super()._look([(kind, mask) for kind, mask in found if kind == "dog"])


HEAD, BOTH = ["open_detector"], ["open_detector", "features"]


@pytest.mark.parametrize(
    ("detector", "photos", "roles"),
    [(ScriptedOpenDetector, 6, HEAD), (Undiscerning, 6, BOTH), (Undiscerning, 4, BOTH)],
)
def test_the_networks_join_a_head_that_does_badly_on_held_out_photos(tmp_path, detector, photos, roles):
    engine = scripted_engine(features=ColourFeatures(), open_detector=detector())
    lesson = teach(pods(tmp_path, SCENES[:photos]), engine, suggest=False)
    assert lesson.concepts[0].finder.roles == roles and lesson.figures["pod"]["f1"] > 0.9
    save_concepts(lesson.concepts, tmp_path / "a")
    assert len(load_concepts([tmp_path / "a"]).find("pod", PHOTO, Tools(engine))) == 5


def test_two_models_boxes_on_one_object_become_one():
    def found(*rows):
        boxes, log_odds = np.array([[x, 0, x + 10, 10] for x, _ in rows]), np.array([z for _, z in rows])
        return Candidates(boxes.reshape(-1, 4), log_odds, np.ones((len(rows), 1)))

    both = side_by_side([found((0, 2), (50, 1), (90, -9)), found((2, 2), (70, 0))])
    assert both.boxes[:, 0] == pytest.approx([1, 50, 70])
    assert both.log_odds.tolist() == [[2, 2], [1, -3.5], [-3.5, 0]]
    assert not len(side_by_side([found(), found()]).weighed(np.ones(3)).boxes)


def test_a_photo_is_scored_by_a_setting_that_it_and_its_copies_had_no_part_in(
    tmp_path, engine_with, monkeypatch
):
    file = pods(tmp_path, SCENES[:4])
    for n, name in enumerate(["a.rf.1.png", "a.rf.2.png"]):
        (tmp_path / f"images/{n}.png").rename(tmp_path / "images" / name)
        file.write_text(file.read_text().replace(f'"{n}.png"', f'"{name}"'))
    chosen_on = []

    def spy(attempts, photos):
        chosen_on.append(photos)
        return better(attempts, photos)

    monkeypatch.setattr(finder, "better", spy)
    teach(file, engine_with())
    assert sorted(sorted({0, 1, 2, 3} - photos) for photos in chosen_on) == [[], [0, 1], [2], [3]]


@pytest.mark.parametrize(("head", "both", "roles"), [(2, 0, BOTH), (2, 4, BOTH), (2, 12, HEAD)])
def test_the_head_is_kept_alone_only_if_it_misses_fewer_by_more_than_chance(head, both, roles):
    true = np.array([[10 * n, 0, 10 * n + 8, 8] for n in range(20)], np.float32)
    labels, one = Labels(0, true, np.zeros(20, int), true[:0]), Classifier(true, np.zeros(1))

    def missing(count, *parts):
        found = Candidates(true[count:], np.full((20 - count, len(parts)), 5.0), np.ones((20 - count, 1)))
        return parts, [(labels, found)]

    look, grid = LookFinder(0.2, one), GridFinder(0.2, one, *[true] * 4)
    assert better([missing(head, look), missing(both, look, grid)], {0}).finder.roles == roles


def test_other_features_than_it_was_taught_on_are_refused():
    other = type("Other", (ColourFeatures,), {"model": "another"})()
    result = scripted_engine(settings={"concepts": [str(STORED)]}, features=other).run('find("pod")', PHOTO)
    assert result.status == "error" and "teach it again" in result.error


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays, about: about.update(format=99), "Upgrade"),
        (lambda arrays, about: arrays.pop("finder.0.mix"), "damaged"),
        (lambda arrays, about: arrays.update({"finder.0.axes": np.ones((2, 2), np.float16)}), "damaged"),
        (lambda arrays, about: arrays["finder.0.odds"].fill(np.nan), "damaged"),
        (lambda arrays, about: about["concepts"][0].update(kind=7), "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, change, message):
    arrays = {name: array.copy() for name, array in safetensors.numpy.load_file(STORED).items()}
    with safetensors.safe_open(STORED, "numpy") as file:
        about = json.loads(file.metadata()["visprog concepts"])
    change(arrays, about)
    safetensors.numpy.save_file(arrays, tmp_path / "a", {"visprog concepts": json.dumps(about)})
    with pytest.raises(InputError, match=message):
        load_concepts([tmp_path / "a"])


def test_out_never_replaces_another_kind_of_file(tmp_path):
    labels = coco_file(tmp_path, SCENES)
    before, ended = labels.read_bytes(), visprog("teach", labels, "--out", labels)
    assert ended.code == 2 and "no concepts file" in ended.err and labels.read_bytes() == before


@pytest.mark.parametrize(
    ("scenes", "has"), [([SCENES[2]], "4 boxes in 1 photo"), ([NEW[:1]] * 3, "3 boxes in 3")]
)
def test_too_few_examples_say_how_many_are_needed(tmp_path, engine_with, scenes, has):
    with pytest.raises(InputError, match=f'"lantern" has {has}.*needs 4 in at least 2'):
        teach(coco_file(tmp_path, scenes, lambda kind, *_: kind == "lantern" and kind), engine_with())


@pytest.mark.parametrize("detector", [Blobs, Lookless])
def test_unlabelled_and_partly_labelled_photos_do_not_teach_that_objects_are_background(
    tmp_path, engine_with, caplog, detector
):
    crowded = [scatter(["lantern"] * 10, n) for n in range(4)]

    def name(kind, photo, n):
        return kind == "lantern" and (photo < 6 or (photo, n) == (6, 0)) and "pod"

    lesson = teach(
        coco_file(tmp_path, SCENES + crowded, name),
        scripted_engine(features=ColourFeatures(), open_detector=detector()),
    )
    assert "6.png seems partly labelled" in caplog.text
    assert {path.name for path in lesson.label_next} == {"7.png", "8.png", "9.png"}
    save_concepts(lesson.concepts, tmp_path / "a")
    assert engine_with(tmp_path / "a").run('count(find("pod"))', picture(crowded[0], SIZE)).answer == "10"


def test_more_like_one_box_finds_the_others_of_its_kind(engine_with):
    first, *others = [Box(*box) for kind, box in NEW if kind == "lantern"]
    found = [box for box, _ in more_like(PHOTO, [first], engine_with())]
    assert len(found) == len(others) and all(max(map(box.iou, found)) > 0.4 for box in others)


@pytest.mark.parametrize("boxes", [[], [[500, 500, 600, 600]], [[0, 0, 1, 1]]])
def test_more_like_needs_a_box_on_the_photo(engine_with, boxes):
    with pytest.raises(InputError, match="Draw"):
        more_like(PHOTO, boxes, engine_with())


def test_the_gradients_are_those_of_the_loss(monkeypatch):
    monkeypatch.setattr("visprog.teaching.network._DROPPED", 0.0)
    rng, rows = np.random.default_rng(0), np.arange(6)
    samples = Samples(rng.normal(size=(6, 4, 4, 3)), rng.random(6), rng.normal(size=(6, 4)), rows > 1, rows)
    network = train(samples, rows, 1, 0)
    network = network._make(array.astype(float) for array in network)

    def loss():
        hidden = (samples.points @ network.mix).reshape(6, -1) @ network.hidden + network.hidden_bias
        out = np.maximum(hidden, 0) @ network.output + network.output_bias
        gap = abs(out[:, 1:] - samples.move)[samples.movable]
        huber = np.where(gap < 0.5, gap**2 / 2, gap / 2 - 1 / 8)
        return (np.logaddexp(0, out[:, 0]) - samples.fit * out[:, 0]).sum() + huber.sum() / 2

    for array, gradient in zip(network, _gradients(network, samples, rows, rng, False), strict=True):
        before, step = loss(), rng.normal(size=array.shape) * 1e-7
        array += step
        assert loss() - before == pytest.approx((gradient * step).sum(), rel=1e-2)
        array -= step


@pytest.mark.models
def test_the_default_detector_finds_more_copies_of_a_thing_without_torch():
    script = """if True:
        import sys, numpy as np, visprog
        from visprog.teaching import more_like
        cup = visprog.Image.open(sys.argv[1]).pil.resize((48, 40))
        photo = np.full((160, 480, 3), 230, np.uint8)
        for x in (30, 150, 290, 400):
            photo[60:100, x : x + 48] = cup
        found = more_like(visprog.Image(photo), [[30, 60, 78, 100]], visprog.Engine(device="cpu"))
        print(len(found), "torch" in sys.modules)
    """
    photo = Path(__file__).parents[2] / "examples/photos/coffee.jpg"
    ended = subprocess.run([sys.executable, "-c", script, photo], capture_output=True, text=True)
    assert ended.stdout.split() == ["3", "False"], ended.stderr
