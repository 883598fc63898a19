"""A plug-in whose module `mishap` lets its image through, unless MISHAP says what happens at one of them.

MISHAP is an action and a file's name, such as "kill 3.png". It happens once, and leaves the file .happened;
with ALWAYS set, it happens every time. The name * stands for every image.
With WORKERS set, no image passes until that many processes have come.
"""

import ctypes
import os
import resource
import signal
import sys
import time
from pathlib import Path

from visprog import Backend, Image, module
from visprog.errors import require


def _interrupt():
    signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # a shell's background job starts with it ignored
    os.kill(os.getpid(), signal.SIGINT)


def _wait():
    print("\nwaiting", flush=True, file=sys.stderr)
    while True:  # signal.pause() would miss a signal that came just before it
        time.sleep(0.05)


def _crash():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.abort()


ACTIONS = {
    "crash": _crash,
    "hang": lambda: ctypes.PyDLL(None).sleep(3600),  # native code that keeps Python's lock
    "extra": lambda: require("no_such_package", "ocr", "Reading text"),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "interrupt": _interrupt,
    "wait": _wait,
    "print": lambda: print("chatter"),
    "raise": lambda: 1 / 0,
}

broken = Backend("detector", "broken", lambda config: 1 / 0, model="broken")


@module(cache=False)
def mishap(image: Image) -> Image:
    action, _, name = os.environ.get("MISHAP", "").partition(" ")
    happened = Path(os.environ["SCRIPTED_LOADS"]).with_name(".happened")
    _meet(happened.with_name(".workers"), int(os.environ.get("WORKERS", 1)))
    if name in (image.name, "*") and (os.environ.get("ALWAYS") or not happened.exists()):
        happened.touch()
        ACTIONS[action]()
    return image


def _meet(folder, workers):
    folder.mkdir(exist_ok=True)
    (folder / str(os.getpid())).touch()
    while len(os.listdir(folder)) < workers:
        time.sleep(0.05)
