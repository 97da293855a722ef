"""The results of an evaluation."""

from collections.abc import Callable, Sequence
from statistics import fmean, median
from typing import Literal, TypeVar

from pydantic import computed_field

from odis_rig import __version__
from odis_rig.analysis.coverage import coverage, interval_ratios
from odis_rig.analysis.metrics import lit_pixels, mean_spectral_angle_deg, psnr_db, ssim
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Record
from odis_rig.files.cubes.data_sets import Scene

_Figures = TypeVar("_Figures", bound=Record)


class Scores(Record):
    """These scores compare a cube with its true cube.

    Attributes
    ----------
    psnr_db : float
        The PSNR in dB, as a mean over the bands. Higher is better.
    ssim : float
        The structural similarity, as a mean over the bands. A perfect cube has 1.
    sam_deg : float
        The mean spectral angle of the lit pixels, in degrees. Lower is better.
    """

    psnr_db: float
    ssim: float
    sam_deg: float

    @classmethod
    def of(
        cls, bands: Floats, truth: Floats, peak: float | None = None, lit_share: float = 0.05
    ) -> "Scores":
        """Score an array of bands against the true bands.

        Parameters
        ----------
        bands, truth : ndarray of shape (bands, rows, columns)
            The two cubes, in the same unit.
        peak : float, optional
            The peak for PSNR and SSIM. The default is the highest true value.
        lit_share : float, default 0.05
            A pixel is lit if its true brightness is above this share of the brightest pixels'.

        Returns
        -------
        Scores
            The three scores.
        """
        return cls(
            psnr_db=psnr_db(bands, truth, peak),
            ssim=ssim(bands, truth, peak),
            sam_deg=mean_spectral_angle_deg(bands, truth, lit_share),
        )


class Claims(Record):
    """These figures test a cube's expected error and its measured map.

    Both count only the pixels whose true brightness is above 5% of the brightest pixels'.

    Attributes
    ----------
    coverage : float
        The share of the true values that lie within 1.645 expected errors of the cube's values.
        It should be about 0.9.
    measured_share : float
        The share of the pixels that the cube marks as measured.
    """

    coverage: float
    measured_share: float

    @classmethod
    def of(cls, cube: Cube, truth: Floats) -> "Claims | None":
        """Compute the figures for one cube.

        Parameters
        ----------
        cube : Cube
            The reconstructed cube.
        truth : ndarray of shape (bands, rows, columns)
            The true bands, in the cube's unit.

        Returns
        -------
        Claims or None
            It is None if the cube has no expected error or no measured map.
        """
        if cube.expected_error is None or cube.measured is None:
            return None
        return cls(
            coverage=coverage(interval_ratios(cube.bands, cube.expected_error, truth)),
            measured_share=float(cube.measured[lit_pixels(truth)].mean()),
        )


class SceneFacts(Record):
    """This describes one scene of an evaluation.

    Attributes
    ----------
    name : str
        The scene's name, as in ``Trial.scene``.
    rows, columns : int
        The scene's size after cropping and binning, in pixels.
    binning : int
        The factor by which the scene was binned.
    simulated : bool
        Whether the true cube itself is simulated.
    """

    name: str
    rows: int
    columns: int
    binning: int
    simulated: bool

    @classmethod
    def of(cls, scene: Scene) -> "SceneFacts":
        """Describe a scene.

        Parameters
        ----------
        scene : Scene
            A scene from ``SceneChoice.read``.

        Returns
        -------
        SceneFacts
            Its name and size.
        """
        _, rows, columns = scene.bands.shape
        return cls(
            name=scene.name,
            rows=rows,
            columns=columns,
            binning=scene.binning,
            simulated=scene.simulated,
        )


class Candidate(Record):
    """A candidate is a method or a camera under test. The stored format calls it an entrant.

    Attributes
    ----------
    name : str
        The name, as in ``Trial.entrant``.
    model : str or None
        The name and checksum of the trained network, if there is one.
    parameters : int or None
        The number of that network's parameters.
    gflops : float or None
        The operations of the network's layers on 256 × 256 px, in units of 10⁹. A multiply-add
        counts as two. The guided solver is not included.
    """

    name: str
    model: str | None = None
    parameters: int | None = None
    gflops: float | None = None


class Trial(Record):
    """A trial is one reconstruction, of one scene at one light level by one candidate.

    Attributes
    ----------
    scene : str
        The scene's name.
    lux : float or None
        The light level in lux. It is None for frames with no noise.
    entrant : str
        The name of the method or the camera.
    seconds : float
        The elapsed time of the reconstruction, in seconds.
    scores : Scores or None
        The scores. They are None if the checks refused the pair.
    claims : Claims or None
        The coverage and the measured share. They are None if the result has no expected error.
    refusal : str or None
        The reason why the pair was refused, if it was.
    warnings : tuple of str
        The warnings from the checks or from the solver.
    """

    scene: str
    lux: float | None
    entrant: str
    seconds: float
    scores: Scores | None = None
    claims: Claims | None = None
    refusal: str | None = None
    warnings: tuple[str, ...] = ()


class Mean(Record):
    """This is the mean over all scenes, for one candidate at one light level.

    Attributes
    ----------
    lux : float or None
        The light level in lux. It is None for frames with no noise.
    entrant : str
        The name of the method or the camera.
    scores : Scores or None
        The mean scores. They are None if any scene was refused, because a mean of the other
        scenes would not be comparable.
    claims : Claims or None
        The mean coverage and measured share. They are None if any trial lacks them.
    refused : int
        The number of scenes that were refused.
    median_seconds : float or None
        The median time of the trials that have scores, in seconds.
    """

    lux: float | None
    entrant: str
    scores: Scores | None
    claims: Claims | None
    refused: int
    median_seconds: float | None


TrialListener = Callable[[Trial, int], None]
"""A callback that gets each finished trial, and the total number of trials."""


class Evaluation(Record):
    """This is the result of `evaluate_methods` or `compare_cameras`.

    Attributes
    ----------
    format : str
        The name of the stored format, "odis evaluation".
    version : int
        The version of that format.
    odis_version : str
        The version of ``odis`` that made the evaluation.
    simulated : bool
        This is always True, because the frames are rendered even if the scenes are real.
    protocol : {"rig", "paper", "systems"}
        How the frames were rendered. A comparison of cameras has "systems".
    seed : int
        The seed of the noise and of the masks.
    scenes : tuple of SceneFacts
        The scenes.
    lux : tuple of float or None
        The light levels in lux, with the brightest first. None means no noise.
    entrants : tuple of Candidate
        The methods or the cameras.
    notes : tuple of str
        The assumptions, and what the figures mean.
    trials : tuple of Trial
        One trial for each scene, light level and candidate.
    """

    format: Literal["odis evaluation"] = "odis evaluation"
    version: Literal[1] = 1
    odis_version: str = __version__
    simulated: Literal[True] = True
    protocol: Literal["rig", "paper", "systems"]
    seed: int
    scenes: tuple[SceneFacts, ...]
    lux: tuple[float | None, ...]
    entrants: tuple[Candidate, ...]
    notes: tuple[str, ...]
    trials: tuple[Trial, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def means(self) -> list[Mean]:
        """The `Mean` over the scenes, for each light level and each candidate."""
        return [self.mean(lux, one.name) for lux in self.lux for one in self.entrants]

    def mean(self, lux: float | None, entrant: str) -> Mean:
        """Average the trials of one candidate at one light level over the scenes.

        Parameters
        ----------
        lux : float or None
            One of the evaluation's light levels.
        entrant : str
            The name of one of its methods or cameras.

        Returns
        -------
        Mean
            The mean scores.

        Raises
        ------
        OdisError
            If the evaluation has no trial of that candidate at that light level.
        """
        trials = [one for one in self.trials if (one.lux, one.entrant) == (lux, entrant)]
        if not trials:
            raise InputError(
                f"There is no trial of {entrant!r} at {lux} lux. Choose from the names "
                f"{[one.name for one in self.entrants]} and the light levels {list(self.lux)}."
            )
        seconds = [one.seconds for one in trials if one.scores]
        return Mean(
            lux=lux,
            entrant=entrant,
            scores=_mean(Scores, [one.scores for one in trials]),
            claims=_mean(Claims, [one.claims for one in trials]),
            refused=len(trials) - len(seconds),
            median_seconds=median(seconds) if seconds else None,
        )


def _mean(kind: type[_Figures], records: Sequence[_Figures | None]) -> _Figures | None:
    if None in records:
        return None
    means = {name: fmean(getattr(one, name) for one in records) for name in kind.model_fields}
    return kind(**means)
