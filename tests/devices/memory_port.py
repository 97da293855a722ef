"""A stage simulator behind a stand-in for pyserial's port, for systems with no pseudo-terminals."""

import itertools
import random
import threading
import time

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

_NUMBERS = itertools.count(1000)
"""Past any port that Windows gives out, so that a test never opens a real one."""


class MemoryPort:
    """Serves as SimulatedPort does, but only for this process."""

    def __init__(self, simulator, monkeypatch):
        self.simulator = simulator
        self.path = f"COM{next(_NUMBERS)}"
        self.line_fault = None
        self.received = bytearray()
        self.in_use = False
        self._unplugged = False
        self._replies = bytearray()
        self._random = random.Random(0)
        self._lock = threading.Lock()
        open_another = serial.Serial

        def open_port(port, *arguments, **settings):
            if port != self.path or self._unplugged:
                return open_another(port, *arguments, **settings)
            if self.in_use:  # in pyserial's words for Windows
                raise serial.SerialException(f"could not open port: {PermissionError(13)!r}")
            self.in_use = True
            self._replies.clear()
            simulator.port_opened()
            return _Connection(self, settings.get("timeout"))

        monkeypatch.setattr(serial, "Serial", open_port)
        ports = [*list_ports.comports(), ListPortInfo(self.path)]
        monkeypatch.setattr(list_ports, "comports", lambda: ports)

    def close(self):
        self._unplugged = True

    def exchange(self, message):
        """Gives the replies that wait to be read."""
        if self._unplugged:
            raise serial.SerialException("ClearCommError failed")
        with self._lock:
            self.received += message
            reply = self.simulator.exchange(message)
            if reply and self.line_fault == "garbage":
                reply = self._random.randbytes(len(reply)) + b"\xfe\r\n"
            if self.line_fault != "silence":
                self._replies += reply
        return self._replies


class _Connection(serial.SerialBase):
    def __init__(self, line, timeout_s):
        super().__init__(timeout=timeout_s)
        self._line = line

    @property
    def in_waiting(self):
        return len(self._line.exchange(b""))

    def write(self, message):
        self._line.exchange(message)
        return len(message)

    def read(self, size=1):
        if self.in_waiting < size:
            time.sleep(self.timeout)
        replies = self._line.exchange(b"")
        taken = bytes(replies[:size])
        del replies[:size]
        return taken

    def close(self):
        if not self.closed:
            self._line.in_use = False
        super().close()
