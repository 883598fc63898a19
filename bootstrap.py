"""Set visprog up in .venv, if it is not yet, and run it. Needs only Python and pip.

python bootstrap.py ask "How many cups are there?" examples/photos/coffee.jpg    any visprog command
python bootstrap.py test [PYTEST ARGUMENTS]                                      the tests
python bootstrap.py install [EXTRA ...]                                          set up, with extras

The default models need no torch. For a GPU, or for other checkpoints, install the extra `torch`.
"""

from __future__ import annotations  # so that an old Python gets as far as being told that it is old

import hashlib
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
STAMP = VENV / "bootstrap.json"  # written last, so an interrupted set-up is done again
OLDEST_PYTHON = (3, 11)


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
        install({"test", "torch"})  # the tests hold the default models to torch's results
        os.chdir(ROOT)
        return hand_over("pytest", *rest)
    install(set())
    return hand_over("visprog", *arguments)


def install(extras: set[str]) -> None:
    """Install the checkout, unless this pyproject.toml is already installed with these extras."""
    import tomllib

    text = (ROOT / "pyproject.toml").read_bytes()
    offered = tomllib.loads(text.decode())["project"]["optional-dependencies"]
    if unknown := extras - offered.keys():
        sys.exit(f"There is no extra '{min(unknown)}'. Choose from: {', '.join(sorted(offered))}.")
    digest = hashlib.sha256(bytes(ROOT) + text).hexdigest()  # a moved checkout needs installing again
    try:
        done = json.loads(STAMP.read_text()) if PYTHON.exists() else {}
    except (OSError, ValueError):
        done = {}
    if done.get("digest") == digest and extras <= set(done["extras"]):
        return
    wanted = sorted(extras | (offered.keys() & done.get("extras", ())))
    for hook in VENV.glob("**/site-packages/visprog-bootstrap.pth"):  # 0.2.0's, which now fails at start-up
        hook.unlink()
    make_environment()
    print(f"Installing visprog in {VENV}.", file=sys.stderr)
    pip("install", "--editable", f".[{','.join(wanted)}]" if wanted else ".")
    if succeeds("-m", "pip", "show", "opencv-python"):
        # An extra brought it. It overwrites the files of the headless build, and needs a desktop's libraries.
        pip("uninstall", "--yes", "opencv-python")
        pip("install", "--force-reinstall", "--no-deps", "opencv-python-headless")
    # pip compiles the packages that it installs, but not an editable one.
    succeeds("-m", "compileall", "-q", str(ROOT / "visprog"), str(ROOT / "modules"))
    STAMP.write_text(json.dumps({"digest": digest, "extras": wanted}))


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
