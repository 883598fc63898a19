"""Use the installed wheel with the real models, as a new user would. Run it in an empty folder."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

PHOTO = Path(__file__).parents[1] / "examples/photos/coffee.jpg"
MOST_BYTES = 1.2e9


def visprog(*arguments: str | Path, program: str = "") -> Any:
    command = [Path(sys.executable).with_name("visprog"), *arguments, "--no-cache", "--json"]
    return json.loads(subprocess.check_output(command, input=program, text=True))


for package in ("visprog", "visprog_modules", "visprog_prompts"):
    spec = importlib.util.find_spec(package)
    assert spec and Path(str(spec.origin)).is_relative_to(sys.prefix), spec
assert not importlib.util.find_spec("torch") and not importlib.util.find_spec("transformers")
size = sum(file.lstat().st_size for file in Path(sys.prefix).rglob("*"))
assert size < MOST_BYTES, size

sign = Image.new("RGB", (480, 160), "white")
ImageDraw.Draw(sign).text((40, 30), "OPEN 24", "black", font_size=90)
sign.save("sign.png")
reading = visprog("run", "-", "sign.png", program="read(image)")
assert reading["answer"].upper().replace(" ", "") == "OPEN24", reading

result = visprog("ask", "How many cups are there?", PHOTO, "--report", "report.html")
assert (result["status"], result["answer"]) == ("ok", "1"), result
assert "find" in [step["module"] for step in result["steps"]], result
assert "How many cups are there?" in Path("report.html").read_text(encoding="utf-8")
assert visprog("run", "-", PHOTO, program='exists(find("saucer"))')["answer"] == "yes"  # not a class of COCO
print(f"The install takes {size / 1e9:.2f} GB. {result['explanation']}")
