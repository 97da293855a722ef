"""The true parameters of a simulated rig, which the calibration routines never see."""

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
"""Every parameter that grows with the travel is stated at this travel."""
PIXEL_MM = 0.0031
_NOMINAL_SPREAD_PX = 59.7
"""The nominal distance between the first band and the last."""
_LEAST_STEP_PX = 1.6
"""A random rig with many bands gets at least this step, as far as the targets allow."""

Direction = Literal["right", "left", "down", "up"]
_DIRECTIONS: tuple[Direction, ...] = ("right", "down", "left", "up")


class RigTruth(Record):
    """The true parameters of a simulated rig.

    The defaults describe the default rig. It is close to nominal, so it gives a fair cube without
    calibration. `random` gives a rig that is far from nominal. All shifts and added blurs are
    stated for 7 mm of travel, and grow in proportion to the travel.

    Parameters
    ----------
    optics
        The bands and the prism's glasses. For other bands than the default ones, use `nominal` or
        `random`, which also place the filter's edges.
    red_towards
        The direction in which red light is shifted: ``"right"``, ``"left"``, ``"down"`` or
        ``"up"``.
    prism
        ``"ideal"`` follows the formula of the nominal curve. ``"doublet"`` and ``"triplet"`` are
        ray-traced.
    prism_scale
        The dispersion as a multiple of the nominal one, up to 1.6.
    chief_ray_deg
        The angle of the chief ray at the middle of the sensor's edge, from −10° to 10°. It is
        positive away from the optical axis. It affects only a ray-traced prism.
    flint_first
        Whether a doublet is turned round, so that it squeezes the image where it would stretch it.
    curvature_scale
        A factor on the 1/λ⁴ term of an ideal prism, which imitates other glasses.
    ripple_px
        The size of an ideal prism's cubic term, which a + b/λ² + c/λ⁴ cannot fit.
    field_variation
        The relative change of an ideal prism's dispersion, from the sensor's centre to its
        right-hand corners.
    tilt_deg
        The angle between the dispersion and the sensor's axis.
    common_shift_px
        The shift of all wavelengths along the dispersion.
    cross_shift_px
        The shift of all wavelengths across the dispersion.
    blur_px
        The σ of the Gaussian blur in the PAN frame, at the middle wavelength. It does not include
        the width of a pixel.
    defocus_blur_px
        The σ of the blur that travel adds everywhere, in quadrature.
    corner_blur_px
        The σ of the further blur that travel adds at the sensor's corners, in quadrature.
    stray_fraction
        The fraction of the light that is scattered into a halo of 129 px radius.
    filter_edges_nm
        The two wavelengths at which the filter passes 50%.
    filter_width_nm
        Half of the distance in which an edge of the filter rises from 12% to 88%. For other bands
        than the default ones, it is scaled with their range.
    throughput_ratio
        The light in a dispersed frame, divided by the light in the PAN frame.
    vignetting
        The sensor's corners get 1 / (1 + vignetting) of the light at its centre.
    conjugate_error_mm
        The true conjugate plane minus the profile's.
    backlash_mm
        The distance that the stage moves after a reversal before the prism follows.
    repeatability_mm
        The standard deviation of the prism's position after a move.
    gain_dn_per_e
        The camera's gain at 0 dB, in 16-bit DN per electron.
    read_noise_e
        The read noise in electrons.
    full_well_e
        The most electrons that a pixel holds.
    offset_error_dn
        The true black level minus the camera's setting.
    offset_spread_e
        The standard deviation of the pixels' offsets, which do not grow with the exposure.
    dark_current_e_per_s
        The mean dark current of a pixel that is not hot.
    pixel_gain_spread
        The relative standard deviation of the pixels' gains.
    hot_fraction
        The fraction of the pixels that are hot.
    dead_fraction
        The fraction of the pixels that are dead.
    pattern_seed
        The random seed of the pixels' gains, offsets and defects.

    Notes
    -----
    The table compares the default rig with the random rigs of `rig_seed`, for the default
    bands. The values are plausible, but none was measured on a prototype.

    =================================== ================= ====================================
    At 7 mm of travel                   Default rig       Random rigs
    =================================== ================= ====================================
    Red is shifted                      right             right, down, left, up in turn
    Prism                               ideal             doublet, doublet, triplet in turn
    Chief ray at the sensor's edge      0°                1° to 3.5°
    Dispersion over nominal             1.02              0.7 to 1.3
    Tilt                                0.02°             up to ±1°
    Common shift along, across          0.3, 0.02 px      up to ±3, ±1 px
    Blur σ in the PAN frame             0.55 px           0.5 to 0.75 px
    Blur σ that travel adds             0.2 px            0.2 to 0.9 px
    Further blur σ at the corners       none              0.3 to 0.9 px
    Stray light                         none              0.2 to 1%
    Edges of the filter                 450 and 650 nm    each up to 5 nm from those
    Rise of an edge from 12% to 88%     2.4 nm            1.6 to 3.2 nm
    Throughput ratio                    0.997             0.94 to 1.02
    Light at the sensor's corners       77%               63 to 87%
    Error of the conjugate plane        2 µm              up to ±1 mm
    Backlash                            6 µm              10 to 100 µm
    Repeatability                       0.5 µm            0.5 to 2 µm
    Gain at 0 dB                        3.6 DN/e⁻         2.4 to 4.4 DN/e⁻
    Read noise                          9.29 e⁻           7.5 to 11.5 e⁻
    Full well                           19,000 e⁻         16,000 to 22,000 e⁻
    Error of the black level            none              up to ±150 DN
    Dark current                        1 e⁻/s            2 to 15 e⁻/s
    Pixel gain, RMS                     0.3%              0.4 to 1.2%
    Hot pixels per million              50                100 to 400
    Dead pixels per million             4                 20 to 100
    =================================== ================= ====================================

    **The ray-traced prism** is a cemented doublet of the glasses K9 and ZF88, either way round, or
    a symmetric triplet. Its angles are chosen so that 550 nm passes straight through. The
    refractive indices are from CDGM's 2017 catalogue, by way of refractiveindex.info (CC0). The
    chief ray of each pixel is traced through the faces by Snell's law. The shift is the change of
    the ray's slope times the travel, with pixels of 3.1 µm.

    With the nominal dispersion and 7 mm of travel, the sensor's edge differs from its centre as
    follows:

    ======= ========= ================================== ========================
    Prism   Chief ray Shift of all wavelengths           Change of the dispersion
    ======= ========= ================================== ========================
    Doublet 1°        ±4.4 to 5.0 px                     0.4 to 0.5%
    Doublet 3.5°      ±15 to 18 px                       0.6 to 2.3%
    Triplet 1°        0.02 px                            under 0.1%
    Triplet 3.5°      0.3 px, and 0.54 px in the corners 0.5 to 0.7%
    ======= ========= ================================== ========================

    So a doublet stretches the image on one side of the conjugate plane, and squeezes it on the
    other. The image becomes dimmer or brighter by the same factor. The curve of these glasses
    differs from the best a + b/λ² + c/λ⁴ by 0.15 to 0.3 px.

    The model has no lens distortion, ghosts, sensor non-linearity, blooming or vibration. Its blur
    is a round Gaussian and is not ray-traced, so it lacks the astigmatism of a real doublet.

    Examples
    --------
    >>> from odis_rig.simulation.truth import RigTruth
    >>> truth = RigTruth.random(3)
    >>> truth.prism, truth.red_towards
    ('doublet', 'up')
    """

    optics: Optics = PAPER_OPTICS
    red_towards: Direction = "right"
    prism: Literal["ideal", "doublet", "triplet"] = "ideal"
    prism_scale: PositiveFloat = Field(default=1.02, le=1.6)
    chief_ray_deg: float = Field(default=0.0, ge=-10, le=10)
    flint_first: bool = False
    curvature_scale: float = 1.0
    ripple_px: float = 0.05
    field_variation: float = 0.004
    tilt_deg: float = 0.02
    common_shift_px: float = 0.3
    cross_shift_px: float = 0.02
    blur_px: PositiveFloat = 0.55
    defocus_blur_px: NonNegativeFloat = 0.2
    corner_blur_px: NonNegativeFloat = 0.0
    stray_fraction: float = Field(default=0.0, ge=0, lt=1)
    filter_edges_nm: tuple[float, float] = PAPER_BANDS.ends_nm
    filter_width_nm: PositiveFloat = FILTER_WIDTH_NM
    throughput_ratio: PositiveFloat = 0.997
    vignetting: NonNegativeFloat = 0.3

    conjugate_error_mm: float = 0.002
    backlash_mm: NonNegativeFloat = 0.006
    repeatability_mm: NonNegativeFloat = 0.0005

    gain_dn_per_e: PositiveFloat = 3.6
    read_noise_e: NonNegativeFloat = 9.29
    full_well_e: PositiveFloat = 19_000.0
    offset_error_dn: float = 0.0
    offset_spread_e: NonNegativeFloat = 0.0
    dark_current_e_per_s: NonNegativeFloat = 1.0
    pixel_gain_spread: NonNegativeFloat = 0.003
    hot_fraction: NonNegativeFloat = 5e-5
    dead_fraction: NonNegativeFloat = 4e-6
    pattern_seed: NonNegativeInt = 0

    @classmethod
    def nominal(cls, optics: Optics) -> "RigTruth":
        """Return the default rig for the given optics.

        Parameters
        ----------
        optics
            The bands and the prism's glasses, such as ``rig.optics``.

        Returns
        -------
        RigTruth
            The default rig, with the filter's edges at the first and the last band.
        """
        return cls(optics=optics, filter_edges_nm=optics.wavelengths.ends_nm)

    @classmethod
    def random(cls, seed: int, optics: Optics = PAPER_OPTICS) -> "RigTruth":
        """Return a random rig that is far from nominal.

        Parameters
        ----------
        seed
            The rig's number, from 0. Any four numbers in a row give all four directions of
            dispersion, and any three give two doublets and a triplet.
        optics
            The bands and the prism's glasses. The default is the paper's, from 450 to 650 nm.

        Returns
        -------
        RigTruth
            The same rig as ``SimulationOptions(rig_seed=seed)`` gives.
        """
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
        """The rig's bands."""
        return self.optics.wavelengths

    @property
    def wavelengths_nm(self) -> Floats:
        """The wavelengths at which light is simulated, in nm, of shape (440,)."""
        return self.bands.stretched(WAVELENGTHS_NM)

    @property
    def axis(self) -> Axis:
        """The dispersion axis: ``"columns"`` if it is horizontal, or ``"rows"`` if vertical."""
        return "columns" if self.red_towards in ("right", "left") else "rows"

    @property
    def red_sign(self) -> int:
        """The sign of red light's shift: 1 to the right or down, and otherwise −1."""
        return 1 if self.red_towards in ("right", "down") else -1

    @property
    def sensitivity(self) -> Floats:
        """The relative electrons per unit of energy at `wavelengths_nm`, of shape (440,)."""
        return sensitivity(self.bands, self.filter_edges_nm, self.filter_width_nm)

    def landing_px(
        self, wavelengths_nm: Floats, travel_mm: float, down: Floats, right: Floats
    ) -> tuple[Floats, Floats]:
        """Compute how far light lands from its place in the PAN frame.

        The three arrays are broadcast against each other.

        Parameters
        ----------
        wavelengths_nm
            The wavelengths in nm.
        travel_mm
            The prism's distance from the conjugate plane, in mm.
        down
            The vertical position, from −1 at the sensor's top to 1 at its bottom.
        right
            The horizontal position, from −1 at the sensor's left edge to 1 at its right edge.

        Returns
        -------
        tuple of numpy.ndarray
            The shifts along `axis` and across it, in pixels. They are positive to the right or
            down.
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
        """Compute the dispersion curve at the sensor's centre, including the common shift.

        Parameters
        ----------
        wavelengths_nm
            The wavelengths in nm.
        travel_mm
            The prism's distance from the conjugate plane, in mm.

        Returns
        -------
        numpy.ndarray
            The shift of each wavelength along `axis`, in pixels.
        """
        return self.landing_px(wavelengths_nm, travel_mm, np.zeros(()), np.zeros(()))[0]

    def focused_blur_px(self, wavelengths_nm: Floats) -> Floats:
        """Compute the blur at the conjugate plane.

        Parameters
        ----------
        wavelengths_nm
            The wavelengths in nm.

        Returns
        -------
        numpy.ndarray
            The σ of the Gaussian blur at each wavelength, in pixels.
        """
        return np.asarray(self.blur_px * (1 + 0.12 * self._from_middle(wavelengths_nm) ** 2))

    def added_blur_px2(self, travel_mm: float, down: Floats, right: Floats) -> Floats:
        """Compute the blur that travel adds.

        Parameters
        ----------
        travel_mm
            The prism's distance from the conjugate plane, in mm.
        down
            The vertical position, from −1 to 1 over the sensor.
        right
            The horizontal position, from −1 to 1 over the sensor.

        Returns
        -------
        numpy.ndarray
            The added variance at each position, in px².
        """
        variance_px2 = self.defocus_blur_px**2 + self.corner_blur_px**2 * (down**2 + right**2) / 2
        return np.asarray(variance_px2 * (travel_mm / REFERENCE_TRAVEL_MM) ** 2)

    def throughput(self, travel_mm: float) -> float:
        """Compute the light in a dispersed frame, relative to the PAN frame.

        Parameters
        ----------
        travel_mm
            The prism's distance from the conjugate plane, in mm.

        Returns
        -------
        float
            The ratio, which is `throughput_ratio` at 7 mm.
        """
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
