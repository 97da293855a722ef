"""Series of pairs and of sweeps that meet a fault at a random point, and are then resumed.

python tools/series_faults.py [--runs 1000]

Each run is the real command in a process of its own. The signals are real, and are sent at a random
function call of any thread: in half of the runs, at one while the stage moves. A ledger holds each
frame and the state in which the devices were left, and every file is checked against it. The stage
runs on until it is told to stop.
"""

import errno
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
from collections import Counter, defaultdict
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from odis_rig.acquire.station import Station
from odis_rig.cli.main import main as odis
from odis_rig.core.errors import DeviceError
from odis_rig.devices.stages.controller import Status
from odis_rig.devices.stages.guard import GuardedStage
from odis_rig.files.pair_file import read_pair
from odis_rig.rig import opening
from odis_rig.simulation.devices import SPEED_MM_PER_S, SimulatedCamera, SimulatedStage

COUNT = 6
SIGNALS = ("SIGKILL", "SIGINT", "SIGTERM", "SIGHUP")
FAULTS = (*(name for name in SIGNALS if hasattr(signal, name)), "unplug", "full disk")
COMMAND = f"odis capture --profile rig.toml --scene run --exposure 500ms --count {COUNT} -o series"
PROFILE = """
name = "faults"
camera = { driver = "simulated", region = { top = 992, left = 976, rows = 32, columns = 64 } }
stage = { driver = "simulated", limits_mm = [0, 20] }
planes = { conjugate_mm = 5 }
"""
POSITIONS_MM = {2: [5, 12], 5: [5, 12, 8.5, 2.5, 0]}
"""By the number of planes, in the order of the file. A soft limit ends the sweep."""
PROCESSES = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class Case(NamedTuple):
    fault: str | None
    """With none, the command resumes."""
    planes: int = 2
    in_a_move: bool = False


class Ending(NamedTuple):
    exit_code: int
    saved: int
    struck_a_move: bool


class Motor:
    """A controller for the simulated carriage, so that the stopping is the real drivers' own."""

    info = SimulatedStage.info

    def __init__(self, carriage) -> None:
        self.carriage = carriage

    def status(self) -> Status:
        return Status(self.carriage.commanded_mm(), self.carriage.is_moving(), referenced=True)

    def start_move(self, target_mm: float) -> None:
        self.carriage.start_move(target_mm, SPEED_MM_PER_S)

    def halt(self) -> None:
        self.carriage.halt()

    def close(self) -> None:
        pass


class Countdown:
    """Counts the chances of a fault, from the first frame on, and says when its own has come."""

    def __init__(self, point: float) -> None:
        self.point, self.count, self.started = point, 0, False

    def passes(self, amount: int = 1) -> bool:
        self.count += amount * self.started
        return self.count > self.point


def signal_at(countdown: Countdown, fault: str, may_strike, on_strike) -> None:
    once = itertools.count()

    def on_call(*_: object) -> None:
        if countdown.started and may_strike() and countdown.passes() and not next(once):
            sys.settrace(None)
            on_strike()
            signal.raise_signal(getattr(signal, fault))

    signal.signal(signal.SIGINT, signal.default_int_handler)
    if fault == "SIGHUP":
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # even under nohup
    threading.settrace(on_call)
    sys.settrace(on_call)


def unplug_at(countdown: Countdown, outage_calls: int) -> None:
    def dropping(call):
        def wrapped(*arguments):
            if countdown.passes() and countdown.count <= countdown.point + outage_calls:
                raise DeviceError("The device is unplugged.")
            return call(*arguments)

        return wrapped

    SimulatedCamera.expose = dropping(SimulatedCamera.expose)
    for name in ("status", "start_move", "halt"):
        setattr(Motor, name, dropping(getattr(Motor, name)))


def fill_disk_at(countdown: Countdown) -> None:
    class Filling(io.FileIO):
        def write(self, data):
            if countdown.passes(len(data)):
                super().write(bytes(data)[: len(data) // 2])
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return super().write(data)

    plain_open = Path.open

    def filling_open(path, mode="r", *arguments, **options):
        if mode not in ("x+b", "a"):
            return plain_open(path, mode, *arguments, **options)
        stream = io.BufferedRandom(Filling(os.fspath(path), f"{mode[0]}+"))
        return stream if "b" in mode else io.TextIOWrapper(stream, **options)

    Path.open = filling_open


def run_command(folder: Path, case: Case, point: float, seed: int) -> None:
    """In the child process."""
    fault = case.fault
    os.chdir(folder)
    os.environ["ODIS_HOME"] = str(folder / "home")
    sys.stdout = sys.stderr = Path("output.txt").open("a", 1, "utf-8")  # noqa: SIM115
    ledger = Path("ledger.txt").open("a", 1, "utf-8")  # noqa: SIM115
    countdown, expose, bench_for, bench = Countdown(point), Station._expose, opening.bench_for, None

    def with_a_motor(profile, options):
        nonlocal bench
        bench = bench_for(profile, options)
        bench.stage = GuardedStage(Motor(bench.carriage), profile.stage, bench.clock)
        return bench

    def recorded(station, exposure_s):
        frame = expose(station, exposure_s)
        position_mm = bench.carriage.commanded_mm()
        ledger.write(f"{ledger_line(frame.pixels, frame.exposure, position_mm)}\n")
        countdown.started = True
        return frame

    def may_strike():
        return not case.in_a_move or bench.carriage.is_moving()

    def note_the_strike():
        ledger.write("struck a move\n" if bench.carriage.is_moving() else "struck at rest\n")

    opening.bench_for, Station._expose = with_a_motor, recorded
    if fault == "unplug":
        unplug_at(countdown, outage_calls=random.Random(seed).choice((1, 3, 1000)))
    elif fault == "full disk":
        fill_disk_at(countdown)
    elif fault:
        signal_at(countdown, fault, may_strike, note_the_strike)
    sys.argv = [*command(case.planes), *([] if fault else ["--resume"])]
    try:
        odis()
    finally:
        sys.settrace(None)
        if bench.camera._closed and not bench.carriage.is_moving():
            ledger.write("at rest and free\n")
        ledger.write(f"chances {countdown.count}\n")


def command(planes: int) -> list[str]:
    return [*COMMAND.split(), "--planes", str(planes), "--sim-scene", "chart"]


def whole_strokes(ledger: str, planes: int) -> int:
    """How often the camera took a frame at every plane in turn."""
    taken_mm = [float(at) for at in re.findall(r"^\S+T\S+ (\S+) \d+$", ledger, re.M)]
    rising_mm = sorted(POSITIONS_MM[planes])
    strokes = [rising_mm] if planes == 2 else [rising_mm, rising_mm[::-1]]
    count = start = 0
    while start < len(taken_mm):
        whole = taken_mm[start : start + planes] in strokes
        count, start = count + whole, start + (planes if whole else 1)
    return count


def ledger_line(pixels, exposure, position_mm: float) -> str:
    return f"{exposure.started.isoformat()} {position_mm:.3f} {zlib.crc32(pixels.tobytes())}"


def run_in_process(folder: Path, case: Case, point: float = 1e18, seed: int = 0) -> int:
    (folder / "rig.toml").write_text(PROFILE)
    process = PROCESSES.Process(target=run_command, args=(folder, case, point, seed))
    process.start()
    process.join(120)
    if process.exitcode is None:
        process.kill()
        raise AssertionError("the command hung")
    return process.exitcode


def checked_pairs(folder: Path, planes: int) -> dict[str, bytes]:
    """Every file with a final name must be a right pair, and every reported pair must be there."""
    ledger = set((folder / "ledger.txt").read_text().splitlines())
    output = (folder / "output.txt").read_text("utf-8")
    assert "Traceback" not in output, output
    final = [path for path in sorted(folder.glob("series/*")) if path.suffix != ".partial"]
    pairs = [path for path in final if path.name != "run.log"]
    instants = []
    for number, path in enumerate(pairs, 1):
        pair = read_pair(path)
        taken = pair.acquisition
        assert (path.name, taken.series.number) == (f"run_{number:05d}.tiff", number)
        records, positions_mm = (taken.pan, *taken.frames), POSITIONS_MM[planes]
        frames = list(zip((pair.pan, *pair.frames), records, positions_mm, strict=True))
        if pair.following_pan is not None:
            frames.append((pair.following_pan, taken.following_pan, positions_mm[0]))
        for pixels, plane, position_mm in frames:
            assert ledger_line(pixels, plane.exposures[0], position_mm) in ledger, path
        instants += [record.instant for record in taken.frames]
    assert len(set(instants)) == len(instants)
    reported = re.findall(r"Saved series.(run_\d+\.tiff)", output)
    assert len(set(reported)) == len(reported)
    assert set(reported) <= {path.name for path in pairs}
    return {path.name: path.read_bytes() for path in pairs}


def count_chances(case: Case) -> int:
    with tempfile.TemporaryDirectory() as name:
        assert run_in_process(Path(name), case) == 0
        return int((Path(name) / "ledger.txt").read_text().split()[-1])


def run_case(case: Case, seed: int, chances: int) -> Ending:
    """Raises AssertionError on any loss, or where the devices were not left at rest and free."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        code = run_in_process(folder, case, random.Random(seed).randrange(chances), seed)
        before = checked_pairs(folder, case.planes)
        assert code or len(before) == COUNT
        ledger = (folder / "ledger.txt").read_text()
        if case.fault != "SIGKILL":
            assert "at rest and free" in ledger
        if case.fault not in ("SIGKILL", "full disk"):
            assert len(before) == whole_strokes(ledger, case.planes), "a whole stroke is lost"
        resumed = Case(None, case.planes)
        assert run_in_process(folder, resumed) == 0, (folder / "output.txt").read_text()
        after = checked_pairs(folder, case.planes)
        assert len(after) == COUNT
        assert before.items() <= after.items()
        return Ending(code, len(before), "struck a move" in ledger)


def warm_up() -> None:
    """Forked runs inherit the imports and caches, so their faults fall in the series itself."""
    home = Path(os.environ["ODIS_HOME"])
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        (home / "rig.toml").write_text(PROFILE)
        for planes in POSITIONS_MM:
            places = {"rig.toml": home / "rig.toml", "series": home / f"series_{planes}"}
            words = [str(places.get(word, word)) for word in command(planes)]
            with patch("sys.argv", words), suppress(SystemExit):
                odis()


def main(runs: int = 1000) -> None:
    warm_up()
    cases = [
        Case(fault, planes, in_a_move and fault in SIGNALS)
        for fault, planes, in_a_move in itertools.product(FAULTS, POSITIONS_MM, (False, True))
    ]
    chances, wrong = {case: count_chances(case) for case in set(cases)}, 0
    endings = defaultdict(list)
    for seed, case in zip(range(runs), itertools.cycle(cases)):
        try:
            endings[case.fault, case.planes].append(run_case(case, seed, chances[case]))
        except AssertionError as error:
            wrong += 1
            print(f"WRONG: {case}, seed {seed}: {error!r}", flush=True)
    for (fault, planes), own in endings.items():
        codes, saved, moving = (
            dict(sorted(Counter(column).items())) for column in zip(*own, strict=True)
        )
        print(f"{fault}, {planes} planes: {len(own)} right; exits {codes}; saved {saved}", end="")
        print(f"; {moving.get(True, 0)} during a move" if fault in SIGNALS else "")
    print(f"{wrong} of {runs} runs were wrong.")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    from harness import run  # on the path only when this is a script, which the tests import

    run(main)
