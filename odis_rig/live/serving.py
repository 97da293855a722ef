"""The page's two uses: a rig at the bench, or cube files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from odis_rig.analysis.series import is_series, open_series
from odis_rig.core.method import Method, Solver
from odis_rig.live.album import Album
from odis_rig.live.album_routes import album_routes, album_values
from odis_rig.live.area_routes import area_routes
from odis_rig.live.download_routes import download_routes
from odis_rig.live.series_routes import SeriesRoutes
from odis_rig.live.server import LiveServer, Routes
from odis_rig.live.viewer import Viewer
from odis_rig.live.viewer_routes import ViewerRoutes
from odis_rig.rig.hand_control import HandControl
from odis_rig.rig.opening import Rig


@contextmanager
def serve_rig(
    rig: Rig,
    folder: Path,
    *,
    exposure_s: float,
    method: Method | str = Method.auto,
    port: int = 0,
) -> Iterator[LiveServer]:
    """Serve the bench page from other threads. Captures go into `folder`."""
    # These import torch and the calibration, which a viewer never needs.
    from odis_rig.live.bench_routes import BenchRoutes
    from odis_rig.live.guide import Guide
    from odis_rig.live.live_colour import LiveColour

    # The server closes last, as it waits for requests that the rig and the album must first end.
    with (
        ExitStack() as last,
        Album(method) as album,
        closing(HandControl(rig, exposure_s)) as control,
    ):
        album.add_folder(folder)
        viewer, bench, guide = (
            Viewer(album),
            BenchRoutes(control, album, folder),
            Guide(control, folder, Solver(method)),
        )

        def state() -> dict[str, object]:
            return {"rig": bench.state(), "guide": guide.state(), **album_values(viewer)}

        routes = {
            "GET /api/state": state,
            **bench.table(),
            **guide.table(),
            **LiveColour(control, viewer).table(),
            **_viewer_routes(viewer),
        }
        server = last.enter_context(LiveServer(routes, port))
        with server.listening():
            yield server


@contextmanager
def serve_cube(
    path: Path | Sequence[Path], *, method: Method | str = Method.auto, port: int = 0
) -> Iterator[LiveServer]:
    """Serve the viewer alone, with no rig: for a cube, or a series as a folder or a list."""
    paths = [path] if isinstance(path, Path) else path
    series = open_series(paths) if is_series(paths) else None
    with ExitStack() as last, Album(method) as album:
        album.add_cubes([one.read_from[0] for one in series.members] if series else paths)
        viewer = Viewer(album)

        def state() -> dict[str, object]:
            return {"rig": None, "file": paths[0].absolute().name, **album_values(viewer)}

        routes = {"GET /api/state": state, **_viewer_routes(viewer)}
        server = last.enter_context(LiveServer(routes, port))
        with server.listening():
            yield server


def _viewer_routes(viewer: Viewer) -> Routes:
    on_cubes = {
        **ViewerRoutes(viewer).table(),
        **SeriesRoutes(viewer).table(),
        **download_routes(viewer),
        **area_routes(viewer.selection),
    }
    return {**viewer.in_turn(on_cubes), **album_routes(viewer)}
