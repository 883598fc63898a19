"""Programs written for photos, and the modules about time, on a video."""

import numpy as np
import pytest
from camera_files import video_file
from clips import RATE, clip_file, walker

from scripted import ScriptedVQA, blobs, picture, scripted_engine
from visprog import Context, Correction, Image, InputError, Objects, load_trace, module
from visprog.values.video.change import Glance

ZONES = {"gate": (0.5, 0, 0.5, 1), "yard": (0, 0, 0.3, 0, 0.3, 1, 0, 1)}


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """One person walks right; later another walks left. A bus is parked throughout, and a dog goes down."""
    return clip_file(
        tmp_path_factory.mktemp("clips") / "street.mkv",
        walker("person", (5, 5), (175, 5), range(20)),
        walker("person", (170, 45), (10, 45), range(24, 40), (24, 36)),
        walker("bus", (60, 95), (60, 95), range(40), (40, 20)),
        walker("dog", (150, 40), (150, 100), range(4, 16), (20, 15)),
    )


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('count(find("person"))', "2"),
        ('exists(find("cup"))', "no"),
        ('at_once(find("person") | find("bus"))', "2"),
        ('[direction(p) for p in find("person")]', "right, left"),
        ('[direction(find("bus")), direction(find("dog"))]', "still, down"),
        ('count(moving(find("person") | find("bus")))', "2"),
        ('count(moving(find("person") | find("bus"), "still"))', "1"),
        ('duration(find("bus"))', "4"),
        ('when(find("dog"))', "0:00.3 to 0:01.5"),
        ('count(crossing(find("person") | find("bus") | find("dog"), "gate"))', "2"),
        ('direction(crossing(find("person"), "the line", "left"))', "left"),
        ('count(crossing(find("person"), "middle line", "right"))', "1"),
        ('direction(crossing(find("person"), "yard", "in"))', "left"),
        ('duration(in_zone(moving(find("person"), "right"), "yard area"))', "0.5"),
        ('query("color", find("dog"))', "brown"),
        ('count(filter(find("person") | find("dog"), "green"))', "2"),
        ('direction(largest(find("person")))', "left"),
        ('count(above(find("person"), find("bus")))', "2"),
        ('ask(crop(find("dog")), "What is this?")', "dog"),
        ('count(find("bus", crop(find("bus"))))', "1"),
        ('ask(image, "Is there a bus?")', "yes"),
        (
            'BOX0=LOC(image=IMAGE,object="person")\nANSWER0=COUNT(box=BOX0)\nFINAL_RESULT=RESULT(var=ANSWER0)',
            "2",
        ),
    ],
)
def test_each_object_of_a_video_counts_once(street, program, answer):
    result = scripted_engine().run(program, street, zones=ZONES)
    assert (result.error, result.answer) == (None, answer)
    assert result.explanation


def test_a_count_gives_the_most_at_once_too(street):
    told = scripted_engine().run('count(find("person"))', street).explanation
    assert "2 in all, and at most 1 at once" in told and "counted twice" in told


def test_a_plug_in_written_for_photos_finds_and_judges_tracks(street):
    @module
    def green(image: Image) -> Objects:
        rows, columns = np.nonzero((image.array == (30, 160, 30)).all(-1))
        boxes = [(columns.min(), rows.min(), columns.max(), rows.max())] if len(rows) else []
        return Objects.from_boxes(image, boxes)

    @module
    def low(objects: Objects) -> Objects:
        return objects.judged(float(item.box.y0 > item.image.height / 3) for item in objects.candidates)

    assert scripted_engine(modules=[green, low]).run("direction(low(green(image)))", street).answer == "left"


def test_what_only_the_full_effort_finds_is_tracked(street):
    @module
    def faint(image: Image, context: Context) -> Objects:
        return Objects.from_boxes(image, [(60, 95, 100, 115)] * (context.effort != "fast"))

    assert scripted_engine(modules=[faint]).run("duration(faint(image))", street).answer == "4"


def test_jitter_on_a_line_crosses_nothing(tmp_path):
    shaking = {n: ("person", (89 + 2 * (n // 4 % 2), 40, 109 + 2 * (n // 4 % 2), 70)) for n in range(40)}
    path = clip_file(tmp_path / "a.mkv", shaking)
    assert scripted_engine().run('count(crossing(find("person"), "gate"))', path, zones=ZONES).answer == "0"


def test_passing_beyond_the_end_of_a_line_is_no_crossing(street):
    short = {"gate": (0.5, 0, 0.5, 0.3)}
    assert scripted_engine().run('direction(crossing(find("person")))', street, zones=short).answer == "right"


def test_a_glimpse_is_a_rejected_candidate(tmp_path):
    path = clip_file(tmp_path / "a.mkv", walker("person", (50, 50), (50, 50), range(10, 12)))
    found = scripted_engine().run('find("person")', path).value
    assert (len(found), len(found.rejected)) == (0, 1)


def test_one_that_is_hidden_for_a_while_stays_one(tmp_path):
    steps = walker("person", (10, 40), (170, 40), range(40))
    path = clip_file(tmp_path / "a.mkv", {n: place for n, place in steps.items() if not 14 <= n < 28})
    assert scripted_engine().run('[duration(p) for p in find("person")]', path).answer == "4"


@pytest.mark.parametrize(("hidden", "goes_to"), [(10, 10), (130, 170)])
def test_one_that_turns_or_waits_while_it_is_hidden_stays_one(tmp_path, hidden, goes_to):
    coming = walker("person", (10, 40), (90, 40), range(20))
    going = walker("person", (90, 40), (goes_to, 40), range(20 + hidden, 40 + hidden))
    path = clip_file(tmp_path / "a.mkv", coming | going, frames=40 + hidden)
    assert scripted_engine().run('count(find("person"))', path).answer == "1"


def test_a_box_round_two_who_pass_each_other_is_no_third(tmp_path):
    @module
    def walkers(image: Image) -> Objects:
        boxes = [mask.box for _, mask in blobs(image)]
        both = [boxes[0] | boxes[1]] if boxes[0].gap(boxes[1]) < 12 else []
        return Objects.from_boxes(image, boxes + both)

    pair = walker("person", (40, 40), (140, 40), range(60)), walker("dog", (140, 44), (40, 44), range(60))
    path = clip_file(tmp_path / "a.mkv", *pair, frames=60)
    assert scripted_engine(modules=[walkers]).run("count(walkers(image))", path).answer == "2"


def test_frames_in_which_nothing_moves_are_not_searched(tmp_path):
    engine = scripted_engine()
    path = clip_file(tmp_path / "a.mkv", walker("bus", (60, 60), (60, 60), range(40)))
    assert engine.run('duration(find("bus"))', path).answer == "4"
    assert len(engine.models.loaded["detector"].calls) == 1


@pytest.mark.parametrize(("moved", "same"), [(0, True), (4, False)])
def test_noise_is_no_change_but_a_speck_that_moves_is(moved, same):
    frames = np.random.default_rng(0).normal(120, 4, (2, 720, 1280, 3)).astype(np.uint8)
    frames[0, 300:303, 500:503] = frames[1, 300:303, 500 + moved : 503 + moved] = 60
    assert Glance(frames[1]).same_as(Glance(frames[0])) == same


def scenery(seed, width=200):
    """Grey blocks, which no scripted back end takes for an object."""
    cells = np.random.default_rng(seed).integers(40, 250, (15, width // 8, 1), np.uint8)
    return cells.repeat(8, 0).repeat(8, 1).repeat(3, 2)


def with_bus(pixels, x):
    bus = picture([("bus", (x, 50, x + 30, 70))], pixels.shape[1::-1])
    return np.where((bus != 255).any(-1, keepdims=True), bus, pixels)


@pytest.mark.parametrize(("seen_from", "crossings"), [(0, 1), (11, 0)])
def test_a_track_is_carried_to_the_edge_only_where_the_pixels_show_the_thing(tmp_path, seen_from, crossings):
    @module
    def late(image: Image) -> Objects:
        """People, but only on the right."""
        return Objects.from_boxes(image, [mask.box for _, mask in blobs(image) if mask.box.x0 > 120])

    walk = walker("person", (2, 40), (176, 40), range(24))
    clip = clip_file(tmp_path / "a.mkv", {n: walk[n] for n in range(seen_from, 24)}, frames=24)
    result = scripted_engine(modules=[late]).run('count(crossing(late(image), "gate"))', clip, zones=ZONES)
    assert result.value == crossings


def test_a_moving_thing_is_called_so(street):
    explanation = scripted_engine().run('count(moving(find("person")))', street).explanation
    assert explanation.startswith("There are two people moving.")


def test_a_moving_camera_is_said_and_moves_no_object(tmp_path):
    wide = with_bus(scenery(0, 320), 140)
    frames = [np.ascontiguousarray(wide[:, 4 * n : 4 * n + 200]) for n in range(25)]
    path = video_file(tmp_path / "a.mkv", frames, RATE, "libx264rgb", tuning={"crf": "0"})
    result = scripted_engine().run('direction(find("bus"))', path)
    assert result.answer == "still" and "The camera moves" in result.explanation


def test_a_cut_is_said_and_ends_every_track(tmp_path):
    frames = [with_bus(scenery(n // 10), 80) for n in range(20)]
    path = video_file(tmp_path / "a.mkv", frames, RATE, "libx264rgb", tuning={"crf": "0"})
    result = scripted_engine().run('count(find("bus"))', path)
    assert result.answer == "2" and "cuts at 0:01," in result.explanation


def test_a_camera_that_darkens_for_a_bright_object_makes_no_cut(tmp_path):
    frames = [with_bus(np.full((120, 200, 3), 150 - 12 * n, np.uint8), 10 + 14 * n) for n in range(10)]
    path = video_file(tmp_path / "a.mkv", frames, RATE, "libx264rgb", tuning={"crf": "0"})
    result = scripted_engine().run('count(find("bus"))', path)
    assert result.answer == "1" and "cuts" not in result.explanation


def test_the_answer_follows_a_removed_track_a_merge_and_a_new_zone(street):
    engine = scripted_engine()
    result = engine.run('count(crossing(find("person")))', street, zones={"gate": ZONES["gate"]})
    step, searched = result.trace.steps[0], len(engine.models.loaded["detector"].calls)
    ids = [item.id for item in step.output.items]
    assert result.rerun({step.name: Correction(remove=ids[:1])}).answer == "1"
    merged = result.rerun({step.name: Correction(merge=[ids])})
    assert merged.answer == "1" and len(merged.trace.steps[0].output.items[0].spans) == 2
    assert engine.rerun(result, zones={"gate": (0.5, 0.9, 0.5, 1)}).answer == "0"
    assert len(engine.models.loaded["detector"].calls) == searched


def test_a_trace_holds_the_tracks_and_the_zones(street, tmp_path):
    scripted_engine().run('find("dog")', street, zones=ZONES).save_trace(tmp_path / "t.json")
    trace = load_trace(tmp_path / "t.json")
    (track,) = trace.tracks.values()
    assert track.path[0] == (0.4, (150, 40, 170, 55)) and len(track.crops) == 5
    assert (trace.pictures["image"].video.frames, trace.zones["gate"]) == (40, [0.5, 0, 0.5, 1])


def test_motion_in_a_photo_is_a_guess_that_is_called_one():
    vqa = ScriptedVQA({"Is the spoon moving?": "yes", "Which way is the spoon going?": "left"})
    result = scripted_engine(vqa=vqa).run('direction(moving(find("spoon")))', picture())
    assert result.answer == "left" and "guessed" in result.explanation


def test_a_zone_works_on_a_photo():
    left = {"shelf": (0, 0, 0.3, 0, 0.3, 1, 0, 1)}
    assert scripted_engine().run('count(in_zone(find("cup"), "shelf"))', picture(), zones=left).answer == "1"


@pytest.mark.parametrize(
    ("program", "error"),
    [
        ('duration(find("spoon"))', "Give a video"),
        ('in_zone(find("cup"), "yarn")', "Did you mean yard?"),
        ('in_zone(find("cup"), "gate")', "is a line"),
    ],
)
def test_what_cannot_be_answered_says_why(program, error):
    assert error in scripted_engine().run(program, picture(), zones=ZONES).error


@pytest.mark.parametrize(
    "points", [(0, 0, 1), (0, 0, 640, 480), (0.5, 0.5, 0.5, 0.5), (0, 0, 0.5, 0.5, 1, 1)]
)
def test_a_zone_that_is_no_line_or_polygon_is_refused(points):
    with pytest.raises(InputError, match="zone 'z'"):
        scripted_engine().run('find("cup")', picture(), zones={"z": points})
