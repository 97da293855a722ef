"""Training on a user's cubes: from what was asked for to a plan, and its run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from odis_rig.core.architecture import PaperArchitecture
from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.units import check_lux
from odis_rig.core.values import Floats, check_fields
from odis_rig.files.cubes.any_format import parse_wavelengths_nm
from odis_rig.files.cubes.data_sets import cube_paths, read_scene
from odis_rig.files.geometry_file import read_optics
from odis_rig.files.ome import read_record
from odis_rig.files.pair_file import PAIR_FORMAT
from odis_rig.files.tiff_pages import is_tiff
from odis_rig.store.calibrations import nominal_dispersion
from odis_rig.store.profiles import choose_profile
from odis_rig.training.presets import FINE_TUNING_SHARE, PRESETS, Preset, TrainingPlan

if TYPE_CHECKING:
    from odis_rig.pdaun.weights import Model
    from odis_rig.training.run import Trained, Watch


@dataclass(frozen=True)
class Training:
    """What is left as None follows the preset."""

    preset: Preset | str = Preset.compact
    start: Path | str | None = None
    """A file of weights, "shipped" or "scratch"."""
    calibration: Path | str | None = None
    """A pair from the rig, for its curve and read noise; or a dispersion table or geometry."""
    step_px: int | None = None
    lux: float | None = None
    steps: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    crop_px: int | None = None
    examples: int | None = None
    synthetic: float | None = None
    """The share of synthetic scenes in the training."""
    seed: int | None = None
    pcg_iterations: int | None = None
    preconditioned: bool | None = None
    dadc: bool | None = None
    wavelengths: str | None = None
    """FIRST:LAST:STEP in nm or a file, for cubes that give none."""
    variable: str | None = None
    device: str = "auto"
    profile: Path | str | None = None
    """A rig's, for its bands. A pair or a geometry has its own."""

    def __post_init__(self) -> None:
        check_fields(self)
        check_lux(self.lux)
        _plan(replace(self, calibration=None) if self.calibration else self, is_fine_tuning=False)


def train_model(
    cubes: Sequence[Path | str],
    output: Path | str,
    training: Training | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    watch: "Watch" = lambda *_: None,
) -> "Trained | None":
    """Write `model.safetensors` into the folder `output`.

    Under torchrun, only the first process reports, and the others return None.
    """
    from odis_rig.training.processes import in_processes  # these import torch
    from odis_rig.training.run import RunConfiguration, TrainingRun

    training = training or Training()
    paths = cube_paths([Path(path) for path in cubes])
    stated_nm = parse_wavelengths_nm(training.wavelengths) if training.wavelengths else None
    start = _start(training)
    plan = _plan(training, is_fine_tuning=start is not None)
    if start and start.card.architecture != plan.architecture:
        raise InputError(
            f"{training.start or 'The shipped model'} has another network than the one asked for: "
            f'{start.card.architecture}. Choose its preset and switches, or `start="scratch"`.'
        )
    names = tuple(str(path.resolve()) for path in paths)
    configuration = RunConfiguration(
        plan=plan, cubes=names, start=start.name if start else "scratch"
    )

    def read_cube(path: Path) -> Floats:
        scene = read_scene(path, stated_nm, training.variable, plan.optics.bands)
        return scene.sampled(plan.wavelengths_nm)

    run = TrainingRun(
        configuration, start, read_cube, Path(output), watch, resume=resume, overwrite=overwrite
    )
    return in_processes(training.device, run.attempt)


def _start(training: Training) -> "Model | None":
    from odis_rig.pdaun.weights import MODEL_FOLDER, WEIGHTS_NAME, load_weights

    start = training.start or ("shipped" if training.preset == Preset.compact else "scratch")
    if start == "scratch":
        return None
    return load_weights(MODEL_FOLDER / WEIGHTS_NAME if start == "shipped" else Path(start))


def _plan(training: Training, *, is_fine_tuning: bool) -> TrainingPlan:
    if training.preset not in list(Preset):
        raise InputError(
            f"There is no preset {training.preset!r}. Choose from {', '.join(Preset)}."
        )
    preset = PRESETS[Preset(training.preset)]

    def given(*names: str) -> dict[str, object]:
        return {name: value for name in names if (value := getattr(training, name)) is not None}

    switches = given("pcg_iterations", "preconditioned", "dadc")
    if switches and not isinstance(preset.architecture, PaperArchitecture):
        raise InputError(
            "The ablation's switches belong to the paper's network. Add "
            '`preset="paper-2stg"`, or leave them out.'
        )
    values = preset.model_dump()
    values["optics"] = optics = _optics(training, preset)
    if isinstance(preset.architecture, PaperArchitecture) and isinstance(
        optics.get("bands"), Bands
    ):
        values["architecture"]["wavelengths_nm"] = values["optics"]["bands"].centres_nm
    values["architecture"] |= switches
    values["learning_rate"] *= FINE_TUNING_SHARE if is_fine_tuning else 1
    values |= given("steps", "batch_size", "learning_rate", "crop_px", "examples")
    values |= given("synthetic", "seed")
    try:
        return TrainingPlan.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        rule = fault["msg"].replace("Input should", "It must")
        option = str(fault["loc"][-1]).removeprefix("paper_")
        raise InputError(f"Cannot use `{option}={fault['input']}`. {rule}.") from None


def _optics(training: Training, preset: TrainingPlan) -> dict[str, object]:
    if training.calibration is None and training.profile is None:
        step_px = preset.optics.paper_step_px if training.step_px is None else training.step_px
        return {"paper_step_px": step_px, "lux": training.lux}
    if training.step_px is not None:
        raise InputError(
            "`calibration=` and `step_px=` each give the optics, as `profile=` does. Leave one out."
        )
    if preset.wavelengths_nm != PAPER_BANDS.centres_nm:
        raise InputError(
            "This preset has 28 bands, and a rig's are evenly spaced. Leave out `calibration=` and "
            '`profile=`, or choose `preset="paper-2stg"`.'
        )
    optics = choose_profile(training.profile, simulate=False).optics if training.profile else None
    if training.calibration is None:
        assert optics
        # The compact network learns from many curves, and the paper's learns one by heart.
        is_compact = not isinstance(preset.architecture, PaperArchitecture)
        curve = None if is_compact else nominal_dispersion(optics).plain()
        return {"dispersion": curve, "bands": optics.wavelengths, "lux": training.lux}
    stated = optics.wavelengths if optics else None
    curve, read_noise_e = _read_calibration(Path(training.calibration), stated)
    curve.check_separates_bands()
    return {
        # The networks see every pair turned and sheared, with blue to the left.
        "dispersion": curve.scaled(-1 if curve.mean_step_px < 0 else 1).plain(),
        "bands": curve.bands,
        "read_noise_e": read_noise_e,
        "lux": training.lux,
    }


def _read_calibration(path: Path, bands: Bands | None) -> tuple[Dispersion, float | None]:
    if not is_tiff(path):
        return read_optics(path, bands=bands), None
    values = read_record(PAIR_FORMAT, path).calibration
    if "dispersion" in values.unknown:
        raise CalibrationError(
            f"{path} was taken before the dispersion was calibrated. Give a later pair."
        )
    if bands not in (None, values.bands):
        raise InputError(f"{path} has its own {values.bands.description}. Leave out `profile=`.")
    return values.dispersion, values.noise.read_noise_e if values.noise else None
