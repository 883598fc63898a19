"""The commands and Python names that the manual shows exist: today's, and those of the last release."""

import pkgutil
import re
import shlex

import pytest
import typer
from command_line import ROOT

from visprog.cli import app

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "tests/fixtures/release/manual.md"]
COMMANDS = app.parser(*app.COMMANDS).commands


def commands(text):
    """Each as its words, up to any pipe, redirection or comment."""
    blocks = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.M)).replace("\\\n", " ")
    for line in re.findall(r"(?:^|\| )visprog (.*)", blocks, re.M):
        yield shlex.split(re.split(r" (?:\||>|&|<) ?", line)[0], comments=True)


def names(text):
    yield from re.findall(r"(?<![\w./\"-])visprog(?:\.(?!toml|modules\b)\w+)+", text)
    for package, imported in re.findall(r"^from (visprog[\w.]*) import (.+)", text, re.M):
        yield from (f"{package}.{name}" for name in imported.split(", "))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_commands_parse_and_its_names_import(page):
    text = page.read_text(encoding="utf-8")
    for name, *arguments in commands(text):
        context = typer.Context(COMMANDS[name])
        _, left_over, _ = COMMANDS[name].make_parser(context).parse_args(arguments)
        assert not left_over, name
    for name in names(text):
        pkgutil.resolve_name(name)


def test_the_released_manual_has_examples_to_check():
    text = PAGES[-1].read_text(encoding="utf-8")
    assert len(list(commands(text))) > 30 and "visprog.evaluation.evaluate" in names(text)
