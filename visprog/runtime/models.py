"""The models behind the roles: loaded on first use, and never asked the same thing twice."""

import contextlib
import inspect
import logging
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from cachetools import LRUCache

from ..concepts import load_concepts
from ..errors import BackendError, InferenceError, Unavailable, VisprogError
from ..index import Index
from ..registry import ROLES, Registry
from ..registry.registry import describe_failure
from ..settings import Settings
from ..storage import DiskCache
from ..trace.schema import ModelRecord
from ..values import Domain, Image, ImageSource
from .caching.codec import Unstorable, fingerprint, pack, unpack
from .caching.identity import Setup
from .choices import choose_backends

log = logging.getLogger("visprog")

_MEMORY_BYTES = 64 * 1024**2
_SMALLEST = 16 * 1024  # what an entry counts for at least, which bounds their number
_LARGEST_STORED = 16 * 1024**2
# These belong to a model, not to a question or an image, so --no-cache keeps them, like converted weights.
_LASTING = frozenset({"vocabulary", "logit_scale", "embed_texts", "embed_phrases"})
# A reply is stored only once it has proved a valid program, and features are too large to be worth it.
UNCACHED = ("llm", "planner", "features")
# Each role's method that says what is in a picture before anything is asked.
LOOKS = {"detector": "detect", "open_detector": "look", "ocr": "read"}
_MISSING = object()
_NO_MEMORY = re.compile(r"out of memory|can(no|')t allocate memory|bad_alloc|failed to allocate", re.I)
OUT_OF_MEMORY = "out of memory. Close other programs, or use a smaller image or model, or --llm-url."
_signature = cache(inspect.signature)


class NeedsModel(Exception):
    """A what-if needs a result that no model has given yet."""


@dataclass(frozen=True)
class LookShelf:
    """One model's looks. A key ends with the image's. What the index does not take goes to the cache."""

    index: Index
    disk: DiskCache
    model: str

    def get(self, key: str) -> bytes | None:
        data = self.index.get(self.model, key.split()[-1])
        if data is None and (data := self.disk.get(key)):  # these pixels may have become a file's since
            self.index.put(self.model, key.split()[-1], data)
        return data

    def put(self, key: str, data: bytes) -> None:
        if not self.index.put(self.model, key.split()[-1], data):
            self.disk.put(key, data)


Shelf = DiskCache | LookShelf


class Models:
    def __init__(
        self,
        settings: Settings,
        registry: Registry,
        domain: Domain | None = None,
        instances: Mapping[str, Any] | None = None,
    ) -> None:
        """`instances` are ready-made back ends by role. Their results are never stored on disk."""
        self.settings, self.registry, self.domain = settings, registry, domain
        self.concepts = load_concepts(settings.concepts)
        self.choices = choose_backends(settings, registry, domain)
        self.loaded: dict[str, Any] = dict(instances or {})
        self.given = dict(self.loaded)
        self.setup = Setup(settings, registry, domain, self.choices, self.given)
        self.disk = DiskCache(settings.cache_dir / "results", int(settings.cache_size_mb * 1024**2))
        self.index = Index(settings.cache_dir)
        self.caching = settings.cache
        self.loading = False  # whether a model is being loaded or downloaded now
        self.load_seconds = 0.0
        self.call_seconds = 0.0
        self.on_call: Callable[[str, str, list[Any]], None] | None = None  # role, method, arguments
        self._keys: dict[str, str] = {}
        self._index_keys: dict[str, str | None] = {}
        self._memory: LRUCache[str, bytes] = LRUCache(_MEMORY_BYTES, lambda data: max(len(data), _SMALLEST))
        self._holders = 0
        self._locks = [threading.RLock()]  # the last is in force, for copies of this object too
        self._called: list[str] = []  # the role that was called last

    @property
    def _lock(self) -> "threading.RLock":
        return self._locks[-1]

    def abandon_call(self) -> None:
        """Go on without a call that hangs. It keeps the old lock, and its model is loaded anew."""
        self._locks.append(threading.RLock())
        for role in set(self._called) - self.given.keys():
            self.loaded.pop(role, None)

    def has(self, role: str) -> bool:
        return role in self.given or role in self.choices

    @cached_property
    def unavailable(self) -> dict[str, str]:
        """Each role that has no back end, or whose back end is not installed, with how to get it."""
        reasons = {role: self._missing(role) for role in ROLES if not self.has(role)}
        for role in ROLES.keys() - reasons.keys():
            if role not in self.given and not self.choices[role].backend.installed:
                backend = self.choices[role].backend
                fix = f' In the checkout, run: pip install ".[{backend.extra}]"' if backend.extra else ""
                reasons[role] = f"The {role} needs {backend.package}.{fix}"
        return reasons

    def name(self, role: str) -> str:
        """The name of a role's model, or else of its back end."""
        if role in self.given:
            return model if isinstance(model := getattr(self.given[role], "model", ""), str) else ""
        return choice.config.model or choice.backend.name if (choice := self.choices.get(role)) else ""

    @property
    def planning_role(self) -> str:
        """The role that writes programs: the trained planner, unless the user chose a language model."""
        llm, planner = self.choices.get("llm"), self.choices.get("planner")
        if "planner" in self.given or (planner and planner.asked_for):
            return "planner"
        usual = llm and llm.backend.default and not llm.backend.remote and not llm.names_model
        return "planner" if planner and usual and "llm" not in self.given else "llm"

    def lasts(self, role: str) -> bool:
        """Whether another process could tell that it has the same model, and so reuse its results."""
        return role not in self.given and role in self.choices and self.choices[role].weights is not None

    def key(self, role: str) -> str:
        """Names everything that a role's results depend on, besides their input."""
        if role not in self._keys:
            parts = self.setup.depends_on("model", [role])
            self._keys[role] = fingerprint(parts) if self.lasts(role) else uuid.uuid4().hex
        return self._keys[role]

    @cached_property
    def step_key(self) -> str:
        """Names everything that a step depends on, besides its module and arguments."""
        return fingerprint(self.setup.depends_on("step", [role for role in ROLES if role != "planner"]))

    def open(self, source: ImageSource | Image) -> Image:
        """As `Image.open`, but through the index: a file keeps its looks, and is decoded only at need."""
        return self.index.open(source) if self.caching else Image.open(source)

    def frame(self, path: str, time: float, decode: Callable[[], Image]) -> Image:
        """`open`, for the frame of a video that `decode` gives."""
        return self.index.frame(path, time, decode) if self.caching else decode()

    def index_key(self, role: str) -> str | None:
        """The name under which the index keeps what a role's model saw; None if that cannot be kept."""
        if role not in self._index_keys:
            self._index_keys[role] = self.setup.look_key(role) if self.lasts(role) else None
        return self._index_keys[role]

    def stored_look(self, role: str, image_key: str) -> Any:
        """A role's look at the image with that `key`, if the index has it. No model runs."""
        model = self.index_key(role) if self.caching else None
        with contextlib.suppress(Unstorable):
            return unpack(data) if model and (data := self.index.get(model, image_key)) else None
        return None

    def backend(self, role: str) -> Any:
        """The back end itself, loaded, with no cache in front of it."""
        with self._lock:
            if role not in self.loaded:
                if role not in self.choices:
                    raise Unavailable(self._missing(role))
                choice, started = self.choices[role], time.perf_counter()
                self.key(role)  # its files are named as they are when it reads them
                if choice.host:  # said even under --quiet, since what is asked may leave this machine
                    log.warning("Using the %s at %s.", role, choice.host)
                else:
                    log.info("Loading the %s: %s", role, self.name(role))
                self.loading = True
                try:
                    with self._faults(role, "load"):
                        self.loaded[role] = choice.load()
                finally:
                    self.loading = False
                self.load_seconds += time.perf_counter() - started
            return self.loaded[role]

    @contextlib.contextmanager
    def remembering(self) -> Iterator[None]:
        """With caches off, results are reused only until the outermost of these blocks ends."""
        with self._lock:
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders and not self.caching:
                    for key in [key for key in self._memory if key.split()[0] not in _LASTING]:
                        del self._memory[key]

    def call(self, role: str, method: str, *args: Any, frozen: bool = False, **kwargs: Any) -> Any:
        """Call a role's method through the caches. When `frozen`, a miss raises NeedsModel."""
        bound = _signature(getattr(ROLES[role], method)).bind(None, *args, **kwargs)
        bound.apply_defaults()
        arguments = list(bound.args[1:])
        if self.on_call and not frozen:
            self.on_call(role, method, arguments)

        def compute(*given: Any) -> Any:
            if frozen:
                raise NeedsModel
            return self.compute(role, method, *given)

        if role in UNCACHED:
            return compute(*arguments)
        listed = bool(arguments) and isinstance(arguments[0], list | tuple)
        items: Sequence[Any] = arguments[0] if listed else [None]
        rest = arguments[1:] if listed else arguments
        is_look = listed and LOOKS.get(role) == method and not any(rest)
        try:
            prefix = f"{method} {self.key(role)} {fingerprint(rest)}"
            # A look is found with no pixels at hand. Other results serve wherever the same pixels recur.
            keys = [f"{prefix} {item.key if is_look else fingerprint(item)}" for item in items]
        except Unstorable:  # a plug-in's role may take anything
            return compute(*arguments)
        shelf: Shelf | None = None
        if self.lasts(role) and (self.caching or method in _LASTING):
            shelf = LookShelf(self.index, self.disk, self.index_key(role) or "") if is_look else self.disk
        if not listed:
            return self._each(keys, lambda _: [compute(*arguments)], shelf)[0]

        def compute_items(positions: list[int]) -> list[Any]:
            results = list(compute([items[n] for n in positions], *rest))
            if len(results) != len(positions):
                raise BackendError(f"The {role} gave {len(results)} results for {len(positions)} items.")
            return results

        return self._each(keys, compute_items, shelf)

    def compute(self, role: str, method: str, *args: Any) -> Any:
        """Call a role's method, past the caches."""
        with self._lock:
            backend, started = self.backend(role), time.perf_counter()
            self._called[:] = [role]
            if not hasattr(backend, method):
                name = self.name(role) or type(backend).__name__
                fix = f"Choose another with --model {role}=NAME."
                raise Unavailable(f"The {role} ({name}) has no method '{method}'. {fix}")
            with self._faults(role, "run"):
                result = getattr(backend, method)(*args)
            self.call_seconds += time.perf_counter() - started
            return result

    def _each(
        self, keys: list[str], compute: Callable[[list[int]], list[Any]], shelf: Shelf | None
    ) -> list[Any]:
        results = {key: self._recall(key, shelf) for key in keys}
        missing = {key: n for n, key in enumerate(keys) if results[key] is _MISSING}
        if missing:
            for key, result in zip(missing, compute(list(missing.values())), strict=True):
                results[key] = result
                with contextlib.suppress(Unstorable):
                    data = pack(result)
                    self._keep(key, data)
                    if shelf and len(data) <= _LARGEST_STORED:
                        shelf.put(key, data)
        return [results[key] for key in keys]

    def _recall(self, key: str, shelf: Shelf | None) -> Any:
        with self._lock:
            data = self._memory.get(key)
        data = data or (shelf.get(key) if shelf else None)
        if data is None:
            return _MISSING
        self._keep(key, data)
        try:
            return unpack(data)
        except Unstorable:
            return _MISSING

    def _keep(self, key: str, data: bytes) -> None:
        with self._lock, contextlib.suppress(ValueError):  # it is larger than the whole cache
            self._memory[key] = data

    @contextlib.contextmanager
    def _faults(self, role: str, verb: str) -> Iterator[None]:
        try:
            yield
        except VisprogError:
            raise
        except Exception as error:
            backend = self.loaded.get(role) or self.choices[role].backend.load
            cause = cause_of(error, backend)
            kind = InferenceError if verb == "run" and cause != OUT_OF_MEMORY else BackendError
            kind = Unavailable if isinstance(error, ImportError) else kind
            raise kind(f"The {role} could not {verb}: {cause}") from error

    def _missing(self, role: str) -> str:
        ways = [
            f"--model {role}={backend.name}"
            + (f' (after pip install ".[{backend.extra}]")' if backend.extra else "")
            for backend in self.registry.backends.values()
            if backend.role == role
        ]
        fix = f"Choose one with {' or '.join(ways)}." if ways else "Install a plug-in that provides one."
        return f"This step needs a model for the role '{role}', and none is configured. {fix}"


def cause_of(error: BaseException, culprit: object) -> str:
    """What went wrong in a module or a back end. Only their text tells a library's errors of memory."""
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return OUT_OF_MEMORY
    return describe_failure(error, getattr(inspect.getmodule(culprit), "__file__", None))


def model_records(models: Models, roles: list[str]) -> dict[str, ModelRecord]:
    """What fills each of `roles`, with no secret in it."""
    return {role: record for role in roles if (record := models.setup.record(role))}
