"""`odis characterise`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import BarColumn, Progress, TaskProgressColumn

from odis_rig.cli.calibrate import Filters, FilterWidth, Lamp, Lines, SourceSpectrum, given_source
from odis_rig.cli.calibrate_show import aligned
from odis_rig.cli.flags import with_flags
from odis_rig.cli.options import Json, MethodName, Overwrite, PlaneCount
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

commands = typer.Typer()


class Target(str, Enum):
    lines = "lines"
    white = "white"
    chart = "chart"


Page = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="The .html file; by default, a new numbered one."),
]
Skip = Annotated[
    list[Target] | None,
    typer.Option(metavar="lines|white|chart", help="Leave out a target; may be repeated."),
]


@commands.command("characterize", hidden=True)
@commands.command()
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
    """Measure the calibrated rig, and write its datasheet. Also spelt characterize.

    odis characterise -o sheet.html

    odis characterize --lines 450,532,635 --skip chart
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
    with choice.open() as rig, _guiding() as (ask, advance):
        if rig.instrument.simulated:
            note("Simulated rig: these figures are not measurements.")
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
    """A figure that has many wavelengths shows the one at which it is greatest."""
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
def _guiding() -> Iterator[tuple["Ask", Advance]]:
    """A progress bar that steps aside for each question. With no terminal, nothing waits."""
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
