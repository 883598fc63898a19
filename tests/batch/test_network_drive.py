"""A job on a drive with no hard links, no shared memory and times in whole seconds."""

import errno
import fcntl
import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from visprog.batch import Folder, Review

ERASE = 'erase(find("cup"))'


def refuse(number, *_, **__):
    raise OSError(number, os.strerror(number))


@pytest.fixture
def share(job, monkeypatch):
    monkeypatch.setattr(os, "link", partial(refuse, errno.EPERM))
    assert job.program(ERASE, "photos", "--export", "share/public", out="share/out").code == 0
    return "share/out"


def test_it_runs_resumes_and_is_reviewed_with_no_write_ahead_log(job, share):
    job.photo("photos/4.png", 4)
    assert "Resumed with 3" in job.run(out=share).err and len(os.listdir("share/public")) == 4
    assert Review(share).accept("4.png")["accepted"]
    assert Folder(share).database.select("PRAGMA journal_mode") == [("delete",)]


def test_writers_still_take_turns(job, share):
    def count(_):
        with (folder := Folder(share)).transaction():
            folder.keep("count", folder.database.fact("count", 0) + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(12)))
    assert Folder(share).database.fact("count") == 12
    with Folder(share).running():
        assert "Another run is writing" in job.run(out=share).err


def test_a_drive_that_refuses_locks_is_named_and_not_written(job, share, monkeypatch):
    before = job.contents("share")
    monkeypatch.setattr(fcntl, "flock", partial(refuse, errno.ENOLCK))
    ended = job.run(out=share)
    assert ended.code == 2 and "mounted with nolock" in ended.err
    assert all(path.name.endswith("lock") for path, _ in job.contents("share").items() ^ before.items())


def test_a_photo_that_changes_within_one_tick_of_the_drives_clock_runs_again(job, monkeypatch):
    now = int(time.time())
    monkeypatch.setattr("visprog.batch.stamps._SETTLED_SECONDS", 3600)  # however slowly this runs
    for cups in (1, 2):
        photo = job.photo("set/a.png", cups)
        Path(photo).write_bytes(photo.read_bytes().ljust(2000, b"\0"))
        os.utime(photo, (now, now))
        job.count("set")
        assert job.answers() == {"a.png": str(cups)}
