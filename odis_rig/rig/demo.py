"""The demo: a capture on the simulated rig, its cube, and a picture of both."""

from dataclasses import dataclass, replace
from pathlib import Path

from odis_rig.acquire.placement import planes_of, where_planes_lie
from odis_rig.analysis.drawing.cube_panels import MOST_BANDS_SHOWN
from odis_rig.analysis.drawing.overview import overview
from odis_rig.analysis.drawing.style import write_figure
from odis_rig.analysis.metrics import lit_pixels, spectral_angle_deg
from odis_rig.analysis.regions import area_spectrum
from odis_rig.analysis.spectra import Spectra, compared, measure_spectra
from odis_rig.analysis.suggested_areas import suggest_areas
from odis_rig.core.cube import Cube
from odis_rig.core.errors import OutputError
from odis_rig.core.method import Method, Solver
from odis_rig.core.pair import Pair
from odis_rig.core.plan import Plan
from odis_rig.core.progress import Advance, ignore, part_of
from odis_rig.files.atomic import all_or_nothing, make_folder, numbered_path, refuse_existing
from odis_rig.files.cube_file import remove_derived, write_cube
from odis_rig.files.cubes import labelled
from odis_rig.files.names import CUBE_SUFFIX
from odis_rig.files.pair_file import spare_measured, write_pair
from odis_rig.files.references import BandedReference
from odis_rig.reconstruct.prepare import judge
from odis_rig.rig.capture import capture_pair
from odis_rig.rig.opening import open_rig
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.devices import SimulatedCamera
from odis_rig.simulation.options import SimulationOptions

_LONGEST_EXPOSURE_S = 0.5
_UNCLIPPED_LUX_S = 400
_CAMERA_SERIAL = "SIM-DEMO"
"""Calibrations are stored by serial number. None has this one, so none affects the demo."""
_PICTURE_DPI = 120


@dataclass(frozen=True)
class Demo:
    pair: Path
    cube: Path
    picture: Path
    spectra: Spectra
    sam_deg: float
    """The mean spectral angle between the cube and the truth, over the lit pixels."""
    measured_sam_deg: float | None
    """The same mean, over only the lit pixels that were measured."""
    has_cards: bool
    layout: str | None
    """A sentence that gives the planes of a sweep. None for a pair."""


def run_demo(
    folder: Path | None = None,
    *,
    method: Method | str = Method.auto,
    planes: int | None = None,
    profile: str | None = None,
    simulation: SimulationOptions | None = None,
    overwrite: bool = False,
    advance: Advance = ignore,
) -> Demo:
    """Capture, reconstruct and draw, by default into a new numbered folder.

    Unless `simulation` names a scene, the still life stands between two black cards.
    """
    simulation = (simulation or SimulationOptions()).model_copy(update={"tile": False})
    if not {"scene", "cards"} & simulation.model_fields_set:
        simulation = simulation.model_copy(update={"cards": True})
    folder = folder or numbered_path(Path(), "odis_demo", "")
    paths = [folder / name for name in ("pair.tiff", f"pair{CUBE_SUFFIX}", "demo.png")]
    if folder.is_dir():
        for path in paths:
            refuse_existing(path, overwrite, raw=path == paths[0])
        spare_measured(paths[0])
    elif folder.exists() or folder.suffix.lower() in (".png", ".tif", ".tiff"):
        raise OutputError(f"The demo writes several files. Give a folder, not {folder}.")
    pair, truth, layout = _capture(profile, simulation, planes)
    advance(0.1)

    from odis_rig.reconstruct.pipeline import reconstruct_pair  # imports torch

    cube = reconstruct_pair(
        pair, Solver(method), sources=[paths[0].name], advance=part_of(advance, 0.8)
    )
    spectra = _against_truth(cube, truth)
    angles_deg, lit = spectral_angle_deg(cube.bands, truth.bands), lit_pixels(truth.bands)
    assert cube.measured is not None
    shown_deg = angles_deg[lit & cube.measured]
    measured_sam_deg = float(shown_deg.mean()) if shown_deg.size else None
    sam_deg = float(angles_deg[lit].mean())
    figure = overview(
        spectra,
        (pair.pan, pair.dispersed),
        f"{1 + len(pair.frames) if pair.further else 'Two'} grey frames give "
        f"{len(cube.bands)} bands" + " (with two black cards)" * simulation.cards,
        band_columns=min(len(cube.bands), MOST_BANDS_SHOWN),
        plot_title=f"Mean SAM: {mean_angles(measured_sam_deg, sam_deg)}",
    )

    @all_or_nothing
    def save() -> None:
        make_folder(folder)
        write_pair(pair, paths[0], overwrite=overwrite)
        if overwrite:
            remove_derived(paths[0])
        write_cube(cube, paths[1], overwrite=overwrite)
        write_figure(figure, paths[2], overwrite=overwrite, dpi=_PICTURE_DPI)

    save()
    advance(0.1)
    planes_lie = layout if pair.further else None
    return Demo(
        paths[0],
        paths[1],
        paths[2],
        spectra,
        sam_deg,
        measured_sam_deg,
        simulation.cards,
        planes_lie,
    )


def mean_angles(measured_sam_deg: float | None, sam_deg: float) -> str:
    measured = "" if measured_sam_deg is None else f"{measured_sam_deg:.1f}° where measured, "
    return f"{measured}{sam_deg:.1f}° with the inferred pixels"


def _capture(
    profile: str | None, simulation: SimulationOptions, count: int | None
) -> tuple[Pair, Cube, str]:
    """The rig gets a perfect calibration, so that the picture shows the solver's errors alone."""
    exposure_s = min(_LONGEST_EXPOSURE_S, _UNCLIPPED_LUX_S / max(simulation.lux, 1))
    plan = Plan(scene="demo", exposure_s=exposure_s, planes=count)
    with open_rig(profile, simulate=True, simulation=simulation) as rig:
        bench, used = rig.bench, rig.instrument.profile
        assert bench
        camera = SimulatedCamera(
            bench.camera.settings, bench.clock, bench.carriage, bench.frame, _CAMERA_SERIAL
        )
        planes = used.planes.model_copy(update={"conjugate_mm": bench.true_conjugate_mm})
        used = used.model_copy(update={"planes": planes})
        rig.instrument = replace(rig.instrument, profile=used, camera=camera)
        pair = perfectly_calibrated(capture_pair(rig, plan), bench)
        layout = where_planes_lie(planes_of(plan, rig.instrument), plan, rig.instrument)
        return pair, bench.true_cube(exposure_s, shaded=False), layout


def perfectly_calibrated(pair: Pair, bench: SimulatedBench) -> Pair:
    """Give a capture the true calibration for its prism positions, and a new verdict."""
    taken = pair.acquisition
    assert taken
    pan_mm, *others_mm = (
        one.position_mm - (one.heading or 0) * bench.truth.backlash_mm / 2
        for one in (taken.pan, *taken.frames)
    )
    travels_mm = [position_mm - pan_mm for position_mm in others_mm]
    exposure_s = taken.pan.exposures[0].exposure_s
    pair = replace(pair, calibration=bench.true_calibration(exposure_s, travels_mm))
    return replace(pair, verdict=judge(pair))


def _against_truth(cube: Cube, truth: Cube) -> Spectra:
    """Compare some areas with the true cube. They are chosen from the computed cube alone."""
    spectra = measure_spectra(cube, suggest_areas(labelled(cube)))
    areas = (
        compared(
            one,
            BandedReference("the simulator's truth", area_spectrum(truth, one.area).mean, True),
            spectra.cube,
        )
        for one in spectra.areas
    )
    return replace(spectra, areas=tuple(areas))
