"""Measure the questions about photos beside two models that are asked directly, and write the table.

python benchmarks/figures.py DATA OUT [SET ...] [--systems NAME ...] [--half tuning]

DATA holds the files that SETS names. Each run is one `visprog eval`, kept in OUT/HALF/SYSTEM/SET, so the
same command resumes. The table of all that has finished goes to OUT/HALF/figures.md. A baseline's finished
run is kept when visprog's code changes; any other run then stops the command, until you delete its folder.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from visprog import evaluation, write_atomic

SYSTEMS = {
    "visprog": [],
    "BLIP": ["--direct", "--model", "vqa=blip"],
    "SmolVLM": ["--direct", "--model", "vqa=transformers:HuggingFaceTB/SmolVLM-500M-Instruct"],
    "clues": ["--method", "clues"],
}
BASELINES = ("BLIP", "SmolVLM")
SOME_UNREADABLE = 3  # eval's exit code when it has finished, and counted such items as wrong


class Questions(NamedTuple):
    title: str
    authors: str
    file: str
    flags: tuple[str, ...] = ()  # for visprog alone
    systems: tuple[str, ...] = ("visprog", *BASELINES)


SETS = {
    "vsr": Questions("Spatial statements (VSR)", "People", "vsr/questions.jsonl"),
    "daquar": Questions("Rooms (DAQUAR)", "People", "daquar/questions.jsonl"),
    "checkup": Questions("Inspection (Checkup)", "People", "checkup/questions.jsonl"),
    "vqa": Questions("VQAv2, on which BLIP was trained", "People", "vqa/questions.jsonl", (), tuple(SYSTEMS)),
    "refcocos": Questions(
        '"Find" and a description, at an IoU of 0.5 (RefCOCOS)',
        "People",
        "refcocos/questions.jsonl",
        ("--question", "Find {}"),
        ("visprog",),  # the baselines give no box
    ),
    "clevr-humans": Questions("CLEVR-Humans", "People", "clevr/humans.jsonl", ("--domain", "clevr")),
    "receipts": Questions(
        "A receipt's total, date or company (SROIE)", "Templates", "receipts/questions.jsonl"
    ),
    "gqa": Questions("GQA", "A generator", "gqa/questions.jsonl"),
    "open": Questions("Existence, outside COCO's classes (GQA)", "A generator", "gqa/open_vocabulary.jsonl"),
    "coco": Questions("Counting, comparing and position in COCO photos", "Templates", "coco/questions.jsonl"),
    "pairs": Questions("Statements about two COCO photos", "Templates", "coco/pairs.jsonl"),
}


def measure(data: Path, out: Path, half: str, name: str, system: str) -> None:
    folder, questions = out / system / name, SETS[name]
    if system in BASELINES and summary_of(folder):
        return
    flags = [*SYSTEMS[system], *(questions.flags if system == "visprog" else ())]
    command = ["eval", "jsonl", str(data / questions.file), "--half", half, "--out", str(folder), *flags]
    print("\nvisprog", *command, file=sys.stderr)
    if (code := subprocess.call([sys.executable, "-m", "visprog", *command])) not in (0, SOME_UNREADABLE):
        sys.exit(code)


def summary_of(folder: Path) -> dict[str, Any] | None:
    """None until the run has finished."""
    file = folder / "summary.json"
    return json.loads(file.read_text(encoding="utf-8")) if file.exists() else None


def points(figure: dict[str, Any], sign: str = "") -> str:
    value, low, high = (f"{round(100 * figure[key]):{sign}}" for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def row(out: Path, name: str) -> list[str]:
    done = {system: summary for system in SYSTEMS if (summary := summary_of(out / system / name))}
    if not done:
        return []
    first = next(iter(done.values()))
    cells = [SETS[name].title, SETS[name].authors, str(first["items"]), points(first["commonest"])]
    cells += [points(done[each]["accuracy"]) if each in done else "" for each in ("visprog", *BASELINES)]
    rivals = {each: done[each]["accuracy"]["value"] for each in BASELINES if each in done}
    lead = calibration = ""
    if "visprog" in done and rivals:
        best = max(rivals, key=rivals.__getitem__)
        lead = points(evaluation.compare(out / "visprog" / name, out / best / name)["difference"], "+")
    if confidence := done.get("visprog", {}).get("confidence"):
        calibration = f"{confidence['calibration_error']:.2f}"
    return [*cells, lead, calibration]


def page(out: Path) -> str:
    heading = ["Questions", "Written by", "Items", "Commonest answer", "visprog", *BASELINES]
    heading += ["visprog less the better baseline", "Calibration error"]
    rows = [heading, ["---"] * len(heading), *filter(None, (row(out, name) for name in SETS))]
    text = "".join(f"| {' | '.join(cells)} |\n" for cells in rows)
    clues, direct = (summary_of(out / system / "vqa") for system in ("clues", "BLIP"))
    if clues and direct:
        kept = clues["accuracy"]["value"] / direct["accuracy"]["value"]
        text += (
            f"\nOn VQAv2, `--method clues` gets {points(clues['accuracy'])}, which is {kept:.0%} of "
            f"BLIP's score, with a calibration error of {clues['confidence']['calibration_error']:.2f}.\n"
        )
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"by default all: {', '.join(SETS)}")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--half", choices=("tuning", "held-out"), default="held-out")
    given = parser.parse_args()
    if unknown := set(given.sets) - SETS.keys():
        parser.error(f"there is no set {min(unknown)}; choose from {', '.join(SETS)}")
    out = given.out / given.half
    try:
        for system in given.systems:
            for name in (name for name in given.sets or SETS if system in SETS[name].systems):
                measure(given.data, out, given.half, name, system)
    finally:
        write_atomic(out / "figures.md", text := page(out))
        print(f"\n{text}")


if __name__ == "__main__":
    main()
