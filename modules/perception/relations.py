"""Whether a relation holds between two objects: by the scene graph, geometry, the vision model or both."""

import functools
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from visprog import Context, Object, Query, StepError, logit, sigmoid, with_article

from .arrangements import ARRANGEMENTS
from .senses import Sense

_WORTH_ASKING = 0.2  # a pair that geometry finds less probable than this is not put to the model
_MOST_ASKED = {"fast": 6, "normal": 24, "thorough": 96}
_SUREST = 3.0  # in log odds: geometry and the model are each capped, so that either can outweigh the other
_NOT = ("not", "isn't", "aren't", "never")

Pair = tuple[Object, Object]


@dataclass(frozen=True)
class Relation:
    """An entry of relations.toml, which explains the fields, as a phrase has called it up."""

    name: str
    words: str = ""  # as they are put to the vision model
    test: str = ""
    swap: bool = False
    converse: str = ""
    judge: str = "geometry"
    negated: bool = False  # the phrase means that this relation does not hold


@functools.cache
def _table() -> tuple[frozenset[str], dict[str, Relation]]:
    """The filler words, and the relation for each phrase without them."""
    entries = tomllib.loads(Path(__file__).with_name("relations.toml").read_text(encoding="utf-8"))
    fillers = frozenset(entries.pop("fillers").split(", "))
    table = {}
    for name, entry in entries.items():
        stated = entry.get("opposite", name)
        fields = {key: value for key, value in entries[stated].items() if key != "phrases"}
        for phrase in filter(None, (name, *entry.get("phrases", "").split(", "))):
            key = " ".join(word for word in phrase.split() if word not in fillers)
            table[key] = Relation(stated, stated, negated=stated != name, **fields)
    return fillers, table


def read_relation(phrase: str) -> Relation:
    fillers, table = _table()
    said = phrase.lower().replace("_", " ").replace("-", " ").split()
    denied = any(word in _NOT for word in said)
    said = [word for word in said if word not in _NOT]
    while said and said[0] in fillers:
        del said[0]
    words = [word for word in said if word not in fillers]
    if not words:
        raise StepError('The relation is empty. Name it, as in related(cups, "on", tables).')
    if len(words) > 1 and words[0] == "right" and " ".join(words) not in table:  # "right next to"
        words, said = words[1:], said[1:]
    start = next((n for n in range(len(words)) if " ".join(words[n:]) in table), None)
    if start is None:
        return Relation(" ".join(said), " ".join(said), "near", judge="model", negated=denied)
    known = table[" ".join(words[start:])]
    if start and not known.negated:
        # After a verb, "on", "at" and "with" no longer name a place, but the two are still close.
        test = known.test if len(words) - start > 1 or known.test not in ("on", "inside") else "within_reach"
        known = replace(known, words=" ".join(said), judge="model", test=test)
    return replace(known, negated=known.negated != denied)


def relation_holds(pairs: Sequence[Pair], relation: Relation, context: Context) -> list[float]:
    """The probability for each pair that the relation holds, leaving aside whether it is `negated`."""
    valid = [n for n, (a, b) in enumerate(pairs) if a.image.frame == b.image.frame and not a.is_same(b)]
    chances = dict(zip(valid, judged_pairs([pairs[n] for n in valid], relation, context), strict=True))
    return [chances.get(n, 0.0) for n in range(len(pairs))]


@Sense
def judged_pairs(pairs: Sequence[Pair], relation: Relation, context: Context) -> list[float]:
    chances = [measured(a, b, relation, context) for a, b in pairs]
    if relation.judge == "geometry":
        return chances
    worthy = [n for n, chance in enumerate(chances) if chance >= _WORTH_ASKING]
    worthy.sort(key=lambda n: -chances[n] * pairs[n][0].score * pairs[n][1].score)
    asked, left = worthy[: _MOST_ASKED[context.effort]], worthy[_MOST_ASKED[context.effort] :]
    if left:
        context.note(f"Only the likeliest {len(asked)} of {len(worthy)} pairs were put to the vision model.")
    answers = context.vqa.choose([_query(*pairs[n], relation) for n in asked], ("yes", "no"))
    for n, answer in zip(asked, answers, strict=True):
        if relation.judge == "both":
            opinions = np.clip(logit(np.array([chances[n], answer["yes"]])), -_SUREST, _SUREST)
            chances[n] = float(sigmoid(opinions.sum()))
        else:
            chances[n] = answer["yes"] * min(2 * chances[n], 1.0)
    for n in left if relation.judge == "model" else ():
        chances[n] = _WORTH_ASKING
    return chances


def measured(a: Object, b: Object, relation: Relation, context: Context) -> float:
    if not relation.test:
        return 1.0
    return ARRANGEMENTS[relation.test](*((b, a) if relation.swap else (a, b)), context)


def _query(a: Object, b: Object, relation: Relation) -> Query:
    view = a.image.original.crop((a.box | b.box).scaled(1.1))
    return Query(view, f"Is the {a.label} {relation.words} {with_article(b.label)}?")
