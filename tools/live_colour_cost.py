"""Live colour's processor time for each picture, and its memory over many strokes. Needs Linux.

A picture is all that the page asks for after a stroke: the solve, the description, two spectra and
the colour layer. The simulator's own time for its frames is measured apart, and left out.
"""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from command_cost import ask
from harness import Table, run, scratch_home, simulated_rig
from reconstruction_cost import yardstick_s

from odis_rig.live.open_cube import LIVE
from odis_rig.live.server import LiveServer
from odis_rig.live.serving import serve_rig

VIEW = {"number": LIVE, "version": 0}
ROWS = 5


def memory_mb() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def show_picture(server: LiveServer) -> None:
    while not json.loads(ask(server, "colour/next", method="POST"))["stroke"]:
        pass
    for route in ("cube", "spectra", "layer"):
        ask(server, route, view=VIEW)


def main(side: int = 2016, strokes: int = 10) -> None:
    unit_s, rendering_s = yardstick_s(time.process_time), []
    print(f"yardstick: {unit_s:.2f} s of processor time")
    table = Table("Strokes", "Yardsticks for each picture", "Memory, MB")
    with (
        simulated_rig((side, side), scene="chips", cards=True) as rig,
        scratch_home() as folder,
        ThreadPoolExecutor() as threads,
        serve_rig(rig, folder, exposure_s=0.4) as server,
    ):
        camera = rig.instrument.camera
        expose = camera.expose

        def timed_exposure(exposure_s: float) -> object:
            started_s = time.thread_time()
            frame = expose(exposure_s)
            rendering_s.append(time.thread_time() - started_s)
            return frame

        camera.expose = timed_exposure
        for x in (side // 3, side // 2):
            ask(server, "areas/add", text=f"{x},{x},{side // 20},{side // 20}")
        threads.submit(ask, server, "colour/run", method="POST")
        show_picture(server)  # The first one loads the solver.
        for done in np.array_split(np.arange(1, strokes + 1), ROWS):
            started_s = time.process_time() - sum(rendering_s)
            for _ in done:
                show_picture(server)
            spent_s = time.process_time() - sum(rendering_s) - started_s
            table.row(int(done[-1]), spent_s / len(done) / unit_s, round(memory_mb()))


if __name__ == "__main__":
    run(main)
