import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

# On a busy machine, NumPy's threads wait on each other, and teaching takes five times as long.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SCRIPTED_ROLES = ("llm", "detector", "open_detector", "segmenter", "matcher", "vqa", "vlm")
USER_CACHE = os.environ.get("VISPROG_CACHE_DIR")


def pytest_configure():
    gc.set_threshold(20_000)  # at the usual 700, looking for garbage takes a tenth of the run


def pytest_collection_finish():
    gc.freeze()  # the imported code and the collected tests stay to the end


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """Apart from pytest's own folders, which it lists anew each time that it makes one."""
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def clean_environment(request, monkeypatch, homes):
    """No key, endpoint or configuration of the user's reaches a test."""
    for name in list(os.environ):
        if name.startswith(("VISPROG_", "OPENAI_")):
            monkeypatch.delenv(name)
    folder = Path(tempfile.mkdtemp(dir=homes))
    (folder / "visprog.toml").touch()
    monkeypatch.setenv("VISPROG_CONFIG", str(folder / "visprog.toml"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    if not request.node.get_closest_marker("models"):
        monkeypatch.setenv("VISPROG_CACHE_DIR", str(folder / "cache"))
        return
    monkeypatch.setenv("VISPROG_DOWNLOAD_LIMIT_MB", "4000")
    if USER_CACHE:  # real models keep the usual cache, so that their weights are converted only once
        monkeypatch.setenv("VISPROG_CACHE_DIR", USER_CACHE)


@pytest.fixture
def scripted_environment(monkeypatch):
    """Every engine made from settings, here or in a child process, uses the scripted back ends."""
    monkeypatch.setenv("VISPROG_PLUGINS", str(Path(__file__).with_name("scripted_plugin.py")))
    for role in SCRIPTED_ROLES:
        monkeypatch.setenv(f"VISPROG_{role.upper()}", "scripted")


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=executable, args=flags)


@pytest.fixture
def page(browser):
    """A Chromium page. The test fails if a script on it throws."""
    context = browser.new_context()
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert not errors
