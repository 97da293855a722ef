"""Treats every request to end the process like Ctrl-C, and delays it during critical work.

Only the main thread is ever interrupted, so these functions do nothing in other threads.
"""

import ctypes
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from traceback import walk_stack
from types import FrameType
from typing import Any

INTERRUPTED_STATUS = 130
ENDING_SIGNALS = tuple(
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
    if hasattr(signal, name)
)
_ECHO_S = 5.0
"""A closing terminal or a service manager sends several signals for one request."""
_CTRL_C_EVENT, _CTRL_BREAK_EVENT = 0, 1


@dataclass
class _Requests:
    held: bool = False
    waiting: bool = False
    ended_at_s: float = -math.inf
    """The time of the last request other than Ctrl-C."""


_requests = _Requests()
_console_handlers: list[object] = []
"""Handlers are never freed, because Windows may still be running one when its block ends."""


@contextmanager
def ending_as_interrupt() -> Iterator[None]:
    """Inside the block, a request to end raises KeyboardInterrupt, so that all is cleaned up.

    Unless it was Ctrl-C, it leaves the block as SystemExit. A signal that the program handles or
    ignores, as under nohup, stays as it is.
    """
    untouched = (signal.SIG_DFL, signal.default_int_handler)
    taken = [number for number in ENDING_SIGNALS if signal.getsignal(number) in untouched]
    if not (taken and _in_main_thread()):
        yield
        return
    _requests.waiting, _requests.ended_at_s = False, -math.inf
    with ExitStack() as handlers:
        for number in taken:
            handlers.callback(signal.signal, number, signal.signal(number, _on_request))
        handlers.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        sys.unraisablehook = partial(_on_unraisable, sys.unraisablehook)
        if sys.platform == "win32":
            handlers.enter_context(_console_events(ctypes.windll.kernel32, ctypes.WINFUNCTYPE))
        try:
            yield
            _interrupt_if_due(held=False)
        except KeyboardInterrupt:
            if _requests.ended_at_s == -math.inf:
                raise
            raise SystemExit(INTERRUPTED_STATUS) from None


def uninterrupted() -> AbstractContextManager[None]:
    """A request to end waits for the end of this block, or for an `interruptible` one inside."""
    return _Hold(True)


def interruptible() -> AbstractContextManager[None]:
    return _Hold(False)


class _Hold:
    """A generator would not do: an interrupt between it and its block would skip clean-up."""

    def __init__(self, held: bool) -> None:
        self._held = held

    def __enter__(self) -> None:
        if _in_main_thread():
            _interrupt_if_due(held=self._held)
            self._before, _requests.held = _requests.held, self._held

    def __exit__(self, *_: object) -> None:
        if _in_main_thread():
            _requests.held = self._before
            _interrupt_if_due(held=self._before)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _on_request(number: int, frame: FrameType | None) -> None:
    if number != signal.SIGINT:
        if time.monotonic() - _requests.ended_at_s < _ECHO_S:
            return
        _requests.ended_at_s = time.monotonic()
        _leave_a_closed_terminal()
    _requests.waiting = True
    switches = _Hold.__enter__.__code__, _Hold.__exit__.__code__
    switching = any(caller.f_code in switches for caller, _ in walk_stack(frame))
    _interrupt_if_due(held=_requests.held or switching)


def _interrupt_if_due(*, held: bool) -> None:
    if _requests.waiting and not held:
        _requests.waiting = False
        raise KeyboardInterrupt


def _on_unraisable(usual: Callable[[Any], object], unraisable: Any) -> None:
    """Raise an interrupt again if it occurred in a finaliser, where Python drops it."""
    if unraisable.exc_type is not KeyboardInterrupt:
        usual(unraisable)
        return
    _requests.waiting = True
    threading.Timer(0.1, _repeat_if_waiting).start()


def _repeat_if_waiting() -> None:
    if _requests.waiting:
        signal.raise_signal(signal.SIGINT)


def _leave_a_closed_terminal() -> None:
    """Redirect output from a closed terminal, so that messages do not raise during clean-up."""
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


@contextmanager
def _console_events(kernel32: Any, function_type: Any) -> Iterator[None]:
    """Windows reports a closed console in a new thread, and ends the process when that returns."""
    cleaned_up = threading.Event()

    def on_event(event: int) -> bool:
        if event == _CTRL_C_EVENT:
            return False  # Python's own handler comes next
        _requests.ended_at_s = time.monotonic()
        signal.raise_signal(signal.SIGINT)  # the one signal that wakes a sleeping main thread
        if event != _CTRL_BREAK_EVENT:
            cleaned_up.wait()
        return True

    handler = function_type(ctypes.c_int, ctypes.c_uint)(on_event)
    _console_handlers.append(handler)
    kernel32.SetConsoleCtrlHandler(handler, True)
    try:
        yield
    finally:
        cleaned_up.set()
        kernel32.SetConsoleCtrlHandler(handler, False)
