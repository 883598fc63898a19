import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from visprog import BackendError
from visprog_modules.backends.loading import conversions
from visprog_modules.backends.loading.conversions import kept


class Converter:
    def __init__(self, folder):
        self.folder, self.runs = folder, 0

    def write(self, target):
        self.runs += 1
        (target / "model.onnx").write_bytes(b"graph")
        (target / "weights.bin").write_bytes(b"weights")

    def weights(self, *_):
        with kept(self.folder, "the model", self.write) as folder:
            return (folder / "weights.bin").read_bytes()


def overwrite(path):
    path.write_bytes(b"WEIGHTS")
    os.utime(path, (1, 1))  # the clock may not have ticked since the conversion


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        (lambda folder: None, 1),
        (lambda folder: os.utime(folder / "weights.bin", (1, 1)), 1),
        (lambda folder: overwrite(folder / "weights.bin"), 2),
        (lambda folder: (folder / "weights.bin").write_bytes(b"wei"), 2),
        (lambda folder: (folder / "model.onnx").unlink(), 2),
        (lambda folder: (folder / "manifest.json").write_text("[]"), 2),
    ],
    ids=["untouched", "copied", "overwritten", "truncated", "deleted", "bad manifest"],
)
def test_only_a_damaged_conversion_is_redone(tmp_path, change, runs):
    converter = Converter(tmp_path / "model")
    converter.weights()
    change(converter.folder)
    assert (converter.weights(), converter.runs) == (b"weights", runs)


def test_loads_that_share_a_cache_convert_once(tmp_path):
    converter = Converter(tmp_path / "model")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(converter.weights, range(4))) == [b"weights"] * 4
    assert converter.runs == 1


def test_what_a_killed_conversion_left_is_reclaimed(tmp_path):
    (tmp_path / "model-1.5.unfinished").mkdir()
    (tmp_path / "model-1.5.unfinished" / "weights.bin").write_bytes(b"wei")
    assert Converter(tmp_path / "model-1.5").weights() == b"weights"
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["model-1.5"]


def test_a_cache_that_cannot_be_written_still_works_and_says_so(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert Converter(tmp_path / "file" / "llm" / "model").weights() == b"weights"
    assert "VISPROG_CACHE_DIR" in caplog.text


@pytest.mark.parametrize(
    ("fault", "raised", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left"), BackendError, "No space left"),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
def test_an_unfinished_conversion_leaves_nothing(tmp_path, fault, raised, cause):
    def write(target):
        (target / "weights.bin").write_bytes(b"wei")
        raise fault

    with pytest.raises(raised, match=cause), kept(tmp_path / "model", "the model", write):
        pass
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


@pytest.mark.parametrize(("limit", "left"), [(10**6, "busy last-week new used"), (1, "busy new used")])
def test_a_new_conversion_evicts_the_forgotten_and_those_over_the_limit(tmp_path, monkeypatch, limit, left):
    ages = {"busy": 0, "last-week": 7, "forgotten": 40, "used": 40, "mine": 40}
    for name in ages:
        Converter(tmp_path / name).weights()
    for name, days in ages.items():
        os.utime(tmp_path / name / "manifest.json", (0, time.time() - days * 86400))
    (tmp_path / "mine.lock").unlink()  # as if the user had made it
    monkeypatch.setattr(conversions, "_MOST_BYTES", limit)
    for name in ("used", "new"):
        Converter(tmp_path / name).weights()
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {*left.split(), "mine"}
