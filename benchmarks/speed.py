"""Times the product beside what a user would run instead. Run it on a quiet machine.

    python benchmarks/speed.py DATA_DIR [--questions N]

DATA_DIR holds vsr/, vqa/ and daquar/. Each question has a photo of its own, and nothing is stored.
Each part runs in a process of its own, for its peak memory.
"""

import argparse
import itertools
import json
import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from visprog import Engine

Item = tuple[str, str]  # a question and its image
PHOTO = str(Path(__file__).parents[1] / "examples/photos/coffee.jpg")
WARM_UP = 'count(find("cup") | find("saucer")) + shows(image, "a cup") + ask(image, "How many cups?")'
VLM = "HuggingFaceTB/SmolVLM-500M-Instruct"


def sample(data: Path, count: int) -> list[Item]:
    """From the held-out half of each set in turn."""
    sets = []
    for name in ("vsr", "vqa", "daquar"):
        rows = map(json.loads, (data / name / "questions.jsonl").read_text().splitlines()[1::2])
        sets.append(
            [
                (q, image)
                for image, q in {str(data / name / r["images"][0]): r["question"] for r in rows}.items()
            ]
        )
    return list(itertools.chain.from_iterable(zip(*sets, strict=False)))[:count]


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def time_product(items: list[Item]) -> dict[str, Any]:
    engine = Engine(cache=False)
    engine.plan("How many saucers are there?")
    engine.run(WARM_UP, PHOTO)
    seconds = [engine.ask(*item).trace.seconds for item in items]
    unit = 1 if sys.platform == "darwin" else 1024
    return {
        "total": [each["total"] for each in seconds],
        "plan": [each["plan"] for each in seconds],
        "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9,
    }


def time_floor(items: list[Item]) -> list[float]:
    engine = Engine(cache=False, effort="fast")  # which asks no second model
    engine.ask("What is this?", PHOTO, method="direct")
    return [timed(engine.ask, *item, method="direct") for item in items]


def time_vlm(items: list[Item]) -> list[float]:
    """Plain transformers in fp32, with no tiles."""
    import torch
    from transformers import AutoModelForImageTextToText, AutoProcessor

    processor = AutoProcessor.from_pretrained(VLM, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(VLM, dtype=torch.float32)

    def answer(question: str, path: str) -> None:
        content = [{"type": "image"}, {"type": "text", "text": f"{question} Answer briefly."}]
        text = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        inputs = processor(text=text, images=[PIL.Image.open(path).convert("RGB")], return_tensors="pt")
        with torch.inference_mode():
            model.generate(**inputs, max_new_tokens=10, do_sample=False)

    answer("What is this?", PHOTO)
    return [timed(answer, *item) for item in items]


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--questions", type=int, default=30)
    parser.add_argument("--commands", type=int, default=5, help="questions that each start a process")
    options = parser.parse_args()
    items = sample(options.data, options.questions)
    vlm, product = float(np.median(apart(time_vlm, items))), apart(time_product, items)
    command = [sys.executable, "-m", "visprog", "ask", "--no-cache"]
    cold = [
        timed(subprocess.run, [*command, *item], capture_output=True) for item in items[: options.commands]
    ]
    cases = {
        "SmolVLM asked directly, median": vlm,
        "visprog's own VQA call alone, median": np.median(apart(time_floor, items)),
        "Whole answer, median": np.median(product["total"]),
        "Whole answer, 90th percentile": np.percentile(product["total"], 90),
        "Planning, median": np.median(product["plan"]),
        "A cold command, median": np.median(cold),
    }
    print("| Case | Seconds | Times SmolVLM |\n| --- | --- | --- |")
    for case, seconds in cases.items():
        print(f"| {case} | {seconds:.2f} | {seconds / vlm:.2f} |")
    print(f"\nPeak memory: {product['memory']:.1f} GB")


if __name__ == "__main__":
    main()
