"""The solver's tuned numbers. Brightness is on the grid's scale, where the peak is 1.

docs/solver.md has the equations in which they appear.
"""

from typing import NamedTuple


class Settings(NamedTuple):
    # The data term.
    model_error: float = 0.02
    """The misfit of a bright pixel that colour finer than the grid causes."""
    dark_level: float = 0.06
    """Added to the brightness that scales each weight, so that none vanishes in the dark."""
    level_spread: float = 0.01
    """How far a dispersed frame's level may differ from PAN's, as one standard deviation."""

    # The prior on the maps.
    regularisation: float = 750.0
    """The edge weight between two bright and equal neighbours is twice this."""
    pan_contrast: float = 0.03
    """The step of log PAN, between two unbinned pixels, that halves their edge weight."""
    colour_contrast: float = 0.0106
    """The step of the coefficients beyond which their penalty is total variation."""
    unknown_relief: float = 0.8
    """The share of an edge weight that is lost where PAN is a guess."""
    unknown_brightness: float = 3.0
    """How freely the brightness changes where PAN is a guess, against the colour."""
    grey_weight: float = 0.0044
    """The pull towards the lamp's colour, which settles what the frames cannot show."""
    grey_spread: float = 0.3
    """The distance from the lamp's colour beyond which that pull grows no more."""
    known_weight: float = 30.0
    """The pull of a known area towards its spectrum."""
    surface_share: float = 0.07
    """Of that pull, on the rest of the area's surface, whose colour would drift without it."""
    surface_step: float = 0.04
    """The relative step of PAN at which that surface ends."""

    # The spectra.
    clusters: int = 16
    """More would have too little evidence each, and fewer would merge unlike materials."""
    samples: int = 30_000
    """Of the dispersed frames. Beyond this many, the model's errors outweigh the noise."""
    slope_px: int = 4
    """Spectra are fitted to differences over this distance, which slow errors hardly change."""
    misfit_weight: float = 5.0
    """Neighbouring samples share their misfit, so it counts for this much more than noise."""
    own_spread: float = 0.3
    """How far one step may change a cluster's spectrum, as a share of its mean."""
    own_correlation_nm: float = 20.0
    """The width of such a change."""
    shared_spread: float = 0.05
    """How far one step may change each sample of all spectra alike, as a lamp's lines do."""
    dark_band: float = 0.1
    """Added to a spectrum over its mean, so that light can be found in a band that had none."""
    smooth_share: float = 0.3
    """Of the learnt covariance, for colours that no cluster stands for."""
    least_mode: float = 0.03
    """A mode with a smaller share of the spread changes no cube, and is left out."""

    # Convergence.
    tolerance: float = 4e-3
    """A solve ends when an iteration lowers the objective by less, for each bright pixel."""
    least_change: float = 0.04
    """A level ends when a round changes the light by less, as a share of it."""
    most_rounds: int = 4
    """On each level. They bound the time where the spectra keep changing."""
    most_iterations: int = 200
    """Of one solve, for the same reason."""

    # The refinement.
    refinement_hold: float = 8.0
    """The pull towards the colours as they came, for each of the camera's pixels."""
    refinement_steps: float = 0.5
    """The share of their steps that the prior resists again."""

    x_move: float = 1.0
    x_ev: int = 0
    x_tp: float = 0.0
    x_lamp: float = 0.0
    x_cw: float = 1.0
    x_ex: float = 0.0
    x_win: int = 4
    x_gl: float = 0.0
    x_nu: float = 0.06
    x_np: float = 4.0
    x_modes: int = 6
    x_nw: float = 0.7
    x_grey: float = 1.0
    x_imp: float = 0.3
    x_sw: float = 0.0
    x_learn: int = 2


DEFAULT = Settings()
