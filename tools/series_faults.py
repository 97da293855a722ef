"""Series that meet a fault at a random point, and are then resumed.

python tools/series_faults.py [--runs 200]

Each run is the real command in a process of its own. The kill and the Ctrl-C are real signals,
sent at a random function call of any thread. The camera keeps a ledger of its frames, against
which every pair is checked.
"""

import argparse
import errno
import importlib
import io
import itertools
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
import threading
import zlib
from collections import Counter
from pathlib import Path

from odis_rig.cli.main import main as odis
from odis_rig.core.errors import DeviceError
from odis_rig.files.pair_file import read_pair
from odis_rig.simulation.devices import SimulatedCamera, SimulatedStage

COUNT = 12
FAULTS = ("kill", "ctrl-c", "unplug", "full disk")
COMMAND = f"odis capture --profile rig.toml --scene run --exposure 500ms --count {COUNT} -o series"
PROFILE = """
name = "faults"
camera = { driver = "simulated", region = { top = 992, left = 976, rows = 32, columns = 64 } }
stage = { driver = "simulated", limits_mm = [0, 20] }
planes = { conjugate_mm = 5 }
"""
PROCESSES = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class Countdown:
    """Counts the chances of a fault, from the first frame on, and says when its own has come."""

    def __init__(self, point: float) -> None:
        self.point, self.count, self.started = point, 0, False

    def passes(self, amount: int = 1) -> bool:
        self.count += amount * self.started
        return self.count > self.point


def signal_at(countdown: Countdown, fault: str) -> None:
    once = itertools.count()

    def on_call(*_: object) -> None:
        if countdown.passes() and not next(once):
            if fault == "kill":
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.setprofile(on_call)
    sys.setprofile(on_call)


def unplug_at(countdown: Countdown, outage_calls: int) -> None:
    def dropping(call):
        def wrapped(*arguments):
            if countdown.passes() and countdown.count <= countdown.point + outage_calls:
                raise DeviceError("The device is unplugged.")
            return call(*arguments)

        return wrapped

    SimulatedCamera.expose = dropping(SimulatedCamera.expose)
    for name in ("move_to", "position_mm", "is_referenced"):
        setattr(SimulatedStage, name, dropping(getattr(SimulatedStage, name)))


def fill_disk_at(countdown: Countdown) -> None:
    class Filling(io.FileIO):
        def write(self, data):
            if countdown.passes(len(data)):
                super().write(bytes(data)[: len(data) // 2])
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return super().write(data)

    plain_open = Path.open

    def filling_open(path, mode="r", *arguments, **options):
        if mode not in ("xb", "a"):
            return plain_open(path, mode, *arguments, **options)
        stream = io.BufferedWriter(Filling(os.fspath(path), mode[0]))
        return stream if "b" in mode else io.TextIOWrapper(stream, **options)

    Path.open = filling_open


def run_command(folder: Path, fault: str | None, point: float, seed: int) -> None:
    """In the child process. With no fault, it resumes."""
    os.chdir(folder)
    os.environ["ODIS_HOME"] = str(folder / "home")
    sys.stdout = sys.stderr = Path("output.txt").open("a", buffering=1)  # noqa: SIM115
    ledger = Path("ledger.txt").open("a", buffering=1)  # noqa: SIM115
    countdown, expose = Countdown(point), SimulatedCamera.expose

    def recorded(camera, exposure_s):
        frame = expose(camera, exposure_s)
        position_mm = camera._carriage.commanded_mm()
        ledger.write(f"{ledger_line(frame.pixels, frame.exposure, position_mm)}\n")
        countdown.started = True
        return frame

    SimulatedCamera.expose = recorded
    if fault == "unplug":
        unplug_at(countdown, outage_calls=(1, 3, 1000)[seed % 3])
    elif fault == "full disk":
        fill_disk_at(countdown)
    elif fault:
        signal_at(countdown, fault)
    sys.argv = [*COMMAND.split(), "--sim-scene", "chart", *([] if fault else ["--resume"])]
    try:
        odis()
    finally:
        ledger.write(f"chances {countdown.count}\n")


def ledger_line(pixels, exposure, position_mm: float) -> str:
    return f"{exposure.started.isoformat()} {position_mm:.3f} {zlib.crc32(pixels.tobytes())}"


def run_in_process(folder: Path, fault: str | None, point: float = 1e18, seed: int = 0) -> int:
    (folder / "rig.toml").write_text(PROFILE)
    process = PROCESSES.Process(target=run_command, args=(folder, fault, point, seed))
    process.start()
    process.join(120)
    if process.exitcode is None:
        process.kill()
        raise AssertionError("the command hung")
    return process.exitcode


def checked_pairs(folder: Path) -> dict[str, bytes]:
    """Every file with a final name must be a right pair, and every reported pair must be there."""
    ledger = set((folder / "ledger.txt").read_text().splitlines())
    output = (folder / "output.txt").read_text()
    assert "Traceback" not in output, output
    final = [path for path in sorted(folder.glob("series/*")) if path.suffix != ".partial"]
    pairs = [path for path in final if path.name != "run.log"]
    instants = []
    for number, path in enumerate(pairs, 1):
        pair = read_pair(path)
        taken = pair.acquisition
        assert (path.name, taken.series.number) == (f"run_{number:05d}.tiff", number)
        frames = [(pair.pan, taken.pan, 5), (pair.dispersed, taken.dispersed, 12)]
        if pair.following_pan is not None:
            frames.append((pair.following_pan, taken.following_pan, 5))
        for pixels, plane, position_mm in frames:
            assert ledger_line(pixels, plane.exposures[0], position_mm) in ledger, path
        instants.append(taken.dispersed.instant)
    assert len(set(instants)) == len(instants)
    reported = re.findall(r"Saved series.(run_\d+\.tiff)", output)
    assert len(set(reported)) == len(reported)
    assert set(reported) <= {path.name for path in pairs}
    return {path.name: path.read_bytes() for path in pairs}


def count_chances(fault: str) -> int:
    # Forked runs inherit these, so their faults fall in the series and not in its imports.
    for module in ("rig.capture", "reconstruct.motion"):
        importlib.import_module(f"odis_rig.{module}")
    importlib.import_module("scipy.interpolate")
    with tempfile.TemporaryDirectory() as name:
        assert run_in_process(Path(name), fault) == 0
        return int((Path(name) / "ledger.txt").read_text().split()[-1])


def run_case(fault: str, seed: int, chances: int) -> tuple[int, int]:
    """Raises AssertionError on any loss. Returns the faulty run's exit code and saved pairs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        code = run_in_process(folder, fault, random.Random(seed).randrange(chances), seed)
        before = checked_pairs(folder)
        assert code or len(before) == COUNT
        assert run_in_process(folder, None) == 0, (folder / "output.txt").read_text()
        after = checked_pairs(folder)
        assert len(after) == COUNT
        assert before.items() <= after.items()
        return code, len(before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    for index, fault in enumerate(FAULTS):
        chances, ends, failures = count_chances(fault), [], 0
        for seed in range(index, runs, len(FAULTS)):
            try:
                ends.append(run_case(fault, seed, chances))
            except AssertionError as error:
                failures += 1
                print(f"FAILED: {fault}, seed {seed}: {error!r}")
        codes, saved = (dict(sorted(Counter(column).items())) for column in zip(*ends, strict=True))
        print(f"{fault}: {len(ends)} right, {failures} wrong; exit codes {codes}; saved {saved}")


if __name__ == "__main__":
    main()
