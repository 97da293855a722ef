"""Reconstructs during a capture, in a separate process, so that the capture never loads torch.

The worker reads one JSON request per line, and answers with lines of progress and then one result.
It exits when its input closes, so it makes at most one more cube after a capture is killed.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from odis_rig.acquire.background import Background
from odis_rig.acquire.events import CubeSaved, Notice, Report
from odis_rig.core.errors import OdisError, Remedy
from odis_rig.core.method import Solver
from odis_rig.core.progress import Advance, ignore
from odis_rig.devices.interrupts import ENDING_SIGNALS
from odis_rig.reconstruct.existing_cube import is_reconstructed
from odis_rig.reconstruct.from_files import reconstruct_file
from odis_rig.reconstruct.sources import cube_path_for
from odis_rig.reconstruct.stated import Stated

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
"""The worker gets this process's import path. Its own would start with the user's folder."""
_Item = tuple[Path, bool, tuple[Path | None, Stated | None]]


class CubeWorker:
    """Leaving the `with` block waits for the cubes, unless Ctrl-C or a fault ended the run."""

    def __init__(
        self, method: str, overwrite: bool, report: Report, advance: Advance = ignore
    ) -> None:
        """`advance` gets the progress of each cube in turn."""
        self._advance = advance
        self.cubes: list[Path] = []
        self.failed: list[Path] = []
        self._method = method
        self._overwrite = overwrite
        self._report = report
        self._abandoned = False
        self._said: set[str] = set()
        self._process: subprocess.Popen[str] | None = None
        self._queue: Background[_Item] = Background(self._reconstruct)

    def __enter__(self) -> "CubeWorker":
        self._queue.__enter__()
        return self

    def put(
        self, pair_path: Path, output: Path | None = None, stated: Stated | None = None
    ) -> None:
        self._queue.put((pair_path, False, (output, stated)))

    def catch_up(self, pair_paths: Iterable[Path]) -> None:
        """Queue the captures of an earlier run. Those that already have a cube are skipped."""
        for path in pair_paths:
            self._queue.put((path, True, (None, None)))

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None:
                self._queue.__exit__()
        finally:
            self._abandoned = True
            if self._process:
                self._process.kill()
            self._queue.__exit__()
            self._release()

    def _reconstruct(self, item: _Item) -> None:
        path, unless_done, options = item
        if self._abandoned:
            return
        packed = pickle.dumps(options).hex()
        answer = self._ask([str(path), self._method, self._overwrite, unless_done, packed])
        if "cube" in answer:
            self.cubes.append(Path(answer["cube"]))
            self._report(CubeSaved(path, self.cubes[-1]))
            if (light := answer["light"]) and light not in self._said:
                self._said.add(light)
                self._report(Notice(light, warning=True))
        elif "error" in answer and not self._abandoned:
            self.failed.append(path)
            remedies = map(Remedy, answer.get("remedies", ()))
            error = OdisError(answer.get("cause", answer["error"]), remedies=remedies)
            self._report(Notice(f"No cube for {path}. {answer['error']}", True, error))

    def _ask(self, request: list[object]) -> dict[str, Any]:
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
        )
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(OSError):
            process.stdin.write(f"{json.dumps(request)}\n")
            process.stdin.flush()
            for answer in map(json.loads, iter(process.stdout.readline, "")):
                if "share" not in answer:
                    return dict(answer)
                self._advance(answer["share"])
        self._release()
        return {"error": "The worker process ended, perhaps for lack of memory."}

    def _release(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


def serve() -> None:
    for number in ENDING_SIGNALS:  # the capturing process gets them too, and handles them
        signal.signal(number, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(19)
    for line in sys.stdin:
        name, method, overwrite, unless_done, packed = json.loads(line)
        output, stated = pickle.loads(bytes.fromhex(packed))
        path = Path(name)
        answer: dict[str, object] = {}
        try:
            solver = Solver(method)
            if not (unless_done and is_reconstructed(path, cube_path_for(path), solver)):
                made = reconstruct_file(
                    path,
                    output,
                    solver=solver,
                    stated=stated,
                    overwrite=overwrite,
                    resume=True,
                    advance=lambda share: _answer({"share": float(share)}),
                )
                light = made.metadata.light_finding
                warning = light.message if light and light.outcome != "sound" else ""
                answer = {"cube": str(made.cube), "light": warning}
        except OdisError as error:
            answer = {"error": str(error), "cause": error.cause, "remedies": error.remedies}
        _answer(answer)


def _answer(values: dict[str, object]) -> None:
    with suppress(OSError):  # The capture has gone, and the cube is still worth saving.
        sys.stdout.write(f"{json.dumps(values)}\n")
        sys.stdout.flush()
