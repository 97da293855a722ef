"""Live colour's processor time for each picture, and its memory over many strokes. Needs Linux.

A picture is all that the page asks for after a stroke: the solve, the description, two spectra and
the colour layer. The simulator's own time for its frames is left out of the processor time, but
not out of the clock's.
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
    unit_s, processor_unit_s, rendering_s = yardstick_s(), yardstick_s(time.process_time), []
    print(f"yardstick: {unit_s:.2f} s, and {processor_unit_s:.2f} s of processor time")
    table = Table("Strokes", "Yardsticks of processor time", "Of the clock", "Memory, MB")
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
            clock_s = time.perf_counter()
            for _ in done:
                show_picture(server)
            spent_s = time.process_time() - sum(rendering_s) - started_s
            costs = spent_s / processor_unit_s, (time.perf_counter() - clock_s) / unit_s
            table.row(int(done[-1]), *(one / len(done) for one in costs), round(memory_mb()))


if __name__ == "__main__":
    run(main)
