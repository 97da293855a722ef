"""The processes that train together under torchrun, or the one that trains alone."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple, TypeVar

import torch
from torch import distributed

from odis_rig.compute.processor import CPU, choose_device, on_device

_Result = TypeVar("_Result")
_TIMEOUT = timedelta(hours=2)
"""This is long because the other processes wait while the first reads the cubes."""


class Processes(NamedTuple):
    device: torch.device = CPU
    rank: int = 0
    size: int = 1

    @property
    def is_first(self) -> bool:
        """Only the first process writes results."""
        return self.rank == 0

    def synchronise(self, is_ready: bool = True) -> bool:
        """Wait for the others, and learn whether all are ready to go on."""
        if self.size == 1:
            return is_ready
        failures = torch.tensor(int(not is_ready), device=self.device)
        distributed.all_reduce(failures)
        return not failures.item()


def in_processes(device_name: str, work: Callable[[Processes], _Result]) -> _Result:
    """Run `work` in this process, alone or under torchrun.

    Alone, it may be repeated on the CPU, as in `on_device`. Under torchrun a GPU that fails ends
    the run, because one process that fell back would leave the others waiting.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return on_device(device_name, lambda device: work(Processes(device)))
    is_auto = device_name.strip().lower() == "auto"
    has_gpu = torch.cuda.is_available() if is_auto else choose_device(device_name) != CPU

    def joined(device: torch.device) -> _Result:
        if has_gpu:
            torch.cuda.set_device(device)
        has_nccl = has_gpu and distributed.is_nccl_available()
        distributed.init_process_group("nccl" if has_nccl else "gloo", timeout=_TIMEOUT)
        try:
            result = work(Processes(device, distributed.get_rank(), distributed.get_world_size()))
            # Gloo's thread aborts the process if it still frees a tensor while Python exits.
            distributed.barrier()
            return result
        finally:
            distributed.destroy_process_group()

    return on_device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpu else "cpu", joined)
