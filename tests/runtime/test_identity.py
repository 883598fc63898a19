"""What makes a stored result, or a half-finished job, no longer the same one."""

import importlib
import json
import sys

import pytest

from scripted import ScriptedDetector, picture
from visprog import Backend, Engine, ModelStore, Settings
from visprog.batch import describe_engine
from visprog.batch.store.spec import first_difference
from visprog.registry import Registry
from visprog.runtime import model_records
from visprog.runtime.caching.identity import Setup

pytestmark = pytest.mark.usefixtures("scripted_environment")

SLOW = """import time, visprog
@visprog.module
def slow() -> int:
    time.sleep(0.03)  # a quick step is not stored
    return 1
"""
DOMAIN = 'name = "shelf"\n'


def stored_job(engine):
    return json.loads(json.dumps(describe_engine(engine)))


@pytest.mark.parametrize(
    "edit",
    [
        'background = ["wall"]',
        'captions = ["a {}."]',
        'examples = """Question: Cups?\nProgram: find("cup")"""',
        "perception.horizon = 0.2",
    ],
)
def test_any_edit_of_a_domain_stops_a_resume_and_drops_steps(tmp_path, edit):
    file, engines = tmp_path / "shelf.toml", []
    for text in (DOMAIN, DOMAIN + "# a comment", DOMAIN + edit):
        file.write_text(text)
        engines.append(Engine(domain=file))
    assert [first_difference(stored_job(engines[0]), stored_job(e)) for e in engines[1:]] == [
        None,
        "domain file",
    ]
    assert [engine.models.step_key == engines[0].models.step_key for engine in engines[1:]] == [True, False]


@pytest.mark.parametrize(
    ("change", "job", "step"),
    [
        ({"effort": "thorough"}, "effort", False),
        ({"options": {"vqa": {"max_tokens": 9}}}, "vqa model", False),
        ({"options": {"llm": {"thinking_tokens": 9}}}, "llm model", False),
        ({"models": {"depth": "transformers"}}, "depth model", False),
        ({"min_confidence": 0.5}, "minimum confidence", True),
        ({"device": "cpu"}, None, False),
        ({"llm_timeout": 5, "step_timeout": 5, "cache": False}, None, True),
    ],
)
def test_a_setting_counts_where_it_matters(change, job, step):
    before, after = Engine(), Engine(**change)
    assert first_difference(stored_job(before), stored_job(after)) == job
    assert (before.models.step_key == after.models.step_key) == step


def test_concepts_count_as_they_were_when_they_were_read(tmp_path):
    file, setups = tmp_path / "taught", []
    for content in ("one", "two"):
        file.write_text(content)
        setups.append(Setup(Settings.load(concepts=file), Registry.load(), None, {}, {}))
    for kind in ("step", "job"):
        assert setups[0].depends_on(kind) != setups[1].depends_on(kind)


@pytest.mark.parametrize("package", [False, True])
def test_a_plug_in_that_is_edited_once_imported_does_not_answer_for_its_new_source(
    tmp_path, monkeypatch, package
):
    file = tmp_path / ("edited/__init__.py" if package else "edited.py")
    file.parent.mkdir(exist_ok=True)
    file.write_text(SLOW)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    old = importlib.import_module("edited").slow
    file.write_text(SLOW.replace("return 1", "return 2"))
    before = Engine(modules=[old])
    assert before.run("slow()", picture()).answer == "1"
    after = Engine(modules=[importlib.reload(sys.modules["edited"]).slow])
    del sys.modules["edited"]
    assert after.run("slow()", picture()).answer == "2"
    assert first_difference(stored_job(before), stored_job(after)) == "plug-in source"


def detects(model="", **details):
    """Whether a new engine had to run its detector, and its job's description."""
    mine = Backend("detector", "mine", lambda _: ScriptedDetector(), model=model, **details)
    engine = Engine(modules=[mine], models={"detector": "mine"})
    assert engine.run('count(find("cup"))', picture()).answer == "2"
    return "detector" in engine.models.loaded, stored_job(engine)


@pytest.mark.parametrize("own_file", [False, True])
def test_a_retrained_model_or_adapter_is_another_model(tmp_path, monkeypatch, own_file):
    weights = tmp_path / "model" / "part" / "weights.bin"
    weights.parent.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    runs = []
    for content in ("old", "old", "new"):
        weights.write_text(content)
        runs.append(detects(files=[weights]) if own_file else detects("~/model"))
    assert [ran for ran, _ in runs] == [True, False, True]
    assert [first_difference(runs[0][1], job) for _, job in runs[1:]] == [None, "detector revision"]


def test_results_belong_to_a_revision_and_none_are_kept_before_it_is_known():
    revisions = [None, None, "a", "a", "b"]
    runs = [detects("a/b", store=ModelStore(len, len, lambda _, each=each: each)) for each in revisions]
    assert [ran for ran, _ in runs] == [True, True, True, False, True]
    assert first_difference(runs[0][1], runs[2][1]) is None
    assert first_difference(runs[2][1], runs[4][1]) == "detector revision"


def test_another_version_of_visprog_has_other_steps_and_the_same_jobs():
    before, after = Engine(), Engine()
    after.models.setup.code = "newer"
    assert before.models.step_key != after.models.step_key and stored_job(before) == stored_job(after)


def test_only_secrets_are_left_out_of_what_is_written():
    secret = dict.fromkeys(
        ["api_key", "apikey", "token", "hf_token", "password", "auth_header", "proxy_url"], "s3"
    )
    plain = dict.fromkeys(["max_tokens", "thinking_tokens", "tokenizer", "keypoints"], "7")
    engine = Engine(options={"vqa": secret | plain})
    assert model_records(engine.models, ["vqa"])["vqa"].options == plain
    assert "s3" not in json.dumps(stored_job(engine))


@pytest.mark.parametrize(
    ("given", "role"),
    [
        ({}, "planner"),
        ({"llm": "local"}, "planner"),
        ({"llm": "a/b"}, "llm"),
        ({"profile": "gpu"}, "llm"),
        ({"llm_url": "http://127.0.0.1:1/v1"}, "llm"),
        ({"llm": "a/b", "models": {"planner": "mine"}}, "planner"),
    ],
)
def test_the_trained_planner_plans_unless_a_language_model_was_chosen(monkeypatch, given, role):
    monkeypatch.delenv("VISPROG_LLM")
    assert (
        Engine(modules=[Backend("planner", "mine", print, default=True)], **given).models.planning_role
        == role
    )
