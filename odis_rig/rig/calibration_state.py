"""The calibrations in force on an open rig, and whether they must be looked up again."""

from dataclasses import dataclass
from pathlib import Path

from odis_rig.acquire.placement import calibration_for, pair_planes
from odis_rig.acquire.planes import Planes
from odis_rig.core.calibration import CalibrationValues
from odis_rig.core.calibration_record import Kind
from odis_rig.devices.instrument import Instrument
from odis_rig.store.calibration_files import Stored, camera_folder, history_of
from odis_rig.store.calibrations import conditions_of

_TEMPERATURE_STEP_C = 1.0


@dataclass(frozen=True)
class CalibrationState:
    planes: Planes
    values: CalibrationValues
    in_force: dict[Kind, Stored]
    """A kind is missing if none is stored, or if none fits the rig's present settings."""
    _folder: Path
    _records: frozenset[Path]
    _temperature_c: float | None

    @classmethod
    def of(
        cls, instrument: Instrument, exposure_s: float, temperature_c: float | None = None
    ) -> "CalibrationState":
        conditions = conditions_of(instrument)
        folder = camera_folder(conditions)
        records = _records_in(folder)  # Read first, so that a record added meanwhile is noticed.
        planes = pair_planes(instrument)
        values = calibration_for(planes, instrument, exposure_s, temperature_c).calibration.values
        sources = {str(part): name for part, name in values.sources.items()}
        stored = history_of(conditions).stored
        in_force = {one.kind: one for one in stored if sources.get(one.kind) == one.name}
        return cls(planes, values, in_force, folder, records, temperature_c)

    def is_outdated(self, temperature_c: float | None) -> bool:
        """Whether the store has changed, or the temperature on which the dark depends."""
        then_c = self._temperature_c
        has_drifted = temperature_c is not None and (
            then_c is None or abs(temperature_c - then_c) >= _TEMPERATURE_STEP_C
        )
        return has_drifted or _records_in(self._folder) != self._records


def _records_in(folder: Path) -> frozenset[Path]:
    return frozenset(folder.glob("*.json"))
