"""The options of `odis reconstruct`."""

from pathlib import Path
from typing import Annotated

import typer

from odis_rig.cli.help import common, panel
from odis_rig.cli.options import Axis, json_option
from odis_rig.core.method import SdipPreset

_scene = panel("The scene and its light")
_advanced = panel("Models, calibrations and clusters")
_foreign = panel("Frames from other software")
_sdip = panel("Settings of the method sdip")
_coded = panel("A frame from a coded-aperture camera")

Captures = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[CAPTURE|FOLDER]...",
        help="These are the captures to reconstruct. A TIFF from other software may hold one "
        "frame on each page, with the PAN frame first.",
    ),
]
Destination = Annotated[
    Path | None,
    common(
        "--output -o",
        "FILE|FOLDER",
        "Write the cube to this file, or the cubes into this folder. By default, each cube is "
        "saved beside its capture.",
    ),
]
Preview = Annotated[
    bool,
    common(
        "--preview",
        None,
        "Compute a quick cube at half the resolution, with the method `guided`. It is named "
        "`NAME.preview.ome.tiff`.",
    ),
]
Json = Annotated[
    bool,
    json_option(
        "Its keys include `cube`, `picture`, `shape`, `unit`, `wavelengths_nm`, `measured_share`, "
        "`weak_bands_nm` and `verdict`. A batch gives `cubes`, `skipped` and `failed`."
    ),
]

White = Annotated[
    str | None,
    _scene(
        "--white",
        "AREA",
        "Divide the cube by the spectrum of this white area, which gives reflectance under any "
        "lamp. The area must be measured, not clipped, and lit as the samples are. An AREA is "
        "`X,Y,W,H`, `ellipse:X,Y,W,H`, `polygon:X,Y,X,Y,X,Y...`, a mask file or a region's name.",
    ),
]
Tile = Annotated[
    str | None,
    _scene(
        "--tile",
        "R|FILE",
        "Give the reflectance of `--white` as `0.99`, as `99%` or as a file with its spectrum. By "
        "default, the cube is relative to that white.",
    ),
]
Known = Annotated[
    list[str] | None,
    _scene(
        "--known",
        "AREA=FILE|white",
        "Give the spectrum of an area, which makes every row through it measurable. The spectrum "
        "is in the cube's unit, and its scale does not matter. `white` is a flat reflectance. "
        "Repeat it for up to 64 areas.",
    ),
]
Columns = Annotated[
    list[str] | None,
    _scene(
        "--column",
        "NAME|N",
        "Choose a spectrum by its heading or number, if a file of `--known` holds several. Give "
        "it once, or once for each file, in order.",
    ),
]
Regions = Annotated[
    list[Path] | None,
    _scene("--regions", "FILE", "Read named areas from this file, for `--white` and `--known`."),
]
Materials = Annotated[
    Path | None,
    _scene(
        "--materials",
        "FILE",
        "State that every pixel is a sum of the file's spectra, such as those of fluorescent "
        "dyes. Give up to 12, including the background. The cube also stores their amounts, as "
        "`abundances`.",
    ),
]
Band = Annotated[
    str | None,
    _scene(
        "--band",
        "NM:NM",
        "State that an extra filter or the lamp limits the light to this range in nm, such as "
        "`480:620`. Bands outside it are marked as weak.",
    ),
]
SensorSignal = Annotated[
    bool,
    _scene(
        "--sensor-signal", None, "Give sensor signal, and do not apply the stored white reference."
    ),
]
SameLight = Annotated[
    bool,
    _scene(
        "--same-light",
        None,
        "State that the light has not changed since the white reference. You need this for "
        "reflectance if the white tile is not in the frame and the reference is more than two "
        "hours from the capture.",
    ),
]

Weights = Annotated[
    Path | None,
    _advanced(
        "--model",
        "FILE",
        "Use this model from `odis train`. The default is the model that comes with `odis`.",
    ),
]
LaterCalibration = Annotated[
    str | None,
    _advanced(
        "--calibration",
        "latest|NAMES",
        "Apply stored calibrations in place of those in the capture. `latest` takes the newest of "
        "each kind that fits. You can also name them, as in `dispersion_009,flat_010`. The "
        "capture's file does not change.",
    ),
]
Scheduler = Annotated[
    str | None,
    _advanced(
        "--scheduler",
        "ADDRESS",
        "Send the captures to this Dask cluster. This needs the `dask` extra. Each worker needs "
        "`odis`, and the same files at the same paths.",
    ),
]

Pan = Annotated[Path | None, _foreign("--pan", "FILE", "Read the PAN frame from this TIFF or PNG.")]
Dispersed = Annotated[
    list[Path] | None,
    _foreign(
        "--dispersed",
        "FILE",
        "Read the dispersed frame from this TIFF or PNG. Repeat it for a sweep.",
    ),
]
Curves = Annotated[
    list[Path] | None,
    _foreign(
        "--dispersion",
        "FILE",
        "Give the dispersion as a `wavelength_nm,shift_px` table, or as a geometry from `odis "
        "calibrate dispersion --export`. Give one for each dispersed frame, in the same order.",
    ),
]
Steps = Annotated[
    list[float] | None,
    _foreign(
        "--step",
        "PX",
        "Assume this shift per band, in px, in place of `--dispersion`. Give one for each "
        "dispersed frame. A negative step puts red on the left. The wavelengths are marked as "
        "nominal.",
    ),
]
CurveAxis = Annotated[
    Axis | None,
    _foreign(
        "--axis",
        "columns|rows",
        "State the direction of the shifts: `columns` is sideways and `rows` is down. The default "
        "is the axis of the geometry or the capture, and otherwise `columns`.",
    ),
]
Bands = Annotated[
    str | None,
    _foreign(
        "--wavelengths",
        "FIRST:LAST:STEP",
        "Give the band centres in nm. The default is the geometry's bands, and otherwise "
        "`450:650:10`.",
    ),
]
BlackLevel = Annotated[
    float | None,
    _foreign(
        "--black-level",
        "DN",
        "Give the black level in DN. Frames of integers need this or `--dark`. For floating-point "
        "frames, the default is 0.",
    ),
]
Dark = Annotated[
    Path | None,
    _foreign(
        "--dark",
        "FILE",
        "Subtract this frame, taken with the lens capped. A stack of frames is averaged.",
    ),
]
Gamma = Annotated[
    float | None,
    _foreign(
        "--gamma",
        "N",
        "Make the frames linear with this exponent, such as 2.2 for frames saved with a gamma of "
        "0.45. Give the black and clip levels as the files hold them.",
    ),
]
ClipLevel = Annotated[
    float | None,
    _foreign(
        "--clip-level",
        "DN",
        "Treat pixels at or above this value as clipped. By default it is detected, if many "
        "pixels lie at the top of 8, 10, 12, 14 or 16 bits.",
    ),
]
Gain = Annotated[
    float | None,
    _foreign(
        "--gain",
        "N",
        "Give the gain in DN per electron, together with `--read-noise`. By default, the noise is "
        "estimated from the frames.",
    ),
]
ReadNoise = Annotated[
    float | None,
    _foreign("--read-noise", "N", "Give the read noise in electrons, together with `--gain`."),
]

TimeLimit = Annotated[
    str | None,
    _sdip(
        "--time-limit",
        "TIME",
        "Shorten the fit to this time for each cube, such as `25min`. By default there is no "
        "limit.",
    ),
]
Seed = Annotated[int, _sdip("--seed", "N", "Seed the network's initial weights.")]
Preset = Annotated[
    SdipPreset,
    _sdip(
        "--preset",
        "tuned|paper",
        "Choose the settings. `paper` gives the published ones, and works only with `--coded`.",
    ),
]

Coded = Annotated[
    Path | None,
    _coded(
        "--coded",
        "FILE",
        "Reconstruct this single-disperser CASSI frame, from a .mat, .npz, TIFF or PNG file. It "
        "needs `--mask`, `--wavelengths` (starting with the leftmost or top band) and a whole "
        "number as `--step`. A frame of integers also needs `--black-level`. The method is "
        "`sdip`, or `gap-tv` if you choose it.",
    ),
]
Mask = Annotated[
    Path | None,
    _coded(
        "--mask",
        "FILE",
        "Read the coded aperture's mask from this file. Its scale does not matter.",
    ),
]
Variable = Annotated[
    str | None, _coded("--variable", "NAME", "Choose the frame's array, if its file holds several.")
]
MaskVariable = Annotated[
    str | None,
    _coded("--mask-variable", "NAME", "Choose the mask's array, if its file holds several."),
]
