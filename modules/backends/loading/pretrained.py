"""Loading and calling transformers models."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from safetensors import SafetensorError

from visprog import BackendConfig, BackendError, require

from .devices import thread_count, torch_device, torch_dtype
from .hub import fetch, weights_variant


def load_model(config: BackendConfig, kind: str, purpose: str) -> Any:
    """The model as the transformers class `kind`, on its device and ready for inference."""
    with loading(config, purpose) as transformers:
        folder, device = fetch(config.model), torch_device(config)
        model, report = getattr(transformers, kind).from_pretrained(
            folder,
            dtype=torch_dtype(config),
            variant=weights_variant(folder),
            output_loading_info=True,
            trust_remote_code=False,
        )
        if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
            raise ValueError(f"it has no weights for {missing[0]}")
    return model.to(device).eval().requires_grad_(False)


def load_processor(config: BackendConfig, kind: str, purpose: str) -> Any:
    folder = fetch(config.model)
    with loading(config, purpose) as transformers:
        return getattr(transformers, kind).from_pretrained(folder, trust_remote_code=False)


def tensor(value: Any, model: Any) -> Any:
    """An array or tensor on the model's device, and in its precision if it holds floats."""
    import torch

    weights, value = next(model.parameters()), torch.as_tensor(value)
    return value.to(weights.device, weights.dtype if value.is_floating_point() else None)


def tensors(inputs: Mapping[str, Any], model: Any) -> dict[str, Any]:
    """A processor's output, ready for the model."""
    return {
        name: tensor(value, model) if hasattr(value, "shape") else value for name, value in inputs.items()
    }


def array(value: Any) -> np.ndarray:
    return value.detach().float().cpu().numpy()


@contextmanager
def loading(config: BackendConfig, purpose: str) -> Iterator[Any]:
    torch, transformers = (require(name, "torch", _use(config)) for name in ("torch", "transformers"))
    torch.set_num_threads(thread_count() or torch.get_num_threads())
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError, KeyError, ImportError, RuntimeError, SafetensorError) as error:
        reason = " ".join(str(error).split())[:200].rstrip(".")
        if "allocate memory" in reason:
            raise MemoryError(reason) from error
        raise BackendError(
            f"Cannot load {config.model} as {purpose}: {reason}. Choose another model, or download it again."
        ) from error


def _use(config: BackendConfig) -> str:
    return "--precision fp32" if config.precision == "fp32" else f"The model {config.model}"
