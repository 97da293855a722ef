"""Calibrating from recorded frames, with no rig and no profile.

The results belong to no known camera, so they never come into force. Their figures and plots
are kept all the same.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import tifffile

from odis_rig.calibrate.conjugate import fit_conjugate, sweep_of_recorded
from odis_rig.calibrate.dark import fit_dark, mean_of
from odis_rig.calibrate.dispersion import fit_dispersion
from odis_rig.calibrate.emva import read_emva
from odis_rig.calibrate.findings import Findings
from odis_rig.calibrate.flat import fit_flat
from odis_rig.calibrate.photon_transfer import fit_photon_transfer
from odis_rig.calibrate.plots import write_plot
from odis_rig.calibrate.regression import median_and_spread
from odis_rig.calibrate.response import Reference, fit_response
from odis_rig.calibrate.sources import Source
from odis_rig.calibrate.sweep import Stop, Sweep
from odis_rig.core.dispersion import Axis
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.values import Floats, Pixels
from odis_rig.files.atomic import atomic_output, write_text
from odis_rig.files.frames import read_frames
from odis_rig.files.tables.dispersion import read_dispersion
from odis_rig.rig.calibration import Calibrated
from odis_rig.store.calibration_files import calibrations_folder, next_path

_LEAST_SIDE_PX = 16


def dispersion_from_files(
    source: Source, pans: Sequence[Path], dispersed: Sequence[Path]
) -> Calibrated:
    """One PAN and one dispersed file for each of the source's lights, from blue to red."""
    if not len(pans) == len(dispersed) == len(source.lights):
        count = "once" if len(source.lights) == 1 else "once for each filter, from blue to red"
        raise InputError(f"Give both --pan and --dispersed, each {count}.")
    paths = [path for pair in zip(pans, dispersed, strict=True) for path in pair]
    frames = _read_lit(paths)
    sweep = Sweep(0.0, [Stop(1.0)], list(zip(frames[::2], frames[1::2], strict=True)))
    return _kept(fit_dispersion(source, sweep), paths)


def conjugate_from_files(source: Source, by_position_mm: Mapping[float, Path]) -> Calibrated:
    """Every position must have been approached from the defocused side."""
    paths = list(by_position_mm.values())
    frames = dict(zip(by_position_mm, _read_lit(paths), strict=True))
    return _kept(fit_conjugate(source, sweep_of_recorded(frames)), paths)


def noise_from_files(descriptor: Path, lux: float | None = None) -> Calibrated:
    return _kept(fit_photon_transfer(*read_emva(descriptor), lux=lux), [descriptor])


def dark_from_files(
    paths: Sequence[Path], export: Path | None = None, *, overwrite: bool = False
) -> Calibrated:
    """`export` takes the mean frame, for `odis reconstruct --dark`."""
    frames = [frame for path in paths for frame in read_frames(path)]
    _check_sizes(frames, paths)
    findings = fit_dark(frames)
    if export:
        with atomic_output(export, overwrite=overwrite) as stream:
            tifffile.imwrite(stream, mean_of(frames))
    return _kept(findings, paths)


def flat_from_files(pan: Path, dispersed: Path, black_level_dn: float | None) -> Calibrated:
    return _kept(fit_flat(*_above_black(pan, dispersed, black_level_dn)), [pan, dispersed])


def response_from_files(
    reference: Reference,
    pan: Path,
    dispersed: Path,
    table: Path,
    *,
    axis: Axis,
    black_level_dn: float | None,
    exposure_s: float,
) -> Calibrated:
    curve = read_dispersion(table, axis)
    frames = _above_black(pan, dispersed, black_level_dn)
    return _kept(fit_response(*frames, curve, exposure_s, reference), [pan, dispersed, table])


def _above_black(pan: Path, dispersed: Path, black_dn: float | None) -> tuple[Floats, Floats]:
    if black_dn is None and read_frames(pan)[0].dtype.kind != "f":
        raise InputError(
            "The frames are integers with no known black level. Give --black-level N, the value "
            "of a pixel in the dark."
        )
    if not np.isfinite(black_dn or 0):
        raise InputError(f"--black-level must be a finite number, not {black_dn}.")
    first, second = (frame - np.float32(black_dn or 0) for frame in _read_lit([pan, dispersed]))
    return first, second


def _read_lit(paths: Sequence[Path]) -> list[Floats]:
    """The mean of each file's frames."""
    means: list[Floats] = []
    for path in paths:
        frames = read_frames(path)
        _check_sizes([*means[:1], *frames], paths)
        if _is_saturated(frames[0]):
            raise CalibrationError(
                f"{path} is saturated, which flattens what has to be measured. Record it again "
                "with a shorter exposure."
            )
        means.append(mean_of(frames))
    return means


def _is_saturated(frame: Pixels) -> bool:
    """Neighbours share the highest value: a few at a converter's top, or many despite noise."""
    top = frame.max()
    at_top = frame == top
    touching = int((at_top[1:] & at_top[:-1]).sum() + (at_top[:, 1:] & at_top[:, :-1]).sum())
    if frame.dtype.kind != "f" and any(
        0.998 * 2**bits - 1 <= top < 2**bits for bits in range(8, 17, 2)
    ):
        return touching > 0
    return touching >= 4 and median_and_spread(frame)[1] > 0


def _check_sizes(frames: Sequence[Pixels], paths: Sequence[Path]) -> None:
    shapes = sorted({frame.shape for frame in frames})
    if len(shapes) > 1 or min(shapes[0]) < _LEAST_SIDE_PX:
        sizes = " and ".join(f"{columns} × {rows}" for rows, columns in shapes)
        raise InputError(
            f"The frames in {', '.join(path.name for path in paths)} are {sizes}. They must have "
            f"one size, of at least {_LEAST_SIDE_PX} px each way."
        )


def _kept(findings: Findings, paths: Sequence[Path]) -> Calibrated:
    path = next_path(calibrations_folder() / "recorded", findings.result.kind, ".json")
    document = {
        "version": 1,
        "created": datetime.now(timezone.utc).isoformat(),
        "files": [str(one) for one in paths],
        "result": findings.result.model_dump(mode="json"),
        "figures": [figure.model_dump() for figure in findings.figures],
    }
    write_text(json.dumps(document, indent=1), path, overwrite=False)
    plot = path.with_suffix(".png")
    write_plot(
        f"{findings.result.kind}, from recorded frames", findings.panels, plot, overwrite=False
    )
    return Calibrated(findings.result, findings.figures, findings.notes, plot)
