"""Training on a user's cubes: the options, the plan that follows from them, and its run."""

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
from odis_rig.files.cubes.data_sets import cube_paths, read_scene
from odis_rig.files.geometry_file import read_optics
from odis_rig.files.ome import read_record
from odis_rig.files.pair_file import PAIR_FORMAT
from odis_rig.files.tables.wavelengths import parse_wavelengths_nm
from odis_rig.files.tiff_pages import is_tiff
from odis_rig.store.calibrations import nominal_dispersion
from odis_rig.store.profiles import choose_profile
from odis_rig.training.presets import FINE_TUNING_SHARE, PRESETS, Preset, TrainingPlan

if TYPE_CHECKING:
    from odis_rig.pdaun.weights import Model
    from odis_rig.training.run import Trained, Watch


@dataclass(frozen=True)
class Training:
    """These options tell `train_model` which network to train, for which optics, and how long.

    Parameters
    ----------
    preset : {"compact", "paper-2stg", "paper-5stg"}, default "compact"
        The network and its schedule. See the notes.
    start : path, "shipped" or "scratch", optional
        The initial weights. The default is "shipped" for "compact", and otherwise "scratch".
    calibration : path, optional
        A capture from your rig, which gives its dispersion curve, bands and read noise. A
        dispersion table or a geometry gives no read noise. By default "compact" is trained on
        random curves and sensors, and the other presets in the paper's layout.
    step_px : int, optional
        Train in the paper's layout with this shift per band, from 1 to 8 px. That layout has no
        light outside the field. It cannot be combined with `calibration` or `profile`.
    lux : float, optional
        Train at this one light level. By default all levels from 2 lux up are mixed.
    steps : int, optional
        The number of batches. The default is 2000 for "compact", and otherwise 300,000.
    batch_size : int, optional
        The number of crops in a batch, for each process. The default is 5.
    learning_rate : float, optional
        The highest learning rate, at most 0.1. The default is 0.002 for "compact", and
        otherwise 0.0004. From trained weights, the default is a fifth of that.
    crop_px : int, optional
        The height of a training scene, a multiple of 8 from 16 to 1024 px. The default is 224
        for "compact", and otherwise 256.
    examples : int, optional
        The most captures to render and solve before "compact" is trained. The default is 2000.
    synthetic : float, optional
        The share of synthetic training scenes, from 0 to below 1. They prevent overfitting to a
        few cubes. The default is 0.5 for "compact", and otherwise 0.
    seed : int, optional
        The seed of all random choices. The default is 0.
    pcg_iterations : int, optional
        The iterations of each data step, in the paper's networks only. The default is 10.
    preconditioned : bool, optional
        False gives plain conjugate gradients, in the paper's networks only.
    dadc : bool, optional
        False replaces the dispersion-aware deformable convolution by a depth-wise one, in the
        paper's networks only.
    wavelengths : str, optional
        The wavelengths of cubes that state none: ``"FIRST:LAST:STEP"`` in nm, or a file.
    variable : str, optional
        The name of the cube's array, in files that hold several arrays.
    device : str, default "auto"
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    profile : path or str, optional
        A rig's profile, which gives the bands. A capture or a geometry has its own bands.

    Raises
    ------
    OdisError
        If a value is out of its range, or two options cannot be combined.

    Notes
    -----
    The presets are:

    - "compact" is the shipped network, with 2.16 million parameters. About 30% of its training
      captures are sweeps, except in the paper's layout. Its polisher is not trained, so from
      scratch the refinement runs with fixed weights.
    - "paper-2stg" has the size of the paper's two-stage network: 2.89 million parameters, 21
      bands and a step of 3 px.
    - "paper-5stg" has five stages, 6.79 million parameters, 28 bands and a step of 2 px. It is
      for `evaluate_methods` only.

    The paper's presets follow TSA-Net's schedule, with Adam and a learning rate that halves
    after each sixth of the steps. The full schedule takes days on a GPU, and we have not run
    it. The paper gives neither its widths nor its attention, so these networks are our reading
    of it. Such a network learns one curve, and refuses frames whose curve is more than 1 px
    from it. It cannot use a sweep or a known area.

    The training frames have shot noise and read noise. Unless a capture gives the read noise,
    it is 9.29 electrons for the paper's networks, and varies at random for "compact".

    Examples
    --------
    >>> training = odis.Training(steps=500, lux=141)
    >>> training.steps
    500
    """

    preset: Preset | str = Preset.compact
    start: Path | str | None = None
    calibration: Path | str | None = None
    step_px: int | None = None
    lux: float | None = None
    steps: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    crop_px: int | None = None
    examples: int | None = None
    synthetic: float | None = None
    seed: int | None = None
    pcg_iterations: int | None = None
    preconditioned: bool | None = None
    dadc: bool | None = None
    wavelengths: str | None = None
    variable: str | None = None
    device: str = "auto"
    profile: Path | str | None = None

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
    """Train a network on your cubes, and write it as ``model.safetensors``.

    Parameters
    ----------
    cubes : sequence of path
        Cube files, folders of bands, or folders of those. The cubes must cover the rig's bands,
        and their values are taken as sensor signal. Do not use cubes that ``odis`` has
        reconstructed, because the network would learn its own errors.
    output : path
        The folder for the model.
    training : Training, optional
        The options. By default the shipped network is fine-tuned.
    resume : bool, default False
        Continue a stopped run in `output`. It needs the same cubes and options.
    overwrite : bool, default False
        Replace an existing model or an unfinished run.
    watch : callable, optional
        It is called as ``watch(phase, done, total, loss)`` to report progress. The loss is None
        in phases that have none.

    Returns
    -------
    Trained or None
        The model's path and its checks. Under ``torchrun``, all processes but the first return
        None.

    Raises
    ------
    OdisError
        If a cube or the initial weights cannot be used, if `output` already holds a model or
        another run, or if the training diverges.

    Notes
    -----
    **Checks.** The last cube, and every tenth before it, is held out. Cubes in a folder are
    ordered by name, so name them such that no held-out cube has a near copy among the others.
    With one cube, none is held out. At the end, the old and the new model reconstruct 12
    simulated pairs for each kind of scene: held-out, synthetic, and the simulator's. For
    "compact", half of the pairs have 774 lux, and a quarter each 141 and 9 lux. A given light
    level applies only to the held-out cubes. A "compact" model from scratch is compared with
    the shipped one. The model is written even if it is worse, so read ``checks``.

    **Expected error.** Training tends to make the expected error too small. It is therefore
    widened by the smallest factor that gives each kind of scene a coverage of 90%, or the old
    model's coverage if that is higher, up to 95%. The factor is stored with the weights. The
    paper's networks are checked for PSNR only, and get no factor.

    **Long runs.** A checkpoint is saved every minute in ``unfinished-training`` inside `output`.
    That folder also holds a copy of the cubes and, for "compact", about 0.8 MB for each
    example. It is removed at the end. On a CPU, a resumed run gives the same weights as an
    uninterrupted one. With ``device="auto"``, the CPU continues from the last checkpoint if the
    GPU fails.

    For several GPUs, run ``torchrun --nproc-per-node 4 -m odis_rig train ...``. A GPU that fails
    then ends the run, which you can resume. This has been tested on CPUs only.

    Examples
    --------
    >>> training = odis.Training(calibration="pair.tiff", steps=500)
    >>> trained = odis.train_model(["cubes"], "mine", training)  # doctest: +SKIP
    >>> cube = odis.reconstruct_pair(pair, odis.Solver(model=trained.model))  # doctest: +SKIP
    """
    from odis_rig.training.processes import in_processes  # these import torch
    from odis_rig.training.run import RunConfiguration, TrainingRun

    training = training or Training()
    paths = cube_paths([Path(path) for path in cubes])
    if not paths:
        raise InputError("No cubes were given. Name at least one cube or folder to train on.")
    stated_nm = parse_wavelengths_nm(training.wavelengths) if training.wavelengths else None
    start = _start(training)
    plan = _plan(training, is_fine_tuning=start is not None)
    if start and start.card.architecture != plan.architecture:
        raise InputError(
            f"The initial weights ({training.start or 'shipped'}) are for another network than the "
            f"preset and options ask for: {start.card.architecture}. Choose a preset and options "
            'that match them, or use `start="scratch"`.'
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
            "The options for PCG, its preconditioner and DADC apply only to the paper's networks. "
            'Add `preset="paper-2stg"`, or leave them out.'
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
            "`step_px=` cannot be combined with `calibration=` or `profile=`, because they also "
            "give the optics. Leave out either `step_px=` or those."
        )
    if preset.wavelengths_nm != PAPER_BANDS.centres_nm:
        raise InputError(
            "This preset has 28 unevenly spaced bands, so it cannot use a rig's bands. Leave out "
            '`calibration=` and `profile=`, or choose `preset="paper-2stg"`.'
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
            f"{path} was taken before the dispersion was calibrated. Give a later capture."
        )
    if bands not in (None, values.bands):
        raise InputError(f"{path} has its own {values.bands.description}. Leave out `profile=`.")
    return values.dispersion, values.noise.read_noise_e if values.noise else None
