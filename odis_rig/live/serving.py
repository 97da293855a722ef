"""The page's two uses: a rig at the bench, or one cube file."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from odis_rig.core.method import Method
from odis_rig.files.cube_file import read_cube
from odis_rig.live.server import LiveServer
from odis_rig.live.viewer_routes import viewer_routes
from odis_rig.rig.hand_control import HandControl
from odis_rig.rig.opening import Rig


@contextmanager
def serve_rig(
    rig: Rig,
    folder: Path,
    *,
    exposure_s: float,
    method: Method | str = Method.pdaun,
    port: int = 0,
) -> Iterator[LiveServer]:
    """Serve the bench page from other threads. Captures go into `folder`."""
    from odis_rig.live.album import Album
    from odis_rig.live.bench_routes import BenchRoutes  # imports torch, which a viewer never needs

    # The server closes last, as it waits for requests that the rig and the album must first end.
    with (
        ExitStack() as last,
        Album(folder, method) as album,
        closing(HandControl(rig, exposure_s)) as control,
    ):
        server = last.enter_context(LiveServer(BenchRoutes(control, album).table(), port))
        with server.listening():
            yield server


@contextmanager
def serve_cube(path: Path, *, port: int = 0) -> Iterator[LiveServer]:
    """Serve the viewer alone, with no rig."""
    cube = read_cube(path)

    def state() -> dict[str, object]:
        return {"rig": None, "file": path.name}

    routes = {"GET /api/state": state, **viewer_routes(lambda *_: cube)}
    with LiveServer(routes, port) as server, server.listening():
        yield server
