"""Routes for the list of captures."""

from contextlib import suppress
from pathlib import Path

from PIL import Image

from odis_rig.core.errors import InputError
from odis_rig.core.units import format_duration
from odis_rig.files.cube_file import has_picture
from odis_rig.files.names import picture_path
from odis_rig.files.tiff_pages import read_planes, tiff_pages
from odis_rig.live import pictures
from odis_rig.live.album import REMADE, Capture, Versions, recipe_of, versions_of
from odis_rig.live.messages import Message
from odis_rig.live.server import Picture, Routes
from odis_rig.live.viewer import Viewer


def album_routes(viewer: Viewer) -> Routes:
    album, selection = viewer.album, viewer.selection

    def thumbnail(number: int) -> Picture:
        """Return the newest cube's picture, or else the PAN frame."""
        capture = album.capture(number)
        for path, made in reversed(capture.cubes.values()):
            if has_picture(path, made):
                with suppress(OSError), Image.open(picture_path(path), formats=["PNG"]) as picture:
                    return Picture(pictures.thumbnail_png(picture))
        with tiff_pages(capture.path) as pages:
            return Picture(pictures.frame_thumbnail_png(read_planes(pages[0])[0]))

    def reconstruct(number: int, series: bool = False, seen: int | None = None) -> None:
        """Marks apply to the whole series. With no marks, only the missing cubes are made."""
        selection.refuse_unless_seen(seen)
        capture = album.capture(number)
        stated = selection.stated(capture.marks)
        is_marked = bool(
            stated.known
            or stated.white
            or stated.band_nm
            or stated.sensor_signal
            or stated.same_light
            or stated.materials
        )
        members = album.series_of(capture) if series or is_marked else [capture]
        has_cubes = map(bool, versions_of(members))
        wanted = [
            one for one, done in zip(members, has_cubes, strict=True) if is_marked or not done
        ]
        if not wanted:
            raise InputError(
                f"{capture.stem} already has a cube. To make another, first mark an area as the "
                "white "
                "reference or as known."
            )
        for one in sorted(wanted, key=lambda one: one is not capture):
            if one is capture or one.has_frames:
                album.reconstruct(one, stated)
        selection.revision += 1

    return {
        "GET /api/thumbnail": thumbnail,
        "POST /api/older": album.add_older,
        "GET /api/pulse": viewer.pulse,
        "GET /api/marks": viewer.marks,
        "POST /api/marks": viewer.mark,
        "POST /api/reconstruct": reconstruct,
    }


def album_values(viewer: Viewer) -> dict[str, object]:
    listed = [*viewer.album.captures]
    # The worker updates `attempts` last, so read it before the cubes.
    attempts = [one.attempts for one in listed]
    captures = [
        {"attempts": count, **_capture_values(one, cubes)}
        for one, count, cubes in zip(listed, attempts, versions_of(listed), strict=True)
    ]
    return {**viewer.pulse(), "captures": captures, "has_older": bool(viewer.album.older)}


def _capture_values(capture: Capture, cubes: Versions) -> dict[str, object]:
    def file(path: Path) -> str:
        return path.name if path.parent == capture.path.parent else f"{REMADE}/{path.name}"

    values: dict[str, object] = {
        "file": capture.path.name,
        "verdict": Message.of_verdict(capture.verdict),
        "gone": capture.is_gone,
        "new": capture.is_new,
        "reconstructing": bool(capture.making),
        "made_share": capture.made_share if capture.making else None,
        "series": capture.series,
        "place_in_series": capture.place_in_series,
        "cubes": [
            {
                "version": version,
                "file": file(path),
                "created": made.created.isoformat(),
                "recipe": recipe_of(made),
            }
            for version, (path, made) in cubes.items()
        ],
        "saved": capture.saved and file(capture.saved),
        "cube_fault": capture.cube_fault,
    }
    if not (taken := capture.acquisition):
        return values
    return values | {
        "scene": taken.scene,
        "time": taken.pan.instant.isoformat(),
        "exposure": format_duration(taken.pan.exposures[0].exposure_s),
        "planes": 1 + len(taken.frames),
        "notes": taken.plan.notes if taken.plan else "",
        "simulated": taken.simulated,
    }
