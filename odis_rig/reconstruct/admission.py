"""The corrections and checks before solving. They need no torch, which can load meanwhile."""

from dataclasses import replace
from typing import NamedTuple

from odis_rig.core.cube import LightRecord, StatedArea
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.measurement import Measurement
from odis_rig.core.pair import Pair
from odis_rig.core.verdict import Finding, Verdict
from odis_rig.files.inputs import MAX_SOLVED_MEGAPIXELS
from odis_rig.reconstruct.known import check_known, is_counts, known_areas
from odis_rig.reconstruct.materials import material_signals
from odis_rig.reconstruct.prepare import prepare
from odis_rig.reconstruct.stated import Stated
from odis_rig.reconstruct.white import check_white
from odis_rig.reconstruct.white_reference import check_light

_LEAST_SIDE_PX = 16


class Admitted(NamedTuple):
    # This is the result of `stated.applied_to`.
    pair: Pair
    stated: Stated
    measurement: Measurement
    verdict: Verdict
    known: tuple[StatedArea, ...]
    white: StatedArea | None
    light: LightRecord | None


def admit(pair: Pair, stated: Stated, *, compares: bool = True) -> Admitted:
    """Correct and check a capture. Raise OdisError if it would give a wrong cube."""
    if min(pair.pan.shape) < _LEAST_SIDE_PX or pair.pan.size > MAX_SOLVED_MEGAPIXELS * 1e6:
        raise InputError(
            f"The frames are {pair.pan.shape[1]} × {pair.pan.shape[0]} px. Give frames of at "
            f"least {_LEAST_SIDE_PX} px each way, and at most {MAX_SOLVED_MEGAPIXELS} megapixels."
        )
    pair = stated.applied_to(pair)
    max(
        pair.calibration.values.dispersions, key=lambda one: abs(one.spread_px)
    ).check_separates_bands()
    records = stated.known_records(pair), stated.white_record(pair)
    measurement, verdict = prepare(pair, known_areas(pair, stated), compares=compares)
    if light := check_light(pair, measurement, same_light=stated.same_light):
        pair, response = light.pair, light.pair.calibration.values.response
        if stated.known and not response:
            raise _unconfirmed_light("A known area needs", light.finding)
        if not response and not all(map(is_counts, stated.materials)):
            raise _unconfirmed_light("Materials that are not in counts need", light.finding)
        measurement = replace(
            measurement,
            lamp=response.lamp_signal if response else None,
            known=known_areas(pair, stated),
        )
        verdict = Verdict.of((*verdict.findings, light.finding))
    measurement = replace(measurement, materials=material_signals(pair, stated))
    bad_pixels = pair.calibration.planes.bad_pixels
    check_known(stated, measurement.pan, bad_pixels)
    if stated.white:
        check_white(stated.white, stated.tile_in(measurement.bands), measurement.pan, bad_pixels)
    return Admitted(pair, stated, measurement, verdict, *records, light.record if light else None)


def _unconfirmed_light(what_needs: str, finding: Finding) -> CalibrationError:
    # The finding's first sentence describes a cube, and here none is made.
    return CalibrationError(
        f"{what_needs} the white reference, but nothing shows that the light is still the same.",
        advice=finding.message.removeprefix(finding.evidence).strip(),
        remedies=finding.remedies,
    )
