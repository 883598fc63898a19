"""The contact sheet of a search: each hit with its boxes and its sentence, and the unsure photos apart."""

import base64
from dataclasses import dataclass, field

from ..errors import InputError
from ..report import render_page
from ..values.loading.video import clock
from .job import Hit, Search

_MOST_PICTURES = 200  # in each section; later photos are listed without one


@dataclass(frozen=True)
class _Card:
    title: str
    link: str
    sentence: str
    confidence: float | None
    picture: str


@dataclass
class Sheet:
    """It keeps a small picture of each hit that it is given, and not the hit."""

    search: Search
    sections: dict[str, list[_Card]] = field(default_factory=lambda: {"yes": [], "unsure": []})

    def add(self, hit: Hit) -> None:
        if (cards := self.sections.get(hit.verdict)) is None:
            return
        title = hit.id if hit.time is None else f"{hit.path.name} at {clock(hit.time)}"
        try:
            picture = base64.b64encode(hit.picture()).decode() if len(cards) < _MOST_PICTURES else ""
        except InputError:  # its file has gone since it was checked
            picture = ""
        cards.append(_Card(title, hit.path.as_uri(), hit.explanation, hit.confidence, picture))

    def html(self) -> str:
        return render_page("sheet.html", search=self.search, sections=self.sections)
