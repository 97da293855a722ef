"""A stage simulator behind a pseudo-terminal, which any program opens as a serial port."""

import fcntl
import os
import random
import select
import struct
import termios
import threading
import time
import tty
from contextlib import suppress
from typing import Literal

from odis_rig.simulation.hardware.stages.base import StageSimulator

_TICK_S = 0.005
_FRAGMENT_GAP_S = 0.0002


class SimulatedPort:
    """A pseudo-terminal for Linux and macOS. It sends replies in fragments, like a real link."""

    def __init__(self, simulator: StageSimulator) -> None:
        self.simulator = simulator
        self.line_fault: Literal["silence", "garbage"] | None = None
        """A fault that affects the replies. The controller still receives its commands."""
        self.received = bytearray()
        self._random = random.Random(0)
        self._unplugged = threading.Event()
        self._one_exchange, self._closed = threading.Lock(), False
        self._near, self._far = os.openpty()
        self.path = os.ttyname(self._far)
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        # Packet mode shows the flush with which a program opens the port.
        fcntl.ioctl(self._near, termios.TIOCPKT, struct.pack("i", 1))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Close the port. A program that has it open sees an unplugged cable."""
        self._unplugged.set()
        self._thread.join()

    def catch_up(self) -> bool:
        """Process any input before a virtual clock jumps. Return whether there was any."""
        with self._one_exchange:
            readable = not self._closed and select.select([self._near], [], [], 0)[0]
            packet = os.read(self._near, 4096) if readable else b"\0"
            if packet[0] & termios.TIOCPKT_FLUSHREAD:
                self.simulator.port_opened()
            self.received += packet[1:]
            if not self._closed:
                self._send(self.simulator.exchange(packet[1:]))
            return bool(readable)

    def _serve(self) -> None:
        try:
            while not self._unplugged.is_set():
                select.select([self._near], [], [], _TICK_S)
                self.catch_up()
            while self.catch_up():  # what was sent before still arrives
                pass
        finally:
            with self._one_exchange:
                self._closed = True
                os.close(self._near)
                os.close(self._far)

    def _send(self, reply: bytes) -> None:
        if not reply or self.line_fault == "silence":
            return
        if self.line_fault == "garbage":
            reply = self._random.randbytes(len(reply)) + b"\xfe\r\n"
        cut = self._random.randrange(len(reply))
        with suppress(BlockingIOError):  # nobody is listening
            os.write(self._near, reply[:cut])
            time.sleep(_FRAGMENT_GAP_S)
            os.write(self._near, reply[cut:])
