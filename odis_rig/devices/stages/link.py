"""A serial port whose waits all have deadlines, and whose errors say what to do."""

import errno
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import serial

from odis_rig.core.errors import DeviceError, DeviceTimeoutError, ProfileError
from odis_rig.core.profile import StageProfile

REPLY_TIMEOUT_S = 2.0
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
GRANT_PORT_ACCESS = "Run `sudo usermod -aG dialout $USER` (uucp on Arch), then log in again."
LOAD_VCP = (
    "On Windows a Thorlabs controller has no COM port until you tick Load VCP in Device Manager "
    "(USB controllers, APT USB Device, Properties, Advanced), and plug it in again."
)
_READ_SLICE_S = 0.02
_LATE_REPLY_S = 0.1
_LONGEST_REPLY_BYTES = 4096


def printable(reply: str) -> str:
    """Shorten and escape a device's reply, so that it is safe to show in a terminal."""
    return ascii(reply[:80])[1:-1]


class SerialLink:
    def __init__(
        self, profile: StageProfile, usual_baud: int, *, terminator: str = "\n", **settings: Any
    ) -> None:
        if profile.port is None:
            raise ProfileError(
                f"The {profile.driver} driver needs stage.port in the profile. "
                "`odis init` lists the ports."
            )
        self.name = f"The {profile.driver} stage on {profile.port}"
        self._baud = profile.baud or usual_baud
        self._terminator = terminator.encode()
        self._reply_is_pending = False
        self.received = bytearray()
        try:
            self._port = serial.Serial(
                profile.port,
                self._baud,
                timeout=_READ_SLICE_S,
                write_timeout=REPLY_TIMEOUT_S,
                exclusive=True,
                **settings,
            )
        except (OSError, ValueError, OverflowError) as error:
            cause = _why_closed(error, profile.driver)
            raise DeviceError(f"{self.name} cannot be opened: {cause}") from None

    @contextmanager
    def closed_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with suppress(OSError):
            self._port.close()

    def raise_rts(self) -> None:
        with self._connected():
            try:
                self._port.rts = True
            except OSError as error:
                if error.errno != errno.ENOTTY:  # a pseudo-terminal has no such line
                    raise

    def write(self, message: bytes) -> None:
        with self._connected():
            self._port.write(message)

    def receive_waiting(self) -> None:
        """Add what has already arrived to `received`."""
        with self._connected():
            self.received += self._port.read(self._port.in_waiting)

    def receive_more(self, deadline_s: float) -> None:
        """Wait a moment for more, or raise once `deadline_s` has passed."""
        if time.monotonic() > deadline_s or len(self.received) > _LONGEST_REPLY_BYTES:
            unread = self.received.decode("latin-1")
            self.received.clear()
            raise self.unreadable(unread) if unread else self.silent()
        with self._connected():
            self.received += self._port.read(max(self._port.in_waiting, 1))

    def deadline_s(self, extra_s: float = 0.0) -> float:
        return time.monotonic() + REPLY_TIMEOUT_S + extra_s

    def take_line(self) -> str | None:
        line, whole, rest = self.received.partition(self._terminator)
        if not whole:
            return None
        self.received = rest
        return line.decode("latin-1").strip("\r\n\0")

    def read_line(self, deadline_s: float) -> str:
        """The next line that is not empty."""
        while not (line := self.take_line()):
            if line is None:
                self.receive_more(deadline_s)
        return line

    def ask(self, question: bytes, answer: str) -> re.Match[str]:
        """Send a query and match its reply. The controller must send nothing unrequested."""
        self.discard_input()
        self._reply_is_pending = True
        self.write(question)
        line = self.read_line(self.deadline_s())
        if not (match := re.fullmatch(answer, line.strip(" "))):
            raise self.unreadable(line)
        self._reply_is_pending = False
        return match

    def expect_a_stray_reply(self) -> None:
        self._reply_is_pending = True

    def discard_input(self) -> None:
        if self._reply_is_pending:  # an interrupted exchange must not answer the next question
            time.sleep(_LATE_REPLY_S)
        self.receive_waiting()
        self.received.clear()

    def silent(self) -> DeviceError:
        return DeviceTimeoutError(
            f"{self.name} does not answer. Check its power and cable, and the profile's "
            f"driver, port, address and baud ({self._baud})."
        )

    def unreadable(self, reply: str) -> DeviceError:
        return DeviceError(
            f'{self.name} sent an unreadable reply, "{printable(reply)}". Check the cable, '
            f"and the profile's driver and baud ({self._baud})."
        )

    def refused(self, command: str, reason: str) -> DeviceError:
        return DeviceError(f"{self.name} refused `{printable(command)}`: {reason}")

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except serial.SerialTimeoutException:
            raise self.silent() from None
        except OSError:
            raise DeviceError(
                f"{self.name} is disconnected. Check its cable and power, then try again."
            ) from None


def missing_port_advice(driver: str) -> str:
    return f"Check the cable and power. {LOAD_VCP if driver == 'apt' else ''}".strip()


def _why_closed(error: Exception, driver: str) -> str:
    code = getattr(error, "errno", None)
    # On Windows, pyserial gives the cause only as text, and a port in use denies access.
    if code in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return "the port is in use. Close the program that holds it, such as the maker's own."
    if code == errno.ENOENT or "FileNotFoundError" in str(error):
        return (
            f"there is no such port. {missing_port_advice(driver)} `odis doctor` lists the ports."
        )
    if code == errno.EACCES and sys.platform == "linux":
        return f"permission denied. {GRANT_PORT_ACCESS}"
    return f"{error}. Check the profile's port and baud."
