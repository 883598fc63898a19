"""What the first release did to write the fixture, and what the tests have this one do."""

import json
from functools import partial
from pathlib import Path

import command_line

import scripted
from scripted import TABLE, picture, picture_file, scripted_engine
from visprog import Box, Scene, SceneObject

FIXTURE = Path(__file__).parents[1] / "fixtures" / "release"
STREET = [("person", (10, 30, 30, 100)), ("dog", (45, 80, 75, 110)), ("bus", (100, 10, 190, 70))]
STREET += [("person", (80, 40, 95, 75)), ("lantern", (35, 5, 55, 25))]
SHELF = Scene(
    (
        SceneObject(Box(10, 20, 50, 60), "cup", {"color": "red", "material": "metal"}),
        SceneObject(Box(70, 20, 100, 50), "cup", {"color": "green", "material": "glass"}),
        SceneObject(Box(130, 70, 180, 90), "spoon", {"color": "red", "material": "metal"}),
    ),
    ((0, "left of", 2),),
)
PICTURES = {"table": [TABLE], "street": [STREET], "both": [TABLE, STREET], "shelf": [TABLE]}
CUPS = (1, 2, 3, 4)  # in each photo of the jobs


def answer(on, program):
    result = scripted_engine("Cup, spoon").run(
        program, *map(picture, PICTURES[on]), scene=SHELF if on == "shelf" else None
    )
    return {"status": result.trace.status, "answer": result.answer}


def scripted_settings():
    variables = {f"VISPROG_{role}": "scripted" for role in ("LLM", "DETECTOR", "SEGMENTER", "MATCHER", "VQA")}
    return variables | {"VISPROG_PLUGINS": str(Path(scripted.__file__).with_name("scripted_plugin.py"))}


def write_inputs(folder):
    (folder / "photos").mkdir()
    with (folder / "questions.jsonl").open("w") as questions:
        for cups in CUPS:
            name = f"photos/{cups}.png"
            picture_file(folder / name, [("cup", (40 * n + 5, 20, 40 * n + 35, 60)) for n in range(cups)])
            item = {"id": str(cups), "question": "How many cups?", "image": name, "answer": str(cups)}
            print(json.dumps(item), file=questions)


def jobs(folder):
    """The first release took max_tokens for a secret, so its folders do not hold that option."""
    batch = ["batch", "How many cups?", folder / "photos", "--batch-size", 1, "--out", folder / "batch"]
    evaluation = ["eval", "jsonl", folder / "questions.jsonl", "--out", folder / "eval"]
    return {
        "batch": partial(command_line.visprog, *batch, "--set", "vqa.max_tokens=9"),
        "eval": partial(command_line.visprog, *evaluation),
    }
