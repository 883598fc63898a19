"""What the product's speed is compared with: the same models, used the obvious way in fp32."""

import time
import uuid
from collections.abc import Sequence
from typing import Any

import PIL.Image
import torch
from transformers import AutoModelForCausalLM, AutoProcessor, AutoTokenizer, BlipForQuestionAnswering

from visprog import Engine, Image, ProgramError


class Direct:
    """One VQA call on the whole question."""

    def __init__(self, model: str) -> None:
        self.processor = AutoProcessor.from_pretrained(model)
        self.model = BlipForQuestionAnswering.from_pretrained(model, dtype=torch.float32)

    def seconds(self, question: str, path: str) -> float:
        started = time.perf_counter()
        inputs = self.processor(PIL.Image.open(path).convert("RGB"), question, return_tensors="pt")
        with torch.inference_mode():
            self.model.generate(**inputs, max_new_tokens=10)
        return time.perf_counter() - started


class Plain:
    """`generate` over the full prompt, every step encoding its image again, and SAM at 1024 px."""

    def __init__(self) -> None:
        self.engine = Engine(precision="fp32", cache=False, options={"segmenter": {"size": 1024}})
        name = self.engine.models.choices["llm"].config.model
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        remembered = self.engine.models.call

        def forgetful(role: str, method: str, *args: Any, **kwargs: Any) -> Any:
            return remembered(role, method, *map(_unseen, args), **kwargs)

        self.engine.models.call = forgetful  # type: ignore[method-assign]

    def seconds(self, question: str, path: str) -> dict[str, float]:
        """For planning, and for the whole answer."""
        started = time.perf_counter()
        fallback = self.engine.plan(question, method="direct").program
        messages = self.engine.planner.prompt(question).messages()
        inputs = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        with torch.inference_mode():
            tokens = self.model.generate(**inputs, max_new_tokens=100, do_sample=False)
        text = self.tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        planning = time.perf_counter() - started
        try:
            result = self.engine.run(text, path)
        except ProgramError:
            result = self.engine.run(fallback.source, path)
        return {"plan": planning, "total": planning + result.trace.seconds["run"]}


def _unseen(value: Any) -> Any:
    """The same argument, with each image under a new name so that no cache knows it."""
    if isinstance(value, Image):
        copy = Image(value.array)
        vars(copy)["digest"] = uuid.uuid4().hex
        return copy
    if isinstance(value, Sequence) and not isinstance(value, str):
        items = map(_unseen, value)
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return value
