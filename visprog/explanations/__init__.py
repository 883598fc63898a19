"""Explanations, each a pure function of the trace."""

from .english.narration import narrate
from .english.spans import Span
from .explanation import WHY, Explanation, explain, explained
from .facts.claims import Are, Claim, Count, Has, Holds
from .facts.descriptions import (
    Answering,
    Both,
    Description,
    Either,
    Extreme,
    Fitting,
    Given,
    Matching,
    Member,
    Named,
    Narrowed,
    One,
    Related,
    Sharing,
    Within,
    Without,
)
from .facts.lookup import first_sightings, numbered
from .symbolic import Line, filled_in, value_text, weakest_link
from .why import asked_why, reasons

__all__ = [
    "WHY",
    "Answering",
    "Are",
    "Both",
    "Claim",
    "Count",
    "Description",
    "Either",
    "Explanation",
    "Extreme",
    "Fitting",
    "Given",
    "Has",
    "Holds",
    "Line",
    "Matching",
    "Member",
    "Named",
    "Narrowed",
    "One",
    "Related",
    "Sharing",
    "Span",
    "Within",
    "Without",
    "asked_why",
    "explain",
    "explained",
    "filled_in",
    "first_sightings",
    "narrate",
    "numbered",
    "reasons",
    "value_text",
    "weakest_link",
]
