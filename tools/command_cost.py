"""Processor time of each command, of its Python call and of the live page's actions, in yardsticks.

A yardstick is the processor time of one float32 product of two 4096² matrices in the same run.
The steps follow one another as at a bench, on a rig and a scene that nothing was tuned to. A call
finds its modules imported and its input loaded. Needs Linux or macOS.
"""

import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import typer
from harness import Table, centred_profile, run, scratch_home
from reconstruction_cost import AS_INSTALLED, ODIS, yardstick_s

import odis_rig as odis
from odis_rig.analysis.facts import describe_file
from odis_rig.live.server import LiveServer
from odis_rig.live.serving import serve_cube, serve_rig
from odis_rig.store.new_profile import profile_text

SHAPES = {"small": (360, 488), "full": (2008, 2016)}
SIMULATION = odis.SimulationOptions(scene="chips", cards=True, lux=500, rig_seed=11)
DEVICES = "--simulate --profile rig.toml --sim-rig 11"
RIG = f"{DEVICES} --sim-lux 500"
SCENE = f"{RIG} --sim-scene chips --sim-cards"
CUBE, SERIES, LINES = "pair.cube.ome.tiff", "series", "450,532,635"


class Step(NamedTuple):
    name: str
    command: str | None
    call: Callable[[], object] | None = None
    until: str | None = None
    """The command is ended at the first line that holds this."""


def bench_steps(rig: odis.Rig) -> Iterator[Step]:
    yield Step("--help", "--help")
    devices = "--camera spinnaker --stage smc100 --port COM3 --limits 0mm:20mm"
    yield Step("init", f"init b {devices} --overwrite -o b.toml")
    yield Step("doctor", "doctor --simulate")
    yield Step("doctor --hardware", f"doctor --hardware {DEVICES} --overwrite -o doctor.txt")
    yield Step("stage move", f"stage move 7mm {DEVICES}")
    calibrator, source = odis.Calibrator(rig), odis.choose_source(lines=LINES)
    for kind in ("dark", "noise", "conjugate", "dispersion", "flat", "response"):
        lines = kind in ("conjugate", "dispersion")
        call = partial(getattr(calibrator, kind), *[source] * lines)
        yield Step(
            f"calibrate {kind}", f"calibrate {kind} {RIG}" + f" --lines {LINES}" * lines, call
        )
    for name, planes, count in (("pair", 2, 1), ("sweep", 9, 1), (SERIES, 2, 3)):
        plan = odis.Plan(scene=name, exposure_s=0.5, planes=planes, count=count)
        output = name + ".tiff" * (count == 1)
        yield Step(
            f"capture, {name}",
            f"capture {SCENE} --scene {name} --exposure 500ms --planes {planes} --count {count} "
            f"--overwrite -o {output}",
            partial(odis.record, rig, plan, odis.Saving(output=output, overwrite=True)),
        )
    yield Step("demo", "demo --profile rig.toml --overwrite -o demo")


def solver_steps() -> Iterator[Step]:
    def call(solver: odis.Solver) -> Callable[[], object]:
        return lambda: odis.reconstruct_pair(odis.load_pair("pair.tiff"), solver)

    command, other = "reconstruct pair.tiff --overwrite", "-o other.ome.tiff"
    yield Step("reconstruct", command, call(odis.Solver()))
    yield Step("reconstruct --preview", f"{command} --preview", call(odis.Solver(preview=True)))
    yield Step(
        "reconstruct, sdip for 1 s",
        f"{command} {other} --method sdip --time-limit 1s",
        call(odis.Solver("sdip", time_limit_s=1)),
    )

    def stop(*_: object) -> None:
        raise KeyboardInterrupt

    yield Step(
        "train, to its first report",
        f"train {CUBE} --overwrite -o model",
        partial(odis.train_model, [CUBE], "model", overwrite=True, watch=stop),
        until=" of ",
    )
    yield Step(
        "evaluate, to its first trial",
        f"evaluate {CUBE} --size 256",
        lambda: odis.evaluate_methods(odis.SceneChoice([CUBE], size_px=256), report=stop),
        until="[1/",
    )


def result_steps(area: odis.Rectangle, other: odis.Rectangle) -> Iterator[Step]:
    cube, anew = odis.load_cube(CUBE), {"overwrite": True}
    areas, rects = [area, other], f"--rect {area.name} --rect {other.name}"
    save_series(cube)

    def spectra(name: str) -> None:
        odis.save_spectra(odis.measure_spectra(cube, areas), name, **anew)

    def course() -> None:
        odis.save_spectra(odis.measure_series(odis.open_series("cubes"), areas), "t.csv", **anew)

    yield Step("info, pair", "info pair.tiff", partial(describe_file, Path("pair.tiff")))
    yield Step("info, cube", f"info {CUBE}", partial(describe_file, Path(CUBE)))
    yield Step(
        "regions",
        f"regions {rects} --overwrite -o RoiSet.zip",
        partial(odis.save_regions, areas, "RoiSet.zip", **anew),
    )
    for name in ("s.csv", "s.pdf"):
        command = f"spectrum {CUBE} {rects} --overwrite -o {name}"
        yield Step(f"spectrum, {name[2:]}", command, partial(spectra, name))
    yield Step("spectrum, 3 cubes", f"spectrum cubes {rects} --overwrite -o t.csv", course)
    yield Step(
        "report",
        f"report {CUBE} --overwrite -o r.html",
        lambda: odis.write_report(cube, "r.html", pair=odis.load_pair("pair.tiff"), **anew),
    )
    yield Step(
        "report, 3 cubes",
        f"report cubes {rects} --overwrite -o r.html",
        lambda: odis.write_report(odis.open_series("cubes"), "r.html", areas=areas, **anew),
    )
    for suffix in ("hdr", "mat", "npz", "nc", "tif", "png"):
        call = partial(odis.export_cube, cube, f"e.{suffix}", **anew)
        yield Step(f"export, {suffix}", f"export {CUBE} e.{suffix} --overwrite", call)
    maps = {
        f"--angle-to {area.name}": partial(odis.angle_map, cube, area),
        f"--classes {area.name} --classes {other.name}": partial(odis.class_map, cube, areas),
        "--clusters 6": partial(odis.cluster_map, cube, 6),
        f"--unmix {area.name} --unmix {other.name}": partial(odis.unmixing_map, cube, areas),
        "--ratio 620/520": partial(odis.ratio_map, cube, 620, 520),
        "--components 3": partial(odis.component_map, cube),
        "--lab": partial(odis.lab_map, cube),
        f"--delta-e-to {area.name}": partial(odis.colour_difference_map, cube, area),
    }
    for options, make in maps.items():
        yield Step(
            f"map {options.split()[0]}",
            f"map {CUBE} {options} --inferred --overwrite -o m.ome.tiff",
            lambda make=make: odis.save_map(make(inferred=True), "m.ome.tiff", **anew),
        )


def save_series(cube: odis.Cube) -> None:
    Path("cubes").mkdir(exist_ok=True)
    for number in range(3):
        if not (path := Path(f"cubes/{number}.cube.ome.tiff")).exists():
            odis.save(cube, path)


def page_steps(rig: odis.Rig, area: odis.Rectangle) -> Iterator[Step]:
    yield Step("live, to its address", f"live {RIG} --no-browser -o page", until="http")
    yield Step("live CUBE, to its address", f"live {CUBE} --no-browser", until="http")
    with serve_rig(rig, Path("page"), exposure_s=0.5) as server:
        ask(server, "frame")  # the simulator renders its scene
        yield Step("page: frame", None, partial(ask, server, "frame"))
        yield Step("page: frame with cards", None, partial(ask, server, "frame?cards=true"))
        yield Step("page: capture", None, partial(ask, server, "capture", scene="page"))
        yield Step("page: quick preview", None, partial(ask, server, "cube", view={"version": 0}))
    with serve_cube(Path(CUBE)) as server:
        ask(server, "areas/add", text=area.name)
        key = json.loads(ask(server, "areas"))["areas"][0]["key"]
        angle = {"layer": {"kind": "angle", "references": [key]}, "inferred": True}
        requests = {
            "open a cube": ("cube", {"view": {}}),
            "thumbnail": ("thumbnail?number=0", {}),
            **{one: ("layer", {"view": {"layer": one}}) for one in ("colour", "band", "error")},
            "spectra": ("spectra", {"view": {}}),
            "angle map": ("layer", {"view": angle}),
            "download a plot": ("download/spectra", {"view": {}, "suffix": "pdf"}),
            "download a map": ("download/map", {"view": angle, "suffix": "png"}),
        }
        for name, (route, body) in requests.items():
            yield Step(f"page: {name}", None, partial(ask, server, route, **body))


def ask(server: LiveServer, route: str, method: str | None = None, **body: object) -> bytes:
    request = Request(
        "http://{}:{}/api/{}".format(*server.server_address, route),
        json.dumps(body).encode() if body else None,
        {"Authorization": f"Bearer {server.token}"},
        method=method,
    )
    with build_opener(ProxyHandler({})).open(request) as response:
        return response.read()


def command_s(step: Step) -> float:
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command, lines = [*ODIS, *step.command.split()], []
    with subprocess.Popen(command, text=True, env=os.environ | AS_INSTALLED, **pipes) as process:
        for line in process.stdout:
            lines.append(line)
            if step.until and step.until in line:
                os.kill(process.pid, signal.SIGKILL)
                break
        _, status, usage = os.wait4(process.pid, 0)
    if status and not (step.until and lines and step.until in lines[-1]):
        raise SystemExit(f"odis {step.command} failed:\n{''.join(lines)}")
    return usage.ru_utime + usage.ru_stime


def call_s(step: Step) -> float:
    started_s = time.process_time()
    with suppress(*[KeyboardInterrupt] * bool(step.until)):
        step.call()
    return time.process_time() - started_s


def steps(shape: tuple[int, int]) -> Iterator[Step]:
    profile, (rows, columns) = centred_profile(shape), shape
    Path("rig.toml").write_text(profile_text(profile), encoding="utf-8")
    area, other = (
        odis.Rectangle(columns * part // 8, rows * part // 8, columns // 10, rows // 10)
        for part in (3, 5)
    )
    with odis.open_rig(profile, simulation=SIMULATION) as rig:
        yield from bench_steps(rig)
        yield from solver_steps()
        yield from result_steps(area, other)
        yield from page_steps(rig, area)


def main(
    size: Annotated[str, typer.Argument(metavar="small|full")] = "small",
    only: Annotated[str, typer.Option(help="A pattern for the steps' names.")] = "",
    folder: Annotated[Path | None, typer.Option(help="Keeps the files, for --only.")] = None,
    calls: bool = True,
) -> None:
    unit_s = yardstick_s(time.process_time)
    print(f"yardstick: {unit_s:.2f} s of processor time")
    table = Table("Step", "Command", "Call", decimals=1)
    with scratch_home() as home:
        os.environ["ODIS_HOME"] = str(home := (folder or home).absolute())
        home.mkdir(exist_ok=True)
        os.chdir(home)
        for step in steps(SHAPES[size]):
            if re.search(only, step.name):
                command = step.command and command_s(step) / unit_s
                call = (calls or not command) and step.call and call_s(step) / unit_s
                table.row(step.name, command or "", call or "")


if __name__ == "__main__":
    run(main)
