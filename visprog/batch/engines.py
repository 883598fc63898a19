"""From a job's spec to its engine, for resuming, reviewing and learning alike.

A folder may come from anyone. So its plug-ins, endpoints and model files count only if the person names or
approves them, or started the job on this machine.
"""

import contextlib
import hashlib
import json
import os
import re
import weakref
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from cachetools import LRUCache

from ..consent import approved
from ..engine import Engine
from ..errors import InputError, VisprogError
from ..registry import ROLES
from ..registry.sources import digest_path
from ..runtime.caching.identity import is_secret
from ..settings import Settings, parse_option, reaches_out
from ..storage import write_atomic
from .items import Row
from .store.folder import Folder
from .store.spec import CONCEPTS, PLANNING, JobSettings, Spec, first_difference, refusal

_COPIED = ("concepts", "examples")  # into the folder, since teaching again writes over such a file
_PLAIN_URL = re.compile(r"https?://[^/@?#]+(/v1)?/?")  # any other may hold a password
_ENGINES_KEPT = 4
_derived: weakref.WeakKeyDictionary[Engine, LRUCache[str, Engine]] = weakref.WeakKeyDictionary()


def engine_for(
    folder: Folder,
    engine: Engine,
    item_id: str | None = None,
    *,
    given: Collection[str] = (),
    own_plugins: bool = False,
) -> Engine:
    """The job's engine, with what it has learned, or with what the item was run with.

    `engine` lends its loaded models, its secrets, what was declared in Python, and the `given` settings.
    With `own_plugins`, a job that was started on this machine loads its plug-ins without their being named.
    """
    spec, learned = folder.spec, learned_digests(folder)
    # What the job has learned is always in force, so naming it gives no setting.
    untaught = tuple(path for path in engine.settings.concepts if digest_path(path) not in learned)
    now = replace(engine.settings, concepts=untaught)
    own, given = is_own(spec, now), set(given) - (set() if untaught else {"concepts"})
    kept = spec.settings.model_dump(exclude_unset=True) or _as_described(spec.description, engine)
    kept = kept if own else _harmless(kept, now, folder)
    kept = {name: value for name, value in kept.items() if name not in given - {"models", "options"}}
    if "plugins" in kept:
        files, trusted = kept["plugins"].items(), own and own_plugins
        kept["plugins"] = tuple(_plugin(path, digest, now, folder, trusted) for path, digest in files)
    for name in kept.keys() & _COPIED:
        kept[name] = tuple(str(folder.file(copy).absolute()) for copy in kept[name])
    if "models" in kept and "models" in given:
        kept["models"] |= now.models
    for role, options in now.options.items() if "options" in kept else ():
        if lent := {name: value for name, value in options.items() if "options" in given or is_secret(name)}:
            kept["options"][role] = kept["options"].get(role, {}) | lent
    settings = replace(now, **kept)
    number = folder.item(item_id).round if item_id else max(folder.rounds, default=0)
    taught = [str(folder.file(round_concepts(number)).absolute())] if number else []
    return _with_settings(engine, replace(settings, concepts=(*settings.concepts, *taught)))


def round_concepts(number: int) -> str:
    return f"taught/{number}/concepts.safetensors"


def learned_digests(folder: Folder) -> set[str | None]:
    numbers = (path.name for path in folder.file("taught").glob("*") if path.name.isdecimal())
    return {digest_path(folder.file(round_concepts(int(number)))) for number in numbers}


def changed_settings(settings: Settings) -> list[str]:
    """In Python, those that are not at their defaults count as given."""
    usual = vars(Settings())
    return [name for name, value in vars(settings).items() if value != usual[name]]


def describe_engine(engine: Engine, roles: Iterable[str] = ROLES) -> Row:
    """What results depend on in an engine, as JSON. It holds no secret."""
    planning = engine.models.planning_role
    used = [role for role in roles if role != "planner"] + [planning]
    return json.loads(json.dumps({PLANNING: planning} | engine.models.setup.depends_on("job", used)))


def check_same(folder: Folder, description: Row, engine: Engine) -> Row:
    """Refuse an engine that would give other results than the job's, or else give the description to keep."""
    learned, before = learned_digests(folder), folder.spec.description
    then, now = (_untaught(each, learned) for each in (before, description))
    new = {role for role in ROLES if f"{role} model" not in then}
    # The plans are stored, and a role that came with an upgrade had nothing to do before.
    free = {"planner", *new} - {*engine.settings.models, *engine.settings.options}
    if folder.kind == "batch" and not folder.spec.token:  # an older format did not keep which were chosen
        free |= new
    if name := first_difference(then, now, free):
        raise InputError(refusal(folder.path, name, then.get(name), now.get(name), "Give what it had then"))
    # A stored revision stays, also while its model is not downloaded.
    return {name: then.get(name) if value is None else value for name, value in now.items()}


def job_settings(folder: Folder, settings: Settings) -> JobSettings:
    """As a spec holds them: with whole paths, no secret, and nothing that the job has learned."""
    learned = learned_digests(folder)
    kept: Row = {name: getattr(settings, name) for name in JobSettings.model_fields}
    for name in _COPIED:
        digests = {os.path.expanduser(path): digest_path(path) for path in kept[name]}
        copies = {
            f"settings/{d}{Path(path).suffix}": Path(path) for path, d in digests.items() if d not in learned
        }
        folder.write({copy: path for copy, path in copies.items() if not folder.file(copy).exists()})
        kept[name] = list(copies)
    kept["plugins"] = {os.path.abspath(path): digest_path(path) for path in settings.plugins}
    kept["domain"] = settings.domain and whole_path(settings.domain)
    kept["models"] = {role: whole_path(model) for role, model in settings.models.items()}
    kept["options"] = {
        role: {n: v for n, v in each.items() if not is_secret(n) or _PLAIN_URL.fullmatch(str(v))}
        for role, each in settings.options.items()
    }
    if settings.llm_url and not _PLAIN_URL.fullmatch(settings.llm_url):
        del kept["llm_url"]
    return JobSettings(**json.loads(json.dumps(kept, default=str)))


def whole_path(name: str) -> str:
    """For a file, or BACKEND:FILE. Any other name stays as it is."""
    backend, colon, model = name.partition(":")
    if os.path.exists(name):
        return os.path.abspath(name) if os.path.isfile(name) or os.sep in name else name
    return f"{backend}:{os.path.abspath(model)}" if colon and os.path.exists(model) else name


def is_own(spec: Spec, settings: Settings) -> bool:
    """Whether the job, as it is, was started or resumed on this machine."""
    return bool(spec.token) and _mark(spec, settings).exists()


def mark_as_own(spec: Spec, settings: Settings) -> None:
    with contextlib.suppress(VisprogError):  # its plug-ins must then be named again
        write_atomic(_mark(spec, settings), b"")


def _mark(spec: Spec, settings: Settings) -> Path:
    trusted = json.dumps(spec.model_dump(include={"token", "export", "settings"}), sort_keys=True)
    return settings.cache_dir / "jobs" / hashlib.sha256(trusted.encode()).hexdigest()[:32]


def _as_described(description: Row, engine: Engine) -> Row:
    """An older format kept no settings, but described most of them."""
    names = {"effort": "effort", "min_confidence": "minimum confidence"}
    kept = {name: description[words] for name, words in names.items() if words in description}
    others = {
        role: model for role, model in engine.settings.models.items() if f"{role} model" not in description
    }
    kept |= {"models": others, "options": {}} if description else {}
    for role in ROLES.keys() - engine.models.given.keys():
        was, usual = description.get(f"{role} model") or {}, engine.models.choices.get(role)
        if backend := engine.registry.backends.get((role, was.get("backend", ""))):
            if not usual or usual.asked_for or (usual.backend, usual.config.model) != (backend, was["model"]):
                kept["models"][role] = f"{backend.name}:{was['model']}"
            options = {
                n: parse_option(v.lower() if v in ("True", "False") else v)
                for n, v in was.get("options", {}).items()
            }
            kept["options"] |= {role: options} if options else {}
            kept |= {"precision": was["precision"]} if "precision" in was else {}
    return kept


def _untaught(description: Row, learned: Collection[str | None]) -> Row:
    if CONCEPTS not in description:
        return description
    return description | {CONCEPTS: [digest for digest in description[CONCEPTS] if digest not in learned]}


def _harmless(kept: Row, now: Settings, folder: Folder) -> Row:
    """Someone else's settings, with the person's own in place of any that could run code or send data out."""
    kept = {name: value for name, value in kept.items() if name != "llm_url"}
    if "models" in kept:
        risky = {role for role, model in kept["models"].items() if reaches_out(role, model)}
        models = {
            role: now.models.get(role) if role in risky else model for role, model in kept["models"].items()
        }
        kept["models"] = {role: model for role, model in models.items() if model}
        kept["suggested"] = tuple(
            model for model in kept["models"].values() if model not in now.models.values()
        )
        kept["options"] = {
            r: {n: v for n, v in each.items() if not is_secret(n)}
            for r, each in kept.get("options", {}).items()
        }
    domain = kept.get("domain")
    if domain and os.path.isfile(domain) and domain != whole_path(now.domain or ""):
        _require_approval(domain, "--domain", folder)
    return kept


def _plugin(path: str, digest: str | None, now: Settings, folder: Folder, trusted: bool) -> str:
    for named in now.plugins:
        if os.path.abspath(named) == path or digest_path(named) == digest:
            return named
    if not trusted:
        _require_approval(path, "--plugin", folder)
    return path


def _require_approval(path: str, flag: str, folder: Folder) -> None:
    needs = f"{folder.path} was run with {flag} {path}, which is loaded only when you ask for it."
    if not (os.path.isfile(path) and approved(path, f"{needs} Do you trust that file?")):
        raise InputError(f"{needs} If you trust it, start visprog with that option.")


def _with_settings(engine: Engine, settings: Settings) -> Engine:
    if _identity(settings) == _identity(engine.settings):
        return engine
    cache, key = _derived.setdefault(engine, LRUCache(_ENGINES_KEPT)), repr(_identity(settings))
    if key not in cache:
        registry = engine.registry
        declared = [each for name, each in registry.modules.items() if registry.origins[name] == "Python"]
        cache[key] = Engine(
            settings, modules=[*declared, *registry.backends.values()], backends=engine.models.given
        )
        cache[key].interpreter.step_timeout = engine.interpreter.step_timeout
    lender, models = engine.models, cache[key].models
    for role in lender.loaded.keys() ^ models.loaded.keys():
        if lender.setup.depends_on("model", [role]) == models.setup.depends_on("model", [role]):
            lender.loaded[role] = models.loaded[role] = (lender.loaded | models.loaded)[role]
    return cache[key]


def _identity(settings: Settings) -> Row:
    files = {name: [*map(digest_path, getattr(settings, name))] for name in (*_COPIED, "plugins")}
    domain = settings.domain and (digest_path(settings.domain) or settings.domain)
    return vars(settings) | files | {"domain": domain, "suggested": None}
