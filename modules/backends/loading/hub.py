"""Model files on disk: a Hugging Face repository, downloaded once, or a folder of the user's own."""

import contextlib
import errno
import logging
import os
import shutil
import sys
import tomllib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

from visprog import BackendError, VisprogError, write_atomic

log = logging.getLogger("visprog")

_SMALL_FILES = (".json", ".txt", ".model", ".jinja", ".tiktoken")
_WEIGHT_FORMATS = (".safetensors", ".bin", ".onnx")  # best first
_NOT_WEIGHTS = ("training_args", "optimizer", "openvino", "consolidated", "adapter_")
PINNED: dict[str, str] = tomllib.loads(Path(__file__).with_name("revisions.toml").read_text("utf-8"))

# transformers reads these on import, and its advice and loading bars mean nothing to our users.
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_VERBOSITY", "error")


def fetch(model: str) -> Path:
    """The folder that holds `model`, once whatever it lacks has been downloaded."""
    folder = local_folder(model)
    if folder and (_own_folder(model) or _listing(folder).exists()):
        return folder
    try:
        with _downloading(model):
            return _download(model)
    except BackendError:
        if not (folder and local_folder(model)):
            raise
    log.info("The hub could not confirm that %s is whole, so it is used as it is.", model)
    return folder


def to_download(model: str) -> int:
    """The bytes that `fetch` would download. It asks the hub only about a model that is not here."""
    if local_folder(model):
        return 0
    with _downloading(model):
        return sum(_missing(model)[1].values())


def local_folder(model: str) -> Path | None:
    """The folder of `model`, unless it is absent or known to lack a file. Never uses the network."""
    if folder := _own_folder(model):
        return folder
    if not (folder := _snapshot(model)):
        return None
    here = [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
    listing = _listing(folder)
    needed = listing.read_text("utf-8").split("\n") if listing.exists() else needed_files(here)
    return folder if set(needed) <= set(here) and _has_weights(needed) else None


def size_on_disk(model: str) -> int | None:
    """The bytes that `model` takes, or None when it is not downloaded. Never uses the network."""
    folder = local_folder(model)
    return None if folder is None else sum(f.stat().st_size for f in folder.rglob("*") if f.is_file())


def revision(model: str) -> str | None:
    """The commit that `fetch` gives; None when only a download can tell. Never uses the network."""
    return PINNED.get(model) or getattr(_snapshot(model), "name", None)


def remove(model: str) -> None:
    """Delete every downloaded commit of `model`."""
    from huggingface_hub import scan_cache_dir

    cache = scan_cache_dir()
    repositories = (each for each in cache.repos if (each.repo_type, each.repo_id) == ("model", model))
    cache.delete_revisions(*(r.commit_hash for each in repositories for r in each.revisions)).execute()


def weights_variant(folder: Path) -> str | None:
    """The `variant` to load a folder with: some repositories have safetensors only in half precision."""
    names = [file.relative_to(folder).as_posix() for file in folder.rglob("*")]
    return "fp16" if any(".fp16" in name for name in needed_files(names) if _has_weights([name])) else None


def needed_files(names: Collection[str]) -> list[str]:
    """Of a repository's files: its settings and vocabulary, and its weights in one format."""
    parts = {""}
    if "model_index.json" in names:  # a diffusers pipeline keeps each part in a folder
        parts = {name.split("/")[0] for name in names if name.count("/") == 1}
    needed = [name for name in names if "/" not in name and name.endswith(_SMALL_FILES)]
    for part in sorted(parts):
        files = [name for name in names if name.rpartition("/")[0] == part]
        needed += [name for name in files if part and name.endswith(_SMALL_FILES)]
        needed += _weights(files)
    return needed


def _weights(names: Iterable[str]) -> list[str]:
    paths = [path for path in map(PurePosixPath, names) if not path.name.startswith(_NOT_WEIGHTS)]
    for suffix in _WEIGHT_FORMATS:
        found = [path for path in paths if path.suffix == suffix]
        plain = [path for path in found if "." not in path.stem]  # model.fp16.safetensors is a second copy
        if found:
            return [str(path) for path in plain or [path for path in found if ".fp16" in path.name] or found]
    return []


def _has_weights(names: Iterable[str]) -> bool:
    return any(name.endswith(_WEIGHT_FORMATS) for name in names)


def _own_folder(model: str) -> Path | None:
    return Path(model).expanduser() if os.path.isdir(os.path.expanduser(model)) else None


def _snapshot(model: str) -> Path | None:
    """The folder of the commit to use, however little of it is here."""
    from huggingface_hub import constants

    home = Path(constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}")
    with contextlib.suppress(OSError, ValueError):
        folder = home / "snapshots" / (PINNED.get(model) or (home / "refs/main").read_text())
        return folder if folder.is_dir() else None
    return None


def _listing(snapshot: Path) -> Path:
    """Our own list of a commit's files. The hub's client has one too, but is slow to import."""
    return snapshot.parents[1] / f".visprog-{snapshot.name}"


def _missing(model: str) -> tuple[Path, dict[str, int]]:
    """The folder of the commit to use, and the size of each file that it needs and lacks."""
    from huggingface_hub import get_cached_repo_tree, snapshot_download

    # With no pattern to match, this only stores the list of files.
    folder = Path(snapshot_download(model, revision=revision(model), allow_patterns=[]))
    sizes = {file.path: file.size or 0 for file in get_cached_repo_tree(model, revision=folder.name)}
    names = needed_files(sizes)
    if not _has_weights(names):
        raise BackendError(f"{model} has no weights that transformers can load. Choose another model.")
    with contextlib.suppress(VisprogError):  # a read-only folder is asked about on each run
        write_atomic(_listing(folder), "\n".join(names))
    return folder, {name: sizes[name] for name in names if not (folder / name).is_file()}


@contextlib.contextmanager
def _downloading(model: str) -> Iterator[None]:
    if model.startswith((".", "/", "~")) or "\\" in model or model.count("/") > 1 or Path(model).exists():
        raise BackendError(f"There is no model folder at {model}. Give a folder or a Hugging Face name.")
    try:
        yield
    except BackendError:
        raise
    except Exception as error:  # the hub client raises its own errors, its HTTP library's and the OS's
        raise BackendError(f"Cannot download {model}: {_explain(model, error)}") from error


def _download(model: str) -> Path:
    from huggingface_hub import constants, hf_hub_download
    from tqdm import tqdm

    class Progress(tqdm):
        def __init__(self, *args: object, **settings: object) -> None:
            known = {key: settings[key] for key in ("desc", "total", "initial") if key in settings}
            pause = 0.2 if sys.stderr.isatty() else 10
            super().__init__(**known, unit="B", unit_scale=True, leave=False, mininterval=pause)

    folder, missing = _missing(model)
    total = sum(missing.values())
    if total > shutil.disk_usage(constants.HF_HUB_CACHE).free:
        raise OSError(errno.ENOSPC, f"{total / 1e6:,.0f} MB are needed")
    if missing:
        size = f" ({total / 1e6:,.0f} MB)" if total >= 5e5 else ""
        print(f"Downloading {model}{size} to {constants.HF_HUB_CACHE}", file=sys.stderr)
    for name in sorted(missing, key=missing.__getitem__):
        hf_hub_download(
            model, name, revision=folder.name, tqdm_class=Progress if _has_weights([name]) else None
        )
    return folder


def _explain(model: str, error: Exception) -> str:
    """The cause of a failed download, and its fix."""
    from huggingface_hub import constants, errors

    if isinstance(error, errors.LocalEntryNotFoundError) and isinstance(error.__cause__, Exception):
        error = error.__cause__
    status = getattr(getattr(error, "response", None), "status_code", None)
    code = getattr(error, "errno", None)
    if isinstance(error, errors.GatedRepoError):
        return f"it is gated. Accept its terms at https://huggingface.co/{model}, then run: hf auth login"
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError) or status in (401, 404):
        return "there is no such model or folder. Check the name; for a private model, run: hf auth login"
    if status:
        advice = "Check that you have access to it" if status == 403 else "Try again later"
        return f"the hub answered with HTTP {status}. {advice}, or give a folder that holds the model."
    if code in (errno.ENOSPC, errno.EDQUOT):
        reason = getattr(error, "strerror", "")
        return f"the disk is full ({reason}). Free some space, or set HF_HOME to a folder on another disk."
    if code in (errno.EACCES, errno.EROFS, errno.ENOTDIR):
        return f"{constants.HF_HUB_CACHE} cannot be written. Set HF_HOME to a folder that can."
    if constants.HF_HUB_OFFLINE:
        return "it is not on this machine and HF_HUB_OFFLINE is set. Unset it, or give a model folder."
    return (
        f"it is not on this machine and the hub cannot be reached ({type(error).__name__}). "
        "Connect to the network once, or give a folder that holds the model."
    )
