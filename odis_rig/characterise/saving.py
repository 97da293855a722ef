"""Writes a datasheet as HTML, with its JSON beside it."""

from collections.abc import Callable, Iterable
from pathlib import Path

from odis_rig.characterise.datasheet import Datasheet
from odis_rig.characterise.page import datasheet_page
from odis_rig.core.errors import OutputError
from odis_rig.core.values import check_kind
from odis_rig.files.atomic import all_or_nothing, refuse_existing, write_text


def datasheet_paths(
    path: Path | str, *, overwrite: bool, inputs: Iterable[Path] = ()
) -> tuple[Path, Path]:
    """The HTML file and the JSON file. It raises now what writing them would raise later."""
    page, inputs = Path(path), tuple(inputs)
    if page.suffix.lower() not in (".html", ".htm"):
        raise OutputError(
            f"A datasheet's name must end in .html, and {page} does not. Give another name, such "
            "as sheet.html. The JSON file is written beside it."
        )
    paths = page, page.with_suffix(".json")
    for one in paths:
        refuse_existing(one, overwrite, inputs=inputs)
    return paths


@all_or_nothing
def save_datasheet(
    sheet: Datasheet,
    path: Path | str,
    *,
    overwrite: bool = False,
    worded: Callable[[str], str] = str,
) -> tuple[Path, Path]:
    """Write a datasheet as one HTML page, and as JSON beside it. Both are written, or neither.

    Parameters
    ----------
    sheet
        What `characterise_rig` returned.
    path
        The page's name, which ends in .html.
    overwrite
        Whether existing files may be replaced.
    worded
        Rewords each message on the page, as the command line does to name its own options.

    Returns
    -------
    tuple of Path
        The HTML file and the JSON file.
    """
    check_kind("sheet", sheet, Datasheet)
    page, values = datasheet_paths(path, overwrite=overwrite)
    write_text(datasheet_page(sheet, worded), page, overwrite=overwrite)
    write_text(sheet.model_dump_json(indent=1), values, overwrite=overwrite)
    return page, values
