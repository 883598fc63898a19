"""A summary in words and tables, which the terminal and the results browser both show."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .figures import Summary
from .statistics import Share

Table = list[list[str]]  # the first row is the heading


def percent(value: float | None) -> str:
    return "n/a" if value is None else f"{100 * value:.1f}%"


def interval(share: Share) -> str:
    return f"{100 * share['low']:.1f} to {100 * share['high']:.1f}"


def with_interval(share: Share) -> str:
    counts = f"{share['count']:,} of {share['total']:,}"
    return f"{percent(share['value'])} ({counts}; {interval(share)})" if share["total"] else "n/a (none)"


def commonest_fact(figures: Mapping[str, Any]) -> tuple[str, str]:
    share = figures["commonest"]
    return "Commonest answer", f'{with_interval(share)}, by always saying "{share["answer"]}"'


def title(summary: Summary) -> str:
    items = f"{summary['items']:,} item{'s' * (summary['items'] != 1)}"
    return f"{summary['data']['name']}: {items}, {summary['label']}"


def facts(summary: Summary) -> list[tuple[str, str]]:
    """Each figure under its name."""
    return [*_counting(summary), *_answers(summary), *_explanations(summary), *_circumstances(summary)]


def type_table(summary: Summary) -> Table:
    """Empty when all the items are of one type."""
    if len(summary["by_type"]) < 2:
        return []
    scored, planned = "accuracy" in summary, "programs" in summary
    heads = ["accuracy", "95% interval", "commonest"] * scored + ["valid", "one ask"] * planned
    table = [["type", "items", *heads]]
    for name, figures in summary["by_type"].items():
        row = [name, f"{figures['items']:,}"]
        if accuracy := figures.get("accuracy"):
            row += [percent(accuracy["value"]), interval(accuracy), percent(figures["commonest"]["value"])]
        elif scored:
            row += ["n/a", "", ""]
        if planned:
            row += [percent(figures["programs"][kind]["value"]) for kind in ("valid", "one_step")]
        table.append(row)
    return table


def footnote(summary: Summary) -> str:
    return f"Intervals are Wilson's, at 95%. {summary['rule']}".strip()


def format_summary(summary: Summary) -> str:
    table, note = columns(type_table(summary)), textwrap.fill(footnote(summary), 100)
    return paragraphs(title(summary), aligned(facts(summary)), table, note)


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def aligned(pairs: Sequence[tuple[str, str]]) -> str:
    width = max(len(name) for name, _ in pairs)
    return "\n".join(f"{name:<{width}}  {text}" for name, text in pairs)


def columns(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table
    )


def _counting(summary: Summary) -> Iterator[tuple[str, str]]:
    if not (figures := summary.get("counting")):
        return
    if "miscount" in figures:
        totals = f"{figures['counted']:,} counted, {figures['recall']['total']:,} true"
        yield "Miscount", f"{percent(figures['miscount'])} ({totals})"
    else:
        yield "Balanced accuracy", percent(figures["balanced_accuracy"])
    f1 = "n/a" if figures["f1"] is None else f"{figures['f1']:.2f}"
    precision, recall = (percent(figures[name]["value"]) for name in ("precision", "recall"))
    yield "F1", f"{f1} (precision {precision}, recall {recall})"


def _answers(summary: Summary) -> Iterator[tuple[str, str]]:
    if "accuracy" in summary:
        name = "Oracle accuracy" if summary["mode"]["oracle"] else "Accuracy"
        yield name, with_interval(summary["accuracy"])
        yield commonest_fact(summary)
    elif not summary["mode"]["plan_only"]:
        yield "Accuracy", "not measured, since the data set gives no answers"
    if "vqa_accuracy" in summary:
        yield "VQA accuracy", f"{percent(summary['vqa_accuracy'])}, against every person's answer"
    if "consistency" in summary:
        yield "Consistency", with_interval(summary["consistency"])
    if confidence := summary.get("confidence"):
        yield "More confident half", f"{percent(confidence['confident_half'])} right"
        yield "Calibration error", f"{confidence['calibration_error']:.3f}"
        if summary["settings"]["minimum confidence"]:
            yield "Right when status is ok", with_interval(confidence["accuracy_when_ok"])
    if programs := summary.get("programs"):
        yield "Valid programs", with_interval(programs["valid"])
        yield "Valid at the first try", percent(programs["first_try"]["value"])
        yield "Fallbacks", percent(programs["fallback"]["value"])
        yield "One-step ask", percent(programs["one_step"]["value"])
    if blame := summary.get("blame"):
        ranked = sorted(blame.items(), key=lambda entry: -entry[1]["count"])
        parts = (f"{stage} {s['count']:,} ({percent(s['value'])})" for stage, s in ranked if s["count"])
        yield "Errors by stage", ", ".join(parts)


def _explanations(summary: Summary) -> Iterator[tuple[str, str]]:
    if truth := summary.get("truth"):
        unchecked = f"; {truth['unchecked']:,} more cannot be checked" if truth["unchecked"] else ""
        yield "True claims", with_interval(truth["claims"]) + unchecked
    measures = summary["measures"]
    if grounding := measures.get("grounding"):
        yield "Grounding precision", with_interval(grounding["precision"])
        yield "Grounding recall", with_interval(grounding["recall"])
    if erasing := measures.get("faithfulness"):
        ratio = "" if erasing["ratio"] is None else f"; ratio {erasing['ratio']:.1f}"
        yield "Erasing cited objects", f"changes {with_interval(erasing['cited'])}"
        yield "Erasing elsewhere", f"changes {with_interval(erasing['elsewhere'])}{ratio}"
    if heat := measures.get("heat_maps"):
        yield "Hottest cells beat random", with_interval(heat["hottest_wins"])
        if heat["hottest_wins"]["total"]:
            drops = f"{heat['hottest_drop']:.3f} for the hottest, {heat['random_drop']:.3f} for random ones"
            yield "Probability lost", drops
    if overlap := measures.get("references"):
        scores = ", ".join(f"{name} {100 * value:.1f}" for name, value in overlap["scores"].items())
        yield "Against references", ". ".join(filter(None, [scores, overlap["missing"]]))


def _circumstances(summary: Summary) -> Iterator[tuple[str, str]]:
    yield "Statuses", ", ".join(f"{count:,} {status}" for status, count in summary["statuses"].items())
    seconds = summary["seconds"]
    stages = [f"{s} {seconds[s]['median']:.2f}" for s in ("plan", "run", "answer") if s in seconds]
    if stages:
        yield "Median seconds", f"{', '.join(stages)}; {seconds['load']:.1f} in all to load models"
    if stored := seconds["items_with_stored_results"]:
        yield "Stored results", f"used by {stored:,} items; time them with --no-cache"
    models = [f"{role} {model['model'] or model['backend']}" for role, model in summary["models"].items()]
    yield "Models", ", ".join(models) or "none"
    if summary["unusable"]:
        yield "Unusable items", f"{summary['unusable']:,}, whose image or question could not be read"
    if summary["left_out"]:
        yield "Left out", f"{len(summary['left_out']):,} questions that are among your --examples"
    if summary["among_shipped_examples"]:
        yield "Seen before", f"{len(summary['among_shipped_examples']):,} questions match a shipped example"
