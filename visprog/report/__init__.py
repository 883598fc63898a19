"""HTML: a run's report, the same run for the server's page, and the pages that a job leaves on disk."""

from .privacy import concealed
from .render import _assets, render_page, render_report, render_view, stream_page

__all__ = ["base_css", "concealed", "render_page", "render_report", "render_view", "stream_page"]


def base_css() -> str:
    return _assets("base.css")
