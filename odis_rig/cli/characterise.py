"""`odis characterise`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import BarColumn, Progress, TaskProgressColumn

from odis_rig.cli.calibrate import given_source
from odis_rig.cli.calibrate_options import Filters, FilterWidth, Lamp, Lines, SourceSpectrum
from odis_rig.cli.calibrate_show import aligned
from odis_rig.cli.flags import with_flags
from odis_rig.cli.help import Commands, common, examples
from odis_rig.cli.options import MethodName, Overwrite, PlaneCount, json_option
from odis_rig.cli.output import note, show_error, show_result, stderr, warn
from odis_rig.cli.simulation import RigChoice, with_rig_options
from odis_rig.core.errors import InputError
from odis_rig.core.heap import keep_freed_memory
from odis_rig.core.method import Solver
from odis_rig.core.progress import Advance

if TYPE_CHECKING:
    from odis_rig.calibrate.recorder import Request
    from odis_rig.characterise.datasheet import Datasheet
    from odis_rig.rig.characterisation import Ask

commands = Commands()


class Target(str, Enum):
    lines = "lines"
    white = "white"
    chart = "chart"


Page = Annotated[
    Path | None,
    common(
        "--output -o",
        "FILE",
        "Write the datasheet to this .html file, and its values to a .json file beside it. The "
        "default is a new file, such as `datasheet_001.html`.",
    ),
]
Skip = Annotated[
    list[Target] | None,
    common(
        "--skip",
        "lines|white|chart",
        "Leave out this target, so that its rows stay empty. Repeat it for several.",
    ),
]
Json = Annotated[
    bool,
    json_option(
        "It is the content of the .json file, with `passed`, `failures`, `warnings`, `notes`, "
        "`characteristics` and `chart`. `html` and `json` name the two files."
    ),
]

_EXAMPLES = examples(
    "odis characterise -o sheet.html", "odis characterise --lines 450,532,635 --skip chart"
)


@commands.command("characterize", hidden=True, epilog=_EXAMPLES)
@commands.command(epilog=_EXAMPLES)
@with_rig_options
def characterise(
    choice: RigChoice,
    output: Page = None,
    skip: Skip = None,
    planes: PlaneCount = None,
    method: MethodName = "auto",
    overwrite: Overwrite = False,
    as_json: Json = False,
    lamp: Lamp = None,
    lines: Lines = None,
    filters: Filters = None,
    filter_width: FilterWidth = 10.0,
    spectrum: SourceSpectrum = None,
) -> None:
    """Test the calibrated rig, and write its datasheet.

    It asks for three targets in turn. `lines` is the grid of pinholes under a line source, ideally
    not the source of the calibration. `white` is a white card with a black hole about 30 px wide.
    `chart` is a ColorChecker on black, under the lamp of the white reference. Use the same
    `--planes` and `--method` as for your samples. Each uncertainty is half of a 95% interval. The
    calibration does not change.

    The rig fails, with exit status 1, if a calibration is missing, a line is more than 3 nm off,
    the chart's mean spectral angle is over 6°, or a fault prevents one of these two measurements.
    `characterize` is the same command.
    """
    from odis_rig.characterise.saving import datasheet_paths, save_datasheet
    from odis_rig.files.atomic import numbered_path
    from odis_rig.rig.characterisation import characterise_rig

    source = given_source(
        choice.optics(), filter_width, lamp=lamp, lines=lines, filters=filters, spectrum=spectrum
    )
    output = output or numbered_path(Path(), "datasheet", ".html")
    inputs = [Path(name) for name in (lines, filters, spectrum, choice.profile) if name]
    datasheet_paths(output, overwrite=overwrite, inputs=inputs)
    keep_freed_memory()
    with choice.open() as rig, _prompts_and_progress() as (ask, advance):
        if rig.instrument.simulated:
            note("Simulated rig: these values are not measurements.")
        sheet = characterise_rig(
            rig,
            source,
            planes=planes,
            solver=Solver(method),
            skip=[target.value for target in skip or ()],
            ask=ask,
            advance=advance,
            sim_scene=choice.simulation.model_dump(exclude_unset=True).get("scene"),
        )
    page, values = save_datasheet(sheet, output, overwrite=overwrite, worded=with_flags)
    text = f"{_table(sheet)}\n{sheet.summary}\nDatasheet: {page} and {values}"
    files = {"html": page, "json": values}
    show_result(text, sheet.model_dump(mode="json") | files, as_json=as_json)
    for show, messages in (note, sheet.notes), (warn, sheet.warnings), (show_error, sheet.failures):
        for message in messages:
            show(message)
    if not sheet.passed:
        raise typer.Exit(1)


def _table(sheet: "Datasheet") -> str:
    """A characteristic that depends on the wavelength is shown at its worst wavelength."""
    rows: list[tuple[str, ...]] = []
    for row in sheet.characteristics.values():
        if (worst := row.worst) is None:
            rows.append((row.label, "not measured", "", ""))
            continue
        where = f"at worst ({worst.wavelength_nm:g} nm)" if worst.wavelength_nm else ""
        mark = {True: "good", False: "BAD", None: ""}[row.good]
        rows.append((row.label, f"{worst.text} {row.unit}", where, mark))
    return aligned(rows)


@contextmanager
def _prompts_and_progress() -> Iterator[tuple["Ask", Advance]]:
    """Show a progress bar, and hide it during each question. With no terminal, do not wait."""
    columns = "Measuring", BarColumn(), TaskProgressColumn()
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task("", total=1)

        def ask(request: "Request") -> bool:
            note(request.instruction)
            if sys.stdin is None or not sys.stdin.isatty():
                return True
            bar.stop()
            try:
                answer = stderr.input("Press Enter when that is done, or type s to skip it. ")
            except EOFError:
                raise InputError("The input ended, so no datasheet was written.") from None
            bar.start()
            return answer.strip().lower() not in ("s", "skip")

        yield ask, lambda share: bar.advance(task, share)
