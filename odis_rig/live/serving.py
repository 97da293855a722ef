"""Serving the page of `odis live`, for a rig or for cube files."""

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
    """Serve the page of ``odis live`` for a rig, until the ``with`` block ends.

    The server runs in other threads, so the block must wait. No browser is opened.

    Parameters
    ----------
    rig : Rig
        An open rig, from `open_rig`. Do not use it yourself while the page controls it.
    folder : Path
        The folder for captures, cubes and datasheets. It is created if necessary, and the page
        lists the captures that it already holds.
    exposure_s : float
        The exposure time to start with, in seconds.
    method : Method or str
        The method for full cubes. The default is ``"pdaun"`` if the shipped model fits the bands,
        and otherwise ``"guided"``.
    port : int
        The port on 127.0.0.1. The default, 0, takes any free port.

    Yields
    ------
    LiveServer
        The running server. Open its `url` in a browser.

    Raises
    ------
    OdisError
        If the port is in use, the method is unknown, or the folder cannot be created.

    Notes
    -----
    The address contains a token that gives control of the rig, so treat it as a password. Leaving
    the block ends any action of the rig and cancels any cube in progress. Saved captures are kept.

    Examples
    --------
    >>> from odis_rig.live.serving import serve_rig
    >>> with odis.open_rig(simulate=True) as rig:  # doctest: +SKIP
    ...     with serve_rig(rig, Path("today"), exposure_s=0.1) as server:
    ...         input(f"Open {server.url}, and press Enter to end.")
    """
    # These import torch and the calibration, which a viewer never needs.
    from odis_rig.live.bench_routes import BenchRoutes
    from odis_rig.live.guide import Guide
    from odis_rig.live.live_colour import LiveColour

    # The server closes last, because it waits for requests that the rig and album must end.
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
    """Serve the viewer of ``odis live`` with no rig, until the ``with`` block ends.

    The server runs in other threads, so the block must wait. No browser is opened.

    Parameters
    ----------
    path : Path or sequence of Path
        A cube file that ``odis`` wrote, or a series as a folder or a list of such files.
    method : Method or str
        The method for full cubes. The default is ``"pdaun"`` if the shipped model fits the bands,
        and otherwise ``"guided"``.
    port : int
        The port on 127.0.0.1. The default, 0, takes any free port.

    Yields
    ------
    LiveServer
        The running server. Open its `url` in a browser.

    Raises
    ------
    OdisError
        If a file is not a cube of ``odis``, the cubes do not form a series, the method is unknown,
        or the port is in use.

    Notes
    -----
    The page can make a cube again only if its capture lies beside it. No cube is replaced: a
    further one is saved as ``remade/NAME.2.cube.ome.tiff``.

    Examples
    --------
    >>> from odis_rig.live.serving import serve_cube
    >>> path = Path("lab1.cube.ome.tiff")
    >>> _ = odis.save(cube, path)
    >>> with serve_cube(path) as server:
    ...     server.url.startswith("http://127.0.0.1:")
    True
    """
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
