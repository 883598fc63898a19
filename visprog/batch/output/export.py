"""The export: a folder of edited images alone, under their inputs' names, that is safe to pass on."""

import contextlib
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path, PurePath

import PIL.Image

from ...errors import InputError, describe_os_error
from ...storage import write_atomic
from ...storage.files import write_error
from ...values.loading.metadata import kept_exif
from ..items import Row
from .folder import Folder, edited_files

EXPORTED = "exported.json"  # what this job put into the export, since it may delete nothing else there
_EXPORTED_FORMAT = 1
_KEPT_SUFFIXES = {".jpg": (".jpg", ".jpeg"), ".png": (".png", ".webp", ".tif", ".tiff")}  # by the edit's own


def check_export(target: Path, out: Path) -> None:
    """An export takes a new or empty folder, or the one that this job exported to before."""
    real, own = target.resolve(), out.resolve()
    if real.is_relative_to(own) or own.is_relative_to(real):
        raise InputError(f"--export {target} overlaps --out {out}. Give two separate folders.")
    with contextlib.suppress(InputError):
        if Folder(out).export_folder() == real:
            return
    try:
        taken = os.path.lexists(real) and any(not name.startswith(".") for name in os.listdir(real))
    except OSError as error:
        raise write_error(target, error) from error
    if taken:
        raise InputError(f"{target} already holds other files. Give --export a new or empty folder.")


def export(folder: Folder) -> Row | None:
    """Bring the export up to date with the rows, and say what it holds and what was left out."""
    if not (target := folder.export_folder()):
        return None
    metadata = bool(folder.job["kept"].get("keep metadata"))
    before, wanted, left_out = _exported(folder), {}, []
    for row, source, edit, name in _named(folder):
        if name:
            wanted[name] = source, edit, f"{edit} {_version(folder.file(edit))} {metadata}"
        else:
            left_out.append({"id": row["id"], "reason": row["error"] or "Its result is not an image."})
    for name in wanted.keys() - before.keys():
        if os.path.lexists(target / name):
            raise InputError(f"{target / name} was not exported by this job. Move it away, and run again.")
    # Listed before they are written, so that an interrupted export still knows its own files.
    _write_exported(folder, dict.fromkeys(wanted, "") | before)
    for name in before.keys() - wanted.keys():
        _remove(target, name)
    for name, (source, edit, version) in wanted.items():
        if before.get(name) != version or not (target / name).is_file():
            exif = kept_exif(source) if metadata else b""
            write_atomic(target / name, _converted(folder.read([edit])[edit], edit, name, exif))
    _write_exported(folder, {name: version for name, (_, _, version) in wanted.items()})
    return {"folder": str(target), "images": len(wanted), "left_out": left_out}


def _named(folder: Folder) -> Iterator[tuple[Row, str, str, str | None]]:
    """Each edit's row, input, file and name in the export; and each row that is left out, with no name."""
    root = folder.job["description"].get("input folder", "")
    inputs = {path for row in folder.rows() for path in row["images"] if os.path.isabs(path)}
    with contextlib.suppress(ValueError):  # on several drives, there is no common folder
        root = os.path.commonpath([root, *map(os.path.dirname, inputs)])
    own = {_relative(path, root).lower() for path in inputs}
    taken: set[str] = set()  # in lower case, since many disks ignore it
    for row in folder.rows():
        edits = edited_files(row) if row["status"] == "ok" or row.get("accepted") else []
        if not edits:
            yield row, "", "", None
        for position, edit in edits:
            source = row["images"][position]
            plain = _relative(source, root)
            stem, suffix = os.path.splitext(plain)
            if "time" in row:
                stem += f"-{row['time']:08.3f}s"
            if suffix.lower() not in _KEPT_SUFFIXES[edit[-4:]]:
                suffix = edit[-4:]
            name, number = stem + suffix, 1
            while name.lower() in taken or (name != plain and name.lower() in own):
                number += 1
                name = f"{stem}-{number}{suffix}"
            taken.add(name.lower())
            yield row, source, edit, name


def _relative(path: str, root: str) -> str:
    """A path that stays inside the folder that it is joined to."""
    inner = PurePath(path.removeprefix(os.path.join(root, "")))
    return "/".join(part for part in inner.parts if part not in ("..", inner.anchor))


def _version(file: Path) -> str:
    try:
        status = file.stat()
    except OSError as error:
        raise InputError(
            f"Cannot export {file}: {describe_os_error(error)}. Delete its row, and the batch runs it again."
        ) from error
    return f"{status.st_size}:{status.st_mtime_ns}"


def _converted(data: bytes, edit: str, name: str, exif: bytes) -> bytes:
    if edit.endswith(".jpg"):  # as a segment of its own, so that the picture is not compressed again
        exif = exif and b"Exif\0\0" + exif.removeprefix(b"Exif\0\0")
        segment = exif and b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif
        return data[:2] + segment + data[2:]
    kind = PIL.Image.registered_extensions()[os.path.splitext(name)[1].lower()]
    if kind == "PNG" and not exif:
        return data
    options = ({"exif": exif} if exif else {}) | ({"quality": 95} if kind == "WEBP" else {})
    PIL.Image.open(io.BytesIO(data)).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def _remove(target: Path, name: str) -> None:
    """A folder that this leaves empty goes too."""
    try:
        (target / name).unlink(missing_ok=True)
    except OSError as error:
        raise write_error(target / name, error) from error
    with contextlib.suppress(OSError):
        for parent in PurePath(name).parents[:-1]:
            (target / parent).rmdir()


def _exported(folder: Folder) -> dict[str, str]:
    """By name, what each exported file was made from."""
    try:
        files = json.loads(folder.read([EXPORTED]).get(EXPORTED, '{"files": {}}'))["files"]
        return {_relative(name, ""): version for name, version in files.items()}
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InputError(f"{folder.path / EXPORTED} is damaged. Delete it, and empty the export.") from None


def _write_exported(folder: Folder, files: dict[str, str]) -> None:
    folder.write({EXPORTED: json.dumps({"format": _EXPORTED_FORMAT, "files": files}).encode()})
