"""Step results on disk, by content: pixels, arguments, the module's code, the models and their settings."""

import contextlib
from collections.abc import Mapping
from typing import Any

from ...registry import Module
from ...values import Image, Images, Items, Object, Objects
from ..context import StepContext
from ..execution import Record
from ..models import Models
from .codec import Unstorable, fingerprint, pack, unpack

WORTH_STORING = 0.02  # seconds


class StepCache:
    """One step's entry."""

    def __init__(
        self, models: Models, module: Module, values: Mapping[str, Any], context: StepContext
    ) -> None:
        self.models, self.disk = models, models.disk
        self.images = [image for value in values.values() for image in _images(value)]
        self.key: str | None = None
        if models.caching and module.cache and module.source and not models.given:
            with contextlib.suppress(Unstorable):
                own = (module.name, module.source, values, context.domain, context.scene, context.hiding)
                self.key = "step " + fingerprint((models.step_key, own), placed=True)

    def get(self) -> tuple[Any, Record] | None:
        data = self.disk.get(self.key) if self.key else None
        with contextlib.suppress(Unstorable):
            return unpack(data, self.images) if data else None
        return None

    def put(self, value: Any, record: Record) -> None:
        if self.key and all(map(self.models.lasts, record.roles)):
            with contextlib.suppress(Unstorable):
                self.disk.put(self.key, pack((value, record), self.images))


def _images(value: Any) -> list[Image]:
    if isinstance(value, Objects):
        return [value.image, *(item.image for item in (*value.candidates, *value.spared))]
    if isinstance(value, Images | Items):
        return [image for item in value.candidates for image in _images(getattr(item, "about", item))]
    if isinstance(value, Object):
        return [value.image]
    return [value] if isinstance(value, Image) else []
