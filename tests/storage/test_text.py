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
    for bom in ("", "\ufeff"):
        for newline in ("\n", "\r\n", "\r"):
            for end in (b"", b"\x1a", "\x1a".encode(encoding)):
                path.write_bytes((bom + text.replace("\n", newline)).encode(encoding) + end)
                assert read_text(path) == text


def test_windows_1252_is_read_and_said_to_be(caplog):
    assert decode_text(b"\x93caf\xe9\x94 \x805\r\n", "a.csv") == "“café” €5\n"
    assert "a.csv as Windows-1252" in caplog.text


def test_a_terminal_s_colour_codes_are_dropped():
    assert decode_text(b"\x1b[1;32mQuestion:\x1b[0m Why?", "a") == "Question: Why?"


def test_an_empty_file_is_empty_text():
    assert decode_text(b"", "a") == decode_text(b"\xef\xbb\xbf", "a") == ""


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n", "an image"),
        (b"PK\x03\x04", "spreadsheet"),
        (b"{\\rtf1 count", "rich text"),
        (bytes(64), "binary"),
        (random.Random(0).randbytes(4000), "binary"),
        (b"some text\0and more", "binary"),
        (b"a" * 20_000 + b"\0", "binary"),
        ("text".encode("utf-16")[:-1], "UTF-16 text, but is cut short"),
        (b"\xef\xbb\xbfcaf\xe9!", "UTF-8 text, but"),
        ("猫、犬。".encode("shift-jis"), "encoding is not"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_text_is_named_with_the_cause(tmp_path, data, cause):
    (tmp_path / "a.txt").write_bytes(data)
    with pytest.raises(InputError, match=rf"the program .*a\.txt: .*{cause}"):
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
