"""The solver's tuned numbers. Brightness is on the grid's scale, where the peak is 1.

docs/solver.md has the equations in which they appear.
"""

import math
from typing import NamedTuple


class GuidedSettings(NamedTuple):
    # The data term.
    model_error: float = 0.025
    """The misfit of a pair's bright pixel that colour finer than the grid causes."""
    views_exponent: float = 0.3
    """That misfit counts for less by this power of the number of frames, as their errors differ."""
    dark_level: float = 0.06
    """Added to the brightness that scales each weight, so that none vanishes in the dark."""
    level_spread: float = 0.01
    """How far a dispersed frame's level may differ from PAN's, as one standard deviation."""

    # The prior on the maps.
    regularisation: float = 850.0
    """The edge weight between two bright and equal neighbours is twice this."""
    pan_contrast: float = 0.024
    """The step of log PAN, between two unbinned pixels, that halves their edge weight."""
    colour_contrast: float = 0.008
    """The step of the coefficients beyond which their penalty is total variation."""
    unknown_relief: float = 0.8
    """The share of an edge weight that is lost where PAN is a guess."""
    unknown_brightness: float = 3.0
    """How freely the brightness changes where PAN is a guess, against the colour."""
    grey_weight: float = 0.0085
    """The pull towards the lamp's colour, which settles what the frames cannot show."""
    grey_reach_px: float = 600.0
    """Rows of this length halve that pull, which would else outweigh a wide sample's two edges."""
    grey_spread: float = 0.3
    """The distance from the lamp's colour beyond which that pull grows no more."""
    known_weight: float = 30.0
    """The pull of a known area towards its spectrum."""
    surface_share: float = 0.07
    """Of that pull, on the rest of the area's surface, whose colour would drift without it."""
    positive_weight: float = 0.5
    """The pull away from negative light, in a band or in a given material."""

    # The spectra.
    clusters: int = 16
    """More would have too little evidence each, and fewer would merge unlike materials."""
    samples: int = 30_000
    """More would fit a pair's model error. A sweep gets more, by way of `views_exponent`."""
    faint_edge: float = 0.3
    """An edge whose power is this share of the noise's is sampled half as often as a clear one."""
    slope_px: int = 4
    """Spectra are fitted to differences over this distance, which slow errors hardly change."""
    misfit_weight: float = 10.0
    """Neighbouring samples share their misfit, so it counts for this much more than noise."""
    own_spread: float = 0.4
    """How far one step may change a cluster's spectrum, as a share of its mean."""
    own_correlation_nm: float = 22.0
    """The width of such a change."""
    shared_spread: float = 0.05
    """How far one step may change each sample of all spectra alike, as a lamp's lines do."""
    peak_power: float = 2.25
    """A peak may change more, by this power of its height, so that a line narrows in few rounds."""
    lamp_sharpening: float = 0.4
    """The frames hardly show a red line's width, so lines that all spectra share are narrowed."""
    like_rad: float = 0.4
    """Spectra within about this angle of each other change their peaks together."""
    fading: float = 0.75
    """A full round counts the same samples by this much less, so rounds never overfit them."""
    dark_band: float = 0.1
    """Added to a spectrum over its mean, so that light can be found in a band that had none."""

    # The basis that is learnt from the spectra.
    smooth_modes: int = 6
    """So many explain ordinary reflectances, to about 2%."""
    unusual_share: float = 0.04
    """Where those modes miss this share of the spectra, the spectra get half of the trust."""
    trust_steepness: float = 6.0
    """Learning costs ordinary scenes up to 1 dB, so the trust falls by this power below that."""
    smooth_share: float = 0.15
    """Of a trusted covariance, for colours that no cluster stands for."""
    least_mode: float = 0.03
    """A mode with a smaller share of the spread changes no cube, and is left out."""

    # Convergence.
    tolerance: float = 8e-4
    """A solve ends when an iteration lowers the objective by less, for each bright pixel."""
    first_tolerance: float = 0.012
    """The first level's, for each unit of PAN's steps, which are a plain area's only evidence."""
    least_change: float = 0.03
    """A level ends when a round changes the light by less, as a share of it."""
    most_rounds: int = 8
    """On each level. They bound the time where the spectra keep changing."""
    short_rounds: int = 4
    """These know no colour edges yet, so each has half the iterations and trust of the next."""
    most_iterations: int = 200
    """Of one solve, for the same reason."""

    # The refinement.
    refinement_hold: float = 8.0
    """The pull towards the colours as they came, for each of the camera's pixels."""
    refinement_steps: float = 0.5
    """The share of their steps that the prior resists again."""
    refinement_modes: int = 4
    """The frames show fine detail only in the leading modes. The others would gain 0.03 dB."""

    # The network's solves, while its controls are zero. Trained weights depend on these.
    stage_holds: tuple[float, float] = (30.0, 7.5)
    """As `refinement_hold`, for an early stage on pixels binned by eight and the last by four."""
    stage_iterations: tuple[int, int] = (50, 36)
    """Of those solves. The network has learnt to steer this many."""
    stage_model_error: float = 0.015
    """For the early stage's solve, and for the misfit that the stages are shown."""
    polish_iterations: int = 8
    """Of the last solve, on the camera's pixels. Twice as many would gain 0.03 dB."""
    network_ridge: float = 1e-3
    """The network's changes are kept out of modes with a smaller share of the learnt variance."""
    network_doubt: float = 0.5
    """Of the stages' change, left out where a known area or guessed lamp lines mislead them."""

    def grey_pull(self, row_px: int) -> float:
        return self.grey_weight / (1 + (row_px / self.grey_reach_px) ** 2)


DEFAULT = GuidedSettings()
EXACTING = DEFAULT._replace(model_error=DEFAULT.stage_model_error)
REFINING = DEFAULT._replace(views_exponent=0)
"""The misfit that the loop leaves comes from the errors of PAN, which all frames share."""
PREVIEW = DEFAULT._replace(most_iterations=DEFAULT.most_iterations // 4, least_change=math.inf)
"""The loop stops early: each level ends after its first full round, whose solve is short."""
LIVE = PREVIEW._replace(most_iterations=PREVIEW.most_iterations // 2, samples=DEFAULT.samples // 8)
