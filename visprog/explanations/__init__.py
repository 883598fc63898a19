"""Explanations, each a pure function of the trace.

`reader` describes each set of objects by what it is, `evidence` picks the findings that an answer rests on,
and `noun_phrases` and `clauses` put them into English. `claims` has what a true scene can check.
"""

from .explanation import WHY, Explanation, explain, explained, is_told
from .lookup import first_sightings, numbered, value_at
from .narration import narrate
from .selections import passes
from .symbolic import filled_in, value_text, weakest_link
from .why import asked_why, chance_of, reasons
from .words import clipped, image_name, percent

__all__ = [
    "WHY",
    "Explanation",
    "asked_why",
    "chance_of",
    "clipped",
    "explain",
    "explained",
    "filled_in",
    "first_sightings",
    "image_name",
    "is_told",
    "narrate",
    "numbered",
    "passes",
    "percent",
    "reasons",
    "value_at",
    "value_text",
    "weakest_link",
]
