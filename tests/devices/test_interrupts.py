"""However the process is asked to end, the stage stops and the queued pairs are saved."""

import os
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from odis_rig.acquire import destination
from odis_rig.core.plan import Plan
from odis_rig.devices import interrupts
from odis_rig.rig.capture import Saving, record
from odis_rig.rig.opening import open_rig
from tests.acquire.rigs import small_rig
from tools.series_faults import PROFILE

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGHUP")


@pytest.fixture(autouse=True)
def usual_signals():
    """Tests in the background or under nohup inherit ignored ones."""
    before = {one: signal.signal(one, signal.SIG_DFL) for one in interrupts.ENDING_SIGNALS}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.fixture
def shop(workshop):
    shop = workshop()
    shop.plug_in_camera()
    shop.plug_in_stage()
    shop.change("stage", safe_to_home=True)
    shop.store_profile()
    return shop


@pytest.mark.parametrize("number", interrupts.ENDING_SIGNALS)
def test_a_script_that_is_told_to_end_stops_the_stage_and_frees_the_camera(shop, number):
    def script():
        with open_rig() as rig:
            shop.clock.after(2, lambda: signal.raise_signal(number))
            rig.instrument.stage.move_to(20)

    with pytest.raises(KeyboardInterrupt if number == signal.SIGINT else SystemExit):
        script()
    assert (shop.simulator.motion, shop.camera_is_free()) == (None, True)
    assert 0 < shop.simulator.position_mm < 10
    assert signal.getsignal(number) == signal.SIG_DFL


@pytest.mark.parametrize("command", ["calibrate conjugate", "live --no-browser"])
def test_other_commands_end_as_cleanly(odis, shop, monkeypatch, command):
    def end(*_):
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr("odis_rig.acquire.planes.Positioner.approach", end)
    monkeypatch.setattr("odis_rig.cli.live.time", SimpleNamespace(sleep=end))
    assert odis(*command.split()).code == (0 if "live" in command else 130)
    assert shop.camera_is_free()
    assert shop.port.received.count(b"1ST") >= 1


def test_a_signal_that_the_program_ignores_stays_ignored():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with small_rig() as rig:
        signal.raise_signal(signal.SIGTERM)
        assert rig.instrument.stage.move_to(3) == 3


def test_a_request_that_strikes_a_finaliser_is_not_dropped():
    class Struck:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def script():
        with interrupts.ending_as_interrupt():
            Struck()
            for _ in range(500):
                time.sleep(0.01)
            pytest.fail("it ran on")

    with pytest.raises(SystemExit):
        script()


def test_repeated_requests_do_not_cut_the_saving_short(tmp_path, monkeypatch):
    write = destination.write_pair

    def slow_write(*arguments, **options):
        time.sleep(0.1)
        signal.raise_signal(signal.SIGINT)
        time.sleep(0.25)
        write(*arguments, **options)

    monkeypatch.setattr(destination, "write_pair", slow_write)
    with small_rig() as rig:
        frames, expose = [], rig.bench.camera.expose
        rig.bench.camera.expose = lambda time_s: frames.append(expose(time_s)) or frames[-1]
        with pytest.raises(KeyboardInterrupt):
            record(rig, Plan(scene="s", exposure_s=0.5, count=3), Saving(output=tmp_path))
    assert len(list(tmp_path.glob("*.tiff"))) == len(frames) // 2 > 0


@posix_only
def test_a_closed_terminal_ends_a_series_in_order(tmp_path):
    (tmp_path / "rig.toml").write_text(PROFILE)
    near, far = os.openpty()
    start = (
        "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSCTTY); "
        "from odis_rig.cli.main import main; main()"
    )
    options = "capture --profile rig.toml --scene s --exposure 500ms --count 5000 -o ."
    command = [sys.executable, "-c", start, *options.split()]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), far)
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **streams) as process:
        os.close(far)
        shown = b""
        while b"s_00002" not in shown:
            shown += os.read(near, 4096)
        os.close(near)
        assert process.wait(60) == 130
    log = (tmp_path / "s.log").read_text()
    assert "Interrupted." in log
    assert log.count("Saved") == len(list(tmp_path.glob("*.tiff"))) > 2


def test_a_closing_windows_console_waits_for_the_cleaning_up():
    handlers, order = [], []
    kernel32 = SimpleNamespace(SetConsoleCtrlHandler=lambda handler, add: handlers.append(handler))
    close_event = 2
    windows = threading.Thread(target=lambda: order.append(handlers[0](close_event)))

    def script():
        with (
            interrupts.ending_as_interrupt(),
            interrupts._console_events(kernel32, lambda *_: lambda function: function),
        ):
            try:
                windows.start()
                for _ in range(1000):
                    time.sleep(0.01)
            finally:
                time.sleep(0.05)
                order.append("cleaned up")

    with pytest.raises(SystemExit):
        script()
    windows.join()
    assert order == ["cleaned up", True]
