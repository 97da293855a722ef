"""The focus stage of a Micro-Manager configuration, or one axis of its XY stage.

The driver does not set the speed, so the profile's ``speed_mm_s`` must match the adapter's. A call
that blocks inside an adapter cannot be timed out or stopped.
"""

from contextlib import ExitStack

from odis_rig.core.errors import ProfileError
from odis_rig.core.profile import StageProfile
from odis_rig.devices.clock import Clock
from odis_rig.devices.micromanager.core import core_errors, set_up_device, shared_core
from odis_rig.devices.stages.controller import Status

_AXES = ("X", "Y", "Z")
_UM_PER_MM = 1000


class MicroManagerController:
    """Micro-Manager cannot tell whether a stage is homed, so every stage counts as homed."""

    def __init__(self, profile: StageProfile, clock: Clock) -> None:
        self._axis = (profile.axis or "Z").upper()
        if self._axis not in _AXES:
            raise ProfileError(f"A Micro-Manager axis is X, Y or Z, not {self._axis}.")
        with ExitStack() as opening, core_errors("open the stage"):
            core = self._core = opening.enter_context(shared_core(profile.config_file))
            if self._axis == "Z":
                self._label, kind = core.getFocusDevice(), "focus stage"
            else:
                self._label, kind = core.getXYStageDevice(), "XY stage"
            info = set_up_device(core, self._label, kind, profile.options)
            self.info = info.model_copy(update={"unverified": ("reference",)})
            self._opened = opening.pop_all()

    def status(self) -> Status:
        with core_errors("read the stage"):
            busy = self._core.deviceBusy(self._label)
            if self._axis == "Z":
                position_um = self._core.getPosition(self._label)
            else:
                position_um = self._core.getXYPosition(self._label)[_AXES.index(self._axis)]
        return Status(position_um / _UM_PER_MM, busy, referenced=True)

    def start_move(self, target_mm: float) -> None:
        with core_errors(f"move the stage to {target_mm:g} mm"):
            if self._axis == "Z":
                self._core.setPosition(self._label, target_mm * _UM_PER_MM)
            else:
                target_um = list(self._core.getXYPosition(self._label))
                target_um[_AXES.index(self._axis)] = target_mm * _UM_PER_MM
                self._core.setXYPosition(self._label, *target_um)

    def start_home(self) -> None:
        with core_errors("home the stage"):
            self._core.home(self._label)

    def halt(self) -> None:
        with core_errors("stop the stage"):
            if self._core.deviceBusy(self._label):  # some adapters have no stop command
                self._core.stop(self._label)

    def close(self) -> None:
        self._opened.close()
