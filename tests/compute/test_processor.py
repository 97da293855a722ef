"""The choice of device, with the GPU and its failures emulated. The messages are torch's own."""

import weakref

import pytest
import torch

from odis_rig.compute.processor import CPU, choose_device, on_device
from odis_rig.core.errors import InputError

GPU = torch.device("cuda", 0)
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device\nFor debugging"
FAILURES = [
    (torch.OutOfMemoryError, "CUDA out of memory. Tried to allocate 2.00 GiB", "too little free"),
    (RuntimeError, "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling", "too little free"),
    (RuntimeError, "cuFFT error: CUFFT_INTERNAL_ERROR", "CUFFT_INTERNAL_ERROR"),
    (RuntimeError, NO_KERNELS, "no kernels for this GPU.*CUDA 12.6"),
]


@pytest.fixture
def gpu(monkeypatch):
    """One GPU, whose first kernel raises what is put into the list."""
    faults, real_ones = [], torch.ones

    def ones(*shape, device=CPU):
        if device != CPU and faults:
            raise faults[0]
        return real_ones(*shape)

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", ones)
    return faults


@pytest.mark.parametrize("name", ["auto", "cuda", " CUDA:0"])
def test_a_sound_gpu_does_the_work(gpu, caplog, name):
    assert on_device(name, lambda device: device) == GPU
    assert not caplog.records


def test_a_gpu_without_kernels_is_given_no_work(gpu, caplog):
    gpu.append(RuntimeError(NO_KERNELS))
    tried = []
    on_device("auto", tried.append)
    assert tried == [CPU]
    assert "no kernels for this GPU, so the CPU does the work" in caplog.text
    with pytest.raises(InputError, match="Pascal"):
        choose_device("cuda")


@pytest.mark.parametrize(("kind", "report", "cause"), FAILURES)
def test_a_failure_in_the_middle_of_the_work(gpu, caplog, kind, report, cause):
    left_on_gpu = weakref.WeakSet()

    def work(device):
        tensor = torch.zeros(1)
        if device == GPU:
            left_on_gpu.add(tensor)
            raise kind(report)
        return device, len(left_on_gpu)

    assert on_device("auto", work) == (CPU, 0)
    assert "so the CPU does the work" in caplog.text
    with pytest.raises(InputError, match=f'{cause}.*`device="cpu"`') as refusal:
        on_device("cuda", work)
    assert "\n" not in str(refusal.value)


def test_other_faults_are_not_blamed_on_the_gpu(gpu, caplog):
    with pytest.raises(RuntimeError, match="must match the size"):
        on_device("auto", lambda device: torch.zeros(2) + torch.zeros(3))
    assert not caplog.records


def test_an_absent_gpu_is_refused_for_its_true_cause(gpu, monkeypatch, caplog):
    with pytest.raises(InputError, match="the last GPU is cuda:0"):
        choose_device("cuda:1")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="driver"):
        choose_device("cuda")
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    with pytest.raises(InputError, match=r"without CUDA.*Windows.*pytorch\.org"):
        choose_device("cuda")
    assert choose_device("auto") == CPU
    assert not caplog.records
