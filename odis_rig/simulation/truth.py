"""The parameters of a simulated rig, which no calibration gets to see."""

import math
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.dispersion import Axis
from odis_rig.core.glasses import PAPER_GLASSES, curve_shape, dispersive_power
from odis_rig.core.optics import PAPER_OPTICS, Optics
from odis_rig.core.values import Floats, Record
from odis_rig.simulation.prism import Design, designed
from odis_rig.simulation.spectra import FILTER_WIDTH_NM, WAVELENGTHS_NM, sensitivity

REFERENCE_TRAVEL_MM = 7.0
"""Whatever grows with the prism's distance from the conjugate plane is stated at this one."""
PIXEL_MM = 0.0031
_NOMINAL_SPREAD_PX = 59.7
"""From the first band to the last."""
_LEAST_STEP_PX = 1.6
"""A drawn rig with many bands gets a prism that is strong enough, as far as the targets allow."""

Direction = Literal["right", "left", "down", "up"]
_DIRECTIONS: tuple[Direction, ...] = ("right", "down", "left", "up")


class RigTruth(Record):
    """The defaults are near enough to nominal for a first cube, which calibration improves."""

    optics: Optics = PAPER_OPTICS
    red_towards: Direction = "right"
    prism: Literal["ideal", "doublet", "triplet"] = "ideal"
    """An ideal one follows the nominal curve's formula. Rays are traced through the others."""
    prism_scale: PositiveFloat = Field(default=1.02, le=1.6)
    chief_ray_deg: float = Field(default=0.0, ge=-10, le=10)
    """Of the light that reaches the middle of the sensor's edge; positive away from the axis."""
    flint_first: bool = False
    """Turns a doublet round, so that it squeezes the image where it stretched it."""
    curvature_scale: float = 1.0
    """Scales an ideal prism's 1/λ⁴ term alone, as other glasses would."""
    ripple_px: float = 0.05
    """The size of an ideal prism's cubic term, which a + b/λ² + c/λ⁴ cannot follow."""
    field_variation: float = 0.004
    """An ideal prism's relative change from the sensor's centre to its right-hand corners."""
    tilt_deg: float = 0.02
    common_shift_px: float = 0.3
    cross_shift_px: float = 0.02
    blur_px: PositiveFloat = 0.55
    """The Gaussian's σ at the conjugate plane and in mid-range, before the pixel's own width."""
    defocus_blur_px: NonNegativeFloat = 0.2
    corner_blur_px: NonNegativeFloat = 0.0
    """These add in quadrature: the first everywhere, the second at the sensor's corners."""
    stray_fraction: float = Field(default=0.0, ge=0, lt=1)
    """The share of all light that is scattered into a wide halo."""
    filter_edges_nm: tuple[float, float] = PAPER_BANDS.ends_nm
    """Where the filter passes half."""
    filter_width_nm: PositiveFloat = FILTER_WIDTH_NM
    """An edge rises from 12% to 88% within this distance to either side, in the paper's range."""
    throughput_ratio: PositiveFloat = 0.997
    vignetting: NonNegativeFloat = 0.3
    """The light at the sensor's corners is 1 / (1 + vignetting) of that at its centre."""

    conjugate_error_mm: float = 0.002
    """The true conjugate plane, less the profile's."""
    backlash_mm: NonNegativeFloat = 0.006
    repeatability_mm: NonNegativeFloat = 0.0005

    gain_dn_per_e: PositiveFloat = 3.6
    """At 0 dB, in 16-bit DN."""
    read_noise_e: NonNegativeFloat = 9.29
    full_well_e: PositiveFloat = 19_000.0
    offset_error_dn: float = 0.0
    """The black level, less the camera's setting."""
    offset_spread_e: NonNegativeFloat = 0.0
    """The standard deviation of the pixels' offsets, which do not grow with the exposure."""
    dark_current_e_per_s: NonNegativeFloat = 1.0
    pixel_gain_spread: NonNegativeFloat = 0.003
    hot_fraction: NonNegativeFloat = 5e-5
    dead_fraction: NonNegativeFloat = 4e-6
    pattern_seed: NonNegativeInt = 0
    """Places the pixels' gains and defects."""

    @classmethod
    def nominal(cls, optics: Optics) -> "RigTruth":
        return cls(optics=optics, filter_edges_nm=optics.wavelengths.ends_nm)

    @classmethod
    def random(cls, seed: int, optics: Optics = PAPER_OPTICS) -> "RigTruth":
        """A rig far from nominal. Any four seeds in a row give the four directions, and any
        three give two doublets and a triplet."""
        uniform = np.random.default_rng(seed).uniform
        bands = optics.wavelengths
        weakest = np.clip(_LEAST_STEP_PX * (bands.count - 1) / _NOMINAL_SPREAD_PX, 0.7, 1.2)
        off_nm = min(5, 5 * bands.scale, bands.step_nm / 2)
        return cls(
            optics=optics,
            red_towards=_DIRECTIONS[seed % 4],
            prism_scale=uniform(weakest, 1.3),
            curvature_scale=uniform(0.95, 1.05),
            ripple_px=math.copysign(uniform(0.03, 0.07), uniform(-1, 1)),
            field_variation=uniform(-0.005, 0.005),
            tilt_deg=uniform(-1, 1),
            common_shift_px=uniform(-3, 3),
            cross_shift_px=uniform(-1, 1),
            blur_px=uniform(0.5, 0.75),
            defocus_blur_px=uniform(0.2, 0.9),
            throughput_ratio=uniform(0.94, 1.02),
            vignetting=uniform(0.15, 0.6),
            conjugate_error_mm=uniform(-1, 1),
            backlash_mm=uniform(0.01, 0.1),
            repeatability_mm=uniform(0.0005, 0.002),
            gain_dn_per_e=uniform(2.4, 4.4),
            read_noise_e=uniform(7.5, 11.5),
            full_well_e=uniform(16_000, 22_000),
            offset_error_dn=uniform(-150, 150),
            dark_current_e_per_s=uniform(2, 15),
            pixel_gain_spread=uniform(0.004, 0.012),
            hot_fraction=uniform(1e-4, 4e-4),
            dead_fraction=uniform(2e-5, 1e-4),
            pattern_seed=seed + 1,
            prism="triplet" if seed % 3 == 2 else "doublet",
            chief_ray_deg=uniform(1, 3.5),
            flint_first=uniform() < 0.5,
            corner_blur_px=uniform(0.3, 0.9),
            stray_fraction=uniform(0.002, 0.01),
            filter_edges_nm=(
                bands.first_nm + uniform(-off_nm, off_nm),
                bands.last_nm + uniform(-off_nm, off_nm),
            ),
            filter_width_nm=uniform(0.8, 1.6),
        )

    @property
    def bands(self) -> Bands:
        return self.optics.wavelengths

    @property
    def wavelengths_nm(self) -> Floats:
        """Those at which its light is followed."""
        return self.bands.stretched(WAVELENGTHS_NM)

    @property
    def axis(self) -> Axis:
        return "columns" if self.red_towards in ("right", "left") else "rows"

    @property
    def red_sign(self) -> int:
        return 1 if self.red_towards in ("right", "down") else -1

    @property
    def sensitivity(self) -> Floats:
        return sensitivity(self.bands, self.filter_edges_nm, self.filter_width_nm)

    def landing_px(
        self, wavelengths_nm: Floats, travel_mm: float, down: Floats, right: Floats
    ) -> tuple[Floats, Floats]:
        """How far light lands from its place in the PAN frame, along the axis and across it.

        `down` and `right` run from −1 to 1 over the sensor. All three arrays broadcast.
        """
        tilt_rad = math.radians(self.tilt_deg)
        along_px: Floats
        across_px: Floats
        if self.prism == "ideal":
            strength = 1 + self.field_variation * (right / 2 + (down**2 + right**2) / 4)
            along_px = self.red_sign * self._ideal_px(wavelengths_nm) * strength
            across_px = along_px * math.tan(tilt_rad)
        else:
            along, across = (down, right) if self.axis == "rows" else (right, down)
            along_px, across_px = self._traced_px(self.prism, wavelengths_nm, along, across)
        across_px = across_px + self.cross_shift_px + self.common_shift_px * math.tan(tilt_rad)
        share = travel_mm / REFERENCE_TRAVEL_MM
        return (along_px + self.common_shift_px) * share, across_px * share

    def shift_px(self, wavelengths_nm: Floats, travel_mm: float) -> Floats:
        """The shift along the axis at the sensor's centre, common shift included."""
        return self.landing_px(wavelengths_nm, travel_mm, np.zeros(()), np.zeros(()))[0]

    def focused_blur_px(self, wavelengths_nm: Floats) -> Floats:
        return np.asarray(self.blur_px * (1 + 0.12 * self._from_middle(wavelengths_nm) ** 2))

    def added_blur_px2(self, travel_mm: float, down: Floats, right: Floats) -> Floats:
        """The variance that travel adds."""
        variance_px2 = self.defocus_blur_px**2 + self.corner_blur_px**2 * (down**2 + right**2) / 2
        return np.asarray(variance_px2 * (travel_mm / REFERENCE_TRAVEL_MM) ** 2)

    def throughput(self, travel_mm: float) -> float:
        return float(self.throughput_ratio ** (abs(travel_mm) / REFERENCE_TRAVEL_MM))

    def _from_middle(self, wavelengths_nm: Floats) -> Floats:
        return (wavelengths_nm - self.bands.middle_nm) / (self.bands.span_nm / 2)

    def _ideal_px(self, wavelengths_nm: Floats) -> Floats:
        squared, fourth = ((wavelengths_nm / 1000) ** -n - 0.55**-n for n in (2, 4))
        glass_px: Floats = -8.59807 * squared - 2.00307 * self.curvature_scale * fourth
        if not self.optics.is_papers:
            shape = curve_shape(self.optics.likely_glasses, self.bands, wavelengths_nm)
            glass_px = _NOMINAL_SPREAD_PX * shape
        span = self._from_middle(wavelengths_nm)
        return np.asarray(self.prism_scale * glass_px + self.ripple_px * (4 * span**3 - 3 * span))

    def _traced_px(
        self, design: Design, wavelengths_nm: Floats, along: Floats, across: Floats
    ) -> tuple[Floats, Floats]:
        # Weaker glass needs a longer travel, and a more telecentric lens. The simulated stage keeps
        # its scale, so that one profile's planes serve every range.
        power = dispersive_power(self.optics.likely_glasses, self.bands)
        longer = max(dispersive_power(PAPER_GLASSES, PAPER_BANDS) / power, 1)
        lever_px = longer * REFERENCE_TRAVEL_MM / PIXEL_MM
        spread_rad = self.prism_scale * _NOMINAL_SPREAD_PX / lever_px
        glass = designed(design, spread_rad, self.optics, reverse=self.flint_first)
        # As complex numbers, so that one product turns the sensor's axes into the prism's.
        to_red = self.red_sign * np.exp(1j * math.radians(self.tilt_deg))
        slopes = (
            math.tan(math.radians(self.chief_ray_deg)) * (along + 1j * across) / to_red / longer
        )
        towards_red, sideways = glass.turn(wavelengths_nm, slopes.real, slopes.imag)
        landing_px = lever_px * (towards_red + 1j * sideways) * to_red
        return landing_px.real, landing_px.imag
