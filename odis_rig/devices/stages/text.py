"""Any controller with text commands, which the profile defines."""

import math
import re

from odis_rig.core.camera import DeviceInfo
from odis_rig.core.errors import DeviceError, ProfileError
from odis_rig.core.profile import Query, StageProfile
from odis_rig.devices.clock import Clock
from odis_rig.devices.stages.controller import Status, required_scale, travel_time_s
from odis_rig.devices.stages.link import SerialLink, printable

_STARTING_S = 0.2
"""How long the `idle` query may lag behind a command."""


class TextController:
    def __init__(self, profile: StageProfile, clock: Clock) -> None:
        if profile.commands is None:
            raise ProfileError(
                "The text driver needs a [stage.commands] table in the profile. "
                "The bundled profile prototype-text.toml shows one."
            )
        self._counts_per_mm = required_scale(profile)
        self._profile = profile
        self._commands = commands = profile.commands
        self._clock = clock
        self._position_mm = 0.0
        self._homed = commands.home is None  # without a home command, positions are absolute
        self._homing = False
        self._busy_until_s = clock.monotonic_s()
        unverified = () if commands.position else ("position",)
        self.info = DeviceInfo(driver="text", model="text commands", unverified=unverified)
        self._link = SerialLink(
            profile,
            9600,
            terminator=commands.reply_terminator,
            bytesize=commands.data_bits,
            parity=commands.parity,
            stopbits=commands.stop_bits,
            xonxoff=commands.flow_control == "xonxoff",
            rtscts=commands.flow_control == "rtscts",
        )
        with self._link.closed_on_failure():
            for command in commands.setup:
                self._command(command)
            self.status()

    def status(self) -> Status:
        commands = self._commands
        busy = self._clock.monotonic_s() < self._busy_until_s
        if commands.idle and not self._holds(commands.idle):
            busy = True
        if self._homing and not busy:
            self._homing, self._homed = False, True
        if commands.position:
            self._position_mm = self._read_counts(commands.position) / self._counts_per_mm
        referenced = self._holds(commands.referenced) if commands.referenced else self._homed
        fault = None
        if commands.healthy:
            reply = self._ask(commands.healthy.send)
            fault = None if re.search(commands.healthy.expect, reply) else printable(reply)
        return Status(self._position_mm, busy, referenced, fault)

    def start_move(self, target_mm: float) -> None:
        commands = self._commands
        expected_s = travel_time_s(target_mm - self._position_mm, self._profile)
        self._expect_motion(expected_s + commands.extra_wait_s)
        self._position_mm = target_mm
        command = commands.move
        for field, value in (("{position}", target_mm), ("{speed}", self._profile.speed_mm_s)):
            command = command.replace(field, f"{value * self._counts_per_mm:.{commands.decimals}f}")
        self._command(command)

    def start_home(self) -> None:
        if self._commands.home is None:
            raise DeviceError(f"{self._link.name} has no home command. Add one to the profile.")
        self._homing, self._homed, self._position_mm = True, False, 0.0
        self._expect_motion(self._commands.home_wait_s or 0.0)
        self._command(self._commands.home)

    def halt(self) -> None:
        now_s = self._clock.monotonic_s()
        if now_s < self._busy_until_s and not self._commands.position:
            self._homed = False  # the position at which it stopped is unknown
        self._homing, self._busy_until_s = False, now_s
        self._link.write(self._line(self._commands.stop))
        self._link.expect_a_stray_reply()

    def close(self) -> None:
        self._link.close()

    def _expect_motion(self, unobserved_s: float) -> None:
        wait_s = _STARTING_S if self._commands.idle else unobserved_s
        self._busy_until_s = self._clock.monotonic_s() + wait_s

    def _read_counts(self, query: Query) -> float:
        reply = self._ask(query.send)
        found = re.search(query.expect, reply)
        try:
            counts = float(found[1] or "nan") if found else math.nan
        except ValueError:
            counts = math.nan
        if not math.isfinite(counts):
            raise self._link.unreadable(reply)
        return counts

    def _holds(self, query: Query) -> bool:
        return re.search(query.expect, self._ask(query.send)) is not None

    def _line(self, command: str) -> bytes:
        return f"{command}{self._commands.send_terminator}".encode()

    def _ask(self, command: str) -> str:
        reply = self._link.ask(self._line(command), r"[\x00-\x7f]*")[0]
        if self._commands.error and re.search(self._commands.error, reply):
            raise self._link.refused(
                command, f'"{printable(reply)}". Look that up in the controller\'s manual.'
            )
        return reply

    def _command(self, command: str) -> None:
        if self._commands.acknowledgement is None:
            self._link.write(self._line(command))
        elif not re.search(self._commands.acknowledgement, reply := self._ask(command)):
            raise self._link.unreadable(reply)
