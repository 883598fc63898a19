"""The errors that users see. Each message names the cause and the fix, and needs no traceback."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class VisprogError(Exception):
    """A run failed."""

    exit_code = 1


class InputError(VisprogError):
    """A file, question, program or setting is unusable."""

    exit_code = 2


class BackendError(VisprogError):
    """A model could not be loaded or reached, or did not answer."""


class Unavailable(BackendError):
    """A step needs an extra or a model that is not installed. Other programs may work."""


class InferenceError(BackendError):
    """A loaded model failed on what it was given. Other input may work."""


class Declined(InferenceError):
    """An endpoint gave no answer to this input, as when its content filter stops one photo of many."""


class StepError(VisprogError):
    """A step could not do its work on the values that it was given."""


class StepTimeout(StepError):
    """A step ran for longer than the limit, and was abandoned."""

    in_model = False  # it was inside a model, which stays busy until that call returns


class Unsure(VisprogError):
    """The question presupposes something that was not found. The run ends as `unsure`."""


class Absent(Unsure):
    """The one object that a question presupposes is not there. A statement about it is false."""

    missed = 0.0  # the probability that it is there after all


def nearest(name: str, names: Iterable[str]) -> str | None:
    """The valid name that `name` most resembles, if any is close."""
    names = list(names)
    by_lower = {other.lower(): other for other in sorted(names, key=lambda n: n.isupper() == name.isupper())}
    close = difflib.get_close_matches(name.lower()[:100], by_lower, n=1, cutoff=0.6)
    return by_lower[close[0]] if close else None


def choices_hint(name: str, names: Iterable[str]) -> str:
    """A sentence that suggests the nearest valid name, or else lists them."""
    names = sorted(names)
    match = nearest(name, names)
    return f"Did you mean {match}?" if match else f"Choose from: {', '.join(names)}."


def require(package: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise Unavailable(
            f"{purpose} needs the '{extra}' extra ({error}). "
            f'In the visprog checkout, run: pip install ".[{extra}]"'
        ) from error


def describe_os_error(error: OSError) -> str:
    """The operating system's reason, without its error number."""
    return error.strerror or str(error)
