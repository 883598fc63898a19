"""The HTML report: one self-contained file, a pure function of the trace."""

from .privacy import concealed
from .render import base_css, render_report, render_view

__all__ = ["base_css", "concealed", "render_report", "render_view"]
