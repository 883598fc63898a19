"""Entailment by any transformers model for natural-language inference."""

from collections.abc import Sequence

import numpy as np

from visprog import BackendConfig, BackendError

from ..loading.options import read_options
from ..loading.pretrained import array, load_model, load_processor, tensors
from ..onnx import Checkpoint
from ..onnx.bart import BartGraph

_PURPOSE = "an entailment model"
_LONGEST = 512  # tokens, for a tokenizer that states no limit of its own


class TransformersEntailment:
    def __init__(self, config: BackendConfig) -> None:
        read_options(config, "entailment")
        checkpoint = Checkpoint(config)
        labels = checkpoint.settings.get("id2label", {})
        entailed = [int(index) for index, label in labels.items() if label.lower().startswith("entail")]
        if not entailed:
            raise BackendError(f"{config.model} has no label 'entailment'. Choose a model trained for NLI.")
        self._entailed = entailed[0]
        self._logits = BartGraph(checkpoint) if BartGraph.suits(checkpoint) else _Classifier(config)

    def entail(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        return [self._support(premise, statement) for premise, statement in pairs]

    def _support(self, *pair: str) -> float:
        logits = self._logits(*(text.encode(errors="replace").decode() for text in pair))
        weights = np.exp(logits - logits.max())
        return float(weights[self._entailed] / weights.sum())


class _Classifier:
    """The model as transformers runs it."""

    def __init__(self, config: BackendConfig) -> None:
        self._model = load_model(config, "AutoModelForSequenceClassification", _PURPOSE)
        self._tokenizer = load_processor(config, "AutoTokenizer", _PURPOSE)
        stated = self._tokenizer.model_max_length
        self._longest = stated if stated < 1e9 else _LONGEST

    def __call__(self, premise: str, statement: str) -> np.ndarray:
        tokens = self._tokenizer(
            [premise], [statement], truncation=True, max_length=self._longest, return_tensors="pt"
        )
        return array(self._model(**tensors(tokens, self._model)).logits[0])
