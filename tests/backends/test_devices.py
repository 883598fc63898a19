import pytest

from visprog import BackendConfig, BackendError
from visprog_modules.backends.loading import devices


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
    monkeypatch.setattr(devices, "_may_have_accelerator", lambda: True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: cuda)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: mps)
    config = BackendConfig("", tmp_path, asked)
    if device is None:
        with pytest.raises(BackendError, match="cannot use the device 'cuda'"):
            devices.torch_device(config)
    else:
        assert devices.torch_device(config) == device
        assert devices.torch_dtype(config).itemsize == (4 if device == "cpu" else 2)
