"""Print docs/types.md, the reference of the types that plug-ins use, from their source."""

import ast
import inspect
import re
from collections.abc import Iterator
from itertools import groupby

import visprog
from visprog.planner import Plan
from visprog.registry import ROLES

PREFACE = """\
# Python types

What [plug-ins](plugins.md) use. Import each from `visprog`, and `Plan` from `visprog.planner`.
Boxes and masks are in the pixels of the upright original, except those that a back end takes and gives.
`python .ci/types_reference.py` writes this page from the source."""

SECTIONS = {
    "Values": "Box Mask Image Object Objects Uncertain Items Item Images",
    "Context": "Context",
    "Roles": " ".join(protocol.__name__ for protocol in ROLES.values()),
    "What roles take and give": "Detections Look Region Reading Query Prompt Turn Completion",
    "Back ends": "Backend BackendConfig ModelStore",
    "Plans": "Plan",
}
# Public for the runtime's sake, and of little use to a plug-in.
LEFT_OUT = {
    "Image": "notes slot frame digest thumbnail encode offset",
    "Object": "description drawn",
    "Objects": "focus pooled plausible twin description probability",
    "Uncertain": "successes runner_up scaled",
    "Items": "missed sizes readings description",
    "Item": "drawn probability problem",
    "Images": "probability",
    "Backend": "source installed role name load",
    "Plan": "cached seconds refuse_if_declined attempts source role",
}
OPERATORS = {"__and__": "&", "__or__": "|", "__sub__": "-"}
SHOWN_BASES = ("Uncertain", "VQA")


def page() -> str:
    types = vars(visprog) | {"Plan": Plan}
    parts = [PREFACE]
    for title, names in SECTIONS.items():
        stubs = "\n\n".join(stub(types[name]) for name in names.split())
        parts += [f"## {title}", f"```text\n{stubs}\n```"]
    return "\n\n".join(parts)


def stub(cls: type) -> str:
    source = inspect.getsource(cls)
    (node,) = ast.parse(source).body
    assert isinstance(node, ast.ClassDef)
    bases = "".join(f"({base.__name__})" for base in cls.__bases__ if base.__name__ in SHOWN_BASES)
    role = next((name for name, protocol in ROLES.items() if protocol is cls), None)
    heading = f"{role}: {cls.__name__}{bases}" if role else f"{cls.__name__}{bases}"
    hidden = LEFT_OUT.get(cls.__name__, "").split()
    shown = [
        line
        for name, line in members(node, source.splitlines(), typed=role is not None)
        if name not in hidden and (name in OPERATORS or not name.startswith("_"))
    ]
    return "\n".join([remarked(heading, summary(node)), *(f"    {line}" for line in grouped(shown))])


def grouped(lines: list[str]) -> Iterator[str]:
    """Neighbouring attributes of one type share a line, unless they have a remark."""

    def plain_type(line: str) -> str:
        match = re.fullmatch(r"\w+: ([^#]+)", line)
        return match[1] if match else ""

    for kind, group in groupby(lines, plain_type):
        run = list(group)
        yield from [f"{', '.join(line.partition(':')[0] for line in run)}: {kind}"] if kind else run


def members(node: ast.ClassDef, lines: list[str], typed: bool) -> Iterator[tuple[str, str]]:
    """Each field and method: its name, and its line on the page."""
    for member in node.body:
        if isinstance(member, ast.AnnAssign):
            name = ast.unparse(member.target)
            if name not in ROLES:  # Context has a field for each role, and the roles have their own section
                comment = lines[member.lineno - 1].partition("  # ")[2]
                yield name, remarked(f"{name}: {annotation(member.annotation)}", comment)
        elif isinstance(member, ast.FunctionDef):
            yield member.name, remarked(signature(member, typed), summary(member))


def signature(method: ast.FunctionDef, typed: bool) -> str:
    """Parameters keep their types only where a plug-in has to implement the method."""
    decorators = {ast.unparse(each) for each in method.decorator_list}
    returns = annotation(method.returns)
    if decorators & {"property", "cached_property"}:
        return f"{method.name}: {returns}"
    if method.name in OPERATORS:
        return f"a {OPERATORS[method.name]} b"
    method.args.args = [each for each in method.args.args if each.arg not in ("self", "cls")]
    if not typed:
        for parameter in method.args.args:
            parameter.annotation = None
    owner = "cls." if decorators & {"classmethod", "staticmethod"} else ""
    call = f"{owner}{method.name}({ast.unparse(method.args)})"
    return call if returns == "None" else f"{call} -> {returns}"


def annotation(node: ast.expr | None) -> str:
    return ast.unparse(node).strip("'") if node else "None"


def summary(node: ast.ClassDef | ast.FunctionDef) -> str:
    return " ".join((ast.get_docstring(node) or "").split("\n\n")[0].split())


def remarked(code: str, remark: str) -> str:
    return f"{code}  # {remark}" if remark else code


if __name__ == "__main__":
    print(page())
