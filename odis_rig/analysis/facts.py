"""Describes a capture, a cube or a series, for `odis info` and for reports."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from odis_rig.analysis.series import Series
from odis_rig.core.calibration import CalibrationValues, Part
from odis_rig.core.camera import DeviceInfo
from odis_rig.core.pair import Acquisition, Pair
from odis_rig.core.shown import of_lit_scene
from odis_rig.core.units import format_duration
from odis_rig.core.verdict import Verdict, describe_summary
from odis_rig.files.cubes import AnyCube, red_side
from odis_rig.files.cubes.any_format import open_as_stored
from odis_rig.files.ome import stored_kind
from odis_rig.files.pair_file import PairRecord, read_pair

Facts = dict[str, str]
_SIMULATED = "yes: this is not a measurement"


@dataclass(frozen=True)
class Description:
    facts: Facts
    values: dict[str, object]
    """The machine-readable description, with all of the file's metadata."""


def describe_file(path: Path, variable: str | None = None) -> Description:
    """Describe a file. A capture is read completely, but a cube's bands are not read."""
    if stored_kind(path) == "pair":
        pair = read_pair(path)
        record = PairRecord(
            calibration=pair.calibration.values, acquisition=pair.acquisition, verdict=pair.verdict
        )
        values: dict[str, object] = {
            "kind": "pair",
            "shape": _stack_shape(pair),
            "dtype": pair.pan.dtype.name,
            "simulated": bool(pair.acquisition and pair.acquisition.simulated),
            "metadata": record.model_dump(mode="json"),
        }
        return Description(pair_facts(pair), values)
    cube = open_as_stored(path, variable)
    values = {
        **cube.labels,
        "kind": "cube",
        "format": cube.file_format,
        "shape": cube.bands.shape,
        "dtype": cube.bands.dtype.name,
        "simulated": cube.simulated,
        "measured_share": cube.measured_share,
        "wavelengths_nm": cube.wavelengths_nm.tolist() or None,
        "metadata": cube.metadata and cube.metadata.model_dump(mode="json"),
    }
    return Description(cube_facts(cube), values)


def pair_facts(pair: Pair) -> Facts:
    taken = pair.acquisition
    facts = {
        "Kind": "ODIS sweep" if pair.further else "ODIS pair",
        "Simulated": _SIMULATED if taken and taken.simulated else "",
        "Size": _size("frame", _stack_shape(pair), pair.pan.dtype.name),
        **_origin(taken, pair.calibration.values, pair.verdict),
        "Software": f"odis {taken.odis_version}" if taken else "",
    }
    return {name: text for name, text in facts.items() if text}


def _stack_shape(pair: Pair) -> tuple[int, ...]:
    return 1 + len(pair.frames), *pair.pan.shape


def cube_facts(cube: AnyCube) -> Facts:
    labels, metadata, wavelengths_nm = cube.labels, cube.metadata, cube.wavelengths_nm
    if len(wavelengths_nm):
        span = f"{wavelengths_nm.min():g} to {wavelengths_nm.max():g} nm"
        wavelengths = _joined(span, labels.get("wavelength_scale"))
    else:
        wavelengths = labels.get("wavelengths", "not in the file")
    white, weak_nm = labels.get("relative_to"), labels.get("weak_bands_nm")
    facts = {
        "Kind": cube.file_format,
        "Simulated": _SIMULATED if cube.simulated else "",
        "Size": _size(
            "band" if len(wavelengths_nm) else "plane", cube.bands.shape, cube.bands.dtype.name
        ),
        "Band centres": wavelengths,
        "Unit": _joined(labels.get("unit", "not in the file"), white and f"relative to {white}"),
        "Measured": _measured(cube),
        "Resolution": labels.get("resolution", ""),
        "Light": f"limited to {labels['light_nm']} nm" if "light_nm" in labels else "",
        "Known areas": labels.get("known_areas", ""),
        "White": labels.get("white_area", ""),
        "Materials": labels.get("materials", ""),
        "Weak bands": f"{weak_nm} nm" if weak_nm else "",
        "Bad bands": f"{cube.bad.sum()}, marked by the file" if cube.bad.any() else "",
        "Description": labels.get("description", ""),
        "Method": labels.get("method", ""),
        "Model": labels.get("model", ""),
        "Made from": labels.get("sources", ""),
        "Made": _joined(labels.get("created"), labels.get("software")),
        "Scene": labels.get("scene", ""),
    }
    if metadata:
        facts |= _origin(metadata.acquisition, metadata.calibration, metadata.verdict)
    else:
        facts["Verdict"] = describe_summary(labels.get("verdict", ""))
    return {name: text for name, text in facts.items() if text}


def series_facts(series: Series) -> Facts:
    """Return the counts of the verdicts, and the facts that the first and last cube share."""
    first, last = (cube_facts(member.open()) for member in (series.members[0], series.members[-1]))
    varying = ("Measured", "Verdict", "Findings", "Resolution")
    shared = {name: text for name, text in first.items() if last.get(name) == text}
    verdicts = Counter(member.labels.get("verdict", "not checked") for member in series.members)
    return {
        "Cubes": str(len(series)),
        "Verdicts": "; ".join(
            f"{count} × {describe_summary(verdict)}" for verdict, count in verdicts.items()
        ),
        **{name: text for name, text in shared.items() if name not in varying},
    }


def _measured(cube: AnyCube) -> str:
    if (share := cube.measured_share) is None:
        return "not known: the cube has no map of what was measured"
    return of_lit_scene(share) + "; the rest is inferred" * cube.holds_guesses


def _origin(
    taken: Acquisition | None, calibration: CalibrationValues | None, verdict: Verdict | None
) -> Facts:
    findings = verdict.findings if verdict else ()
    remarks = [found.message for found in findings if found.outcome != "sound" and found.message]
    return {
        **(_acquisition(taken) if taken else {}),
        **(_calibration(calibration) if calibration else {}),
        "Verdict": verdict.description if verdict else "not checked",
        "Findings": " ".join(remarks),
    }


def _acquisition(taken: Acquisition) -> Facts:
    first, plan, settings = taken.pan.exposures[0], taken.plan, taken.settings
    count = len(taken.pan.exposures)
    dispersed_mm = ", ".join(f"{one.position_mm:.3f}" for one in taken.frames)
    return {
        "Scene": taken.scene,
        "Taken": _joined(
            first.started.isoformat(timespec="seconds"),
            plan and plan.operator and f"by {plan.operator}",
            taken.series and f"capture {taken.series.number} of a series",
        ),
        "Notes": plan.notes if plan else "",
        "Exposure": _joined(
            format_duration(first.exposure_s),
            count > 1 and f"mean of {count} frames",
            taken.brackets and f"with {len(taken.brackets)} shorter",
            f"gain {settings.gain_db:g} dB",
            settings.binning > 1 and f"binning {settings.binning}",
            plan and plan.lux is not None and f"{plan.lux:g} lux",
        ),
        "Rig": f"{taken.profile}: {_device(taken.camera)}; {_device(taken.stage)}",
        "Planes": f"PAN at {taken.pan.position_mm:.3f} mm; dispersed at {dispersed_mm} mm",
    }


def _calibration(values: CalibrationValues) -> Facts:
    noise, steps_px = values.noise, [abs(one.mean_step_px) for one in values.dispersions]
    steps = dict.fromkeys(f"{step_px:.3f}" for step_px in (min(steps_px), max(steps_px)))
    dispersion = _joined(
        f"{' to '.join(steps)} px per band",
        len(steps_px) > 1 and f"in {len(steps_px)} frames",
        f"red to the {' and '.join(sorted({*map(red_side, values.dispersions)}))}",
        "nominal" if values.nominal else "measured",
    )
    sensor = (
        f"{noise.gain_dn_per_e:.3g} DN/e, read noise {noise.read_noise_e:.3g} e" if noise else ""
    )
    black = "unknown" if Part.BLACK_LEVEL in values.unknown else f"{values.black_level_dn:.6g} DN"
    return {
        "Dispersion": "unknown" if Part.DISPERSION in values.unknown else dispersion,
        "Light": "limited to {:g} to {:g} nm".format(*values.band_nm) if values.band_nm else "",
        "Sensor": _joined(f"black level {black}", sensor or "noise not calibrated"),
        "Calibrations": _joined(*(f"{kind}: {name}" for kind, name in values.sources.items())),
    }


def _size(noun: str, shape: tuple[int, ...], dtype: str) -> str:
    count, rows, columns = shape
    return f"{count} {noun}{'s' * (count != 1)} of {columns} × {rows} px, {dtype}"


def _device(device: DeviceInfo) -> str:
    return f"{device.model} {device.serial}".strip()


def _joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)
