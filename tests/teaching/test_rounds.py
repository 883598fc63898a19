"""Learning from a reviewed batch, and taking that back."""

import pytest
from colour_features import SIZE, scatter

from scripted import picture_file
from visprog import Correction, Engine, InputError
from visprog.batch import Folder, Review, engine_for, run_batch
from visprog.teaching import Change, last_round, learn, undo_learning
from visprog.teaching.labels import read_labels
from visprog.values import image as image_file

# The scripted detector takes no lantern for a cup. The person does.
SCENES = {f"{n}.png": scatter(["cup", "dog"] + ["lantern"] * (1 + n % 3), n) for n in range(8)}
COUNT = 'count(find("cup"))'


@pytest.fixture
def batch(tmp_path, engine_with):
    for name, things in SCENES.items():
        picture_file(tmp_path / "photos" / name, things, SIZE)

    def run(program=COUNT, engine=None):
        run_batch(
            engine or engine_with(), [tmp_path / "photos"], tmp_path / "out", program=program, progress=False
        )
        return Folder(tmp_path / "out")

    return run


def correct(folder, engine, item, step, change):
    result, _ = Review(folder).open(item, engine)
    chosen = result.trace.steps[step]
    Review(folder).save(item, result.rerun({chosen.name: change(chosen) if callable(change) else change}))


def draw_lanterns(folder, engine, item):
    correct(folder, engine, item, 0, Correction(add=[box for kind, box in SCENES[item] if kind == "lantern"]))


def answers(folder):
    return [row["answer"] for row in folder.rows()]


def test_a_round_changes_only_what_no_person_set_and_can_be_undone(batch, engine_with):
    folder, engine = batch(), engine_with()
    for item in list(SCENES)[:4]:
        draw_lanterns(folder, engine, item)
    correct(folder, engine, "4.png", 1, 9)
    before, trace = answers(folder), folder.trace("6.png")

    def progress(stage, done, total):
        if (stage, done) == ("Running again", 2):
            correct(folder, engine, "7.png", 1, 0)  # while the round is on its way to that item

    done = learn(folder, engine, progress)
    assert done.changes == [Change("5.png", "1", "4"), Change("6.png", "1", "2")]
    assert answers(folder) == [*before[:5], "4", "2", "0"] and last_round(folder) == done
    assert '"cup" was taught from 11 examples in 4' in done.summary
    for item, answer in (("5.png", "4"), ("0.png", "2")):
        assert Review(folder).open(item, engine)[0].answer == answer
    assert answers(batch()) == answers(folder)
    batch(engine=engine_with(folder.path / "taught/concepts.safetensors"))

    Review(folder).accept("5.png")
    assert undo_learning(folder) == [Change("6.png", "2", "1")]
    assert answers(folder) == [*before[:5], "4", "1", "0"] and folder.trace("6.png") == trace
    assert Review(folder).open("5.png", engine)[0].answer == "4"
    assert last_round(folder) is None and answers(batch()) == answers(folder)
    with pytest.raises(InputError, match="nothing to undo"):
        undo_learning(folder)


def test_what_was_learned_holds_for_new_photos_and_leaves_with_the_undo(batch, engine_with, tmp_path):
    folder, engine = batch(), engine_with()
    for item in list(SCENES)[:4]:
        draw_lanterns(folder, engine, item)
    untaught = engine.models.step_key  # which opening an item has cached
    learn(folder, engine)
    assert engine_for(folder, engine).models.step_key != untaught == engine.models.step_key
    picture_file(tmp_path / "photos" / "new.png", SCENES["5.png"], SIZE)
    assert batch().item("new.png").answer == "4"
    correct(folder, engine, "5.png", 1, 9)
    assert Change("new.png", "4", "1") in undo_learning(folder, engine)
    assert Review(folder).revert("5.png")["answer"] == "1"


def test_a_round_decodes_no_photo_and_runs_no_detector(batch, scripted_environment, monkeypatch):
    folder, engine = batch(engine=Engine()), Engine()
    for item in list(SCENES)[:4]:
        draw_lanterns(folder, engine, item)
    engine.models.call("open_detector", "look", [engine.models.open(*folder.images(name)) for name in SCENES])
    pictures, engine = folder.trace("6.png").pictures, Engine()
    monkeypatch.setattr(image_file, "load", None)
    assert [change.after for change in learn(folder, engine).changes] == ["3", "4", "2", "3"]
    assert not any(model.calls for model in engine.models.loaded.values())
    assert folder.trace("6.png").pictures == pictures


@pytest.mark.parametrize(("corrected", "message"), [(0, "Review a few"), (1, "too few examples")])
def test_too_little_review_changes_nothing(batch, engine_with, corrected, message):
    folder = batch()
    for item in list(SCENES)[:corrected]:
        draw_lanterns(folder, engine_with(), item)
    with pytest.raises(InputError, match=message):
        learn(folder, engine_with())
    assert not (folder.path / "taught").exists()


def test_accepted_items_are_labels_for_the_names_that_were_corrected(batch, engine_with):
    folder = batch('count(find("cup")) + count(find("dog"))')
    draw_lanterns(folder, engine_with(), "0.png")
    Review(folder).accept("1.png")
    labelled = [photo for photo in read_labels(folder.path) if photo.labelled]
    assert [[mark.name for mark in photo.marks] for photo in labelled] == [["cup", "cup"], ["cup"]]


def test_a_corrected_filter_marks_a_property_yes_and_no(batch, engine_with):
    folder = batch('filter(find("cup") | find("dog"), "red")')
    dog = next(box for kind, box in SCENES["0.png"] if kind == "dog")

    def swap(step):
        return Correction(remove=[item.id for item in step.output.items], add=[dog])

    correct(folder, engine_with(), "0.png", -1, swap)
    marks = read_labels(folder.path)[0].marks
    assert {(mark.box == dog, mark.properties) for mark in marks} == {
        (True, (("red", True),)),
        (False, (("red", False),)),
    }
