"""The grammar of well-typed compact programs, in GBNF, made from the modules' signatures.

It enforces types and nothing else: whether a variable is defined is left to the checker. llguidance reads
each literal as one word and never backs up, so no literal may begin with another and what can follow that.
"""

import json
from collections.abc import Iterable

from ..language import ALL_INPUTS, INPUT, REQUIRED, Parameter, Signature, input_names
from ..values import Type

_LONGEST_LIST = 12  # a small model that invents a list may never end it
_MOST_EDITS = 6


def grammar(signatures: Iterable[Signature], images: int) -> str:
    """An answer of any type, edits one after another, or an answer before or after them."""
    usable = [s for s in signatures if s.returns and not any(p.formula for p in s.parameters)]

    def calls(kind: Type) -> list[str]:
        return [_call(s, images) for s in usable if s.returns is kind and not s.gives_item]

    def keys(kind: Type, variable: str) -> list[str]:
        names = [_literal(s.name) for s in usable if s.returns is Type.NUMBER and _takes_only(s, kind)]
        return [*names, f'"lambda " {variable} ": " scalar']

    def several(item: str) -> str:
        return item + f' ( ", " {item} )?' * (_LONGEST_LIST - 1)

    rules = {
        "root": ['answer ( "; " edits )?', 'edits ( "; " answer )?'],
        "answer": ["scalar", "objects", "list", "record", '"[" row ( object-loop | image-loop ) "]"'],
        "edits": ["edit" + ' ( "; " edit )?' * (_MOST_EDITS - 1)],
        "edit": ['image ( " if " logic " else " image )?', "images"],
        "scalar": ['logic ( " if " logic " else " scalar )?'],
        "logic": ['claim ( ( " and " | " or " ) claim )*'],
        "claim": ['"not " claim', 'amount ( " in " list | ( order amount )* )'],
        "amount": ["term ( sign term )*"],
        "term": [
            "text",
            "numeral",
            "number",
            *calls(Type.TRUTH),
            *(_call(signature, images) for signature in usable if signature.gives_item),
            '"(" scalar ")"',
            '( "all(" | "any(" | "sum(" | "max(" | "min(" ) items ")"',
        ],
        "text": ["string", *calls(Type.TEXT), '"evidence"'],
        "number": [*calls(Type.NUMBER), '"len(" ( list | objects | images ) ")"'],
        "objects": ['object-term ( ( " | " | " & " | " - " ) object-term )*'],
        "object-term": [
            *calls(Type.OBJECTS),
            "member",
            '"those"',
            '"(" objects ")"',
            '"[" member object-loop "]"',
            '( "max(" | "min(" ) objects ", " "key=" object-key ")"',
        ],
        "image": [
            *(map(_literal, input_names(images)) if images <= 2 else ()),
            *calls(Type.IMAGE),
            '"i"',
            '( "max(" | "min(" ) images ", " "key=" image-key ")"',
        ],
        "images": [*calls(Type.IMAGES), '"images"', '"[" image ( image-loop | object-loop ) "]"'],
        "list": [*calls(Type.LIST), f'"[" {several("term")} "]"', '"[" generator "]"'],
        "record": [*calls(Type.RECORD), f'"{{" {several("entry")} "}}"'],
        "row": [f'"{{" {several("cell")} "}}"'],
        "cell": ['string ": " scalar'],
        "entry": ['string ": " ( scalar | list )'],
        "items": ["list", "generator"],
        "generator": ["scalar ( object-loop | image-loop )"],
        "object-loop": ['" for " member " in " objects ( " if " logic )?'],
        "image-loop": ['" for " "i" " in " images ( " if " logic )?'],
        "object-key": keys(Type.OBJECTS, "member"),
        "image-key": keys(Type.IMAGE, '"i"'),
        "member": ['"x"', '"y"'],
        "string": [r'"\"" [^"\\\x00-\x1f]{1,400} "\""'],
        "whole": ['"0" | [1-9] [0-9]{0,5}'],
        "numeral": ['"-"? ("0" | [1-9] [0-9]{0,11}) ("." [0-9]{1,4})?'],
        "order": ['" == " | " != " | " < " | " <= " | " > " | " >= "'],
        "sign": ['" + " | " - " | " * " | " / " | " % "'],
    }
    return "".join(f"{name} ::= {' | '.join(body)}\n" for name, body in rules.items())


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _takes_only(signature: Signature, kind: Type) -> bool:
    first, others = signature.parameters[:1], signature.parameters[1:]
    return any(kind in p.types for p in first) and not any(p.default is REQUIRED for p in others)


def _call(signature: Signature, images: int) -> str:
    """Arguments go by position until one is left out, and by name from there."""
    parameters = [p for p in signature.parameters if p.default is not ALL_INPUTS]
    needed = [p.default is REQUIRED or (p.default is INPUT and images > 1) for p in parameters]
    required = max((n + 1 for n, need in enumerate(needed) if need), default=0)
    sole = len(parameters) == 1
    optional = ""
    for n in reversed(range(required, len(parameters))):
        comma = '", " ' * (n > 0)
        named = (f'( ", " {_literal(f"{p.name}=")} {_argument(p)} )?' for p in parameters[n:] if n > 0)
        optional = (
            f"( {comma}{_argument(parameters[n], sole)} {optional} | {' '.join(named) or _literal('')} )"
        )
    given = ' ", " '.join(_argument(parameter, sole) for parameter in parameters[:required])
    return f'{_literal(f"{signature.name}(")} {given} {optional} ")"'


def _argument(parameter: Parameter, sole: bool = False) -> str:
    def alternatives(kind: Type) -> list[str]:
        if kind is Type.TEXT and parameter.choices:
            return [_literal(_literal(choice)) for choice in parameter.choices]
        usual = {
            Type.TEXT: ["text"],
            Type.TRUTH: ['"True"', '"False"'],
            Type.NUMBER: ["whole" if parameter.whole else "numeral", "number"],
            Type.LIST: ["items" if sole else "list"],
            Type.NONE: ['"None"'],
        }
        return usual.get(kind, [kind.value])

    choices = (text for kind in Type if kind in parameter.types for text in alternatives(kind))
    return f"( {' | '.join(dict.fromkeys(choices))} )"
