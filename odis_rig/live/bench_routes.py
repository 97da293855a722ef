"""Routes that control the rig."""

from dataclasses import asdict
from pathlib import Path

from pydantic import NonNegativeInt, PositiveFloat

from odis_rig.acquire.events import Event, Notice, PairSaved
from odis_rig.acquire.placement import planes_of, where_planes_lie
from odis_rig.core.errors import InputError
from odis_rig.core.plan import MAX_PLANES, PAIR_PLANES, Plan
from odis_rig.core.units import format_duration, parse_band_nm, parse_duration_s
from odis_rig.live.album import Album
from odis_rig.live.pictures import frame_png
from odis_rig.live.readings import cards_of, levels_of, meters_of
from odis_rig.live.server import Picture, Routes
from odis_rig.rig.capture import choose_planes
from odis_rig.rig.hand_control import HandControl
from odis_rig.simulation.options import SCENE_NAMES

# Loading torch stalls every thread, so load it now and not while the stage moves.
import odis_rig.reconstruct.pipeline  # noqa: F401  # isort: skip

METER_SIDE_PX = 512
"""The largest square, in the middle of the view, that the meters read. This keeps them fast."""


class BenchRoutes:
    def __init__(self, control: HandControl, album: Album, folder: Path) -> None:
        self._control, self._album, self._folder = control, album, folder
        is_simulated = control.rig.instrument.profile.wholly_simulated
        self._bench = control.rig.bench if is_simulated else None

    def table(self) -> Routes:
        control = self._control
        return {
            "GET /api/frame": self.frame,
            "POST /api/exposure": self.set_exposure,
            "POST /api/exposure/scale": self.scale_exposure,
            "GET /api/planes": self.planes,
            "POST /api/planes/choose": self.choose_planes,
            "POST /api/simulator": self.set_up_simulator,
            "POST /api/capture": self.capture,
            "POST /api/jog": control.jog,
            "POST /api/move": control.move_to,
            "POST /api/axis": control.find_axis,
            "POST /api/plane": control.go_to,
            "POST /api/home": control.home,
            "POST /api/reconnect": control.reconnect,
            "POST /api/stop": control.stop,
        }

    def state(self) -> dict[str, object]:
        control, instrument = self._control, self._control.rig.instrument
        bench = self._bench
        return {
            "name": instrument.profile.name,
            "simulated": instrument.simulated,
            "activity": control.activity,
            "progress": control.progress,
            "exposure": format_duration(control.exposure_s),
            "stage": asdict(control.stage_state()),
            "limits_mm": instrument.stage.limits_mm,
            "conjugate_mm": control.planes.position_mm("conjugate"),
            "defocused_mm": control.planes.position_mm("defocused"),
            "gives_cubes": not control.calibration_state().values.unknown,
            "axis": control.known_axis,
            "folder": str(self._folder.resolve()),
            "planes": instrument.profile.planes.count or PAIR_PLANES,
            "most_planes": MAX_PLANES,
            "simulator": bench
            and {"cards": bench.setup.cards, "scene": bench.setup.scene, "scenes": SCENE_NAMES},
        }

    def frame(
        self,
        stretch: bool = False,
        x: NonNegativeInt = 0,
        y: NonNegativeInt = 0,
        width: NonNegativeInt | None = None,
        height: NonNegativeInt | None = None,
        cards: bool = False,
        probe_x: NonNegativeInt | None = None,
        probe_y: NonNegativeInt = 0,
        shown: str = "",
    ) -> Picture | None:
        """Expose now. Frames are only taken when asked for, so none can pile up.

        While an action has the camera, return its newest frame, unless it is already `shown`.
        """
        control = self._control
        is_pan = cards and self._rests_at_conjugate()
        is_own = (frame := control.frame()) is not None
        frame = frame or control.newest_frame
        if not frame or (not is_own and frame.exposure.started.isoformat() == shown):
            return None
        pixels, values, axis = frame.pixels, control.calibration_state().values, control.known_axis
        rows, columns = _middle(y, height, pixels.shape[0]), _middle(x, width, pixels.shape[1])
        levels = levels_of(pixels, values)
        is_probed = probe_x is not None and probe_x < pixels.shape[1] and probe_y < len(pixels)
        readings = {
            **asdict(levels),
            "started": frame.exposure.started.isoformat(),
            "is_own": is_own,
            "exposure": format_duration(frame.exposure.exposure_s),
            "axis": axis,
            "meters": meters_of(pixels[rows, columns], axis) if is_own else None,
            "cards": cards_of(pixels, levels, values, axis)
            if is_pan and axis and not control.activity
            else None,
            "probed_dn": int(pixels[probe_y, probe_x]) if is_probed else None,
            "metered": {
                "x": columns.start,
                "y": rows.start,
                "width": columns.stop - columns.start,
                "height": rows.stop - rows.start,
            },
        }
        white_dn = min(levels.highlight_dn, levels.clip_dn) if stretch else levels.clip_dn
        return Picture(frame_png(pixels, levels.black_dn, white_dn, levels.clip_dn), readings)

    def set_exposure(self, exposure: str) -> None:
        if exposure.strip().lower() == "auto":
            self._control.meter_exposure()
        else:
            self._control.set_exposure(parse_duration_s(exposure))

    def scale_exposure(self, factor: PositiveFloat) -> None:
        shortest_s, longest_s = self._control.exposure_range_s
        scaled_s = self._control.exposure_s * factor
        self._control.set_exposure(min(max(scaled_s, shortest_s), longest_s))

    def set_up_simulator(self, cards: bool | None = None, scene: str | None = None) -> None:
        if not self._bench:
            raise InputError("This rig is not simulated. Set up its scene by hand.")
        if scene not in (None, *SCENE_NAMES):
            raise InputError(f"There is no simulated scene {scene!r}. Choose one from the list.")
        changes = {"cards": cards, "scene": scene}
        self._bench.show(**{name: value for name, value in changes.items() if value is not None})

    def planes(self, planes: int) -> dict[str, object]:
        """Return the planes of a capture. Nothing moves."""
        instrument = self._control.rig.instrument
        plan = Plan(scene="preview", exposure_s=self._control.exposure_s, planes=planes)
        placed = planes_of(plan, instrument)
        return {
            "noun": placed.noun,
            "positions_mm": [stop.position_mm for stop in placed.stops],
            "where": where_planes_lie(placed, plan, instrument),
        }

    def choose_planes(self) -> dict[str, object]:
        control = self._control
        plan = Plan(scene="preview", exposure_s=control.exposure_s)
        return asdict(control.run("Choosing the planes", lambda: choose_planes(control.rig, plan)))

    def capture(
        self,
        scene: str,
        average: int = 1,
        planes: int | None = None,
        band: str = "",
        notes: str = "",
    ) -> dict[str, object]:
        notices = []

        def report(event: Event) -> None:
            if isinstance(event, PairSaved):
                self._album.add(event.path, is_new=True)
            elif isinstance(event, Notice) and event.warning:
                notices.append(event.message)

        plan = Plan(
            scene=scene,
            exposure_s=self._control.exposure_s,
            average=average,
            planes=planes,
            band_nm=parse_band_nm(band) if band.strip() else None,
            notes=notes,
        )
        path = self._control.capture(plan, self._folder, report)
        return {"file": path.name, "notices": notices}

    def _rests_at_conjugate(self) -> bool:
        return not self._control.activity and self._control.stage_state().plane == "conjugate"


def _middle(start: int, length: int | None, side: int) -> slice:
    start = min(start, side)
    length = side - start if length is None else min(length, side - start)
    start += max(length - METER_SIDE_PX, 0) // 2
    return slice(start, start + min(length, METER_SIDE_PX))
