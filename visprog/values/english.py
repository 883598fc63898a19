"""Singular and plural nouns. Only a phrase's last word changes."""

from functools import lru_cache

import inflection

# What the library's rules get wrong among things that photos show.
_PLURALS = {
    "brownie": "brownies",
    "cookie": "cookies",
    "hoodie": "hoodies",
    "tie": "ties",
    "pie": "pies",
    "smoothie": "smoothies",
    "canoe": "canoes",
    "axe": "axes",
    "cafe": "cafes",
    "moustache": "moustaches",
    "aquarium": "aquariums",
    "ottoman": "ottomans",
    "base": "bases",
    "slice": "slices",
    "leaf": "leaves",
    "loaf": "loaves",
    "hoof": "hooves",
    "foot": "feet",
    "tooth": "teeth",
    "goose": "geese",
    "cactus": "cacti",
    "lens": "lenses",
    "canvas": "canvases",
    "cow": "cows",
    "taxi": "taxis",
    "human": "humans",
    "giraffe": "giraffes",
    "pasta": "pastas",
    "deer": "deer",
}
_PLURALS |= {
    word: word
    for word in ("scissors", "pants", "shorts", "trousers", "sunglasses", "headphones", "clothes", "police")
}
_F_PLURALS = ("knives", "wives", "elves", "alves", "olves", "arves")
_SINGULARS = {many: one for one, many in _PLURALS.items()}


@lru_cache(4096)  # the library tries dozens of patterns, and each photo asks about every class
def singular(phrase: str) -> str:
    head, space, word = phrase.rpartition(" ")
    if word in _SINGULARS or word in _PLURALS or word.endswith(("ss", "us", "a")):
        return head + space + _SINGULARS.get(word, word)
    if word.endswith("ves") and not word.endswith(_F_PLURALS):  # the library makes "microwafe"
        return phrase[:-1]
    return head + space + (inflection.singularize(word) or word)


def plural(phrase: str) -> str:
    head, space, word = singular(phrase).rpartition(" ")
    return head + space + (_PLURALS.get(word) or inflection.pluralize(word))


def with_article(phrase: str) -> str:
    """The phrase after "a" or "an"."""
    return f"{'an' if phrase[:1].lower() in 'aeiou' else 'a'} {phrase}"
