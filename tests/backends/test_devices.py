import sys

import pytest

from visprog import BackendConfig, BackendError
from visprog_modules.backends.loading import devices, pretrained


@pytest.mark.parametrize(
    ("asked", "cuda", "mps", "device"),
    [
        ("auto", True, True, "cuda"),
        ("auto", False, True, "mps"),
        ("auto", False, False, "cpu"),
        ("cpu", True, True, "cpu"),
        ("cuda", False, True, None),
    ],
)
def test_the_device_is_the_best_present_or_the_one_asked_for(monkeypatch, tmp_path, asked, cuda, mps, device):
    pytest.importorskip("torch")
    monkeypatch.setattr(devices, "may_have_accelerator", lambda: True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: cuda)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: mps)
    config = BackendConfig("", tmp_path, asked)
    if device is None:
        with pytest.raises(BackendError, match="cannot use the device 'cuda'"):
            devices.torch_device(config)
    else:
        assert devices.torch_device(config) == device
        assert devices.torch_dtype(config).itemsize == (4 if device == "cpu" else 2)


@pytest.mark.parametrize(
    ("settings", "supported", "dtype"),
    [
        ('{"dtype": "float32"}', True, "float16"),
        ('{"torch_dtype": "bfloat16"}', True, "bfloat16"),
        ('{"text_config": {"dtype": "bfloat16"}}', False, "float32"),
    ],
)
def test_a_bfloat16_model_is_never_narrowed_to_float16(monkeypatch, tmp_path, settings, supported, dtype):
    pytest.importorskip("torch")
    (tmp_path / "config.json").write_text(settings)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda: supported)
    assert str(devices.torch_dtype(BackendConfig(str(tmp_path), tmp_path, "cuda"))) == f"torch.{dtype}"


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 0),
        ({"cpu.max": "max 100000"}, 0),
        ({"cpu.max": "150000 100000"}, 2),
        ({"own": "0::/a/b", "a/b/cpu.max": "max 100000", "a/cpu.max": "300000 100000"}, 3),
        ({"own": "0::/\n", "cpu.max": "50000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 0),
    ],
)
def test_threads_heed_a_containers_quota(monkeypatch, tmp_path, files, threads):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(devices, "_CGROUPS", tmp_path)
    monkeypatch.setattr(devices, "_MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert devices.thread_count() == threads


def test_without_torch_a_gpu_is_mentioned_once_and_other_models_get_the_command(
    monkeypatch, tmp_path, caplog
):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(devices, "may_have_accelerator", lambda: True)
    config = BackendConfig("a/b", tmp_path)
    assert devices.torch_device(config) == devices.torch_device(config) == "cpu"
    assert caplog.text.count('pip install ".[torch]"') == 1
    with pytest.raises(BackendError, match=r'The model a/b needs .*pip install "\.\[torch\]"'):
        pretrained.load_model(config, "AutoModel", "a test")
    with pytest.raises(BackendError, match="--device cuda needs the 'torch' extra"):
        devices.torch_device(BackendConfig("a/b", tmp_path, "cuda"))
