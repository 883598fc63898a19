import os
import sqlite3
import subprocess
import sys

import diskcache
import pytest

from visprog import DiskCache
from visprog.storage.cache import _name


@pytest.fixture
def cache(tmp_path):
    return DiskCache(tmp_path / "cache", 10**6)


def files(cache):
    return [path for path in cache.folder.rglob("*") if path.is_file()]


def test_each_key_keeps_its_own_bytes(cache):
    entries = {"": b"a", "../up": b"b", "k" * 5000: b"", "\udc80": b"c", "?": b"d"}
    for key, data in entries.items():
        cache.put(key, data)
    reopened = DiskCache(cache.folder, cache.max_bytes)
    assert {key: reopened.get(key) for key in entries} == entries
    assert reopened.get("other") is None


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"?", lambda b: b + b"?"]
)
def test_a_damaged_entry_is_missing_until_stored_again(cache, damage):
    cache.put("key", value := bytes(50_000))
    [path] = cache.folder.rglob("*.val")
    path.write_bytes(damage(path.read_bytes()))
    assert cache.get("key") is None
    cache.put("key", value)
    assert cache.get("key") == value


def test_a_damaged_database_starts_afresh(cache):
    cache.folder.mkdir()
    (cache.folder / "cache.db").write_bytes(b"damaged" * 100)
    assert cache.get("key") is None
    cache.put("key", b"value")
    assert cache.get("key") == b"value"


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_a_pickle_is_never_loaded(cache):
    with diskcache.Cache(cache.folder) as store:
        store[_name("key")] = Trap()
    assert cache.get("key") is None


def test_the_cache_stays_near_its_limit_and_keeps_what_is_in_use(cache):
    for number in range(250):
        cache.put(str(number), number.to_bytes(10_000))
        assert cache.get("0")
    assert 0.8e6 < sum(path.stat().st_size for path in files(cache)) < 1.1e6
    assert cache.get("249") and not cache.get("1")


def test_an_entry_over_the_limit_evicts_nothing(cache):
    cache.put("small", b"value")
    cache.put("huge", bytes(2 * 10**6))
    assert (cache.get("small"), cache.get("huge")) == (b"value", None)


def test_clearing_deletes_its_own_entries_of_any_release_and_nothing_else(cache):
    cache.put("key", bytes(50_000))
    (cache.folder / "db").mkdir(exist_ok=True)
    for name in ("mine.txt", "0" * 62):
        (cache.folder / "db" / name).write_text("content")
    cache.clear()
    assert [path.name for path in files(cache)] == ["mine.txt"]


def test_a_full_disk_warns_once_and_the_cache_still_reads(cache, monkeypatch, caplog):
    def refuse(*_):
        raise sqlite3.OperationalError("database or disk is full")

    cache.put("old", b"value")
    monkeypatch.setattr(diskcache.Cache, "set", refuse)
    cache.put("a", b"1")
    cache.put("b", b"2")
    assert caplog.text.count("VISPROG_CACHE_DIR") == 1
    assert (cache.get("old"), cache.get("a")) == (b"value", None)


def test_two_processes_writing_and_evicting_see_only_whole_entries(cache):
    script = """
import pathlib, sys
from visprog import DiskCache
cache, hits = DiskCache(pathlib.Path(sys.argv[1]), 100_000), 0
print(flush=True)
input()
for turn in range(200):
    key = turn % 8
    cache.put(str(key), bytes([key]) * 10_000)
    found = cache.get(str(key))
    assert found in (None, bytes([key]) * 10_000)
    hits += found is not None
print(hits)
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    workers = [subprocess.Popen([sys.executable, "-c", script, cache.folder], **pipes) for _ in range(2)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        os.write(worker.stdin.fileno(), b"\n")
    for worker in workers:
        hits, errors = worker.communicate()
        assert errors == b"" and int(hits) > 0
