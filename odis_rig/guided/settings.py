"""The guided solver's tuned numbers. Brightness is on the grid's scale, where the peak is 1."""

from typing import NamedTuple


class Settings(NamedTuple):
    """The defaults are a pair's. The network was trained with them, and so were users' weights."""

    modes: int = 7
    """How many smooth spectral modes a pixel's colour has."""
    noise_weight: float = 0.7
    """The share of the noise's variance that the data weight counts."""
    model_error: float = 0.06
    """The misfit that no smooth colour explains, such as a lens's fringes, in one bright pixel."""
    dark_level: float = 0.06
    """Added to the brightness that scales each prior and the model error, so that none vanishes."""
    level_spread: float = 0.01
    """How far a dispersed frame's level may differ from PAN's, as one standard deviation."""
    regularisation: float = 750.0
    """The edge weight between two bright and equal neighbours is twice this."""
    unknown_relief: float = 0.8
    """The share of an edge weight that is lost where PAN is a guess."""
    unknown_brightness: float = 3.0
    """How freely the brightness changes where PAN is a guess, against the colour."""
    pan_contrast: float = 0.03
    """The step of log PAN, between two unbinned pixels, that halves their edge weight."""
    pan_floor: float = 0.03
    """Added to PAN before its log, so that noise in the dark makes no edge."""
    colour_contrast: float = 0.0106
    """The step of the coefficients beyond which their penalty is total variation."""
    grey_weight: float = 0.0044
    """The pull towards the lamp's colour, for each unbinned pixel."""
    grey_spread: float = 0.3
    """The length of the coefficients beyond which that pull grows no more."""
    positive_weight: float = 0.5
    """The pull on a pixel that has a band under `lowest_band`, for each unbinned pixel."""
    lowest_band: float = 0.05
    """As a share of the lamp's band."""
    full_shortfall: float = 0.1
    """How far under `lowest_band` that pull reaches its full weight."""
    known_weight: float = 30.0
    """The pull of a known area towards its spectrum, for each unbinned pixel."""


def settings_for(frames: int) -> Settings:
    """A sweep's further views afford more modes, more trust in the frames and weaker priors."""
    if frames == 1:
        return Settings()
    if frames < 4:
        return Settings(modes=8, model_error=0.04, grey_weight=0.002, pan_contrast=0.06)
    return Settings(modes=10, model_error=0.03, grey_weight=0.002, pan_contrast=0.07)
