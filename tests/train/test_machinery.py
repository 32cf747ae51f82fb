"""The optimiser, the precision, the threads and the device."""

import time

import pytest
import torch

from demur import InputError
from demur.train import _settling, _side_by_side
from demur.train._scorers.network.descent import _product_dtype
from demur.train._scorers.network.optimiser import Soap
from demur.train._settling import choose_devices
from demur.train.options import Options


def descend(rotation, n_steps=150):
    """Least squares with strongly correlated columns."""
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(200, 1, generator=generator) + 0.03 * torch.randn(200, 8, generator=generator)
    y = x @ torch.randn(8, 3, generator=generator)
    weight = torch.zeros(1, 8, 3, requires_grad=True)
    optimiser = Soap(weight, rate=0.1, decay=0, rotation=rotation)
    for step in range(n_steps):
        loss = (x @ weight - y).square().mean()
        optimiser.step(*torch.autograd.grad(loss, weight), 1 - step / n_steps)
    return loss.item()


def test_soap_copes_with_correlated_columns_far_better_than_adam():
    assert descend(torch.float32) < descend(None) / 20


def test_without_rotation_it_is_adamw():
    ours, theirs = (torch.ones(1, 2, 2, requires_grad=True) for _ in range(2))
    soap = Soap(ours, rate=0.1, decay=0.3)
    adam = torch.optim.AdamW([theirs], 0.1, (0.9, 0.99), weight_decay=0.3)
    for gradient in torch.randn(10, 1, 2, 2, generator=torch.Generator().manual_seed(0)):
        soap.step(gradient, 1)
        theirs.grad = gradient
        adam.step()
    assert torch.allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize(("is_native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_bfloat16_is_used_only_on_a_cpu_that_has_it(monkeypatch, is_native, dtype):
    assert callable(torch.cpu._is_avx512_bf16_supported)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: is_native)
    assert _product_dtype(torch.device("cpu")) == dtype
    assert _product_dtype(torch.device("cuda")) == torch.float32


def test_one_jobs_error_stops_the_others(monkeypatch):
    monkeypatch.setattr(_side_by_side, "usable_cpus", lambda: 2)
    n_rounds = []

    def long(progress):
        for _ in range(1000):
            n_rounds.append(progress(0))
            time.sleep(0.01)

    with pytest.raises(ZeroDivisionError):
        _side_by_side.side_by_side([long, lambda _: 1 / 0], lambda _: None)
    assert len(n_rounds) < 1000


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a GPU")
def test_a_gpu_that_torch_cannot_use_is_passed_over(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    devices = choose_devices(Options(preset="best", text_model="encoder"))
    assert devices.fine_tuning.type == "cpu" and "cannot use the GPU" in caplog.text
    with pytest.raises(InputError, match="cannot use the GPU"):
        choose_devices(Options(device="cuda"))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["cpu", "cpu"]),
        ({"preset": "paper"}, ["cpu", "cpu"]),
        ({"preset": "best"}, ["cpu", "cpu"]),
        ({"text_model": "encoder"}, ["cpu", "cpu"]),
        ({"text_model": "encoder", "preset": "best"}, ["cpu", "cuda"]),
        ({"text_model": "encoder", "preset": "best", "device": "cpu"}, ["cpu", "cpu"]),
        ({"device": "cuda"}, ["cuda", "cuda"]),
    ],
)
def test_auto_uses_a_gpu_only_to_fine_tune(monkeypatch, options, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(_settling, "_gpu_problem", lambda: None)
    assert [device.type for device in choose_devices(Options(**options))] == expected
