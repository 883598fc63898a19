"""What needs the person's agreement: a configuration that they did not name, and a large download."""

import io
import sys
from pathlib import Path

import pytest

from visprog import Backend, BackendError, Engine, ModelStore, Settings, consent

GUARDED = {
    'plugins = ["mine.py"]': "plugins",
    'LLM-URL = "http://127.0.0.1:1/v1"': "llm_url",
    'llm = "some-model"': "models.llm",
    'models = { VQA = "OpenAI:some-model" }': "models.vqa",
    'models = { detector = "ultralytics:mine.py" }': "models.detector",
    'options = { vqa = { URL = "http://127.0.0.1:1/v1" } }': "options.vqa.url",
    'domain = "remote.toml"': "domain",
    'cache_dir = "planted"': "cache_dir",
    "download_limit_mb = 1e6": "download_limit_mb",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A current folder of someone else's photos, and an empty configuration folder."""
    for name in ("VISPROG_CONFIG", "VISPROG_CACHE_DIR"):
        monkeypatch.delenv(name)
    monkeypatch.setattr("platformdirs.user_config_path", lambda _: tmp_path / "own")
    monkeypatch.chdir(tmp_path)
    Path("mine.py").touch()
    Path("remote.toml").write_text('[Models]\nvqa = "openai"')


@pytest.fixture
def person(monkeypatch):
    """Puts someone at a terminal, who types the given lines."""

    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def types(text):
        monkeypatch.setattr(sys, "stdin", Terminal(text))
        monkeypatch.setattr(sys, "stderr", Terminal())

    return types


@pytest.mark.parametrize(("line", "name"), GUARDED.items())
def test_a_guarded_setting_counts_only_once_its_file_is_named(caplog, monkeypatch, line, name):
    harmless = Settings.load(effort="fast")
    Path("visprog.toml").write_text(f'effort = "fast"\n{line}')
    assert Settings.load() == harmless
    assert f"sets {name}," in caplog.text and "VISPROG_CONFIG=visprog.toml" in caplog.text
    monkeypatch.setenv("VISPROG_CONFIG", "visprog.toml")
    assert Settings.load() != harmless


def test_local_models_and_their_options_need_no_approval(caplog):
    Path("words.toml").write_text('name = "words"')
    Path("visprog.toml").write_text('domain = "words.toml"\nmodels.vqa = "blip:a/b"\noptions.vqa.size = 64')
    settings = Settings.load()
    assert (settings.models, settings.options) == ({"vqa": "blip:a/b"}, {"vqa": {"size": 64}})
    assert settings.domain == "words.toml" and not caplog.text


def test_the_persons_own_configuration_needs_no_approval():
    consent.config_folder().mkdir()
    (consent.config_folder() / "visprog.toml").write_text('llm = "some-model"')
    assert Settings.load().models == {"llm": "some-model"}


def test_an_approval_lasts_until_the_file_changes(person):
    Path("visprog.toml").write_text('plugins = ["mine.py"]')
    person("\nyes\n")
    assert [Settings.load().plugins for _ in range(3)] == [(), ("mine.py",), ("mine.py",)]
    Path("visprog.toml").write_text('plugins = ["mine.py", "other.py"]')
    assert Settings.load().plugins == ()


def loaded(**settings):
    store = ModelStore(size=lambda _: None, fetch=print, missing=lambda _: 3_400_000_000)
    large = Backend("depth", "large", lambda config: config.model, model="a/b", store=store)
    return Engine(modules=[large], **settings).models.choices["depth"].load()


def test_a_large_download_needs_the_persons_word(person):
    with pytest.raises(BackendError, match=r"a/b, a download of 3\.4 GB.*VISPROG_DOWNLOAD_LIMIT_MB=4000"):
        loaded(models={"depth": "large"})
    assert loaded(models={"depth": "large"}, download_limit_mb=4000) == "a/b"
    assert loaded(models={"depth": "large:c/d"}) == "c/d"
    person("y\n")
    assert loaded(models={"depth": "large"}) == "a/b"


def test_a_model_that_only_an_unapproved_file_names_is_not_named_by_the_person():
    Path("visprog.toml").write_text('models.depth = "large:c/d"')
    with pytest.raises(BackendError, match="c/d, a download"):
        loaded()
    assert loaded(models={"depth": "large:c/d"}) == "c/d"
