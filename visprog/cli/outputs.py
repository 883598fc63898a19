"""The files that a command writes: checked before any model loads, and written once the run has ended."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ..engine import Result
from ..errors import InputError, VisprogError
from ..settings import Settings
from ..storage import write_atomic
from ..trace import scene_graph_json
from ..values import IMAGE_SUFFIXES, Image, Images, Video
from ..values.video.encoding import check_suffix
from ..values.video.footage import is_video
from .options import option, with_flags
from .terminal import diverting_prints, log

Originals = Annotated[
    bool, typer.Option("--originals", help="Keep the unedited photo in the report and trace of an edit.")
]

FILES = "Files"


@dataclass
class Outputs:
    """Each field is a flag of `ask` and `run`."""

    report: Annotated[Path | None, option(FILES, "Write the report.", "FILE.html")]
    trace: Annotated[Path | None, option(FILES, "Write the trace.", "FILE.json")]
    image: Annotated[
        Path | None, option(FILES, "Save an edit; for several, in a folder.", "FILE", "--output", "-o")
    ]
    scene_graph: Annotated[Path | None, option(FILES, "Write the objects and facts found.", "FILE.json")]
    tracks: Annotated[Path | None, option(FILES, "Write a video's objects as MOTChallenge text.", "FILE")]
    heat_maps: Annotated[bool, option(FILES, "Add heat maps to the report. Slow.", None, "--heat-maps")]
    anyway: Annotated[bool, option(FILES, "Save a hiding edit despite its doubts.", None, "--anyway")]
    originals: Originals

    @property
    def folder(self) -> Path | None:
        """With several photos, -o may name a folder."""
        path = self.image
        return path if path and len(self.photos) > 1 and (os.path.isdir(path) or not path.suffix) else None

    def check(self, photos: Sequence[Path], inputs: Iterable[Path | None], settings: Settings) -> None:
        """Call it before the run. `inputs` are the other files that the command reads."""
        self.photos = photos
        named = {"--report": self.report, "--trace": self.trace, "--scene-graph": self.scene_graph}
        named["--tracks"] = self.tracks
        extending = [*settings.plugins, *settings.examples, *settings.concepts, settings.domain]
        sources = [*inputs, *self.photos, *extending]
        check_outputs(
            named | {"-o": self.folder / self.photos[0].name if self.folder else self.image}, sources
        )
        for flag, path in named.items():
            refuse_photo(flag, path)
        video = any(map(is_video, self.photos))
        if self.tracks and not video:
            raise InputError("Only the objects of a video have tracks. Give a video, or leave out --tracks.")
        if self.heat_maps and video:
            raise InputError("Heat maps are made for photos, not for a video. Leave out --heat-maps.")
        if self.image and video:
            check_suffix(self.image)
        elif self.image and not self.folder:
            Image(np.zeros((1, 1, 3), np.uint8)).encode(self.image.suffix)
        if self.heat_maps and not (self.report or self.trace):
            raise InputError(
                "Heat maps are shown in the report. Add --report FILE.html or --trace FILE.json."
            )

    def write(self, result: Result) -> VisprogError | None:
        """Write every file that can be written, and return the first failure."""
        failures = []
        for write in (self._write_image, self._illustrate, self._write_trace, self._write_report):
            try:
                write(result)
            except VisprogError as error:
                failures.append(error)
        for failure in failures[1:]:
            log.error("Error: %s", failure)
        return failures[0] if failures else None

    def _write_image(self, result: Result) -> None:
        images = result.drafts
        several = isinstance(result.execution.edited if result.execution else result.value, Images)
        if self.image is None:
            if images and not (result.execution and result.execution.chosen_inputs):
                video = isinstance(images[0], Video)
                what = (
                    "images. To save them" if several else f"{'a video' if video else 'an image'}. To save it"
                )
                log.warning("The result is %s, add -o FILE.%s.", what, "mp4" if video else "png")
        elif result.status != "ok":
            log.warning("%s was not written.", self.image)
        elif several and not images:
            log.warning("The result holds no image, so nothing was written.")
        elif not images:
            raise InputError(f"The result is not an image, so {self.image} was not written. Leave out -o.")
        else:
            paths = self._paths(images, self.image) if several or self.folder else [self.image]
            for path in paths:  # all are checked before any is written
                check_outputs({"-o": path}, self.photos)
            for image, path in zip(images, paths, strict=True):
                image.save(path)
                log.info("%s: %s", "Video" if isinstance(image, Video) else "Image", path)

    def _paths(self, images: Sequence[Image], output: Path) -> list[Path]:
        """Each is named after its photo, and numbered too unless the photos' names tell them all apart."""
        names = [Path(Path(image.name).name) for image in images]
        stems = [name.stem for name in names]
        if len({stem.casefold() for stem in stems}) < len(stems):
            stems = [f"{stem}-{n}" for n, stem in enumerate(stems, 1)]
        if not self.folder:
            return [output.with_stem(f"{output.stem}-{stem}") for stem in stems]
        paths = []
        for image, name, stem in zip(images, names, stems, strict=True):
            stays_jpeg = name.suffix.lower() in (".jpg", ".jpeg") and image.alpha is None
            paths.append(output / (stem + (name.suffix if stays_jpeg else ".png")))
        return paths

    def _illustrate(self, result: Result) -> None:
        if self.report or self.heat_maps:
            with diverting_prints():  # only here, since an output may be /dev/stdout
                result.illustrate(heat_maps=self.heat_maps)

    def _write_trace(self, result: Result) -> None:
        if self.trace:
            result.save_trace(self.trace, originals=self.originals)
            log.info("Trace: %s", self.trace)
        if self.tracks and result.status != "error":
            result.save_tracks(self.tracks)
            log.info("Tracks: %s", self.tracks)
        if self.scene_graph:
            write_atomic(self.scene_graph, scene_graph_json(result.trace))
            log.info("Scene graph: %s", self.scene_graph)

    def _write_report(self, result: Result) -> None:
        if self.report:
            result.report(self.report, originals=self.originals)
            log.info("Report: %s", self.report)


with_outputs = with_flags("outputs", Outputs.__annotations__, Outputs)


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse an output, given by its flag, that cannot be written or would replace another file in use."""
    taken = [(Path(os.path.expanduser(path)), "an input") for path in inputs if path and os.path.isfile(path)]
    for flag, path in outputs.items():
        if path is None:
            continue
        if os.path.isdir(path):
            raise InputError(f"Cannot write {path}: it is a folder. Give {flag} the name of a file.")
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a terminal
            continue
        for other, role in taken:
            if _same_file(path, other):
                raise InputError(f"{flag} would overwrite {path}, which is {role}. Choose another path.")
        taken.append((path, f"also the file for {flag}"))
        if path.as_posix() in ("/dev/stdout", "/dev/stderr"):
            continue
        folder = next(folder for folder in Path(os.path.realpath(path)).parents if os.path.exists(folder))
        if not folder.is_dir():
            raise InputError(f"Cannot write {path}: {folder} is a file, not a folder. Choose another path.")
        if not os.access(folder, os.W_OK):
            raise InputError(f"Cannot write {path}: the folder {folder} is read-only. Choose another path.")


def refuse_photo(flag: str, path: Path | None) -> None:
    """A flag whose file name was left out takes the next image as its own."""
    if path and (path.suffix.lower() in IMAGE_SUFFIXES or is_video(path)):
        raise InputError(f"{flag} writes text, but {path} is the name of an image. Give {flag} its own file.")


def _same_file(first: Path, second: Path) -> bool:
    try:
        return os.path.samefile(first, second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)
