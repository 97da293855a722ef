"""How many faults the verdicts find, and how many sound pairs they doubt, on simulated pairs.

python tools/verdict_rates.py [--pairs 200] [--first-seed 0] [--side 384]
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from harness import Side, centred_profile, run

from odis_rig.acquire.planes import Planes, Positioner
from odis_rig.core.pair import Pair
from odis_rig.core.verdict import Verdict
from odis_rig.reconstruct.prepare import judge
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.options import SimulationOptions

EXPOSURE_S = 0.5
CHECK_OF_FAULT = {
    "clipped": "clipping",
    "swapped": "swap",
    "identical": "identical",
    "lamp change": "lamp",
    "motion": "motion",
}
LAMPS = ("daylight", "tungsten", "led", "fluorescent", "lasers:450,532,635", "lasers:532")


@dataclass(frozen=True)
class Case:
    seed: int
    fault: str | None
    setting: str
    verdict: Verdict

    @property
    def flagged(self) -> bool:
        return self.verdict.outcome in ("warning", "refused")

    @property
    def named(self) -> bool:
        """Whether the fault was found by its own check."""
        return any(
            finding.check == CHECK_OF_FAULT[self.fault]
            and finding.outcome in ("warning", "refused")
            for finding in self.verdict.findings
        )


def take_pair(bench: SimulatedBench, fault: str | None, sign: int = 1) -> Pair:
    """Each fault but the swap really happens on the bench. The calibration is the true one."""
    positioner = Positioner(bench.instrument(), Planes(bench.true_conjugate_mm, 7.0))
    positioner.go_to("conjugate")
    exposure_s, values = EXPOSURE_S, bench.true_calibration(EXPOSURE_S).values
    if fault == "clipped":
        top_dn = np.quantile(bench.true_cube(exposure_s).bands.sum(0), 0.98)
        gain = (values.clip_level_dn - values.black_level_dn) / top_dn
        bench.show(lux=bench.setup.lux * float(gain))
    pan = bench.camera.expose(exposure_s).pixels
    if fault != "identical":
        positioner.go_to("defocused")
    if fault == "lamp change":
        bench.show(lux=bench.setup.lux * (1 + 0.05 * sign))
    if fault == "motion":
        bench.show(offset_px=(0, 3 * sign) if bench.truth.axis == "rows" else (3 * sign, 0))
    dispersed = bench.camera.expose(exposure_s).pixels
    pair = Pair(pan, dispersed, bench.true_calibration(exposure_s))
    return replace(pair, pan=dispersed, dispersed=pan) if fault == "swapped" else pair


def run_case(seed: int, side_px: int) -> Case:
    """Odd seeds are faulty. Rig, scene, lamp and light level are drawn alike for all."""
    rng = np.random.default_rng(seed)
    fault = list(CHECK_OF_FAULT)[seed // 2 % len(CHECK_OF_FAULT)] if seed % 2 else None
    options = SimulationOptions(
        scene=str(rng.choice(["still-life", "chart"])),
        lamp=str(rng.choice(LAMPS)),
        lux=9 * (774 / 9) ** rng.random(),
        seed=seed,
        rig_seed=int(rng.integers(10_000)),
    )
    bench = SimulatedBench(centred_profile((side_px, side_px)), options)
    bench.show(lamp_outside=bool(rng.random() < 0.25))
    pair = take_pair(bench, fault, sign=int(rng.choice([-1, 1])))
    outside = ", lamp outside" if bench.setup.lamp_outside else ""
    setting = f"{options.scene}, {options.lamp}, {options.lux:.0f} lux{outside}"
    return Case(seed, fault, setting, judge(pair))


def main(pairs: int = 200, first_seed: int = 0, side: Side = 384) -> None:
    cases = [run_case(seed, side) for seed in range(first_seed, first_seed + pairs)]
    for case in cases:
        if not case.named if case.fault else case.flagged:
            print(
                f"seed {case.seed}, {case.fault or 'sound'}: {case.setting}: {case.verdict.summary}"
            )
    for fault in CHECK_OF_FAULT:
        own = [case for case in cases if case.fault == fault]
        flagged, named = sum(case.flagged for case in own), sum(case.named for case in own)
        print(f"{fault}: {flagged} of {len(own)} flagged, {named} by their own check")
    print("sound:", dict(Counter(case.verdict.outcome for case in cases if not case.fault)))


if __name__ == "__main__":
    run(main)
