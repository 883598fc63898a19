"""All that a version of visprog offers to programs, as JSON. It runs on the first release and on this one."""

import asyncio
import dataclasses
import importlib
import inspect
import re
import tomllib
from pathlib import Path

import typer

import visprog
from visprog.cli.app import app
from visprog.language import REQUIRED
from visprog.server.app import create_app

PACKAGES = ["", ".batch", ".evaluation", ".evaluation.clevr", ".explanations", ".report"]
ALSO_IN_THE_DOCS = ["visprog.illustrate.probability_without", "visprog.server.client.ask_server"]


def python():
    """Each public name, with its parameters if it can be called."""
    paths = [
        f"visprog{p}.{name}" for p in PACKAGES for name in importlib.import_module(f"visprog{p}").__all__
    ]
    found = {}
    for path in paths + ALSO_IN_THE_DOCS:
        package, _, name = path.rpartition(".")
        value = getattr(importlib.import_module(package), name)
        found[path] = parameters(value)
        if inspect.isclass(value):
            own = [cls for cls in value.__mro__ if cls.__module__.startswith("visprog")]
            members = {name for cls in own for name in (*vars(cls), *vars(cls).get("__annotations__", ()))}
            for member in sorted(members - {"model_config"}):
                if not member.startswith("_"):
                    found[f"{path}.{member}"] = parameters(getattr(value, member, None))
    engine = visprog.Engine()
    return found | {f"visprog.Engine.{name}": "" for name in vars(engine) if not name.startswith("_")}


def parameters(value):
    """In order, as words: `name?` has a default, and `name=` can only be given by name."""
    if not (inspect.isroutine(value) or inspect.isclass(value)) or not str(value.__module__).startswith(
        "visprog"
    ):
        return ""
    if hasattr(value, "model_fields"):  # pydantic lists them only after first use; they count as members
        return "**=?"
    try:
        listed = inspect.signature(value).parameters.values()
    except ValueError:  # an exception that has no __init__ of its own
        return ""
    stars = {inspect.Parameter.VAR_POSITIONAL: "*?", inspect.Parameter.VAR_KEYWORD: "**=?"}
    return " ".join(
        stars.get(p.kind) or p.name + "=" * (p.kind is p.KEYWORD_ONLY) + "?" * (p.default is not p.empty)
        for p in listed
    )


def language():
    signatures = visprog.Engine().registry.signatures
    return {
        name: " ".join(p.name + "?" * (p.default is not REQUIRED) for p in signature.parameters)
        for name, signature in signatures.items()
    }


def commands():
    root = typer.main.get_command(app)
    return {
        name: " ".join(
            (f"{flag}=" if flag.startswith("-") else "ARGUMENT") + "?" * (not p.required)
            for p in command.params
            for flag in (*p.opts, *p.secondary_opts)
        )
        for name, command in {"visprog": root, **root.commands}.items()
    }


def server():
    """Each route with its parameters, each shape of JSON with its fields, and each tool for agents."""
    from visprog.server.tools import create_mcp_server

    def fields(schema):
        return " ".join(
            f"{name}=" + "?" * (name not in schema.get("required", ())) for name in schema["properties"]
        )

    api = create_app(visprog.Engine(), examples_file=Path("unused.txt")).openapi()
    found = {}
    for path, methods in api["paths"].items():
        for method, route in methods.items():
            query = [p for p in route.get("parameters", ()) if p["in"] == "query"]
            found[f"{method} {re.sub('{.*?}', '{}', path)}"] = " ".join(
                f"{p['name']}=" + "?" * (not p["required"]) for p in query
            )
            body = (
                route.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            )
            if "$ref" in body:
                name = body["$ref"].rpartition("/")[2]
                found[f"body of {method} {path}"] = fields(api["components"]["schemas"][name])
            reply = route["responses"].get("200", {}).get("content", {}).get("application/json", {})
            if name := reply.get("schema", {}).get("$ref", "").rpartition("/")[2]:
                found |= {
                    f"{f} from {method} {path}": "" for f in api["components"]["schemas"][name]["properties"]
                }
    tools = asyncio.run(create_mcp_server(visprog.Engine()).list_tools())
    return found | {f"tool {tool.name}": fields(tool.input_schema) for tool in tools}


def configuration():
    root = Path(visprog.__file__).parents[1]
    source = "".join(file.read_text("utf-8") for file in (root / "modules").rglob("*.py"))
    extras = tomllib.loads((root / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    names = [f"setting {field.name}" for field in dataclasses.fields(visprog.Settings)]
    names += [f"back end {role}={name}" for role, name in visprog.Engine().registry.backends]
    names += [f"option {name}" for name in sorted(set(re.findall(r"(\w+)=(?:Number|OneOf)\(", source)))]
    return dict.fromkeys([*names, *(f"extra {name}" for name in extras)], "")


PARTS = {part.__name__: part for part in (python, language, commands, server, configuration)}
