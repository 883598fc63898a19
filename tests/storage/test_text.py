import os
import random
import subprocess
import sys

import pytest

from visprog import InputError, limits
from visprog.storage import decode_text, read_text

WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
needs_devices = pytest.mark.skipif(os.name != "posix", reason="needs /dev")


@pytest.mark.parametrize("encoding", ["utf-8", *WIDE])
@pytest.mark.parametrize("text", ["id;question\n1;Où est le “café”?\n", "一只猫在哪里 😀\nЩит?\n", "x"])
def test_every_way_of_saving_gives_the_same_text(tmp_path, encoding, text):
    path = tmp_path / "a.txt"
    for newline in ("\n", "\r\n", "\r"):
        for end in ("", "\x1a"):
            path.write_bytes(("\ufeff" + text.replace("\n", newline) + end).encode(encoding))
            assert read_text(path) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("start", ["id;question\n", "a,b\n" * 100_000], ids=["short", "long"])
def test_a_file_needs_no_byte_order_mark(encoding, start):
    text = f"{start}1;Où est le “café”?\n"
    assert decode_text(text.encode(encoding), "a") == text


def test_windows_1252_is_read_and_said_to_be(caplog):
    assert decode_text(b"\x93caf\xe9\x94 \x805\r\n", "a.csv") == "“café” €5\n"
    assert "a.csv as Windows-1252" in caplog.text


def test_an_empty_file_is_empty_text():
    assert decode_text(b"", "a") == decode_text(b"\xef\xbb\xbf", "a") == ""


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        b"PK\x03\x04\x14\0\0\0",
        bytes(64),
        random.Random(0).randbytes(4000),
        b"some text\0and more",
        "text".encode("utf-16")[:-1],
        "猫、犬。".encode("shift-jis"),
    ],
    ids=range(7),
)
def test_what_is_not_text_is_refused_with_the_fix(tmp_path, data):
    (tmp_path / "a.txt").write_bytes(data)
    with pytest.raises(InputError, match=r"the program .*a\.txt: it is not a text file.*UTF-8"):
        read_text(tmp_path / "a.txt", "program")


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "No such file"), (".", "folder"), ("a\0", "valid path")]
)
def test_a_bad_path_gets_its_cause(tmp_path, name, cause):
    with pytest.raises(InputError, match=f"the manifest .*: .*{cause}"):
        read_text(tmp_path / name, "manifest")


def test_the_size_limit_is_exact(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_FILE_BYTES", 4)
    (tmp_path / "a").write_text("1234")
    assert read_text(tmp_path / "a") == "1234"
    (tmp_path / "a").write_text("12345")
    with pytest.raises(InputError, match="over the limit of 4 bytes"):
        read_text(tmp_path / "a")


@needs_devices
def test_an_endless_stream_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        read_text("/dev/zero")


@needs_devices
def test_a_pipe_is_read_to_its_end():
    script = "from visprog.storage import read_text; print(read_text('/dev/stdin').count('a\\n'))"
    data = ("a\r\n" * 50_000).encode("utf-16")
    assert int(subprocess.check_output([sys.executable, "-c", script], input=data)) == 50_000
