"""The scripted back ends as a plug-in, for tests that go through settings, flags or another process.

The `scripted_environment` fixture selects them. The LLM's replies come from SCRIPTED_REPLIES (JSON), and each
back end that loads adds its role to the file that SCRIPTED_LOADS names.
"""

import json
import os
import sys
from pathlib import Path

from visprog import Backend

sys.path.append(str(Path(__file__).parent))
import scripted


def _declare(role, make):
    def load(config):
        with open(os.environ.get("SCRIPTED_LOADS", os.devnull), "a") as loads:
            loads.write(role + "\n")
        return make()

    return Backend(role, "scripted", load, model="scripted")


def _replies():
    return json.loads(os.environ.get("SCRIPTED_REPLIES", '["count(find(\\"cup\\"))"]'))


llm = _declare("llm", lambda: scripted.ScriptedLLM(*_replies()))
detector = _declare("detector", scripted.ScriptedDetector)
open_detector = _declare("open_detector", scripted.ScriptedOpenDetector)
faces = _declare("faces", scripted.NoFaces)
segmenter = _declare("segmenter", scripted.ScriptedSegmenter)
matcher = _declare("matcher", scripted.ScriptedMatcher)
vqa = _declare("vqa", scripted.ScriptedVQA)
vlm = _declare("vlm", scripted.ScriptedVQA)
