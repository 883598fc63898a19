import threading
import weakref

import pytest

from scripted import ScriptedDetector, ScriptedVQA, scripted_engine
from visprog import BackendError, Image, module
from visprog.batch import run_batch, worker

COUNT = 'count(find("cup"))'


class Detector(ScriptedDetector):
    """Keeps the size of each batch, and fails on one for which `fails` holds."""

    def __init__(self, fails=lambda names: False, error=ValueError):
        super().__init__()
        self.fails, self.error, self.sizes = fails, error, []

    def detect(self, images, phrases=()):
        if self.fails([image.name for image in images]):
            raise self.error
        self.sizes.append(len(images))
        return super().detect(images, phrases)


def run(program=COUNT, batch_size=4, **given):
    engine = scripted_engine(settings={"cache": False}, **given)
    return run_batch(engine, ["photos"], "out", program=program, batch_size=batch_size, progress=False)


def test_after_the_first_image_the_model_gets_whole_batches_and_no_image_twice(job):
    expected, detector = job.photos(10), Detector()
    run(detector=detector)
    assert detector.sizes == [1, 3, 4, 2]
    assert job.answers() == expected


def test_a_call_that_one_image_did_without_is_not_made_ahead_again(job):
    job.photos(9)
    vqa = ScriptedVQA()
    run(f'ask(image, "What is it?") if {COUNT} == 1 else "many"', batch_size=2, vqa=vqa)
    assert list(job.answers().values()) == ["cup"] + ["many"] * 8
    assert [query.image.name for query in vqa.calls] == ["1.png"]


def test_a_batch_too_large_for_memory_runs_an_image_at_a_time(job):
    run(detector=Detector(lambda names: len(names) > 1, MemoryError))
    assert job.answers() == job.photos(3)


def test_an_image_that_the_model_fails_on_fails_alone(job):
    assert run(detector=Detector(lambda names: "2.png" in names)).failed == 1
    assert job.answers() == {"1.png": "1", "2.png": None, "3.png": "3"}


def test_a_model_that_breaks_stops_the_run_and_leaves_its_items_to_the_next(job):
    expected = job.photos(9)
    with pytest.raises(BackendError, match="one item after another"):
        run(detector=Detector(lambda names: max(names) > "2.png"))
    assert job.answers() == {"1.png": "1", "2.png": "2"}
    assert run(detector=Detector()).resumed == 2
    assert job.answers() == expected


def test_the_next_images_are_decoded_while_a_module_works(job, monkeypatch):
    decoded, decode = threading.Event(), worker.Reader.open

    def watched(reader, item):
        if item.images[0].endswith("2.png"):
            decoded.set()
        return decode(reader, item)

    @module
    def overlaps(image: Image) -> bool:
        return decoded.wait(30)

    monkeypatch.setattr(worker.Reader, "open", watched)
    run("overlaps(image)", batch_size=1, modules=[overlaps])
    assert job.answers()["1.png"] == "yes"


def test_finished_images_do_not_stay_in_memory(job):
    job.photos(24)
    seen = []

    @module
    def alive(image: Image) -> int:
        seen.append(weakref.ref(image.array))
        return sum(array() is not None for array in seen)

    run("alive(image)", batch_size=2, modules=[alive])
    assert max(map(int, job.answers().values())) <= 4
