"""Where a model's results are kept between runs: looks in the index, and all else in the bounded cache."""

from dataclasses import dataclass

from ...index import Index
from ...storage import DiskCache
from .codec import fingerprint
from .identity import Setup

# Each role's method that says what is in a picture before anything is asked.
LOOKS = {"detector": "detect", "open_detector": "look", "ocr": "read"}
_OWN_PACKAGE = "visprog_modules."


@dataclass(frozen=True)
class LookShelf:
    """One model's looks. A key ends with the image's. What the index does not take goes to the cache."""

    index: Index
    disk: DiskCache
    model: str

    def get(self, key: str) -> bytes | None:
        data = self.index.get(self.model, key.split()[-1])
        if data is None and (data := self.disk.get(key)):  # these pixels may have become a file's since
            self.index.put(self.model, key.split()[-1], data)
        return data

    def put(self, key: str, data: bytes) -> None:
        if not self.index.put(self.model, key.split()[-1], data):
            self.disk.put(key, data)


def look_key(setup: Setup, role: str) -> str:
    """Names a model in the index, which must outlast an upgrade and a move to another device.

    So visprog's own back ends go by their `version` alone, and only a plug-in's also by its source.
    """
    choice, record = setup.choices[role], setup.record(role)
    own = getattr(choice.backend.load, "__module__", "").startswith(_OWN_PACKAGE)
    assert record
    model = [record.backend, record.model, record.precision, record.host, sorted(record.options.items())]
    code = choice.backend.version, own or choice.backend.source
    return fingerprint([role, model, choice.weights, *code])[:12]
