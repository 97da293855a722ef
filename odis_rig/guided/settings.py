"""The solver's tuned numbers. Brightness is on the grid's scale, where the peak is 1.

An anchor is the weight of a quadratic penalty on the distance from a target. The equations are in
docs/explanation/solver.md.
"""

import math
from typing import NamedTuple


class GuidedSettings(NamedTuple):
    # The data term.
    model_error: float = 0.025
    """The model error of a bright pixel in a pair, caused by colour finer than the grid."""
    frames_exponent: float = 0.3
    """The model error falls with this power of the frame count, because frames err differently."""
    dark_level: float = 0.06
    """Added to the brightness that scales each weight, so that none vanishes in the dark."""
    level_sigma: float = 0.01
    """The standard deviation of a dispersed frame's level relative to PAN's."""

    # The prior on the maps.
    regularisation: float = 850.0
    """The edge weight between two bright and equal neighbours is twice this."""
    pan_contrast: float = 0.024
    """The step of log PAN, between two unbinned pixels, that halves their edge weight."""
    colour_contrast: float = 0.008
    """The step of the coefficients beyond which their penalty is total variation."""
    unknown_softening: float = 0.8
    """The share by which edge weights are reduced where PAN is unknown."""
    unknown_brightness: float = 3.0
    """The prior's scale for brightness, relative to colour, where PAN is unknown."""
    grey_weight: float = 0.0085
    """The anchor to the lamp's colour. It regularises what the frames cannot show."""
    grey_reach_px: float = 600.0
    """The row length that halves this anchor, which must not outweigh a wide sample's edges."""
    grey_radius: float = 0.3
    """The distance from the lamp's colour beyond which that penalty grows only linearly."""
    known_weight: float = 30.0
    """The anchor of a known area to its spectrum."""
    surface_share: float = 0.07
    """The share of that anchor on the rest of the area's surface, whose colour would else drift."""
    positive_weight: float = 0.5
    """The weight of the penalty on negative bands, or on negative amounts of a stated material."""

    # The spectra.
    clusters: int = 16
    """More clusters would each have too little data, and fewer would merge different materials."""
    samples: int = 30_000
    """More samples would overfit a pair's model error. A sweep gets more, by `frames_exponent`."""
    faint_edge: float = 0.3
    """An edge whose power is this share of the noise's is sampled half as often as a clear one."""
    slope_px: int = 4
    """Spectra are fitted to differences over this distance, which slow errors hardly change."""
    misfit_weight: float = 10.0
    """Neighbouring samples have correlated residuals, so these count this much more than noise."""
    own_sigma: float = 0.4
    """The prior's standard deviation for one step of a spectrum, as a share of its mean."""
    own_correlation_nm: float = 22.0
    """The correlation length of that step."""
    shared_sigma: float = 0.05
    """The prior's standard deviation for a step that all spectra share, as with a lamp's lines."""
    peak_power: float = 2.25
    """The prior widens by this power of a peak's height, so that a line narrows in few rounds."""
    lamp_sharpening: float = 0.4
    """The frames hardly show a red line's width, so lines that all spectra share are narrowed."""
    alike_rad: float = 0.4
    """Spectra within about this angle of each other change their peaks together."""
    sample_decay: float = 0.75
    """Each full round multiplies the samples' weight by this, which prevents overfitting."""
    dark_band: float = 0.1
    """Added to a spectrum whose mean is 1, so that light can be found in a band that had none."""

    # The basis that is learnt from the spectra.
    smooth_modes: int = 6
    """This many smooth modes explain ordinary reflectances to about 2%."""
    unusual_share: float = 0.04
    """If those modes miss this share of the spectra, the learnt spectra get a weight of 0.5."""
    learnt_steepness: float = 6.0
    """Below that, the weight falls by this power: learning costs ordinary scenes up to 1 dB."""
    smooth_share: float = 0.15
    """The share that the smooth prior always keeps, for colours that no cluster represents."""
    least_mode: float = 0.03
    """A mode with a smaller share of the standard deviation has no effect, and is left out."""

    # Convergence.
    tolerance: float = 8e-4
    """A solve ends when an iteration lowers the cost by less than this per bright pixel."""
    first_tolerance: float = 0.012
    """The same on the first level, per unit of PAN's gradient: a plain area has only its edges."""
    least_change: float = 0.03
    """A level ends when a round changes the cube by less than this share."""
    most_rounds: int = 8
    """The limit for each level. It bounds the time if the spectra keep changing."""
    short_rounds: int = 4
    """The first rounds know no colour edges, so each gets half the iterations and half the learnt
    weight of the next."""
    most_iterations: int = 200
    """The limit for one solve, which also bounds the time."""

    # The refinement.
    refinement_anchor: float = 8.0
    """The anchor to the input colours, per camera pixel."""
    refinement_steps: float = 0.5
    """The share of the input colours' gradient that the smoothness prior penalises again."""
    refinement_modes: int = 4
    """The frames show fine detail only in the leading modes. The others would gain 0.03 dB."""

    # The network's solves, while its controls are zero. Trained weights depend on these.
    stage_anchors: tuple[float, float] = (30.0, 7.5)
    """The anchors of an early stage (pixels binned by eight) and of the last (binned by four)."""
    stage_iterations: tuple[int, int] = (50, 36)
    """The iterations of those two solves. The network was trained with these counts."""
    stage_model_error: float = 0.015
    """The model error in the early stage's solve, and in the residual that the stages see."""
    polish_iterations: int = 8
    """The iterations of the last solve, on the camera's pixels. Twice as many gain 0.03 dB."""
    network_ridge: float = 1e-3
    """The network's changes are kept out of modes with a smaller share of the learnt variance."""
    network_damping: float = 0.5
    """The share of the stages' change that is dropped if there is a known area, which they never
    saw in training, or if the lamp has lines that no white reference confirms."""

    def grey_anchor(self, row_px: int) -> float:
        return self.grey_weight / (1 + (row_px / self.grey_reach_px) ** 2)


DEFAULT = GuidedSettings()
STAGE_SETTINGS = DEFAULT._replace(model_error=DEFAULT.stage_model_error)
REFINEMENT_SETTINGS = DEFAULT._replace(frames_exponent=0)
"""The loop's remaining residual comes from errors in PAN, which all frames share."""
PREVIEW = DEFAULT._replace(most_iterations=DEFAULT.most_iterations // 4, least_change=math.inf)
"""The loop stops early: each level ends after its first full round, whose solve is short."""
LIVE = PREVIEW._replace(most_iterations=PREVIEW.most_iterations // 2, samples=DEFAULT.samples // 8)
