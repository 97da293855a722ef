"""`odis init`."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from odis_rig.cli.help import Commands, common, examples, panel
from odis_rig.cli.options import Json, Overwrite
from odis_rig.cli.output import note, show_result, warn
from odis_rig.core.errors import InputError
from odis_rig.core.optics import parse_optics
from odis_rig.core.units import parse_length_mm

if TYPE_CHECKING:
    from odis_rig.devices.discovery import Discovery
    from odis_rig.devices.registry import Kind

commands = Commands()
T = TypeVar("T")


_optics = panel("Optics")
_driver = panel("Settings for some drivers")

Name = Annotated[str, typer.Argument(metavar="[NAME]", help="This is the profile's name.")]
CameraDriver = Annotated[
    str | None,
    common(
        "--camera",
        "DRIVER",
        "Use this camera driver: `spinnaker` (FLIR), `micromanager` or `simulated`.",
    ),
]
StageDriver = Annotated[
    str | None,
    common(
        "--stage",
        "DRIVER",
        "Use this stage driver: `apt` (Thorlabs), `zaber`, `smc100` or `conex` (Newport), `gcs2` "
        "(PI), `grbl`, `text`, `micromanager` or `simulated`.",
    ),
]
Port = Annotated[
    str | None,
    common("--port", "NAME", "Give the stage's serial port, such as `COM3` or `/dev/ttyUSB0`."),
]
Limits = Annotated[
    str | None,
    common(
        "--limits",
        "LOW:HIGH",
        "Give the soft limits, such as `0mm:20mm`. Between them, the prism must be clear of both "
        "lenses.",
    ),
]
Conjugate = Annotated[
    str | None,
    common(
        "--conjugate",
        "LENGTH",
        "Give the stage position at which the image is sharp, such as `5mm`. The default is a "
        "guess that centres both planes between the limits.",
    ),
]
Travel = Annotated[
    str,
    common(
        "--travel",
        "LENGTH",
        "Give the distance from the conjugate plane to the dispersed plane. A negative one goes "
        "towards lower positions.",
    ),
]
SafeToHome = Annotated[
    bool,
    common(
        "--safe-to-home",
        None,
        "State that nothing is in the way over the stage's whole range, so that `odis` may home "
        "it without asking.",
    ),
]
Output = Annotated[
    Path | None,
    common(
        "--output -o",
        "FILE",
        "Write the profile to this .toml file. By default it is stored, so that every command "
        "finds it.",
    ),
]
RigBands = Annotated[
    str | None,
    _optics(
        "--wavelengths",
        "FIRST:LAST:STEP",
        "Give the band centres in nm. The default is `450:650:10`.",
    ),
]
Glasses = Annotated[
    str | None,
    _optics(
        "--glasses",
        "CROWN,FLINT",
        "Name the prism's two glasses, such as `N-BK7,N-SF11`. By default, the ODIS paper's "
        "glasses are assumed in its own range of wavelengths.",
    ),
]
Serial = Annotated[
    str | None,
    _driver(
        "--serial",
        "NUMBER",
        "Choose the camera by its serial number. The default is the only camera.",
    ),
]
Scale = Annotated[
    str | None,
    _driver(
        "--counts-per-mm",
        "N",
        "Give the controller's counts per mm. The `apt`, `zaber` and `text` drivers need this.",
    ),
]
Baud = Annotated[
    int | None,
    _driver(
        "--baud", "N", "Give the port's baud rate. The default is the controller's usual rate."
    ),
]
Address = Annotated[
    int | None,
    _driver("--address", "N", "Give the controller's address. The default depends on the driver."),
]
Axis = Annotated[
    str | None, _driver("--axis", "NAME", "Give the controller's axis. The default is its first.")
]
Config = Annotated[
    str | None,
    _driver(
        "--config", "FILE", "Give the hardware configuration (.cfg) for the `micromanager` driver."
    ),
]


@commands.command(
    epilog=examples(
        "odis init",
        "odis init --camera spinnaker --stage smc100 --port COM3 --limits 0mm:20mm",
    )
)
def init(
    name: Name = "bench",
    camera: CameraDriver = None,
    serial: Serial = None,
    stage: StageDriver = None,
    port: Port = None,
    limits: Limits = None,
    conjugate: Conjugate = None,
    travel: Travel = "7mm",
    wavelengths: RigBands = None,
    glasses: Glasses = None,
    counts_per_mm: Scale = None,
    baud: Baud = None,
    address: Address = None,
    axis: Axis = None,
    config: Config = None,
    safe_to_home: SafeToHome = False,
    output: Output = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write the profile that describes your rig.

    It lists the FLIR cameras and the serial ports that it finds, and asks for each necessary value
    that the options do not give. It opens no serial port, and nothing moves. Afterwards, check the
    rig with `odis doctor`.
    """
    from odis_rig.devices.discovery import describe_ports, discover
    from odis_rig.devices.stages.controller import SCALE_HINTS
    from odis_rig.devices.stages.link import LOAD_VCP
    from odis_rig.store.new_profile import SERIAL_DRIVERS, check_destination, create_profile

    check_destination(name, output, overwrite)
    optics = parse_optics(wavelengths, glasses)
    found, interview = discover(), _Interview()
    cameras = ", ".join(f"{info.serial} ({info.model})" for info in found.cameras)
    note(f"FLIR cameras: {cameras or 'none found'}\nSerial ports: {describe_ports(found.ports)}")

    camera = interview.driver("camera", camera)
    camera_table: dict[str, object] = {"driver": camera, "serial": serial}
    if camera == "spinnaker" and serial is None:
        camera_table["serial"] = interview.serial(found)
    stage = interview.driver("stage", stage)
    stage_table: dict[str, object] = {"driver": stage, "port": port}
    if stage == "apt" and port is None:
        note(LOAD_VCP)
    if stage in SERIAL_DRIVERS:
        stage_table["port"] = interview.value("--port", port, "The stage's port", str.strip)
    if stage in SCALE_HINTS or counts_per_mm:
        question = f"Counts per mm ({SCALE_HINTS.get(stage)})"
        scale = interview.value("--counts-per-mm", counts_per_mm, question, _parse_scale)
        stage_table["counts_per_mm"] = scale
    if managed := [t for t in (camera_table, stage_table) if t["driver"] == "micromanager"]:
        file = interview.value("--config", config, "Micro-Manager's .cfg file", _existing_file)
        for table in managed:
            table["config_file"] = file
    question = "The positions between which the prism is clear of both lenses, as 0mm:20mm"
    limits_mm = interview.value("--limits", limits, question, _parse_limits_mm)
    travel_mm = parse_length_mm(travel)
    if abs(travel_mm) > (room_mm := limits_mm[1] - limits_mm[0]):
        raise InputError(
            f"The planes are {abs(travel_mm):g} mm apart, and the limits only {room_mm:g} mm. "
            "Give a shorter --travel, or wider --limits."
        )
    guess = f"{round((sum(limits_mm) - travel_mm) / 2, 3):g}mm"  # both planes equally far inside
    question = "The position at which the image is sharp"
    conjugate_mm = interview.value("--conjugate", conjugate, question, parse_length_mm, guess)
    question = "Is the stage's whole range clear, so that odis may home it without asking? (yes/no)"
    safe_to_home = safe_to_home or interview.value("--safe-to-home", None, question, _yes, "no")
    stage_table.update(
        limits_mm=limits_mm, safe_to_home=safe_to_home, baud=baud, address=address, axis=axis
    )
    planes: dict[str, object] = {"conjugate_mm": conjugate_mm, "travel_mm": travel_mm}
    tables = {
        "camera": camera_table,
        "stage": stage_table,
        "planes": planes,
        "optics": dict(optics),
    }
    profile, path = create_profile(name, tables, output=output, overwrite=overwrite)

    if conjugate is None and conjugate_mm == parse_length_mm(guess) and camera != "simulated":
        warn(f"The conjugate plane is a guess, {guess}. Set conjugate_mm to the sharp position.")
    if stage == "text":
        note("Fill in the profile's [stage.commands] table.")
    text = f"Wrote {path}\nNext: odis doctor --profile {output or name}"
    show_result(text, {"path": path, **profile.model_dump(mode="json")}, as_json=as_json)


def _parse_limits_mm(text: str) -> tuple[float, float]:
    """Read `0mm:20mm`, in either order."""
    ends = re.split(r":|\.\.|\bto\b", text)
    if len(ends) != 2:
        raise InputError(f"Cannot read the limits {text!r}. Write both ends, as in 0mm:20mm.")
    low_mm, high_mm = sorted(map(parse_length_mm, ends))
    return low_mm, high_mm


def _parse_scale(text: str) -> float:
    """Read counts per millimetre, with a decimal point or comma."""
    if not re.fullmatch(r"\d{1,9}([.,]\d{1,9})?", text.strip()):
        raise InputError(f"Cannot read {text!r} as counts per mm. Write a number, as in 34554.96.")
    if re.fullmatch(r"\d{1,3}[.,]\d{3}", text.strip()):
        raise InputError(
            f"{text!r} is ambiguous as counts per mm. Leave out a thousands separator, "
            "or add a 0 to the decimals."
        )
    return float(text.replace(",", "."))


def _existing_file(text: str) -> Path:
    path = Path(text.strip().strip('"')).absolute()  # Windows copies a path with its quotes
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    return path


def _yes(answer: str) -> bool:
    if answer.strip().lower() not in ("y", "yes", "n", "no"):
        raise InputError("Answer yes or no.")
    return answer.strip().lower().startswith("y")


class _Interview:
    """Asks for missing values. It asks optional questions only after it has had to ask another."""

    def __init__(self) -> None:
        self._has_asked = False

    def value(
        self,
        option: str,
        given: str | None,
        question: str,
        parse: Callable[[str], T],
        default: str | None = None,
    ) -> T:
        if given is not None:
            return parse(given)
        if default is not None and not self._has_asked:
            return parse(default)
        self._has_asked = True
        while True:
            try:
                answer = typer.prompt(question, default=default, err=True)
            except typer.Abort:
                if sys.stdin.isatty():
                    raise
                note("")  # ends the prompt's line
                if default is not None:
                    return parse(default)
                raise InputError(f"The question got no answer. Give {option}.") from None
            try:
                return parse(answer)
            except InputError as error:
                warn(str(error))

    def driver(self, kind: "Kind", given: str | None) -> str:
        from odis_rig.devices.registry import check_driver_name, driver_names

        def parse(answer: str) -> str:
            check_driver_name(kind, name := answer.strip().lower())
            return name

        question = f"The {kind}'s driver ({', '.join(driver_names(kind))})"
        return self.value(f"--{kind}", given, question, parse)

    def serial(self, found: "Discovery") -> str | None:
        from odis_rig.devices.spinnaker.sdk import CHECK_THE_CAMERA

        serials = [info.serial for info in found.cameras]
        if not serials:
            warn(found.camera_trouble or f"No FLIR camera is connected. {CHECK_THE_CAMERA}")
            return None

        def parse(answer: str) -> str:
            if answer.strip() not in serials:
                raise InputError(f"The serial numbers are {', '.join(serials)}.")
            return answer.strip()

        only = serials[0] if len(serials) == 1 else None
        return self.value("--serial", only, "The camera's serial number", parse)
