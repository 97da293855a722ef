"""How many faults the verdicts find, and how many sound captures they doubt, in simulation.

python tools/verdict_rates.py [--pairs 320] [--sweeps 100] [--first-seed 0] [--side 384]
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from harness import Side, Table, centred_profile, run

from odis_rig.acquire.planes import Planes, Positioner
from odis_rig.core.errors import UnsoundPairError
from odis_rig.core.pair import Pair
from odis_rig.core.verdict import Verdict
from odis_rig.reconstruct.prepare import judge, prepare
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.options import SimulationOptions

EXPOSURE_S = 0.5
TRAVEL_MM = 7.0
CHECKS_OF_FAULT = {
    "clipped": {"clipping"},
    "swapped": {"swap"},
    "identical": {"identical"},
    "lamp change": {"lamp"},
    "motion": {"motion"},
    "prism shift": {"edges"},
    "moved plane": {"edges"},
    "wrong table": {"edges", "curve"},
}
WRONG_TABLES = ((1.3, None), (2, None), (0.75, None), (-1, None), (1, 450))
"""A factor on the true curve, and the wavelength that its shifts are wrongly counted from."""
SWEEP_FAULTS = ("motion", "flicker", "position")
BROAD_LAMPS = ("daylight", "tungsten", "led")
LAMPS = (*BROAD_LAMPS, "fluorescent", "lasers:450,532,635", "lasers:532")


@dataclass(frozen=True)
class Case:
    seed: int
    fault: str | None
    setting: str
    broadband: bool
    verdict: Verdict
    named: bool
    """Whether the fault was found by its own check, and no sound frame was left out for it."""

    @property
    def flagged(self) -> bool:
        return bool(faulty_checks(self.verdict))


def faulty_checks(verdict: Verdict) -> set[str]:
    """What a scene cannot show is no fault of its capture."""
    faulty = {found.check for found in verdict.findings if found.outcome in ("warning", "refused")}
    return faulty - {"measurable"}


def take_pair(bench: SimulatedBench, fault: str | None, sign: int = 1) -> Pair:
    """A fault really happens on the bench, except for a swap and a wrong table."""
    positioner = Positioner(bench.instrument(), Planes(bench.true_conjugate_mm, TRAVEL_MM))
    positioner.go_to("conjugate")
    calibration = bench.true_calibration(EXPOSURE_S)
    if fault == "clipped":
        top_dn = np.quantile(bench.true_cube(EXPOSURE_S).bands.sum(0), 0.98)
        gain = (calibration.values.clip_level_dn - calibration.values.black_level_dn) / top_dn
        bench.show(lux=bench.setup.lux * float(gain))
    if fault == "prism shift":
        bench.show(knock_px=(2 * sign, 0))
    if fault == "moved plane":
        bench.show(plane_moved_mm=0.5 * sign)
    pan = bench.camera.expose(EXPOSURE_S).pixels
    if fault != "identical":
        positioner.go_to("defocused")
    if fault == "lamp change":
        bench.show(lux=bench.setup.lux * (1 + 0.05 * sign))
    if fault == "motion":
        bench.show(offset_px=(0, 3 * sign) if bench.truth.axis == "rows" else (3 * sign, 0))
    dispersed = bench.camera.expose(EXPOSURE_S).pixels
    pair = Pair(pan, dispersed, calibration)
    return replace(pair, pan=dispersed, dispersed=pan) if fault == "swapped" else pair


def with_table(pair: Pair, factor: float, counted_from_nm: float | None) -> Pair:
    """A table comes with no stored edges."""
    curve = pair.calibration.values.dispersion
    origin_px = curve.shift_px(counted_from_nm) if counted_from_nm else 0
    shifts_px = tuple(factor * (np.array(curve.shifts_px) - origin_px))
    table = curve.model_copy(update={"shifts_px": shifts_px})
    values = pair.calibration.values.model_copy(
        update={"dispersion": table, "filter_edges_nm": None}
    )
    return replace(pair, calibration=replace(pair.calibration, values=values))


def take_sweep(
    bench: SimulatedBench, planes: int, fault: str | None = None, spoilt: int = 0, sign: int = 1
) -> Pair:
    """`spoilt` counts the frames from PAN, which is 0."""
    positioner = Positioner(bench.instrument(), Planes(bench.true_conjugate_mm, TRAVEL_MM))
    offset_px = (2 * sign, 0) if bench.truth.axis == "rows" else (0, 2 * sign)
    changes = {
        "motion": {"offset_px": offset_px},
        "flicker": {"lux": bench.setup.lux * (1 + 0.05 * sign)},
        "position": {"plane_moved_mm": 0.5 * sign},
    }
    strokes_mm = np.linspace(TRAVEL_MM, -TRAVEL_MM, planes)
    frames, travels_mm = [], []
    for index, stroke_mm in enumerate([0, *strokes_mm[strokes_mm.round(6) != 0]]):
        positioner.approach(bench.true_conjugate_mm + stroke_mm, -1)
        travels_mm.append(bench.true_travel_mm())
        if fault and index == spoilt:
            bench.spoil(travels_mm[-1], **changes[fault])
        frames.append(bench.camera.expose(EXPOSURE_S).pixels)
    calibration = bench.true_calibration(EXPOSURE_S, travels_mm[1:])
    return Pair(frames[0], frames[1], calibration, further=tuple(frames[2:]))


def drawn_bench(rng: np.random.Generator, side_px: int) -> tuple[SimulatedBench, str]:
    """Rig, scene, lamp and light level are drawn alike for sound and faulty captures."""
    options = SimulationOptions(
        scene=str(rng.choice(["still-life", "chart"])),
        lamp=str(rng.choice(LAMPS)),
        lux=9 * (774 / 9) ** rng.random(),
        seed=int(rng.integers(10_000)),
        rig_seed=int(rng.integers(10_000)),
    )
    bench = SimulatedBench(centred_profile((side_px, side_px)), options)
    bench.show(lamp_outside=bool(rng.random() < 0.25))
    outside = ", lamp outside" if bench.setup.lamp_outside else ""
    return bench, f"{options.scene}, {options.lamp}, {options.lux:.0f} lux{outside}"


def pair_case(seed: int, side_px: int) -> Case:
    """Odd seeds are faulty."""
    rng = np.random.default_rng(seed)
    fault = list(CHECKS_OF_FAULT)[seed // 2 % len(CHECKS_OF_FAULT)] if seed % 2 else None
    bench, setting = drawn_bench(rng, side_px)
    pair = take_pair(bench, fault, sign=int(rng.choice([-1, 1])))
    if fault == "wrong table":
        pair = with_table(pair, *WRONG_TABLES[rng.integers(len(WRONG_TABLES))])
    verdict = judge(pair)
    named = bool(fault and faulty_checks(verdict) & CHECKS_OF_FAULT[fault])
    return Case(seed, fault, setting, bench.setup.lamp in BROAD_LAMPS, verdict, named)


def sweep_case(seed: int, side_px: int) -> Case:
    """Odd seeds have one spoilt frame, which may be PAN."""
    rng = np.random.default_rng([seed, 1])
    fault = SWEEP_FAULTS[seed // 2 % len(SWEEP_FAULTS)] if seed % 2 else None
    bench, setting = drawn_bench(rng, side_px)
    planes = int(rng.choice([3, 5, 7, 9]))
    spoilt = int(rng.integers(planes))
    sweep = take_sweep(bench, planes, fault, spoilt, sign=int(rng.choice([-1, 1])))
    curves = sweep.calibration.values.dispersions
    try:
        measurement, verdict = prepare(sweep)
        kept_px = [frame.dispersion.mean_step_px for frame in measurement.frames]
        left_out = {
            number
            for number, curve in enumerate(curves, 1)
            if not np.isclose(kept_px, curve.mean_step_px).any()
        }
    except UnsoundPairError:
        verdict, left_out = judge(sweep), set()
    named = bool(faulty_checks(verdict) & {"sweep", "lamp", "edges"}) and left_out <= {spoilt}
    setting += f", {planes} planes" + (f", frame {spoilt + 1}" if fault else "")
    return Case(seed, fault, setting, bench.setup.lamp in BROAD_LAMPS, verdict, named)


def report(draw: Callable[[int, int], Case], seeds: range, side_px: int) -> None:
    cases = [draw(seed, side_px) for seed in seeds]
    for case in cases:
        if not case.named if case.fault else case.flagged:
            fault = case.fault or "sound"
            print(f"seed {case.seed}, {fault}: {case.setting}: {case.verdict.summary}")
    table = Table("Fault", "Flagged", "By the right check", "Flagged under broadband light")
    groups = {case.fault: [one for one in cases if one.fault == case.fault] for case in cases}
    sound = groups.pop(None, [])
    for fault, own in (groups | {"all": [case for case in cases if case.fault]}).items():
        broad = [case.flagged for case in own if case.broadband]
        flagged, named = sum(case.flagged for case in own), sum(case.named for case in own)
        table.row(fault, f"{flagged} of {len(own)}", named, f"{sum(broad)} of {len(broad)}")
    refused = sum(case.verdict.outcome == "refused" for case in sound)
    warned = sum(case.flagged for case in sound) - refused
    print(f"Of {len(sound)} sound ones, {refused} refused and {warned} warned about.")


def main(pairs: int = 320, sweeps: int = 100, first_seed: int = 0, side: Side = 384) -> None:
    for draw, count in ((pair_case, pairs), (sweep_case, sweeps)):
        if count:
            report(draw, range(first_seed, first_seed + count), side)


if __name__ == "__main__":
    run(main)
