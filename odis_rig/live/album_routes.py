"""What the page asks about the listed captures."""

from contextlib import suppress
from pathlib import Path

from PIL import Image

from odis_rig.core.errors import InputError
from odis_rig.core.units import format_duration
from odis_rig.core.verdict import Verdict
from odis_rig.files.cube_file import has_picture
from odis_rig.files.names import picture_path
from odis_rig.files.tiff_pages import read_planes, tiff_pages
from odis_rig.live import pictures
from odis_rig.live.album import REMADE, Album, Capture
from odis_rig.live.selection import Marks, Selection
from odis_rig.live.server import Picture, Routes
from odis_rig.live.wording import in_page_words


def album_routes(album: Album, selection: Selection) -> Routes:
    def thumbnail(number: int) -> Picture:
        """The newest cube's picture, or else the PAN frame."""
        capture = album.capture(number)
        for path, made in reversed(capture.cubes.values()):
            if has_picture(path, made):
                with suppress(OSError), Image.open(picture_path(path), formats=["PNG"]) as picture:
                    return Picture(pictures.thumbnail_png(picture))
        with tiff_pages(capture.path) as pages:
            return Picture(pictures.frame_thumbnail_png(read_planes(pages[0])[0]))

    def mark(number: int, marks: Marks) -> None:
        selection.stated(marks)  # refuses what could give no cube
        album.capture(number).marks = marks

    def reconstruct(number: int) -> None:
        capture = album.capture(number)
        stated = selection.stated(capture.marks)
        if capture.cubes and not (
            stated.known
            or stated.white
            or stated.band_nm
            or stated.sensor_signal
            or stated.same_light
        ):
            raise InputError(
                f"{capture.stem} has its cube. For another, first mark an area as the white "
                "reference or as known."
            )
        album.reconstruct(capture, stated)

    return {
        "GET /api/thumbnail": thumbnail,
        "POST /api/older": album.add_older,
        "POST /api/marks": mark,
        "POST /api/reconstruct": reconstruct,
    }


def album_values(album: Album) -> dict[str, object]:
    return {"captures": [*map(_capture_values, album.captures)], "has_older": bool(album.older)}


def verdict_values(verdict: Verdict) -> dict[str, object]:
    faults = verdict.messages("refused") + verdict.messages("warning")
    return {
        "outcome": verdict.outcome,
        "summary": verdict.summary,
        "faults": [*map(in_page_words, faults)],
    }


def _capture_values(capture: Capture) -> dict[str, object]:
    def file(path: Path) -> str:
        return path.name if path.parent == capture.path.parent else f"{REMADE}/{path.name}"

    values: dict[str, object] = {
        "attempts": capture.attempts,  # read first, as it is the last to change
        "file": capture.path.name,
        "verdict": verdict_values(capture.verdict),
        "gone": capture.is_gone,
        "new": capture.is_new,
        "reconstructing": bool(capture.making),
        "cubes": [
            {"version": version, "file": file(path), "created": made.created.isoformat()}
            for version, (path, made) in capture.cubes.items()
        ],
        "saved": capture.saved and file(capture.saved),
        "cube_fault": capture.cube_fault and in_page_words(capture.cube_fault),
    }
    if not (taken := capture.acquisition):
        return values
    return values | {
        "scene": taken.scene,
        "time": taken.pan.instant.isoformat(),
        "exposure": format_duration(taken.pan.exposures[0].exposure_s),
        "planes": 1 + len(taken.frames),
        "place_in_series": taken.series and taken.series.number,
        "simulated": taken.simulated,
    }
