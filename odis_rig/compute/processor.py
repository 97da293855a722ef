"""The choice of the CPU or a GPU, and of the precision of a network's layers."""

import gc
import logging
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import torch

from odis_rig.core.errors import InputError

CPU = torch.device("cpu")

_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)
_FROM_THE_GPU = re.compile(r"cu(da|blas|dnn|fft|solver|sparse)|unable to find an engine", re.I)
_NO_MEMORY = re.compile(r"out of memory|ALLOC_FAILED")
_CUDA_BUILDS = "https://pytorch.org/get-started/locally/"


def on_device(name: str, work: Callable[[torch.device], _Result]) -> _Result:
    """Do `work` on the device of that name.

    Where the GPU fails, "auto" logs a warning and calls `work` again, for the CPU: so `work` has
    to make its own tensors and be safe to repeat. A GPU that was asked for raises InputError.
    """
    device = choose_device(name)
    try:
        return work(device)
    except RuntimeError as error:
        if device == CPU or not _FROM_THE_GPU.search(str(error)):
            raise
        _give_up_gpu(name, error)
    gc.collect()  # the failed attempt's tensors, which its traceback held until here
    with suppress(RuntimeError):  # after some faults, every CUDA call fails
        torch.cuda.empty_cache()
    return work(CPU)


def choose_device(name: str) -> torch.device:
    """Return the named device, after testing it. "auto" gives the CPU if no GPU works."""
    asked = name.strip().lower()
    if asked == "cpu":
        return CPU
    if not (match := re.fullmatch(r"auto|cuda(?::([0-9]{1,3}))?", asked)):
        raise InputError(f"There is no `device={name!r}`. Choose auto, cpu, cuda or cuda:N.")
    index, gpus = int(match[1] or 0), torch.cuda.device_count() if torch.cuda.is_available() else 0
    if index >= gpus:
        if asked == "auto":
            return CPU
        raise InputError(
            f'Cannot use `device={name!r}`: {_why_absent(gpus)}, or use `device="cpu"`.'
        )
    device = torch.device("cuda", index)
    try:
        # A card that is too old for this build of torch counts as available until it has to work.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch's long warning about the same fault
            torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        _give_up_gpu(name, error)
        return CPU
    return device


def _why_absent(gpus: int) -> str:
    if not torch.backends.cuda.is_built():
        return (
            f"torch {torch.__version__} was built without CUDA, as PyPI's torch for Windows is. "
            f"Run `pip uninstall torch` and install a CUDA build from {_CUDA_BUILDS}"
        )
    if not gpus:
        return (
            f"torch {torch.__version__} finds no CUDA GPU. "
            "Check with `nvidia-smi` that NVIDIA's driver is installed and recent"
        )
    return f"the last GPU is cuda:{gpus - 1}. Choose a GPU up to that number"


def _give_up_gpu(name: str, error: RuntimeError) -> None:
    """Warn that the CPU takes over, or raise if the user asked for the GPU by name."""
    report = str(error).partition("\n")[0].rstrip(".")
    if _NO_MEMORY.search(report):
        cause, remedy = "The GPU has too little free memory", "Close other programs that use it"
    elif "no kernel image" in report:
        cause = f"torch {torch.__version__} has no kernels for this GPU"
        remedy = (
            f"Install a build that supports it from {_CUDA_BUILDS} (CUDA 12.6 for a GTX 10 "
            "series or another Pascal card, the newest for a new card)"
        )
    else:
        cause = f"The GPU failed ({report})"
        remedy = "Check its driver and free memory with `nvidia-smi`"
    if name.strip().lower() != "auto":
        raise InputError(f'{cause}. {remedy}, or use `device="cpu"`.') from error
    _log.warning("%s, so the CPU does the work, more slowly. %s.", cause, remedy)


def layer_dtype(device: torch.device) -> torch.dtype:
    """Use bfloat16 only where the hardware has it, since emulation is slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        is_native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32
