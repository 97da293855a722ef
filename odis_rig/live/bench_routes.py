"""What the page asks of the rig."""

from dataclasses import asdict

from pydantic import NonNegativeInt

from odis_rig.acquire.events import Event, Notice, PairSaved
from odis_rig.analysis.alignment import histogram, meters
from odis_rig.core.plan import Plan
from odis_rig.core.units import format_duration, parse_duration_s
from odis_rig.live.album import Album, Capture
from odis_rig.live.pictures import frame_png
from odis_rig.live.server import Picture, Routes, in_page_words
from odis_rig.live.viewer_routes import verdict_values, viewer_routes
from odis_rig.rig.hand_control import HandControl

METER_SIDE_PX = 512
"""The meters read no more than this of the view's middle, so that a full frame stays quick."""


class BenchRoutes:
    def __init__(self, control: HandControl, album: Album) -> None:
        self._control, self._album = control, album

    def table(self) -> Routes:
        control, album = self._control, self._album
        return {
            "GET /api/state": self.state,
            "GET /api/frame": self.frame,
            "POST /api/exposure": self.set_exposure,
            "POST /api/capture": self.capture,
            "POST /api/jog": control.jog,
            "POST /api/plane": control.go_to,
            "POST /api/home": control.home,
            "POST /api/reconnect": control.reconnect,
            "POST /api/stop": control.stop,
            "POST /api/reconstruct": album.reconstruct,
            **viewer_routes(lambda number, quick: album.cube(number, quick=quick)),
        }

    def state(self) -> dict[str, object]:
        control, instrument = self._control, self._control.rig.instrument
        rig = {
            "name": instrument.profile.name,
            "simulated": instrument.simulated,
            "activity": control.activity,
            "exposure_s": control.exposure_s,
            "exposure": format_duration(control.exposure_s),
            "exposure_range_s": control.exposure_range_s,
            "stage": asdict(control.stage_state()),
            "limits_mm": instrument.stage.limits_mm,
            "conjugate_mm": control.planes.position_mm("conjugate"),
            "defocused_mm": control.planes.position_mm("defocused"),
            "folder": str(self._album.folder.resolve()),
        }
        return {"rig": rig, "captures": [_capture_values(one) for one in self._album.captures]}

    def frame(
        self,
        stretch: bool = False,
        x: NonNegativeInt = 0,
        y: NonNegativeInt = 0,
        width: NonNegativeInt | None = None,
        height: NonNegativeInt | None = None,
    ) -> Picture | None:
        """Expose now. Frames are only taken when asked for, so none can pile up."""
        control = self._control
        if (frame := control.frame()) is None:
            return None
        pixels, black_dn, clip_dn = frame.pixels, control.black_dn, control.clip_dn
        rows, columns = _middle(y, height, pixels.shape[0]), _middle(x, width, pixels.shape[1])
        levels, found = histogram(pixels, clip_dn), meters(pixels[rows, columns], control.axis)
        readings = {
            "exposure": format_duration(frame.exposure.exposure_s),
            "counts": levels.counts.tolist(),
            "clip_dn": clip_dn,
            "clipped_fraction": levels.clipped_fraction,
            "highlight_share": (levels.highlight_dn - black_dn) / (clip_dn - black_dn),
            "meters": asdict(found) if found else None,
            "metered": {
                "x": columns.start,
                "y": rows.start,
                "width": columns.stop - columns.start,
                "height": rows.stop - rows.start,
            },
        }
        white_dn = min(levels.highlight_dn, clip_dn) if stretch else clip_dn
        return Picture(frame_png(pixels, black_dn, white_dn, clip_dn), readings)

    def set_exposure(self, exposure: str) -> None:
        if exposure.strip().lower() == "auto":
            self._control.meter_exposure()
        else:
            self._control.set_exposure(parse_duration_s(exposure))

    def capture(self, scene: str, average: int = 1, notes: str = "") -> dict[str, object]:
        notices = []

        def report(event: Event) -> None:
            if isinstance(event, PairSaved):
                self._album.add(event.path)
            elif isinstance(event, Notice):
                notices.append(in_page_words(event.message))

        plan = Plan(scene=scene, exposure_s=self._control.exposure_s, average=average, notes=notes)
        path = self._control.capture(plan, self._album.folder, report)
        return {"file": path.name, "notices": notices}


def _middle(start: int, length: int | None, side: int) -> slice:
    start = min(start, side)
    length = side - start if length is None else min(length, side - start)
    start += max(length - METER_SIDE_PX, 0) // 2
    return slice(start, start + min(length, METER_SIDE_PX))


def _capture_values(capture: Capture) -> dict[str, object]:
    exposure = capture.acquisition.pan.exposures[0]
    return {
        "scene": capture.acquisition.scene,
        "file": capture.path.name,
        "started": exposure.started.isoformat(),
        "exposure": format_duration(exposure.exposure_s),
        "simulated": capture.acquisition.simulated,
        "verdict": verdict_values(capture.verdict),
        "reconstructing": capture.reconstructing,
        "gone": capture.is_gone,
        "cube_created": (created := capture.cube_created) and created.isoformat(),
        "cube_fault": capture.cube_fault and in_page_words(capture.cube_fault),
    }
