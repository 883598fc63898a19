"""Set visprog up in .venv, if it is not yet, and run it. Needs only Python and pip.

python bootstrap.py ask "How many cups are there?" examples/photos/coffee.jpg    any visprog command
python bootstrap.py test [PYTEST ARGUMENTS]                                      the tests
python bootstrap.py install [EXTRA ...]                                          set up, with extras

torch and transformers are several gigabytes that the default models do not use on a CPU. They are installed
when there is a GPU, when an extra needs them, or when a command, a plug-in or your own code imports them.
"""

from __future__ import annotations  # so that an old Python gets as far as being told that it is old

import hashlib
import importlib.util
import json
import os
import re
import subprocess
import sys
import sysconfig
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
STAMP = VENV / "bootstrap.json"  # written last, so an interrupted set-up is done again
OLDEST_PYTHON = (3, 11)
HEAVY = ("timm", "torch", "torchvision", "transformers")
HEAVY_EXTRAS = {"dev", "inpaint", "sam", "test", "yolo"}
IMPORT_MACHINERY = ("importlib", "importlib._bootstrap", "_frozen_importlib")
HAS_GPU = "from visprog_modules.backends.loading.devices import may_have_accelerator as gpu; exit(not gpu())"


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        wanted = ".".join(map(str, OLDEST_PYTHON))
        sys.exit(f"visprog needs Python {wanted} or newer, and this is {sys.version.split()[0]}.")
    if arguments[:1] in ([], ["-h"], ["--help"]):
        print(__doc__)
        return 0
    command, rest = arguments[0], arguments[1:]
    if command == "install":
        install(set(rest))
        return 0
    if command == "test":
        install({"test"})
        os.chdir(ROOT)
        return hand_over("pytest", *rest)
    install(set())
    return hand_over("visprog", *arguments)


def install(extras: set[str], heavy: bool = False) -> None:
    """Install the checkout, unless this pyproject.toml is already installed with these extras."""
    import tomllib

    text = (ROOT / "pyproject.toml").read_bytes()
    project = tomllib.loads(text.decode())["project"]
    offered = project["optional-dependencies"]
    if unknown := extras - offered.keys():
        sys.exit(f"There is no extra '{min(unknown)}'. Choose from: {', '.join(sorted(offered))}.")
    digest = hashlib.sha256(bytes(ROOT) + text).hexdigest()  # a moved checkout needs installing again
    try:
        done = json.loads(STAMP.read_text()) if PYTHON.exists() else {}
    except (OSError, ValueError):
        done = {}
    had_heavy = bool(done) and done.get("heavy", True)
    if done.get("digest") == digest and extras <= set(done["extras"]) and (had_heavy or not heavy):
        return
    wanted = sorted(extras | (offered.keys() & done.get("extras", ())))
    heavy = heavy or had_heavy or bool(HEAVY_EXTRAS.intersection(wanted))
    make_environment()
    if not heavy:
        print(f"Installing visprog in {VENV} (about 1 GB).", file=sys.stderr)
        needed = project["dependencies"] + [each for extra in wanted for each in offered[extra]]
        pip("install", "--no-warn-conflicts", *light(needed))
        pip("install", "--no-deps", "--editable", ".")
        heavy = succeeds("-c", HAS_GPU)
    if heavy:
        print(f"Installing visprog with torch in {VENV} (up to 7 GB, with CUDA).", file=sys.stderr)
        pip("install", "--editable", f".[{','.join(wanted)}]" if wanted else ".")
    if succeeds("-m", "pip", "show", "opencv-python"):
        # An extra brought it. It overwrites the files of the headless build, and needs a desktop's libraries.
        pip("uninstall", "--yes", "opencv-python")
        pip("install", "--force-reinstall", "--no-deps", "opencv-python-headless")
    hook = Path(sysconfig.get_path("purelib", "venv", {"base": str(VENV)}), "visprog-bootstrap.pth")
    if heavy:
        hook.unlink(missing_ok=True)
    else:  # every Python of the environment runs this line as it starts
        script = ascii(str(ROOT / "bootstrap.py"))
        hook.write_text(f"import runpy, sys; sys.meta_path.append(runpy.run_path({script})['OnDemand']())\n")
    STAMP.write_text(json.dumps({"digest": digest, "extras": wanted, "heavy": heavy}))


def light(requirements: list[str]) -> list[str]:
    return [each for each in requirements if re.split(r"[^\w.-]", each)[0] not in HEAVY]


class OnDemand:
    """The last of Python's module finders: it installs the heavy libraries when one of them is imported."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in HEAVY:
            return None
        # Asking whether it is there is no need of it, and libraries import it only to see whether they can.
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") in IMPORT_MACHINERY:
            frame = frame.f_back
        if (
            frame.f_globals.get("__name__") == "importlib.util"
            or VENV in Path(frame.f_code.co_filename).parents
        ):
            return None
        from filelock import FileLock

        print(f"This needs {name}, which is installed once.", file=sys.stderr)
        with FileLock(VENV / "bootstrap.lock"):  # the workers of a batch all ask at once
            try:
                install(set(), heavy=True)
            except SystemExit as failure:
                raise ImportError(failure.code) from None
        importlib.invalidate_caches()
        return PathFinder.find_spec(name)


def make_environment() -> None:
    if succeeds("-m", "pip", "--version"):
        return
    if importlib.util.find_spec("ensurepip"):
        step(sys.executable, "-m", "venv", str(VENV))
    else:  # Debian ships it apart from Python
        step(sys.executable, "-m", "venv", "--without-pip", str(VENV))
        step(sys.executable, "-m", "pip", "--python", str(PYTHON), "install", "pip")


def pip(*arguments: str) -> None:
    step(str(PYTHON), "-m", "pip", "--disable-pip-version-check", *arguments)


def step(*command: str) -> None:
    """Run a part of the set-up. Standard output is kept for the answer."""
    if subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=2).returncode:
        sys.exit(f"The set-up failed at: {' '.join(command)}\nMend the cause above, and run this again.")


def succeeds(*arguments: str) -> bool:
    return PYTHON.exists() and not subprocess.run([PYTHON, *arguments], capture_output=True).returncode


def hand_over(module: str, *arguments: str) -> int:
    os.environ["PATH"] = os.pathsep.join([str(PYTHON.parent), os.environ.get("PATH", os.defpath)])
    command = [str(PYTHON), "-P", "-m", module, *arguments]  # -P: files in this folder shadow no package
    if os.name == "nt":  # its exec returns to the shell before the new program has ended
        return subprocess.run(command).returncode
    os.execv(PYTHON, command)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
