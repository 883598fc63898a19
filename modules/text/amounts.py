"""What a bill's own wording and arithmetic say about each of its amounts."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from visprog import Printed

from .forms import Piece
from .page import WORD

# Words for paying and for what is paid. They name no one line of a bill.
OF_ANY_BILL = re.compile(
    r"pay\w*|paid|owed?|spen[dt]|costs?|charged|billed|c[oa]mes?|end(?:ed)?|up|should|must|need|customer|"
    r"total|price|amount|sum|money|final|overall|whole|full|all|altogether|everything|here|"
    r"bill|receipt|invoice|purchase|order|meal|shopping"
)
_NEARBY = 6  # rows, within which amounts are expected to add up
_ROUNDING = 10  # cents at most
_TRANSLATED = re.compile(
    r"\b(?:summ[ea]|suma|gesamt\w*|totaal|total[et]|jumlah|razem|toplam)\b|[合总總][计計]"
)
_STILL_THE_TOTAL = re.compile(r"grand|final|nett?|rounded|amount|am\w|sales?|due|payable|to|pay|balance")
_ALSO_THE_TOTAL = re.compile(r"nett?|due|payable|pay|balance")
_INCLUDING = re.compile(r"\b(?:in[ce]l?|includ\w+|inclusive|after|with)\b.*")
_TAKEN_OFF = re.compile(r"disc|less|promo|rebate|coupon|saving")


class Amount(NamedTuple):
    row: int
    cents: int
    label: str


def amounts_among(candidates: Sequence[Piece], labels: Sequence[str]) -> dict[int, Amount]:
    """The sums of money, in reading order, by their place among the candidates."""
    return {
        n: Amount(piece.span.row.number, round(100 * float(piece.text.means)), labels[n])
        for n, piece in sorted(enumerate(candidates), key=lambda p: (p[1].span.row.number, p[1].span.start))
        if piece.kind == "amount" and isinstance(piece.text, Printed) and piece.text.unit != "%"
    }


def as_totals(amounts: Mapping[int, Amount], asked: set[str]) -> dict[int, str]:
    """Their labels as they bear on a question about the total: "Grand total incl. tax" is just "total".

    "Amount due" and a rounded amount may be the total too. They get "due total", which fits less well.
    """
    labels = {}
    for n, (row, cents, label) in amounts.items():
        label = label if _INCLUDING.search(" ".join(asked)) else _INCLUDING.sub("", label)
        words = WORD.findall(_TRANSLATED.sub("total", label))
        rest = [word for word in words if word in asked or not _STILL_THE_TOTAL.fullmatch(word)]
        is_rounded = re.match(r"\W*(?:round|$)", label) and any(
            0 < row - other.row < 3 and 0 < abs(other.cents - cents) <= _ROUNDING and "total" in other.label
            for other in amounts.values()
        )
        is_due = any(map(_ALSO_THE_TOTAL.fullmatch, words)) and set(rest) <= asked - {"total"}
        labels[n] = "due total" if is_rounded or is_due else " ".join(rest) or label
    return labels


def arithmetic(
    amounts: Mapping[int, Amount], fits: Sequence[Mapping[str, float]]
) -> dict[int, dict[str, float]]:
    """Whether each is what those above it come to, what those below it leave, or only a step on the way.

    `fits` is the evidence of each candidate's label. Sums count as far as the label fits the question.
    """
    column = {each.row: each for each in amounts.values()}  # the last amount of each row
    best = max((fits[n]["label"] for n in amounts), default=0.0)
    rivals = [each for n, each in amounts.items() if best and fits[n]["label"] >= 0.9 * best]
    plain = [each for n, each in amounts.items() if fits[n]["exact_label"] == 1 and not fits[n]["crowded"]]
    counts = Counter(each.cents for each in amounts.values())
    largest, most = max((abs(r.cents) for r in rivals), default=0), max(map(abs, counts), default=0)
    found = {}
    for n, own in amounts.items():
        below = [column[row] for row in range(own.row + 1, own.row + _NEARBY) if row in column]
        pairs = list(itertools.combinations((each.cents for each in below), 2))
        is_sum = own.cents in _sums([each for each in column.values() if each.row < own.row], own.row)
        is_difference = any(a - abs(b) == own.cents for a, b in pairs if b)  # the cash less the change
        is_rounded = any(r.row > own.row and 0 < abs(r.cents - own.cents) <= _ROUNDING for r in rivals)
        signs = {
            "sum": is_sum,
            "difference": is_difference,
            "repeated": math.log(counts[own.cents]),
            "part": any(own.cents + a == b for a, b in pairs if a),
            "largest": min(abs(own.cents) / largest, 1) if largest else 0.0,
            "outdone": bool(plain) and all(abs(each.cents - own.cents) > _ROUNDING for each in plain),
            "superseded": is_rounded or bool(_led_to(own, below) & {each.cents for each in plain}),
        }
        footing = fits[n]["label"] / best if best and own.cents else 0.0
        found[n] = {name: value * footing for name, value in signs.items()}
        if not best and (is_sum or is_difference):
            found[n]["unlabelled_sum"] = math.sqrt(abs(own.cents) / (most or 1))
    return found


def _sums(earlier: Sequence[Amount], row: int) -> set[int]:
    """What two or three amounts just above a row come to, or all of them from some row on."""
    near = [each.cents for each in earlier if each.cents and row - each.row <= _NEARBY]
    pairs = list(itertools.combinations(near, 2))
    runs = list(itertools.accumulate(each.cents for each in reversed(earlier)))[1:]
    return {*map(sum, (*pairs, *itertools.combinations(near, 3))), *(a - b for a, b in pairs), *runs}


def _led_to(start: Amount, below: Sequence[Amount]) -> set[int]:
    """What it becomes as the tax, tip, discount and rounding under it are applied, one after another."""
    changes = (-abs(each.cents) if _TAKEN_OFF.search(each.label) else each.cents for each in below)
    return set(itertools.accumulate(changes, initial=start.cents)) - {start.cents}
