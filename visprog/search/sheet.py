"""The contact sheet of a search: each hit with its boxes and its sentence, and the unsure photos apart."""

import base64
import contextlib

from ..errors import InputError
from ..report import render_page
from ..values.loading.video import clock
from .job import Hit, Search

_MOST_PICTURES = 200  # in each section; later photos are listed without one


class Sheet:
    """It keeps a small picture of each hit that it is given, and not the hit."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self.sections: dict[str, list[dict[str, object]]] = {"yes": [], "unsure": []}

    def add(self, hit: Hit) -> None:
        cards, picture = self.sections[hit.verdict], ""
        with contextlib.suppress(InputError):  # its file has gone since it was checked
            picture = base64.b64encode(hit.picture()).decode() if len(cards) < _MOST_PICTURES else ""
        title = hit.id if hit.time is None else f"{hit.path.name} at {clock(hit.time)}"
        shown = {"link": hit.path.as_uri(), "sentence": hit.explanation, "confidence": hit.confidence}
        cards.append({"title": title, "picture": picture, **shown})

    def html(self) -> str:
        return render_page("sheet.html", search=self.search, sections=self.sections)
