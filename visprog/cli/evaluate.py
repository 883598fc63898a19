"""The commands that measure: eval, compare and import-clevr."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from .. import evaluation
from ..engine import Engine
from ..errors import InputError
from ..planner import format_examples
from ..settings import Settings
from ..storage import read_text, write_atomic
from .options import AsJson, option, with_settings
from .terminal import SOME_FAILED, diverting_prints, is_quiet, log, show, show_json

_DATA, _MODE, _MEASURES = "Data", "Answering", "Measuring explanations"


Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="A seeded sample of this many.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The seed of every random choice.")]


@with_settings
def evaluate(
    data_format: Annotated[str, typer.Argument(metavar="FORMAT", help="jsonl, coco, clevr, gqa or nlvr2.")],
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="The questions file, or the data set's folder.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where results go. The same command resumes.")],
    settings: Settings,
    limit: Limit = None,
    seed: Seed = 0,
    split: Annotated[str | None, option(_DATA, "Which of a folder's splits, such as val.", "NAME")] = None,
    images: Annotated[Path | None, option(_DATA, "The images, if they are elsewhere.", "DIR")] = None,
    scenes: Annotated[Path | None, option(_DATA, "CLEVR's scenes, if they are elsewhere.", "FILE")] = None,
    half: Annotated[
        str | None, option(_DATA, "tuning or held-out. The two halves share no photo.", "NAME")
    ] = None,
    question: Annotated[
        str | None, option(_DATA, "The question for a COCO file; or a wording, as in 'Find {}'.", "TEXT")
    ] = None,
    category: Annotated[
        list[str] | None, option(_DATA, "Count this category of a COCO file, not all. Repeatable.", "NAME")
    ] = None,
    program: Annotated[Path | None, option(_MODE, "Run this program, and plan none.", "FILE")] = None,
    direct: Annotated[
        bool, option(_MODE, "The baseline: ask the vqa model alone.", None, "--direct")
    ] = False,
    method: Annotated[str | None, option(_MODE, "program (the default), direct or clues.", "NAME")] = None,
    votes: Annotated[int, option(_MODE, "Sample this many programs and take the majority.", "N")] = 1,
    plan_only: Annotated[bool, option(_MODE, "Only plan. Needs no images.", None, "--plan-only")] = False,
    oracle: Annotated[str | None, option(_MODE, "Use the gold scene, program, or both.", "WHAT")] = None,
    other_clues: Annotated[
        bool, option(_MODE, "The control for clues: judge on another photo's.", None, "--other-clues")
    ] = False,
    grounding: Annotated[
        Path | None, option(_MEASURES, "Score the cited regions against COCO annotations.", "FILE")
    ] = None,
    faithfulness: Annotated[
        int, option(_MEASURES, "On this many items, erase the cited objects, and as much elsewhere.", "N")
    ] = 0,
    heat_maps: Annotated[
        int, option(_MEASURES, "On this many items, hide the hottest cells, and random ones.", "N")
    ] = 0,
    as_json: AsJson = False,
) -> None:
    """Measure accuracy, calibration and time on a data set."""
    if direct and method not in (None, "direct"):
        raise InputError(f"--direct and --method {method} contradict each other. Give one.")
    method = "direct" if direct else method or "program"
    text = read_text(program, "program") if program else None
    mode = evaluation.Mode(method, votes, plan_only, oracle, other_clues, text)
    source = evaluation.Source(
        data_format.lower(), path.expanduser(), split, images, scenes, half, question, tuple(category or ())
    )
    if source.format == "clevr" and not settings.domain and mode.method == "program":
        if mode.oracle:
            log.info("Using --domain clevr, which gives the words of CLEVR's programs and scenes.")
            settings = replace(settings, domain="clevr")
        else:
            log.warning("No domain is set. --domain clevr gives CLEVR's attributes and examples.")
    measures = evaluation.Measures(grounding=grounding, faithfulness=faithfulness, heat_maps=heat_maps)
    with diverting_prints():
        summary = evaluation.evaluate(
            Engine(settings),
            source,
            out,
            mode,
            limit=limit,
            seed=seed,
            measures=measures,
            progress=not is_quiet(),
        )
    if as_json:
        show_json(summary)
    else:
        show(evaluation.format_summary(summary))
    log.info("Browse the results: %s", out / "index.html")
    if summary["unusable"]:
        raise typer.Exit(SOME_FAILED)


def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="The --out folder of one evaluation.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="That of another, such as the baseline.")],
    as_json: AsJson = False,
) -> None:
    """Compare two evaluations item by item, with an interval on the difference."""
    comparison = evaluation.compare(first, second)
    if as_json:
        show_json(comparison)
    else:
        show(evaluation.format_comparison(comparison))


def import_clevr(
    questions: Annotated[
        Path, typer.Argument(metavar="QUESTIONS.json", help="CLEVR questions with programs.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    limit: Limit = None,
    seed: Seed = 0,
) -> None:
    """Turn CLEVR's questions and programs into a file for --examples."""
    examples = evaluation.clevr_examples(evaluation.Source("clevr", questions), limit, seed)
    if output is None:
        show(format_examples(examples).rstrip())
        return
    if os.path.exists(output) and os.path.samefile(output, questions):
        raise InputError(f"{output} is the questions file itself. Give -o another name.")
    write_atomic(output, format_examples(examples))
    log.info("Wrote %d examples to %s. Use them with --domain clevr --examples.", len(examples), output)
