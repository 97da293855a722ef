"""Time and memory of the whole `odis reconstruct` command, against a yardstick in the same run.

The yardstick is one float32 product of two 4096² matrices in torch. A computer compiles the
solver's loops once, at its first cube: that is timed first, with an empty cache, and is in no other
figure. Needs Linux or macOS.
"""

import os
import shutil
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import torch
import typer
from harness import Table, run, scratch_home, simulated_rig

from odis_rig import Pair, Plan, capture_pair, save
from odis_rig.core.architecture import TrainedOptics
from odis_rig.pdaun.weights import ModelCard, build_network, weights_file
from odis_rig.training.presets import PRESETS, Preset

VARIANTS = {"pdaun": [], "guided": ["--method", "guided"], "preview": ["--preview"]}
ODIS = [sys.executable, "-m", "odis_rig"]
AS_INSTALLED = {"PYTHONDONTWRITEBYTECODE": ""}
"""pip compiles a package's source as it installs it, and a checkout must do so at its first run."""
BATCH = 4


def yardstick_s(timer: Callable[[], float] = timeit.default_timer) -> float:
    matrix = torch.rand(4096, 4096)
    return min(timeit.repeat(lambda: matrix @ matrix, timer=timer, number=1, repeat=3))


def cost(pairs: Path, options: list[str]) -> tuple[float, float]:
    """Seconds, and the peak memory in GB."""
    command = [*ODIS, "reconstruct", pairs, "--overwrite", *options]
    started_s = timeit.default_timer()
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | AS_INSTALLED, **pipes) as process:
        messages = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(messages)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return timeit.default_timer() - started_s, peak_bytes / 1e9


def paper_sized_model(pair: Pair, folder: Path) -> list[str]:
    """The paper's PDAUN-2stg with 10 PCG iterations. Its weights do not matter for timing."""
    architecture = PRESETS[Preset.paper_2stg].architecture.model_copy(update={"pcg_iterations": 10})
    optics = TrainedOptics(dispersion=pair.calibration.values.dispersion)
    card, path = ModelCard(architecture=architecture, optics=optics), folder / "paper.safetensors"
    path.write_bytes(weights_file(build_network(architecture).state_dict(), card))
    return ["--model", str(path)]


def copies(pair: Path, count: int) -> Path:
    (folder := pair.with_name("batch")).mkdir()
    for number in range(count):
        shutil.copy(pair, folder / f"{number}.tiff")
    return folder


def compiling_s() -> float:
    """What the first cube takes more than the second, on a small pair."""
    with scratch_home() as folder, simulated_rig((128, 192)) as rig:
        save(capture_pair(rig, Plan(scene="benchmark", exposure_s=0.5)), folder / "pair.tiff")
        cost(folder / "pair.tiff", [])  # so that the files of the program are compiled and cached
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "loops")):
            (first_s, _), (second_s, _) = (cost(folder / "pair.tiff", []) for _ in range(2))
    return first_s - second_s


def main(
    sides_px: Annotated[list[int] | None, typer.Argument()] = None, paper: bool = False
) -> None:
    unit_s = yardstick_s()
    print(f"yardstick: {unit_s:.2f} s on {torch.get_num_threads()} threads")
    once_s = compiling_s()
    print(f"compiling, once on each computer: {once_s:.1f} s, {once_s / unit_s:.1f} yardsticks")
    table = Table("Side, px", "Method", "Seconds", "Yardsticks", "GB")
    for side_px in sides_px or (640, 2016):
        with scratch_home() as folder:
            with simulated_rig((side_px, side_px)) as rig:
                pair = capture_pair(rig, Plan(scene="benchmark", exposure_s=0.5))
                sweep = capture_pair(rig, Plan(scene="benchmark", exposure_s=0.5, planes=9))
            save(pair, folder / "pair.tiff")
            save(sweep, folder / "sweep.tiff")
            slow = {"paper": paper_sized_model(pair, folder)} if paper else {}
            for name, options in (VARIANTS | {"sweep": []} | slow).items():
                path = folder / ("sweep.tiff" if name == "sweep" else "pair.tiff")
                time_s, peak_gb = cost(path, options)
                table.row(side_px, name, time_s, time_s / unit_s, peak_gb)
                if name == "pdaun":
                    batch_s, peak_gb = cost(copies(path, BATCH), [])
                    further_s = (batch_s - time_s) / (BATCH - 1)
                    table.row(side_px, "further pair", further_s, further_s / unit_s, peak_gb)


if __name__ == "__main__":
    run(main)
