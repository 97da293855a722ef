"""What the viewer's requests share: the captures, the areas, the marks and the open cube."""

from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any

from odis_rig.analysis.notes import listed
from odis_rig.analysis.spectra import MeasuredArea
from odis_rig.core.errors import InputError, OdisError
from odis_rig.live.album import Album
from odis_rig.live.messages import Message
from odis_rig.live.open_cube import LIVE, OpenCube, OpenCubes
from odis_rig.live.selection import Chosen, Marks, Selection
from odis_rig.live.server import Routes
from odis_rig.live.views import LayerRequest


class Viewer:
    def __init__(self, album: Album) -> None:
        self.album = album
        self.selection = Selection()
        self.cubes = OpenCubes(album, self.selection)
        self.live_marks = Marks()
        self.one_request = Lock()
        """Cubes are large, and matplotlib and the solver are for one thread at a time."""

    def pulse(self) -> dict[str, object]:
        """Return the state that an open page polls. It is cheap, however long the series is."""
        return {"revision": self.selection.revision, "work": self.album.progress.now}

    def open(self, view: LayerRequest) -> OpenCube:
        return self.cubes.open(view.number, view.version)

    def marks(self, number: int) -> dict[str, object]:
        if number == LIVE:
            return {"marks": self.live_marks.model_dump(mode="json"), "has_frames": True}
        capture = self.album.capture(number)
        return {"marks": capture.marks.model_dump(mode="json"), "has_frames": capture.has_frames}

    def mark(self, number: int, marks: Marks) -> dict[str, object]:
        """Set the marks of the capture and of its whole series."""
        self.selection.stated(marks)  # refuses what could give no cube
        if number == LIVE:
            self.live_marks = marks
        else:
            for capture in self.album.series_of(self.album.capture(number)):
                capture.marks = marks
        self.selection.revision += 1
        return self.pulse()

    def measure(self, view: LayerRequest) -> tuple[dict[int, MeasuredArea], dict[int, Message]]:
        """Return spectra and faults by area key. A bad area or file does not affect the others."""
        opened, found, faults = self.open(view), {}, {}
        for key, one in self.selection.chosen.items():
            if one.overlay and one.overlay.fault:
                faults[key] = one.overlay.fault
            for reference in dict.fromkeys([one.reference, None]):
                try:
                    found[key] = opened.spectrum(one.area, reference, view.inferred)
                    break
                except OdisError as error:
                    faults[key] = Message.of_error(error)
        return found, faults

    def usable(self, view: LayerRequest) -> tuple[dict[int, Chosen], list[Message]]:
        """Return the areas and files that can be plotted, and notes on those that cannot."""
        found, faults = self.measure(view)
        chosen, notes = self.selection.chosen, []
        if unfit := [one.area.name for key, one in chosen.items() if key not in found]:
            notes.append(Message(f"Areas that do not fit this cube are left out: {listed(unfit)}."))
        if unread := [chosen[key].area.name for key in faults if key in found]:
            notes.append(Message(f"The spectrometer's file is left out for {listed(unread)}."))
        return {
            key: Chosen(chosen[key].area) if key in faults else chosen[key] for key in found
        }, notes

    def some_usable(self, view: LayerRequest) -> tuple[dict[int, Chosen], list[Message]]:
        usable, notes = self.usable(view)
        if not usable:
            raise InputError("No area lies in this cube. Draw one on the picture first.")
        return usable, notes

    def in_turn(self, routes: Routes) -> Routes:
        def locked(route: Callable[..., Any]) -> Callable[..., Any]:
            @wraps(route)
            def in_lock(*arguments: Any, **options: Any) -> Any:
                with self.one_request:
                    return route(*arguments, **options)

            return in_lock

        return {name: locked(route) for name, route in routes.items()}
