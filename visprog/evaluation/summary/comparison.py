"""Two evaluations, compared on the items that both answered."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...batch import Folder, Row
from ...errors import InputError
from ..datasets.items import grouped
from .figures import commonest
from .statistics import Difference, paired_difference, share
from .text import aligned, columns, commonest_fact, paragraphs, percent, with_interval


def compare(first: str | Path, second: str | Path) -> dict[str, Any]:
    """The first run's accuracy minus the second's, overall and by type. A run need not be finished."""
    # A run can also be named by one of its files.
    folders = [Folder(Path(path).parent if os.path.isfile(path) else path) for path in (first, second)]
    a, b = map(_scored_rows, folders)
    pairs = [(row, b[key]) for key, row in a.items() if key in b]
    if not pairs:
        raise InputError(
            f"{first} and {second} have no question in common. Evaluate both on one data set, "
            "with the same --seed."
        )
    by_type = grouped(pairs, [row["type"] for row, _ in pairs])
    return {
        "runs": [
            {"path": str(folder.path), "label": folder.spec.description["mode"], "items": len(rows)}
            for folder, rows in zip(folders, (a, b), strict=True)
        ],
        **_figures(pairs),
        "by_type": {name: _figures(by_type[name]) for name in sorted(by_type)},
    }


def format_comparison(comparison: dict[str, Any]) -> str:
    difference, shared = comparison["difference"], comparison["items"]
    facts = [
        (name, f"{with_interval(comparison[key])}  {run['path']}, {run['label']}")
        for name, key, run in zip("AB", ("first", "second"), comparison["runs"], strict=True)
    ]
    facts += [
        commonest_fact(comparison),
        ("A - B", f"{_points(difference)} points; McNemar's p = {difference['p']:.2g}"),
        ("Only A right", f"{difference['only_first']:,}"),
        ("Only B right", f"{difference['only_second']:,}"),
    ]
    if unpaired := sum(run["items"] - shared for run in comparison["runs"]):
        facts.append(("Not compared", f"{unpaired:,} items that only one run has"))
    table = [["type", "items", "commonest", "A", "B", "A - B"]]
    for name, figures in comparison["by_type"].items():
        shares = (percent(figures[key]["value"]) for key in ("commonest", "first", "second"))
        table.append([name, f"{figures['items']:,}", *shares, _points(figures["difference"])])
    heading = f"{shared:,} paired items, with 95% intervals"
    return paragraphs(heading, aligned(facts), columns(table) if len(table) > 2 else "")


def _scored_rows(folder: Folder) -> dict[tuple[str, ...], Row]:
    """Keyed by more than the id, which two data sets can share."""
    rows = [row for row in folder.rows() if row.get("correct") is not None]
    if not rows:
        raise InputError(f"{folder.path} has no scored answers. Give the --out of a visprog eval that has.")
    return {(row["id"], row["question"], row["gold"]): row for row in rows}


def _figures(pairs: Sequence[tuple[Row, Row]]) -> dict[str, Any]:
    verdicts = [(a["correct"], b["correct"]) for a, b in pairs]
    return {
        "items": len(pairs),
        "commonest": commonest([row for row, _ in pairs]),
        "first": share(a for a, _ in verdicts),
        "second": share(b for _, b in verdicts),
        "difference": paired_difference(verdicts),
    }


def _points(difference: Difference) -> str:
    value, low, high = (100 * difference["value"], 100 * difference["low"], 100 * difference["high"])
    return f"{value:+.1f} ({low:+.1f} to {high:+.1f})"
