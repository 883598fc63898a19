"""HTML: a run's report, the same run for the server's page, and the pages that a job leaves on disk."""

from .layout import without_flags
from .privacy import concealed
from .render import render_page, render_report, render_view, stream_page

__all__ = ["concealed", "render_page", "render_report", "render_view", "stream_page", "without_flags"]
