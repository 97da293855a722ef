"""Capture, calibrate and reconstruct with an oscillating dispersion imaging spectrometer."""

from importlib import import_module

from odis_rig.core.shown import Shown as _Shown

__version__ = "0.3.0"

# Each name is imported on first use, so that only reconstruction loads torch.
# __init__.pyi gives type checkers and editors the same names.
_EXPORTS = {
    "acquire.events": ("CubeSaved", "Notice", "PairSaved", "Started"),
    "analysis.export": ("export_cube", "export_series", "save_spectra", "to_xarray"),
    "analysis.maps": ("Map",),
    "analysis.maps.classes": ("class_map",),
    "analysis.maps.clusters": ("cluster_map",),
    "analysis.maps.components": ("component_map",),
    "analysis.drawing.map_figure": ("plot_map",),
    "analysis.maps.quantities": (
        "angle_map",
        "colour_difference_map",
        "lab_map",
        "quantity_map",
        "ratio_map",
        "unmixing_map",
    ),
    "analysis.map_files": ("save_map",),
    "analysis.maps.table": ("measure_map",),
    "analysis.drawing.notebook": ("thumbnail",),
    "analysis.drawing.layout": ("plot_spectra",),
    "analysis.quantities": ("QuantityValue",),
    "analysis.quantities.request": ("Quantity",),
    "analysis.report": ("write_report",),
    "analysis.series": ("Series", "open_series"),
    "analysis.series_spectra": ("SeriesSpectra", "measure_series"),
    "analysis.spectra": ("Spectra", "measure_spectra"),
    "analysis.tracks": ("Track", "track_series"),
    "calibrate.geometry.sources": ("choose_source",),
    "calibrate.radiometry.response": ("read_white_reference",),
    "characterise.datasheet": ("Datasheet",),
    "characterise.saving": ("save_datasheet",),
    "colour": ("cube_to_srgb",),
    "core.areas": ("Ellipse", "Masked", "Point", "Polygon", "Rectangle"),
    "core.coded": ("CodedCapture",),
    "core.cube": ("Cube",),
    "core.errors": ("OdisError",),
    "core.method": ("Solver",),
    "core.pair": ("Pair",),
    "core.plan": ("Plan",),
    "evaluation.camera_comparison": ("compare_cameras",),
    "evaluation.methods": ("evaluate_methods",),
    "evaluation.one_cube": ("score_cube",),
    "evaluation.report": ("save_evaluation",),
    "evaluation.scenes": ("SceneChoice",),
    "files.cubes": ("LabelledCube",),
    "files.cubes.any_format": ("read_any_cube",),
    "files.frames.foreign": ("ForeignFrames", "read_foreign_pair"),
    "files.library": ("read_library",),
    "files.references": ("read_reference",),
    "files.regions": ("read_regions", "save_regions"),
    "files.results": ("load_cube", "load_pair", "save"),
    "files.tables.spectra": ("Reference",),
    "reconstruct.coded": ("reconstruct_coded",),
    "reconstruct.pipeline": ("reconstruct_pair",),
    "reconstruct.problem": ("InverseProblem", "inverse_problem"),
    "reconstruct.stated": ("Stated",),
    "rig.calibration": ("Calibrator",),
    "rig.capture": ("Saving", "capture_pair", "choose_planes", "record"),
    "rig.characterisation": ("characterise_rig",),
    "rig.opening": ("Rig", "open_rig"),
    "simulation.options": ("SimulationOptions",),
    "training.train": ("Training", "train_model"),
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


_Shown.as_png = lambda result: __getattr__("thumbnail")(result)
