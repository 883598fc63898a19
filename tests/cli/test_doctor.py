import email
from pathlib import Path

import pytest
from command_line import visprog

from visprog import DiskCache, Settings
from visprog.registry import ROLES
from visprog_modules.backends.loading.conversions import kept

PLUGIN = """
from pathlib import Path
from visprog import Backend, BackendError, ModelStore

def size(model):
    return Path(model).stat().st_size if Path(model).exists() else None

def fetch(model):
    if model == "refused":
        raise BackendError("Cannot download refused.")
    Path(model).write_bytes(bytes(3_000_000))

def convert(config):
    Path(config.model + ".converted").touch()

store = ModelStore(size, fetch, remove=lambda model: Path(model).unlink())
for role in ("planner", "features", "entailment", "depth", "faces", "inpainter", "ocr"):
    globals()[role] = Backend(role, "stored", convert, model=role + ".bin", licence="MIT", store=store)
needy = Backend("ocr", "needy", convert, extra="needy", package="not_installed_anywhere")
"""


@pytest.fixture
def doctor(desk, monkeypatch):
    """Runs the command with every role on a scripted or a stored back end."""
    desk.write("stored.py", PLUGIN)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").absolute()))
    for role in ("planner", "features", "entailment", "depth", "faces", "inpainter", "ocr"):
        monkeypatch.setenv(f"VISPROG_{role.upper()}", "stored")
    scripted = Path(__file__).parent.parent / "scripted_plugin.py"
    return lambda *flags: visprog("doctor", "--plugin", scripted, "--plugin", "stored.py", *flags)


def roles(ended):
    return {record["role"]: record for record in ended.json["roles"]}


def test_it_shows_every_role_and_loads_nothing(doctor, desk):
    ended = doctor("--device", "cpu")
    rows = {line.split()[0]: " ".join(line.split()) for line in ended.out.splitlines() if line}
    assert rows.keys() >= ROLES.keys()
    assert rows["depth"] == "depth stored depth.bin not downloaded MIT"
    assert "Device: cpu" in ended.out and "doctor --fetch" in ended.out and "No problems" in ended.out
    assert (ended.code, desk.loads) == (0, []) and not Path("depth.bin").exists()


def test_fetch_downloads_and_converts_and_goes_on_after_a_failure(doctor):
    ended = doctor("--fetch", "--json", "--model", "entailment=stored:refused")
    assert ended.code == 1 and ended.json["problems"] == ["entailment: Cannot download refused."]
    assert roles(ended)["depth"].items() >= {"downloaded": True, "bytes": 3_000_000}.items()
    assert Path("depth.bin.converted").exists()
    assert doctor("--fetch").code == 0


def test_another_model_is_not_given_the_licence_of_the_default(doctor):
    assert roles(doctor("--json", "--model", "depth=stored:other"))["depth"]["licence"] == "see the model"


def test_the_hub_is_asked_for_a_built_in_model_s_size(doctor):
    Path("folder").mkdir()
    Path("folder/model.safetensors").write_bytes(bytes(10))
    found = roles(doctor("--json", "--model", "vqa=blip:folder", "--model", "llm=local:nobody/nothing"))
    assert (found["vqa"]["bytes"], found["llm"]["state"]) == (10, "not downloaded")


def test_an_endpoint_is_shown_without_its_password(doctor):
    ended = doctor("--llm", "openai:m", "--llm-url", "http://me:secret@127.0.0.1:1/v1")
    assert "at 127.0.0.1:1" in ended.out and "secret" not in ended.out + ended.err


def test_problems_name_their_fix(doctor, desk, monkeypatch):
    monkeypatch.setenv("VISPROG_CACHE_DIR", "table.png/cache")
    ended = doctor("--json", "--model", "ocr=needy", "--plugin", desk.write("broken.py", "1 / 0"))
    broken, package, cache = ended.json["problems"]
    assert "ZeroDivisionError" in broken and 'pip install ".[needy]"' in package
    assert "VISPROG_CACHE_DIR" in cache


def test_a_missing_extra_has_its_install_command(doctor, monkeypatch):
    metadata = email.message_from_string(
        "Provides-Extra: here\nProvides-Extra: absent\nProvides-Extra: dev\n"
        'Requires-Dist: pytest; extra == "here"\nRequires-Dist: not-installed-anywhere; extra == "absent"\n'
    )
    monkeypatch.setattr("importlib.metadata.metadata", lambda name: metadata)
    assert doctor("--json").json["extras"] == [
        {"name": "absent", "installed": False, "install": 'pip install ".[absent]"'},
        {"name": "here", "installed": True, "install": None},
    ]


@pytest.mark.parametrize(
    ("names", "left"),
    [
        ([], "kv/ llm/old llm/old.unfinished results/ search/a depth.bin"),
        (["results", "indexes"], "llm/old llm/old.unfinished depth.bin"),
        (["kv/", "converted"], "results/ search/a depth.bin"),
        (["cache"], "depth.bin"),
        (["llm/old", "downloads"], "kv/ llm/old.unfinished results/ search/a"),
        (["results", "nonsense"], "kv/ llm/old llm/old.unfinished results/ search/a depth.bin"),
    ],
)
def test_what_is_stored_is_shown_and_cleared_and_the_users_files_stay(doctor, names, left):
    cache = Settings.load().cache_dir
    for part in ("results", "kv"):
        DiskCache(cache / part, 10**6).put("key", b"data")
    with kept(cache / "llm" / "old", "it", lambda folder: (folder / "graph").write_text("graph")):
        pass
    mine = [cache / "results/ab/notes.txt", cache / "llm/mine/manifest.json"]
    for file in (
        *mine,
        cache / "llm/old.unfinished/graph",
        cache / "search/a/index.sqlite",
        Path("depth.bin"),
    ):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("text")
    ended = doctor("--json", *(part for name in names for part in ("--clear", name)))
    assert ended.code == (2 if "nonsense" in names else 0)
    assert [each["name"] for each in doctor("--json").json["stored"]] == left.split()
    assert all(file.exists() for file in mine)
