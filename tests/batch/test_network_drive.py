"""A job on a drive with no file locks, no hard links, no shared memory and times in whole seconds."""

import errno
import fcntl
import os
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from visprog.batch import Folder, Review

ERASE = 'erase(find("cup"))'


@pytest.fixture(params=[errno.ENOLCK, errno.ENOSYS])
def share(job, monkeypatch, tmp_path, request):
    """The folder `share` behaves so."""
    top, flock, connect = tmp_path / "share", fcntl.flock, sqlite3.connect

    def on_share(descriptor):
        return any(os.path.samestat(os.fstat(descriptor), each.stat()) for each in top.glob("out/.*.lock"))

    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    def connect_without_locks(address, *arguments, **options):
        assert str(top) not in str(address) or "nolock=1" in address
        return connect(address, *arguments, **options)

    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(os, "lockf", lambda file, *_: on_share(file) and refuse())
    monkeypatch.setattr(fcntl, "flock", lambda file, how: refuse() if on_share(file) else flock(file, how))
    monkeypatch.setattr(sqlite3, "connect", connect_without_locks)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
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


def test_another_machine_is_refused_until_a_person_hands_the_job_over(job, share, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "laptop")
    ended = job.run(out=share)
    assert ended.code == 2 and "without file locks" in ended.err and "out/.visprog.lock" in ended.err
    os.remove("share/out/.visprog.lock")
    assert job.run(out=share).code == 0


def test_a_photo_that_changes_within_one_tick_of_the_drives_clock_runs_again(job, monkeypatch):
    now = int(time.time())
    monkeypatch.setattr("visprog.batch.stamps._SETTLED_SECONDS", 3600)  # however slowly this runs
    for cups in (1, 2):
        photo = job.photo("set/a.png", cups)
        Path(photo).write_bytes(photo.read_bytes().ljust(2000, b"\0"))
        os.utime(photo, (now, now))
        job.count("set")
        assert job.answers() == {"a.png": str(cups)}
