"""Decides whether a stored white reference applies to a capture, and records the evidence."""

from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from odis_rig.core.calibration import RECENT_HOURS, Part, Response
from odis_rig.core.cube import LIGHT_CHECK, LightEvidence, LightRecord
from odis_rig.core.errors import Remedy
from odis_rig.core.measurement import Measurement
from odis_rig.core.pair import Pair
from odis_rig.core.values import Floats
from odis_rig.core.verdict import Finding, Outcome
from odis_rig.reconstruct.stale_reference import MOST_LEVEL_RATIO, changed_light, check_frames
from odis_rig.reconstruct.stated import without_response
from odis_rig.reconstruct.tile_light import TileUnusableError, tile_drift


class CheckedLight(NamedTuple):
    # The capture has the response for its own light, or no response.
    pair: Pair
    record: LightRecord
    finding: Finding


def check_light(pair: Pair, measurement: Measurement, *, same_light: bool) -> CheckedLight | None:
    """Return None if there is no white reference. Raise if the frames contradict it."""
    values = pair.calibration.values
    response = values.response
    if response is None or response.unit != "reflectance":  # Radiance holds under any lamp.
        return None

    def checked(
        used: Response | None, evidence: LightEvidence, outcome: Outcome, message: str
    ) -> CheckedLight:
        new = values.model_copy(update={"response": used}) if used else without_response(values)
        return CheckedLight(
            replace(pair, calibration=replace(pair.calibration, values=new)),
            LightRecord(reference=values.sources.get(Part.RESPONSE), evidence=evidence),
            Finding(check=LIGHT_CHECK, outcome=outcome, message=message),
        )

    try:
        drift = tile_drift(pair, measurement)
    except TileUnusableError as unusable:
        no_tile = f"The white tile {unusable}."
    else:
        level = float(np.average(drift, weights=np.reciprocal(response.factors)))
        seen = f"The white tile has {level:.0%} of the light that it had at the white reference"
        if same_light and max(level, 1 / level) > MOST_LEVEL_RATIO:
            advice = "Leave out `same_light=True`, and the change is corrected."
            raise changed_light(seen, advice, (Remedy.SAME_LIGHT,))
        return checked(_drift_corrected(response, drift), "tile", "sound", f"{seen}.")
    age = _age(pair, response)
    dated = _dated(age)
    if not same_light and (age is None or abs(age) >= timedelta(hours=RECENT_HOURS)):
        message = (
            "The cube holds sensor signal, because nothing shows that the light is still that of "
            f"the white reference. {no_tile} The reference {dated}, and without the tile it is "
            f"used for {RECENT_HOURS} hours. If the lamp, its distance and the aperture are "
            "unchanged, pass `same_light=True`. Otherwise name a white in the scene with "
            "`white=AREA`, or run `odis calibrate response` and capture again."
        )
        return checked(None, "none", "warning", message)
    check_frames(pair, measurement)
    reason = "you stated that it has not" if same_light else f"the reference {dated}"
    message = (
        "odis cannot tell whether the light has changed since the white reference. "
        f"{no_tile} The cube holds reflectance because {reason}."
    )
    return checked(response, "stated" if same_light else "recent", "cannot tell", message)


def _drift_corrected(response: Response, drift: Floats) -> Response:
    lamp = np.multiply(response.lamp_signal or 1, drift)
    return response.model_copy(
        update={
            "factors": tuple((response.factors / drift).tolist()),
            "lamp_signal": response.lamp_signal and tuple((lamp / lamp.sum()).tolist()),
        }
    )


def _age(pair: Pair, response: Response) -> timedelta | None:
    """Return the shorter time from the reference to the capture or to the start of its series."""
    if not (pair.acquisition and response.measured):
        return None
    instants = pair.acquisition.pan.instant, pair.acquisition.series_began
    return min((instant - response.measured for instant in instants), key=abs)


def _dated(age: timedelta | None) -> str:
    if age is None:
        return "has no date"
    if abs(age) < timedelta(minutes=5):  # Clocks differ too much to give the order.
        return "was measured within 5 min of the capture"
    hours = abs(age) / timedelta(hours=1)
    length = f"{hours:.1f} hours" if hours < 48 else f"{hours / 24:.0f} days"
    length = f"{60 * hours:.0f} min" if hours < 1 else length
    return f"was measured {length} {'after' if age < timedelta() else 'before'} the capture"
