# The types of what __init__.py exports lazily.

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # makes mypy check these modules before those that depend on them
    from odis_rig.analysis.export import export_cube as export_cube
    from odis_rig.analysis.export import export_series as export_series
    from odis_rig.analysis.export import save_spectra as save_spectra
    from odis_rig.analysis.export import to_xarray as to_xarray
    from odis_rig.analysis.maps import Map as Map
    from odis_rig.analysis.maps.angles import angle_map as angle_map
    from odis_rig.analysis.maps.angles import class_map as class_map
    from odis_rig.analysis.maps.clusters import cluster_map as cluster_map
    from odis_rig.analysis.maps.components import component_map as component_map
    from odis_rig.analysis.maps.figure import plot_map as plot_map
    from odis_rig.analysis.maps.lab import colour_difference_map as colour_difference_map
    from odis_rig.analysis.maps.lab import lab_map as lab_map
    from odis_rig.analysis.maps.library import read_library as read_library
    from odis_rig.analysis.maps.ratios import ratio_map as ratio_map
    from odis_rig.analysis.maps.saving import save_map as save_map
    from odis_rig.analysis.maps.table import measure_map as measure_map
    from odis_rig.analysis.maps.unmixing import unmixing_map as unmixing_map
    from odis_rig.analysis.notebook import thumbnail as thumbnail
    from odis_rig.analysis.panels import plot_spectra as plot_spectra
    from odis_rig.analysis.report import write_report as write_report
    from odis_rig.analysis.series import Series as Series
    from odis_rig.analysis.series import open_series as open_series
    from odis_rig.analysis.series_spectra import SeriesSpectra as SeriesSpectra
    from odis_rig.analysis.series_spectra import measure_series as measure_series
    from odis_rig.analysis.spectra import Spectra as Spectra
    from odis_rig.analysis.spectra import measure_spectra as measure_spectra
    from odis_rig.analysis.tracks import Track as Track
    from odis_rig.analysis.tracks import track_series as track_series
    from odis_rig.calibrate.geometry.sources import choose_source as choose_source
    from odis_rig.colour import cube_to_srgb as cube_to_srgb
    from odis_rig.core.areas import Ellipse as Ellipse
    from odis_rig.core.areas import Masked as Masked
    from odis_rig.core.areas import Point as Point
    from odis_rig.core.areas import Polygon as Polygon
    from odis_rig.core.areas import Rectangle as Rectangle
    from odis_rig.core.coded import CodedCapture as CodedCapture
    from odis_rig.core.cube import Cube as Cube
    from odis_rig.core.errors import OdisError as OdisError
    from odis_rig.core.method import Solver as Solver
    from odis_rig.core.pair import Pair as Pair
    from odis_rig.core.plan import Plan as Plan
    from odis_rig.evaluation.cameras import compare_cameras as compare_cameras
    from odis_rig.evaluation.methods import evaluate_methods as evaluate_methods
    from odis_rig.evaluation.report import save_evaluation as save_evaluation
    from odis_rig.evaluation.scenes import SceneChoice as SceneChoice
    from odis_rig.files.cubes import LabelledCube as LabelledCube
    from odis_rig.files.cubes.any_format import read_any_cube as read_any_cube
    from odis_rig.files.frames.foreign import ForeignFrames as ForeignFrames
    from odis_rig.files.frames.foreign import read_foreign_pair as read_foreign_pair
    from odis_rig.files.references import read_reference as read_reference
    from odis_rig.files.regions import read_regions as read_regions
    from odis_rig.files.regions import save_regions as save_regions
    from odis_rig.files.results import load_cube as load_cube
    from odis_rig.files.results import load_pair as load_pair
    from odis_rig.files.results import save as save
    from odis_rig.reconstruct.coded import reconstruct_coded as reconstruct_coded
    from odis_rig.reconstruct.pipeline import reconstruct_pair as reconstruct_pair
    from odis_rig.reconstruct.stated import Stated as Stated
    from odis_rig.rig.calibration import Calibrator as Calibrator
    from odis_rig.rig.capture import Saving as Saving
    from odis_rig.rig.capture import capture_pair as capture_pair
    from odis_rig.rig.capture import record as record
    from odis_rig.rig.opening import Rig as Rig
    from odis_rig.rig.opening import open_rig as open_rig
    from odis_rig.simulation.options import SimulationOptions as SimulationOptions
    from odis_rig.training.train import Training as Training
    from odis_rig.training.train import train_model as train_model

__version__: str
