"""What a line that is not assigned may also be: an edit that goes on from the one before, or a table."""

import ast
from collections.abc import Mapping

from ..values import Type
from .signature import INPUT, Parameter, Signature
from .steps import IMAGES, INPUTS

EDITED = "the edited picture"  # a variable that no program can write


def canvas_of(signature: Signature | None) -> Parameter | None:
    """The parameter that takes the picture which an edit works on."""
    if signature is None or signature.returns is not Type.IMAGE:
        return None
    return next((p for p in signature.parameters if Type.IMAGE in p.types), None)


def is_optional(canvas: Parameter) -> bool:
    return canvas.default is INPUT or canvas.default is None


def canvases(node: ast.expr, signatures: Mapping[str, Signature]) -> list[ast.Name]:
    """Where the line names the inputs that it paints on. One that a call left out is written into it.

    The inputs that it only searches are not among them, so objects are always found in the original.
    """
    match node:
        case ast.Name(id=name) if name.lower() in (*INPUTS, IMAGES):
            return [node]
        case ast.IfExp():
            branches = [canvases(branch, signatures) for branch in (node.body, node.orelse)]
            return [name for branch in branches for name in branch] if all(branches) else []
        case ast.ListComp(generators=[loop], elt=ast.Call() as each):
            if canvas_of(signatures.get(getattr(each.func, "id", ""))):
                return canvases(loop.iter, signatures) or canvases(each, signatures)
        case ast.Call(func=ast.Name(id=name)) if canvas := canvas_of(signatures.get(name)):
            names = (parameter.name for parameter in signatures[name].parameters)
            given = dict(zip(names, node.args, strict=False)) | {k.arg or "": k.value for k in node.keywords}
            if canvas.name not in given and is_optional(canvas):
                given[canvas.name] = ast.copy_location(ast.Name(INPUTS[0], ast.Load()), node)
                node.keywords.append(ast.copy_location(ast.keyword(canvas.name, given[canvas.name]), node))
            return canvases(given[canvas.name], signatures) if canvas.name in given else []
    return []


def as_columns(node: ast.expr) -> ast.expr:
    """A table is written a row at a time, and kept as a record with a list for each column."""
    if not (isinstance(node, ast.ListComp) and isinstance(node.elt, ast.Dict)):
        return node
    columns: list[ast.expr] = [
        ast.copy_location(ast.ListComp(cell, node.generators), cell) for cell in node.elt.values
    ]
    return ast.copy_location(ast.Dict(node.elt.keys, columns), node)
