"""Train the planner's adapter on the corpus. Run it again to resume.

python -m training.planner --out my-planner [--examples FILE] [--start ADAPTER] [--focus NAME ...] [--steps N]
visprog ask ... --model planner=my-planner
"""

import argparse
import json
import math
import time
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save
from tokenizers import Tokenizer

from visprog import Engine, atomic_path, write_atomic
from visprog_modules.backends.llm.trained import spaced
from visprog_modules.backends.loading.hub import fetch

from .composing import record
from .lessons import Course, Lesson
from .network import Network

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
RANK, FIRST_TRAINED_LAYER = 16, 8
STEPS, TOKENS_A_STEP = 2400, 380
RATE, WARM_UP, COOL_DOWN = 1e-3, 20, 0.6  # the rate is constant between them
_FURTHER_RATE = 6e-4
_END = "<|im_end|>"
_TEMPLATE = (
    "{% for message in messages %}"
    "{{ message.content | replace('find(\"', 'find(\" ') }}"
    "{{ '\\n' if message.role == 'user' else '<|im_end|>' }}"
    "{% endfor %}"
)
_COMMON_TOKENS = 6000  # the rivals in the loss, with the lessons' own; all 49,152 would cost a tenth more
_SAVE_EVERY = 20


class Encoded(NamedTuple):
    lesson: Lesson
    tokens: list[int]
    turns: list[int]  # for each token the turn whose reply it is in, or -1 if it is not learnt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="a folder for the adapter and its checkpoint")
    parser.add_argument("--examples", action="append", default=[], help="a file of your own examples")
    parser.add_argument("--base", default=BASE, help="a Llama-architecture model with tied embeddings")
    parser.add_argument("--start", type=Path, help="an adapter to train further, such as prompts/adapter")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--minutes", type=float, default=math.inf, help="finish by then, in fewer steps")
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
    train(Course(own, given.focus), given)


def train(course: Course, given: argparse.Namespace) -> None:
    base, out, start = given.base, given.out, given.start
    folder, checkpoint = fetch(base), out / "checkpoint.pt"
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    network = Network(folder, RANK, FIRST_TRAINED_LAYER, given.dtype)
    if start:
        network.load_adapter(load_file(start / "adapter_model.safetensors"))
    rate = _FURTHER_RATE if start else RATE
    optimizer = torch.optim.AdamW(
        network.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True
    )
    step, progress = 0, 0.0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
        step, progress = state["step"], state["progress"]
    out.mkdir(parents=True, exist_ok=True)
    # Further training, and a resumed run, take other seeds, so as not to meet the same variations again.
    lessons = (encode(lesson, tokenizer) for lesson in course.lessons(step + (10_000 if start else 0)))
    resumed_at, started = progress, time.monotonic()
    losses: list[float] = []
    while progress < 1:
        batch = [next(lessons)]
        while sum(len(each.tokens) for each in batch) < TOKENS_A_STEP:
            batch.append(next(lessons))
        losses += _learn(network, batch)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        step += 1
        optimizer.param_groups[0]["lr"] = rate * min(step / WARM_UP, 1, (1 - progress) / COOL_DOWN)
        optimizer.step()
        optimizer.zero_grad()
        time_spent = (time.monotonic() - started) / 60 / given.minutes
        progress = max(step / given.steps, resumed_at + (1 - resumed_at) * time_spent)
        if step % _SAVE_EVERY == 0 or progress >= 1:
            with atomic_path(checkpoint) as path:
                state = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
                torch.save(state | {"step": step, "progress": progress}, path)
            _export(network, base, out)
            likely = sum(loss < math.log(2) for loss in losses) / len(losses)
            print(
                f"step {step}, {progress:.0%} done: {likely:.0%} of programs were likelier than not",
                flush=True,
            )
            losses = []


def encode(lesson: Lesson, tokenizer: Tokenizer) -> Encoded:
    """As _TEMPLATE renders it."""
    pieces = [(lesson.heading + _END, -1)]
    for n, (request, reply) in enumerate(lesson.turns):
        pieces += [(request + "\n", -1), (reply + _END, -1 if n == lesson.wrong else n)]
    encoded = [(tokenizer.encode(spaced(text), add_special_tokens=False).ids, turn) for text, turn in pieces]
    return Encoded(lesson, [t for ids, _ in encoded for t in ids], [n for ids, n in encoded for _ in ids])


def _learn(network: Network, batch: list[Encoded]) -> list[float]:
    """Adds the batch's gradient, and gives the loss of each program in it."""
    tokens = torch.tensor([token for each in batch for token in each.tokens])
    turns = torch.tensor([turn for each in batch for turn in each.turns])
    owners = torch.tensor([n for n, each in enumerate(batch) for _ in each.tokens])
    learnt = (turns >= 0).nonzero()[:, 0]
    rivals = torch.cat(
        [torch.arange(_COMMON_TOKENS), tokens, torch.randint(len(network.embeddings), (2000,))]
    )
    rivals = rivals.unique()
    logits = network([each.tokens for each in batch], learnt - 1) @ network.embeddings[rivals].T
    losses = F.cross_entropy(logits, torch.searchsorted(rivals, tokens[learnt]), reduction="none")
    turns, owners = turns[learnt], owners[learnt]
    losses.mean().backward()
    of_programs = []
    for n, each in enumerate(batch):
        for turn in set(each.turns) - {-1}:
            of_programs.append(losses.detach()[(owners == n) & (turns == turn)].sum().item())
            record(each.lesson.patterns.get(turn, ()), of_programs[-1])
    return of_programs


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
    write_atomic(out / "chat_template.jinja", _TEMPLATE)


if __name__ == "__main__":
    main()
