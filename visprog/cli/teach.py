"""The command that learns concepts from boxes."""

import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from .. import teaching
from ..batch import progress_bar
from ..concepts import load_concepts
from ..engine import Engine
from ..errors import InputError
from ..settings import Settings
from ..storage import write_atomic
from .options import AsJson, with_some_settings
from .terminal import diverting_prints, is_quiet, log, show, show_json


@with_some_settings("plugins", "models", "options", "profile", "device", "precision", "no_cache", "quiet")
def teach(
    labels: Annotated[
        Path, typer.Argument(metavar="LABELS", help="A COCO JSON file, a YOLO folder, or a reviewed batch.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write, for --concepts.")],
    settings: Settings,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The photos, if they are elsewhere.")
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option(
            "--as", metavar="[CLASS=]NAME", help="Teach all classes, or one, under this name. Repeatable."
        ),
    ] = None,
    properties: Annotated[
        list[str] | None,
        typer.Option("--property", metavar="NAME", help="This class is a property that other boxes lack."),
    ] = None,
    with_empty: Annotated[
        bool,
        typer.Option("--with-empty", help="Photos with no box hold nothing; they are not just unlabelled."),
    ] = False,
    half: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only the tuning or the held-out half, as in eval.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the first N labelled photos.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Learn your own objects and properties from a few labelled photos."""
    out = out.expanduser()
    _check_out(out)
    pairs = (name.rpartition("=") for name in names or ())
    engine = Engine(replace(settings, concepts=()))  # the configuration may name the file that is to be made
    with diverting_prints(), progress_bar(not is_quiet(), delay=0.1, unit="step") as bar:

        def progress(stage: str, done: int, total: int) -> None:
            if not done:
                bar.set_description_str(stage, refresh=False)
                bar.reset(total)
            bar.update(done - bar.n)

        lesson = teaching.teach(
            labels,
            engine,
            images=images and images.expanduser(),
            names={old or "*": new for old, _, new in pairs},
            properties=properties or (),
            with_empty=with_empty,
            half=half,
            limit=limit,
            progress=None if is_quiet() else progress,
        )
    teaching.save_concepts(lesson.concepts, out)
    if as_json:
        show_json({"file": str(out)} | lesson.to_dict())
    else:
        show(str(lesson))
    log.info("Use it with --concepts %s", shlex.quote(str(out)))


def _check_out(out: Path) -> None:
    """Before the work, so that none is lost. Only an earlier concepts file is written over."""
    if os.path.isdir(out):
        raise InputError(f"{out} is a folder. --out takes a file, such as {out / 'mine.concepts'}.")
    if not (os.path.isfile(out) and out.stat().st_size):
        write_atomic(probe := out.with_name(f".{out.name}.part"), b"")
        probe.unlink()
        return
    try:
        load_concepts([out])
    except InputError:
        raise InputError(f"{out} exists, and is no concepts file. Give --out another name.") from None
