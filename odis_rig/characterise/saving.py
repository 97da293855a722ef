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
    """Return the HTML and JSON paths. Raise now any error that writing them would raise later."""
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
    """Write a datasheet as one HTML page, and as a JSON file beside it.

    Either both files are written, or neither.

    Parameters
    ----------
    sheet : Datasheet
        The result of `characterise_rig`.
    path : str or pathlib.Path
        The HTML file's name, which must end in ``.html`` or ``.htm``. The JSON file gets the
        same name with ``.json``.
    overwrite : bool, default False
        Whether existing files may be replaced.
    worded : callable, optional
        A function from str to str that rewords each message on the page. The command line uses
        it to name its flags. By default the messages are not changed.

    Returns
    -------
    tuple of pathlib.Path
        The HTML file and the JSON file.

    Raises
    ------
    OdisError
        If `sheet` is not a datasheet, if `path` has another ending, if a file exists and
        `overwrite` is False, or if a file cannot be written.

    Examples
    --------
    >>> with odis.open_rig() as rig:  # doctest: +SKIP
    ...     sheet = odis.characterise_rig(rig)
    >>> html_path, json_path = odis.save_datasheet(sheet, "sheet.html")  # doctest: +SKIP
    """
    check_kind("sheet", sheet, Datasheet)
    page, values = datasheet_paths(path, overwrite=overwrite)
    write_text(datasheet_page(sheet, worded), page, overwrite=overwrite)
    write_text(sheet.model_dump_json(indent=1), values, overwrite=overwrite)
    return page, values
