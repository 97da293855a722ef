"""Live colour: the prism oscillates, and each stroke's pair becomes a preview."""

import time
from threading import Condition

from odis_rig.acquire.station import StoppedError
from odis_rig.core.pair import Pair
from odis_rig.live.open_cube import OpenCube
from odis_rig.live.server import Routes
from odis_rig.live.viewer import Viewer
from odis_rig.rig.hand_control import HandControl

PATIENCE_S = 5.0
"""A page that requests no picture for this long is taken to be closed."""
_POLL_S = 0.05


class LiveColour:
    """The stage runs one stroke ahead of the solver, and only while a page asks for pictures."""

    def __init__(self, control: HandControl, viewer: Viewer) -> None:
        self._control, self._viewer = control, viewer
        self._handover = Condition()
        self._pair: Pair | None = None
        self._running = False
        self._requests = 0
        self._strokes = 0

    def table(self) -> Routes:
        return {"POST /api/colour/run": self.run, "POST /api/colour/next": self.next_picture}

    def run(self) -> None:
        """Run live colour until it is stopped."""
        is_mine = False

        def offer(pair: Pair) -> None:
            nonlocal is_mine
            is_mine = self._running = True
            self._offer(pair)

        try:
            self._control.oscillate(offer)
        except StoppedError:
            pass
        finally:
            if is_mine:  # A request that found the rig busy must not end the run under way.
                self._running, self._pair = False, None

    def next_picture(self) -> dict[str, object]:
        """Solve the next stroke, after which the viewer's requests show its cube."""
        from odis_rig.reconstruct.pipeline import live_cube  # imports torch

        with self._handover:
            if not self._handover.wait_for(lambda: self._pair, _POLL_S * 4):
                return {"stroke": None}
            pair, self._pair = self._pair, None
            self._requests += 1
            self._handover.notify_all()
        try:
            assert pair is not None
            stated = self._viewer.selection.stated(self._viewer.live_marks)
            with self._viewer.one_request:
                cube = live_cube(pair, stated, self._refuse_if_ended)
                self._viewer.cubes.live = OpenCube(cube, "live", cube.metadata.binning)
        except StoppedError:
            return {"stroke": None}
        finally:
            with self._handover:
                self._requests -= 1
        self._strokes += 1
        return {"stroke": self._strokes}

    def _offer(self, pair: Pair) -> None:
        with self._handover:
            self._pair, asked_s = pair, time.monotonic()
            self._handover.notify_all()
            while self._pair:
                self._handover.wait(_POLL_S)
                self._control.refuse_if_stopped()
                if self._requests:
                    asked_s = time.monotonic()
                elif time.monotonic() - asked_s > PATIENCE_S:
                    raise StoppedError("Stopped.")

    def _refuse_if_ended(self, _share: float) -> None:
        if not self._running:
            raise StoppedError("Stopped.")
