"""Where a model runs, and in which number format."""

import contextlib
import json
import logging
import math
import os
import platform
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from visprog import BackendConfig, BackendError, require

from .hub import local_folder

log = logging.getLogger("visprog")

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def torch_device(config: BackendConfig) -> str:
    """One of cuda, mps and cpu. It imports torch only when the machine may have an accelerator."""
    if config.device == "cpu" or (config.device == "auto" and not may_have_accelerator()):
        return "cpu"
    if config.device == "auto" and not find_spec("torch"):
        _mention_gpu(config.cache_dir / "told-about-gpu")
        return "cpu"
    torch = require("torch", "torch", f"--device {config.device}")
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if config.device == "auto":
        return next((device for device in present if present[device]), "cpu")
    if not present.get(config.device.partition(":")[0]):
        raise BackendError(f"torch cannot use the device '{config.device}' here. Use --device auto or cpu.")
    return config.device


def _mention_gpu(told: Path) -> None:
    with contextlib.suppress(OSError):  # it was said before, or it would have to be said on every run
        told.parent.mkdir(parents=True, exist_ok=True)
        told.touch(exist_ok=False)
        log.warning(
            'This machine seems to have a GPU. To use it, run in the checkout: pip install ".[torch]"'
        )


def torch_dtype(config: BackendConfig) -> Any:
    """Half precision on an accelerator, unless the reference precision was asked for."""
    import torch

    device = torch_device(config)
    if config.precision == "fp32" or device == "cpu":
        return torch.float32
    if not _trained_in_bfloat16(config.model):
        return torch.float16
    # Such a model's activations can exceed float16's range, which turns every answer into NaN.
    return torch.bfloat16 if device == "mps" or torch.cuda.is_bf16_supported() else torch.float32


def thread_count() -> int:
    """The threads that a model may use. 0 leaves it to the library, which heeds none of these limits."""
    share = os.environ.get("OMP_NUM_THREADS", "")  # how torch, and batch workers, are told theirs
    if share.isdecimal():
        return int(share)
    cores = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    allowed = min([allowed, *_cpu_quotas()])
    return allowed if allowed < cores else 0


def _cpu_quotas() -> Iterator[int]:
    """The cores' worth of time that a container or service is allowed, under cgroups 2 and 1."""
    groups = [Path()]
    with contextlib.suppress(OSError, IndexError):
        own = Path(_MEMBERSHIP.read_text().split("0::/")[1].splitlines()[0])
        groups = [own, *own.parents]
    old = [_CGROUPS / "cpu" / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
    for files in (*([_CGROUPS / group / "cpu.max"] for group in groups), old):
        with contextlib.suppress(OSError, ValueError):  # no limit is "max" or -1
            quota, period = (int(number) for file in files for number in file.read_text().split())
            if quota > 0:
                yield math.ceil(quota / period)


def _trained_in_bfloat16(model: str) -> bool:
    try:
        settings = json.loads(((local_folder(model) or Path(model)) / "config.json").read_bytes())
    except (OSError, ValueError):
        return False
    parts = (settings, settings.get("text_config") or {})
    return any(part.get(name) == "bfloat16" for part in parts for name in ("dtype", "torch_dtype"))


def may_have_accelerator() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    if sys.platform == "win32":
        return Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32", "nvcuda.dll").exists()
    drivers = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd", "/dev/nvmap")  # NVIDIA, WSL, ROCm, Jetson
    return any(map(os.path.exists, drivers))
