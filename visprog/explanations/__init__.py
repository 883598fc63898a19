"""Explanations, each a pure function of the trace."""

from .english.narration import narrate
from .english.spans import Span, clipped, image_name, percent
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
from .facts.lookup import first_sightings, numbered, value_at
from .facts.selections import passes
from .symbolic import Line, filled_in, value_text, weakest_link
from .why import asked_why, chance_of, reasons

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
    "chance_of",
    "clipped",
    "explain",
    "explained",
    "filled_in",
    "first_sightings",
    "image_name",
    "narrate",
    "numbered",
    "passes",
    "percent",
    "reasons",
    "value_at",
    "value_text",
    "weakest_link",
]
