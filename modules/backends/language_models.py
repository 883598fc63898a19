"""The back ends that read and write text."""

from importlib.resources import files
from pathlib import Path

from visprog import Backend

from .lazy import HUB, lazy

ADAPTER = Path(str(files("visprog_prompts"))) / "adapter"

trained_planner = Backend(
    "planner",
    "trained",
    lazy("llm.trained:TrainedPlanner"),
    model="HuggingFaceTB/SmolLM2-135M-Instruct",
    default=True,
    licence="Apache-2.0",
    store=HUB,
    files=tuple(sorted(ADAPTER.iterdir())),
)

local_llm = Backend(
    "llm",
    "local",
    lazy("llm.local:load"),
    model="HuggingFaceTB/SmolLM2-1.7B-Instruct",
    default=True,
    licence="Apache-2.0",
    store=HUB,
    profiles={"gpu": "Qwen/Qwen2.5-Coder-7B-Instruct"},
)

# It has no one default model: OpenAI gets the adapter's choice, and any other server is asked for its own.
openai_llm = Backend("llm", "openai", lazy("openai.llm:EndpointLLM"), remote=True, version=2)

transformers_entailment = Backend(
    "entailment",
    "transformers",
    lazy("llm.entailment:TransformersEntailment"),
    model="facebook/bart-large-mnli",
    default=True,
    licence="MIT",
    store=HUB,
    profiles={"gpu": "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"},
)
