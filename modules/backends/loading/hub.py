"""Model files on disk: a Hugging Face repository, downloaded once, or a folder of the user's own."""

import errno
import json
import os
import shutil
import sys
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from visprog import BackendError

_SMALL_FILES = (".json", ".txt", ".model", ".jinja", ".tiktoken")
_WEIGHT_FORMATS = (".safetensors", ".bin", ".onnx")  # best first
_NOT_WEIGHTS = ("training_args", "optimizer", "openvino", "consolidated", "adapter_")
_TOKENIZERS = ("tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "tokenizer.model")

# transformers reads these on import, and its advice and loading bars mean nothing to our users.
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_VERBOSITY", "error")


def fetch(model: str) -> Path:
    """The folder that holds `model`, downloading it first if need be."""
    if folder := local_folder(model):
        return folder
    if model.startswith((".", "/", "~")) or "\\" in model or model.count("/") > 1 or Path(model).exists():
        raise BackendError(f"There is no model folder at {model}. Give a folder or a Hugging Face name.")
    try:
        return _download(model)
    except BackendError:
        raise
    except Exception as error:  # the hub client raises its own errors, its HTTP library's and the OS's
        raise BackendError(f"Cannot download {model}: {_explain(model, error)}") from error


def local_folder(model: str) -> Path | None:
    """The folder of `model` if all of it is on this machine. Never uses the network."""
    own = Path(model).expanduser()
    if model and own.is_dir():
        return own
    repository = _repository(model)
    try:
        folder = repository / "snapshots" / (repository / "refs" / "main").read_text().strip()
        return folder if _complete(folder) else None
    except (OSError, ValueError, KeyError):
        return None


def size_on_disk(model: str) -> int | None:
    """The bytes that `model` takes, or None when it is not downloaded. Never uses the network."""
    folder = local_folder(model)
    return None if folder is None else sum(f.stat().st_size for f in folder.rglob("*") if f.is_file())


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
            return [str(path) for path in plain or found]
    return []


def _hub_cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def _repository(model: str) -> Path:
    return _hub_cache() / f"models--{model.replace('/', '--')}"


def _unfinished(folder: Path) -> Path:
    return folder.parent.parent / f"{folder.name}.visprog-unfinished"


def _complete(folder: Path) -> bool:
    """Whether a snapshot is usable. Another program may have fetched only a part of it."""
    names = [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
    weights = [name for name in needed_files(names) if name.endswith(_WEIGHT_FORMATS)]
    if not weights or _unfinished(folder).exists():
        return False
    if "tokenizer_config.json" in names and not any(name in names for name in _TOKENIZERS):
        return False
    index = next(folder.glob(f"*{Path(weights[0]).suffix}.index.json"), None)
    return index is None or set(json.loads(index.read_text())["weight_map"].values()) <= set(names)


def _download(model: str) -> Path:
    from huggingface_hub import HfApi, hf_hub_download
    from tqdm import tqdm

    class Progress(tqdm):
        def __init__(self, *args: object, **settings: object) -> None:
            known = {key: settings[key] for key in ("desc", "total", "initial") if key in settings}
            super().__init__(
                **known,
                unit="B",
                unit_scale=True,
                leave=False,
                mininterval=0.2 if sys.stderr.isatty() else 10,
            )

    info = HfApi().model_info(model, files_metadata=True, timeout=30)
    sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
    names = needed_files(sizes)
    if not any(name.endswith(_WEIGHT_FORMATS) for name in names):
        raise BackendError(f"{model} has no weights that transformers can load. Choose another model.")
    repository = _repository(model)
    folder = repository / "snapshots" / str(info.sha)
    missing = [name for name in names if not (folder / name).is_file()]
    total = sum(sizes[name] for name in missing)
    repository.mkdir(parents=True, exist_ok=True)
    if total > shutil.disk_usage(repository).free:
        raise OSError(errno.ENOSPC, f"{total / 1e6:,.0f} MB are needed")
    size = f" ({total / 1e6:,.0f} MB)" if total else ""
    print(f"Downloading {model}{size} to {_hub_cache()}", file=sys.stderr)
    _unfinished(folder).touch()
    for name in sorted(missing, key=lambda name: name.endswith(_WEIGHT_FORMATS)):
        bar = Progress if name.endswith(_WEIGHT_FORMATS) else None
        hf_hub_download(model, name, tqdm_class=bar)
    _unfinished(folder).unlink(missing_ok=True)
    if complete := local_folder(model):
        return complete
    raise BackendError(f"{model} changed while it was downloading. Run the command again.")


def _explain(model: str, error: Exception) -> str:
    """The cause of a failed download, and its fix."""
    from huggingface_hub import errors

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
        return f"{_hub_cache()} cannot be written. Set HF_HOME to a folder that can."
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "it is not on this machine and HF_HUB_OFFLINE is set. Unset it, or give a model folder."
    return (
        f"it is not on this machine and the hub cannot be reached ({type(error).__name__}). "
        "Connect to the network once, or give a folder that holds the model."
    )
