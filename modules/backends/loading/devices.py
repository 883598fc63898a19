"""Where a model runs, and in which number format."""

import os
import platform
import sys
from pathlib import Path
from typing import Any

from visprog import BackendConfig, BackendError


def torch_device(config: BackendConfig) -> str:
    """One of cuda, mps and cpu. It imports torch only when the machine may have an accelerator."""
    if config.device == "cpu" or (config.device == "auto" and not _may_have_accelerator()):
        return "cpu"
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if config.device == "auto":
        return next((device for device in present if present[device]), "cpu")
    if not present.get(config.device.partition(":")[0]):
        raise BackendError(f"torch cannot use the device '{config.device}' here. Use --device auto or cpu.")
    return config.device


def torch_dtype(config: BackendConfig) -> Any:
    """Half precision on an accelerator, unless the reference precision was asked for."""
    import torch

    return torch.float32 if config.precision == "fp32" or torch_device(config) == "cpu" else torch.float16


def _may_have_accelerator() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    if sys.platform == "win32":
        return Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32", "nvcuda.dll").exists()
    drivers = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd", "/dev/nvmap")  # NVIDIA, WSL, ROCm, Jetson
    return any(map(os.path.exists, drivers))
