"""Train the planner's adapter on the corpus. Run it again to resume.

python -m training.planner --out my-planner [--examples FILE] [--start ADAPTER] [--focus NAME ...] [--steps N]
visprog ask ... --model planner=my-planner
"""

import argparse
import itertools
import json
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save
from tokenizers import Tokenizer

from visprog import Engine, atomic_path, write_atomic
from visprog.planner.prompts import prompts_folder
from visprog_modules.backends.loading.hub import fetch

from .lessons import Course, Lesson
from .network import Network

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
RANK, FIRST_TRAINED_LAYER = 16, 8
STEPS, LESSONS_A_STEP = 1600, 2
RATE, WARM_UP, COOL_DOWN = 1e-3, 20, 0.35  # the rate is constant between them, so a run can be lengthened
_FURTHER_RATE = 6e-4
_END = "<|im_end|>"
_COMMON_TOKENS = 6000  # the rivals in the loss, with the lessons' own; all 49,152 would cost a tenth more
_SAVE_EVERY = 20

Encoded = tuple[list[int], list[bool]]  # tokens, and which of them are learnt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="a folder for the adapter and its checkpoint")
    parser.add_argument("--examples", action="append", default=[], help="a file of your own examples")
    parser.add_argument("--base", default=BASE, help="a Llama-architecture model with tied embeddings")
    parser.add_argument("--start", type=Path, help="an adapter to train further, such as prompts/adapter")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--focus", nargs="+", default=[], help="the corpus's files that --start has not seen")
    parser.set_defaults(dtype=torch.float32)
    for flag, dtype, text in (
        ("--bf16", torch.bfloat16, "quicker on a CPU that has bf16 instructions"),
        ("--int8", torch.int8, "quicker on any other x86 CPU"),
    ):
        parser.add_argument(flag, dest="dtype", action="store_const", const=dtype, help=text)
    given = parser.parse_args()
    torch.set_num_threads(given.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    own = Engine(examples=given.examples).library.own if given.examples else []
    train(Course(own, given.focus), given.base, given.out, given.steps, given.start, given.dtype)


def train(course: Course, base: str, out: Path, steps: int, start: Path | None, dtype: torch.dtype) -> None:
    folder, checkpoint = fetch(base), out / "checkpoint.pt"
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    network = Network(folder, RANK, FIRST_TRAINED_LAYER, dtype)
    if start:
        network.load_adapter(load_file(start / "adapter_model.safetensors"))
    rate = _FURTHER_RATE if start else RATE
    optimizer = torch.optim.AdamW(
        network.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True
    )
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["step"]
    out.mkdir(parents=True, exist_ok=True)
    lessons = itertools.islice(_endless(course, 100 if start else 0), done * LESSONS_A_STEP, None)
    losses, tokens, started = [], 0, time.monotonic()
    for step in range(done + 1, steps + 1):
        batch = [encode(lesson, tokenizer) for lesson in itertools.islice(lessons, LESSONS_A_STEP)]
        loss = _loss(network, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.param_groups[0]["lr"] = rate * min(
            step / WARM_UP, 1, (steps + 1 - step) / steps / COOL_DOWN
        )
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        tokens += sum(len(sequence) for sequence, _ in batch)
        if step % _SAVE_EVERY == 0 or step == steps:
            with atomic_path(checkpoint) as path:
                state = {"network": network.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
                torch.save(state, path)
            _export(network, base, out)
            speed = tokens / (time.monotonic() - started)
            print(
                f"step {step} of {steps}: loss {sum(losses) / len(losses):.3f}, {speed:.0f} tokens/s",
                flush=True,
            )
            losses, tokens, started = [], 0, time.monotonic()


def encode(lesson: Lesson, tokenizer: Tokenizer) -> Encoded:
    """As prompts/adapter/chat_template.jinja renders it."""
    pieces = [(lesson.heading + _END, False)]
    for n, (request, program) in enumerate(lesson.turns):
        pieces += [(request + "\n", False), (program + _END, n != lesson.wrong)]
    encoded = [(tokenizer.encode(text, add_special_tokens=False).ids, learnt) for text, learnt in pieces]
    return [t for ids, _ in encoded for t in ids], [learnt for ids, learnt in encoded for _ in ids]


def _endless(course: Course, seed: int) -> Iterator[Lesson]:
    """Further training takes other seeds, so that it does not meet the same variations again."""
    return itertools.chain.from_iterable(map(course.epoch, itertools.count(seed)))


def _loss(network: Network, batch: list[Encoded]) -> torch.Tensor:
    tokens = torch.tensor([token for sequence, _ in batch for token in sequence])
    learnt = torch.tensor([flag for _, flags in batch for flag in flags]).nonzero()[:, 0]
    rivals = torch.cat(
        [torch.arange(_COMMON_TOKENS), tokens, torch.randint(len(network.embeddings), (2000,))]
    )
    rivals = rivals.unique()
    logits = network([sequence for sequence, _ in batch], learnt - 1) @ network.embeddings[rivals].T
    return F.cross_entropy(logits, torch.searchsorted(rivals, tokens[learnt]))


def _export(network: Network, base: str, out: Path) -> None:
    """A folder in PEFT's layout."""
    tensors = {name: tensor.clone() for name, tensor in network.adapter().items()}
    write_atomic(out / "adapter_model.safetensors", save(tensors))
    settings = {
        "peft_type": "LORA",
        "base_model_name_or_path": base,
        "r": RANK,
        "lora_alpha": RANK,
        "target_modules": sorted({name.split(".")[-3] for name in tensors}),
        "layers_to_transform": list(range(FIRST_TRAINED_LAYER, len(network.layers))),
    }
    write_atomic(out / "adapter_config.json", json.dumps(settings) + "\n")
    shutil.copy(prompts_folder() / "adapter" / "chat_template.jinja", out)


if __name__ == "__main__":
    main()
