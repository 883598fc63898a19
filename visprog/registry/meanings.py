"""A module's meaning, from its declaration or else from its signature and docstring."""

import re
import typing
from collections.abc import Mapping
from string import Formatter

from ..errors import InputError
from ..language import Signature
from ..trace.meaning import Kind, Meaning
from ..values import Type, to_text

_OTHERWISE = "*"
_OWN_SLOTS = ("value", "is", "noun")
_ABOUT_TEXT = ("search", "match", "likeness", "attribute", "question", "reading")
_THOSE = re.compile(r"Those (?:that are |who are )?(?!that |who |which |whose |for |of )([^.:;]+)\.?")
_THE_ONE = re.compile(r"The one ([^.:;]+)\.?")


def read_meaning(
    signature: Signature,
    kind: Kind | None,
    says: str | Mapping[str, str] | None,
    step: str,
    unit: str,
    hides: bool = False,
) -> Meaning:
    if kind is not None and kind not in typing.get_args(Kind):
        kinds = ", ".join(typing.get_args(Kind))
        raise InputError(f"The kind of {signature.name}() is '{kind}'. Use one of: {kinds}.")
    cases = dict(says) if isinstance(says, Mapping) else {}
    words = cases.pop(_OTHERWISE, None) if isinstance(says, Mapping) else says
    for template in (words or "", step, *cases.values()):
        _check_slots(template, signature)
    declared, kind = kind is not None, kind or _default_kind(signature)
    if words is None:
        words = _default_words(signature, kind, declared)
    wording = "".join((words, step, *cases.values()))
    defaults = {
        parameter.name: to_text(parameter.default)
        for parameter in signature.parameters
        if isinstance(parameter.default, str | int | float)
        and (f"{{{parameter.name}" in wording or parameter.default in cases)
    }
    return Meaning(kind=kind, says=words, cases=cases, step=step, defaults=defaults, unit=unit, hides=hides)


def _default_kind(signature: Signature) -> Kind:
    sets = _named(signature, Type.OBJECTS)
    if signature.returns is Type.IMAGE:
        return "edit"
    if signature.returns is not Type.OBJECTS:
        return "fact"
    if not sets:
        return "search"
    if _THE_ONE.match(signature.summary):
        return "extreme"
    return "relation" if len(sets) == 2 and not _named(signature, Type.TEXT) else "test"


def _default_words(signature: Signature, kind: Kind, declared: bool) -> str:
    """Empty where nothing sure can be read off, so that the explanation names the module instead."""
    texts, sets = _named(signature, Type.TEXT), _named(signature, Type.OBJECTS)
    if kind in _ABOUT_TEXT and texts and (declared or texts == ["phrase"]):
        return f"{{{texts[0]}}}"
    found = (_THE_ONE if kind == "extreme" else _THOSE).match(signature.summary)
    if not found or kind not in ("relation", "test", "place", "extreme") or set("{}") & set(found[1]):
        return ""
    if kind == "relation":
        relation = re.fullmatch(rf"(.+?) (?:any of )?(?:the|an?) {sets[-1]}", found[1]) if sets else None
        return relation[1] if relation else ""
    words = found[1]
    for name in (*sets[1:], *texts):
        words, mentions = re.subn(rf"\b(?:the|an?) {name}\b(?!')", f"{{{name}}}", words)
        if not mentions:  # the sentence would lose an argument
            return ""
    return f"{{noun}} {words}" if kind == "extreme" else words


def _named(signature: Signature, wanted: Type) -> list[str]:
    return [parameter.name for parameter in signature.parameters if parameter.types == {wanted}]


def _check_slots(template: str, signature: Signature) -> None:
    known = [*(parameter.name for parameter in signature.parameters), *_OWN_SLOTS]
    where = f"The wording of {signature.name}(), '{template}',"
    try:
        slots = [slot for _, slot, _, _ in Formatter().parse(template) if slot is not None]
    except ValueError as error:
        raise InputError(f"{where} has a stray brace ({error}). Write a slot as {{{known[0]}}}.") from None
    for slot in slots:
        if slot not in known:
            raise InputError(f"{where} has the slot {{{slot}}}. Use one of: {', '.join(known)}.")
