"""Whatever happens to a job, it deletes or overwrites only what it wrote and can make again, and publishes
only what it has no doubt about or a person accepted."""

import contextlib
import itertools
import json
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import PIL.Image
from faces_of_people import PEOPLE, Faces
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from scripted import picture_file, scripted_engine
from visprog import Correction
from visprog.batch import Folder, Review, outdated, run_batch
from visprog.batch.store.database import Database

NAMES = st.sampled_from(["a.png", "b.png", "deep/a.png", "private/a.png"])
KILLS = st.none() | st.sampled_from(range(45))  # how many writes succeed first


class Killed(BaseException):
    pass


@contextlib.contextmanager
def killed_after(writes):
    """From then on nothing reaches the disk: no file is replaced or deleted, and no row changed."""
    made = itertools.count()

    def counted(real):
        def call(*arguments, **options):
            if writes is not None and next(made) >= writes:
                raise Killed
            return real(*arguments, **options)

        return call

    with (
        contextlib.suppress(Killed),
        mock.patch("os.replace", counted(os.replace)),
        mock.patch("visprog.batch.store.folder.Folder.delete", counted(Folder.delete)),
        mock.patch.object(Database, "change", counted(Database.change)),
    ):
        yield


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def photo_in(path):
    """Each photo has a width of its own."""
    with PIL.Image.open(path) as picture:
        return picture.width


class Job(RuleBasedStateMachine):
    def __init__(self, engine, scratch):
        super().__init__()
        self.engine, self.top = engine, Path(tempfile.mkdtemp(dir=scratch))
        self.photos, self.out, self.public = (self.top / name for name in ("photos", "out", "public"))
        self.serial = itertools.count(160)
        self.allowed = set()  # the photos that may be published
        self.banned = set()  # the excluded ones, and those that a person deleted from the export or changed
        self.renamed = set()
        self.theirs = {}  # files that the job did not write
        self.edits = set()  # every edit that the job has held, since the last prune
        self.reviews = {}  # by name and photo, what a person last did, once it was committed

    @initialize()
    def begin(self):
        self.put("a.png", 1), self.put("b.png", 2), self.put("private/a.png", 1)
        options = {
            "program": "blur(faces())",
            "exclude": ["private"],
            "export": self.public,
            "pictures": False,
        }
        run_batch(self.engine, [self.photos], self.out, progress=False, **options)

    @rule(name=NAMES, people=st.integers(0, 2))
    def put(self, name, people):
        """Add a photo, or change one."""
        photo = next(self.serial)
        picture_file(self.photos / name, PEOPLE[:people], (photo, 110))
        self.allowed |= {photo} if people < 2 else set()
        self.banned |= {photo} if name.startswith("private") else set()

    @rule(name=NAMES)
    def delete(self, name):
        (self.photos / name).unlink(missing_ok=True)

    @rule(name=NAMES, to=NAMES)
    def rename(self, name, to):
        if (self.photos / name).exists() and "private" not in name + to:
            self.renamed.add(photo_in(self.photos / name))
            (self.photos / to).parent.mkdir(exist_ok=True)
            (self.photos / name).replace(self.photos / to)

    @rule()
    def move_the_photos(self):
        if Folder(self.out).finished and not any(vars(outdated(Folder(self.out))).values()):
            self.photos = self.photos.rename(self.top / f"photos {next(self.serial)}")
            run_batch(self.engine, [self.photos], self.out, progress=False)

    @rule(kill=KILLS, prune=st.sampled_from([False, False, True]))
    def resume(self, kill, prune):
        inputs = {photo_in(path) for path in files(self.photos)}
        before = {photo_in(path): path for path in self.published()}
        if prune:
            self.edits, self.reviews = (
                set(),
                {key: kind for key, kind in self.reviews.items() if key[1] in inputs},
            )
        with killed_after(kill):
            tally = run_batch(self.engine, [], self.out, progress=False, prune=prune)
            assert not tally.failed
            assert tally.total == len(inputs - self.excluded()) == Folder(self.out).summary()["items"]
            self.everything_cleared_is_published()
        for item in Folder(self.out).items(gone=True):
            if item.gone and not item.held and item.sizes[0][0] in before:
                assert before[item.sizes[0][0]].exists(), "the edit of a deleted input left the export"

    @rule(name=NAMES, action=st.sampled_from(["accept", "correct", "withdraw", "revert"]), kill=KILLS)
    def review(self, name, action, kill):
        review, path = Review(self.out), self.photos / name
        item = next((each for each in review.folder.items() if each.id == name), None)
        if not (item and path.exists() and (photo := photo_in(path)) == item.sizes[0][0]):
            return
        if action == "revert" and not item.corrected:
            return
        result, version = review.open(name, self.engine)
        self.reviews.pop((name, photo), None)
        self.allowed |= {photo} if action in ("accept", "correct") else set()
        self.banned -= (
            {photo} if action == "accept" or (action == "correct" and photo in self.renamed) else set()
        )
        with killed_after(kill):
            if action == "correct":
                review.save(
                    name, result.rerun({result.steps[0]["name"]: Correction(add=[(60, 10, 90, 30)])}), version
                )
            elif action == "revert":
                review.revert(name, version)
            else:
                review.accept(name, version, action == "accept", result)
            self.reviews[name, photo] = action
            self.everything_cleared_is_published()

    @rule(position=st.integers(0, 3), retouch=st.booleans())
    def change_the_export(self, position, retouch):
        for path in sorted(self.published())[position : position + 1]:
            if Folder(self.out).finished:
                Review(self.out).flush()  # so that the job is not in the middle of replacing it
            if path.exists() and (retouch or Folder(self.out).finished):
                photo = photo_in(path)
                if retouch:
                    path.write_bytes(path.read_bytes() + b"retouched")
                    self.theirs[path] = path.read_bytes()
                else:
                    path.unlink()
                self.banned |= {photo} - {*map(photo_in, self.published())}

    @rule()
    def move_the_job_beside_a_namesake_of_its_export(self):
        place = self.top / str(next(self.serial))
        namesake = picture_file(place / "public/a.png")
        self.theirs[namesake] = namesake.read_bytes()
        if self.published():
            self.out = Path(shutil.move(self.out, place))
            Review(self.out).flush()

    @invariant()
    def only_what_is_cleared_is_published(self):
        assert {*map(photo_in, self.published())} <= self.allowed - self.banned

    @invariant()
    def nothing_is_lost(self):
        assert all(path.read_bytes() == content for path, content in self.theirs.items())
        folder = Folder(self.out)
        for item in folder.items(gone=True):
            self.edits.add(folder.file(item.kept_at(item.output)).read_bytes())
            done = {"accept": item.accepted, "correct": item.corrected, "revert": not item.corrected}
            assert done.get(self.reviews.get((item.id, item.sizes[0][0])), True)
        assert self.edits <= {content for path, content in files(self.out).items() if path.suffix == ".png"}

    def everything_cleared_is_published(self):
        """And just as the job now holds it, unless a person deleted or changed it there."""
        folder, published = Folder(self.out), {*self.published().values()}
        left_out = {
            each["id"] for each in json.loads(folder.file("summary.json").read_text())["export"]["left_out"]
        }
        retouched = {photo_in(path) for path in self.theirs}
        for item in folder.items(gone=True):
            edit, photo = folder.file(item.output).read_bytes(), item.sizes[0][0]
            assert edit in published or item.id in left_out or photo in retouched
            assert not (item.held and any(photo_in(path) == photo for path in self.published()))

    def published(self):
        return {path: content for path, content in files(self.public).items() if path not in self.theirs}

    def excluded(self):
        return {photo_in(path) for path in files(self.photos / "private")}


def test_a_job_keeps_its_promises_through_any_history(tmp_path):
    engine = scripted_engine(faces=Faces())
    examples = int(os.environ.get("HISTORIES", 12))
    run_state_machine_as_test(
        lambda: Job(engine, tmp_path),
        settings=settings(max_examples=examples, stateful_step_count=20, phases=[Phase.generate]),
    )
