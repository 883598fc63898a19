import os
from pathlib import Path

import pytest

from visprog import Backend, Engine, InputError, Settings
from visprog.registry import ROLES
from visprog.settings import ROLE_NAMES, parse_option


@pytest.fixture
def config():
    return Path(os.environ["VISPROG_CONFIG"])


def test_arguments_win_over_variables_which_win_over_the_file(config, monkeypatch):
    config.write_text('llm = "file"\nllm-timeout = 1\nDevice = "CPU"\n[models]\nvqa = "file"\nocr = "file"')
    monkeypatch.setenv("VISPROG_LLM", "variable")
    monkeypatch.setenv("VISPROG_VQA", "variable")
    monkeypatch.setenv("VISPROG_LLM_TIMEOUT", "2")
    monkeypatch.setenv("VISPROG_CACHE", "off")
    monkeypatch.setenv("VISPROG_DEVICE", "")
    settings = Settings.load(llm="argument", llm_timeout=None)
    assert settings.models == {"llm": "argument", "vqa": "variable", "ocr": "file"}
    assert (settings.llm_timeout, settings.device, settings.cache) == (2, "cpu", False)


def test_zero_and_false_are_values_and_not_unset(config):
    config.write_text("min_confidence = 0.9\ncache = true")
    settings = Settings.load(min_confidence=0, cache=False)
    assert (settings.min_confidence, settings.cache) == (0, False)


def test_options_merge_one_by_one(config):
    config.write_text("[options.detector]\nsize = 1\nother = 1")
    assert Settings.load(options={"detector": {"size": 2}}).options == {"detector": {"size": 2, "other": 1}}


def test_the_file_in_the_current_folder_is_found(tmp_path, monkeypatch):
    monkeypatch.delenv("VISPROG_CONFIG")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "visprog.toml").write_text('domain = "clevr"\r\n', encoding="utf-16")
    assert Settings.load().domain == "clevr"


def test_paths_in_the_file_are_relative_to_it(config):
    config.write_text('plugins = ["a.py"]\nexamples = "b.txt"\ndomain = "c.toml"')
    settings = Settings.load()
    paths = [*settings.plugins, *settings.examples, settings.domain]
    assert paths == [str(config.parent / name) for name in ("a.py", "b.txt", "c.toml")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min_confidense = 1", "no setting 'min_confidense' in .*visprog.toml. Did you mean min_confidence"),
        ("min_confidence = 90", "must be a number from 0 to 1, not 90"),
        ("min_confidence = nan", "must be a number"),
        (f"llm_timeout = {'9' * 400}", "must be a number"),
        ('device = "gpu"', "one of auto, cpu, cuda, mps"),
        ("llm = 3", "must be text"),
        ('models = "x"', "must be a table"),
        ('effort = "max"', "one of fast, normal, thorough"),
        ("llm = gpt", "not valid TOML"),
        ("format = 2", "reads up to 1"),
        ('format = "one"', "Write format = 1"),
    ],
)
def test_a_bad_setting_names_its_place_and_the_fix(config, text, message):
    config.write_text(text)
    with pytest.raises(InputError, match=message):
        Settings.load()


def test_a_bad_variable_says_where_it_came_from(monkeypatch):
    monkeypatch.setenv("VISPROG_CACHE", "maybe")
    with pytest.raises(InputError, match="cache in the environment"):
        Settings.load()


KEY, URL = {"OPENAI_API_KEY": "sk-test"}, {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}


@pytest.mark.parametrize(
    ("given", "variables", "remote", "model"),
    [
        ({}, KEY | URL, False, "HuggingFaceTB/SmolLM2-1.7B-Instruct"),
        ({"llm": "a/b"}, {}, False, "a/b"),
        ({"llm": "llama3:8b", "llm_url": "http://127.0.0.1:1/v1"}, {}, True, "llama3:8b"),
        ({"llm_url": "http://127.0.0.1:1/v1"}, {}, True, ""),
        ({"llm": "some-model"}, KEY, True, "some-model"),
        ({"llm": "openai"}, KEY, True, ""),
        ({"llm": "a/b"}, URL, True, "a/b"),
        ({"llm": "./folder"}, KEY, False, "./folder"),
        ({"llm": "a/b"}, KEY, False, "a/b"),
        ({"llm": "local:b"}, KEY, False, "b"),
        ({"profile": "gpu"}, KEY | URL, False, "Qwen/Qwen2.5-Coder-7B-Instruct"),
        ({"llm": "a/b", "llm_url": "http://127.0.0.1:1/v1"}, KEY, True, "a/b"),
    ],
)
def test_the_llm_is_local_unless_a_setting_says_otherwise(monkeypatch, given, variables, remote, model):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    choice = Engine(**given).models.choices["llm"]  # nothing loads
    assert (choice.backend.remote, choice.config.model) == (remote, model)


@pytest.mark.parametrize(
    ("spec", "model"), [("BLIP", "Salesforce/blip-vqa-base"), ("Blip:Mine/V2", "Mine/V2")]
)
def test_a_back_end_s_name_may_have_any_letter_case(spec, model):
    choice = Engine(models={"vqa": spec}).models.choices["vqa"]
    assert (choice.backend.name, choice.config.model) == ("blip", model)


def test_a_misspelt_role_is_refused_once_the_plug_ins_are_known():
    with pytest.raises(InputError, match="Did you mean detector"):
        Engine(models={"detecter": "x"})


def test_every_built_in_role_has_a_variable():
    assert set(ROLE_NAMES.split()) == {
        name for name, each in ROLES.items() if each.__module__.startswith("visprog.")
    }


def test_an_option_from_the_command_line_has_the_type_that_it_spells():
    assert [parse_option(text) for text in ("800", "0.5", "true", "a/b")] == [800, 0.5, True, "a/b"]


@pytest.mark.parametrize(
    ("spec", "given", "options"),
    [("mine", {}, {"size": 1}), ("mine", {"size": 2}, {"size": 2}), ("mine:other", {}, {})],
)
def test_an_effort_sets_options_of_the_default_model_unless_the_user_does(spec, given, options):
    mine = Backend("depth", "mine", print, model="usual", efforts={"fast": {"size": 1}})
    engine = Engine(modules=[mine], effort="fast", models={"depth": spec}, options={"depth": given})
    assert engine.models.choices["depth"].config.options == options
