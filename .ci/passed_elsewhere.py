"""A pytest plug-in, with which one run leaves out exactly the tests that another has passed."""

from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--write-passed", type=Path, help="List the tests that pass in this file.")
    parser.addoption("--skip-passed", type=Path, help="Leave out the tests that this file lists.")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if file := config.getoption("skip_passed"):
        passed = set(file.read_text(encoding="utf-8").split("\n"))
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in passed])
        items[:] = [item for item in items if item.nodeid not in passed]


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    if file := config.getoption("write_passed"):
        passed = terminalreporter.stats.get("passed", [])
        file.write_text("\n".join(report.nodeid for report in passed), encoding="utf-8")
