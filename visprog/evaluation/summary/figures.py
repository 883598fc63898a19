"""The figures of an evaluation, from its rows."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ...batch import Row
from ...values import canonical
from ..blame import STAGES
from ..datasets.items import grouped
from .statistics import accuracy_at, calibration_bins, calibration_error, share, share_of

Summary = dict[str, Any]

_COVERAGES = [step / 20 for step in range(1, 21)]
_PLAN_KINDS = ("valid", "first_try", "fallback", "one_step")


def summarise(rows: Sequence[Row]) -> Summary:
    """A figure that does not apply to the run is left out."""
    by_type = grouped(rows, [row["type"] for row in rows])
    scored = [row for row in rows if row.get("correct") is not None]
    statuses = Counter(row["status"] for row in rows)
    summary = {
        **_shares(rows),
        "by_type": {name: _shares(by_type[name]) for name in sorted(by_type)},
        "statuses": {status: statuses[status] for status in ("ok", "unsure", "error")},
        "unusable": sum(bool(row.get("unusable")) for row in rows),
        "counting": _counting(scored),
        "consistency": _consistency(scored),
        "confidence": _confidence(scored),
        "blame": _blame(scored),
        "truth": _truth(rows),
        "seconds": _seconds(rows),
    }
    return {name: figure for name, figure in summary.items() if figure is not None}


def commonest(scored: Sequence[Row]) -> Summary:
    """The score of always giving the commonest true answer, which needs no picture and no question."""
    ((answer, count),) = Counter(canonical(row["gold"]) for row in scored).most_common(1)
    return {"answer": answer, **share_of(count, len(scored))}


def _shares(rows: Sequence[Row]) -> Summary:
    figures: Summary = {"items": len(rows)}
    if scored := [row for row in rows if row.get("correct") is not None]:
        figures["accuracy"] = share(row["correct"] for row in scored)
        figures["commonest"] = commonest(scored)
    if credits := [row["credit"] for row in rows if "credit" in row]:
        figures["vqa_accuracy"] = round(statistics.fmean(credits), 4)
    if plans := [row["plan"] for row in rows if "plan" in row]:
        figures["programs"] = {kind: share(plan[kind] for plan in plans) for kind in _PLAN_KINDS}
    return figures


def _counting(scored: Sequence[Row]) -> Summary | None:
    """Against a COCO file. A question that is answered yes or no has a balanced accuracy, and no miscount."""
    rows = [row for row in scored if "boxes" in row]
    if not rows:
        return None
    true, found, matched = (sum(row["boxes"][name] for row in rows) for name in ("true", "found", "matched"))
    figures: Summary = {
        "precision": share_of(matched, found),
        "recall": share_of(matched, true),
        "f1": round(2 * matched / (true + found), 4) if true + found else None,
    }
    if all("counted" in row["boxes"] for row in rows):
        error = sum(abs(row["boxes"]["counted"] - row["boxes"]["true"]) for row in rows)
        counted = sum(row["boxes"]["counted"] for row in rows)
        return figures | {"miscount": round(error / true, 4) if true else None, "counted": counted}
    sides = grouped([row["correct"] for row in rows], [row["boxes"]["true"] > 0 for row in rows])
    balanced = statistics.fmean(map(statistics.fmean, sides.values()))
    return figures | {"balanced_accuracy": round(balanced, 4) if len(sides) == 2 else None}


def _consistency(scored: Sequence[Row]) -> Any:
    """The share of groups with every item right."""
    rows = [row for row in scored if "group" in row]
    groups = grouped([row["correct"] for row in rows], [row["group"] for row in rows])
    return share(map(all, groups.values())) if groups else None


def _confidence(scored: Sequence[Row]) -> Summary | None:
    answered = [row for row in scored if row["answer"] is not None and row["confidence"] is not None]
    if not answered:
        return None
    pairs = [(row["confidence"], row["correct"]) for row in answered]
    ranked = pairs + [(-1.0, False)] * (len(scored) - len(answered))  # no answer ranks last
    accuracies, bins = accuracy_at(ranked, _COVERAGES), calibration_bins(pairs)
    return {
        "confident_half": accuracies[_COVERAGES.index(0.5)],
        "coverage": [{"coverage": c, "accuracy": a} for c, a in zip(_COVERAGES, accuracies, strict=True)],
        "calibration_error": calibration_error(bins),
        "calibration": bins,
        "accuracy_when_ok": share(row["correct"] for row in scored if row["status"] == "ok"),
    }


def _blame(scored: Sequence[Row]) -> Summary | None:
    blamed = [row["blame"] for row in scored if "blame" in row]
    return {stage: share_of(blamed.count(stage), len(blamed)) for stage in STAGES} if blamed else None


def _truth(rows: Sequence[Row]) -> Summary | None:
    counts = [row["claims"] for row in rows if "claims" in row]
    if not counts:
        return None
    true, false, unchecked = (sum(each[name] for each in counts) for name in ("true", "false", "unchecked"))
    return {
        "claims": share_of(true, true + false),
        "unchecked": unchecked,
        "explanations": share(not each["false"] for each in counts if each["true"] or each["false"]),
    }


def _seconds(rows: Sequence[Row]) -> Summary:
    timed = [row for row in rows if row["stages"]]
    stages = {stage: [row["stages"].get(stage, 0.0) for row in timed] for stage in ("plan", "run")}
    stages["answer"] = [row["seconds"] for row in timed]
    figures: Summary = {
        stage: {"median": round(statistics.median(values), 3), "total": round(sum(values), 2)}
        for stage, values in stages.items()
        if any(values)
    }
    load = round(sum(row["stages"].get("load", 0.0) for row in timed), 2)
    return figures | {"load": load, "items_with_stored_results": sum(row["stored"] for row in rows)}
