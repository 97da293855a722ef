import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from odis_rig.devices.spinnaker import sdk
from odis_rig.simulation.hardware.pyspin.device import Device
from odis_rig.store.profiles import load_profile, stored_profiles
from tests.devices.rigs import workshop  # noqa: F401

# ruff: noqa: F811

FLAGS = ["--camera", "simulated", "--stage", "smc100", "--limits", "0mm:20mm"]


@pytest.fixture(autouse=True)
def typed(monkeypatch):
    def type_in(*answers):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{each}\n" for each in answers)))

    type_in()
    return type_in


def outcomes(run):
    return {check["name"]: check["outcome"] for check in json.loads(run.out)["checks"]}


def test_init_by_flags_writes_a_commented_profile_and_sends_nothing(odis, workshop):
    shop = workshop()
    port = shop.plug_in_stage()
    path = Path(odis("init", "bench", *FLAGS, "--port", port, "--json").json["path"])
    stage = load_profile().stage
    assert (stage.port, stage.limits_mm, stage.safe_to_home) == (port, (0, 20), False)
    assert "# odis never moves outside these soft limits" in (text := path.read_text())
    again = odis("init", "Bench", *FLAGS, "--port", "COM9")
    assert (again.code, path.read_text()) == (1, text)
    assert "--overwrite" in again.err
    shop.port.close()
    assert not shop.port.received


def test_init_by_prompts_finds_cameras_and_asks_again_after_a_slip(odis, workshop, typed):
    shop = workshop()
    shop.plug_in_camera(Device(shop.bench, serial="17000002"))
    typed("spinnaker", "7", "17000002", "APT", "COM3", "34554,96", "20", "20 mm : 2,5 mm", "", "y")
    run = odis("init", "--json")
    assert "17000001 (Grasshopper3" in run.err
    assert "is a guess" in run.err
    assert run.json["camera"]["serial"] == "17000002"
    stage = load_profile("bench").stage
    assert (stage.counts_per_mm, stage.limits_mm, stage.safe_to_home) == (34554.96, (2.5, 20), True)
    assert not shop.device.initialised


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "Give --camera"),
        (FLAGS, "Give --port"),
        ([*FLAGS, "--port", "COM3", "--stage", "apt"], "Give --counts-per-mm"),
        ([*FLAGS, "--port", "COM3", "--counts-per-mm", "34,304"], "ambiguous"),
        ([*FLAGS, "--port", "COM3", "--limits", "0:20"], "no unit"),
        ([*FLAGS, "--port", "COM3", "--limits", "0mm:5mm"], "a shorter --travel"),
        ([*FLAGS, "--stage", "smc"], "no stage driver named 'smc'"),
        ([*FLAGS, "--stage", "micromanager", "--config", "a.cfg"], "no file"),
        (["../up", *FLAGS, "--port", "COM3"], "cannot name a file"),
    ],
)
def test_init_refuses_and_writes_nothing(odis, arguments, named):
    run = odis("init", *arguments)
    assert (run.code, stored_profiles()) == (1, [])
    assert named in run.err


def test_stage_homes_only_when_asked(odis, workshop):
    shop = workshop()
    shop.plug_in_stage()
    shop.store_profile()
    assert odis("stage", "where", "--json").json["position_mm"] is None
    assert "odis stage home" in odis("stage", "move", "7mm").err
    assert "soft limits" in odis("stage", "move", "21mm", "--home").err
    assert shop.simulator.position_mm == 5
    assert odis("stage", "home").out == "0.0000 mm\n"
    assert odis("stage", "move", "0,7 cm").out == odis("stage", "where").out == "7.0000 mm\n"
    shop.simulator.exchange(b"1PA20\r\n")
    assert odis("stage", "stop", "--json").json["position_mm"] == 7
    assert shop.simulator.motion is None


def test_a_grbl_stage_is_homed_by_the_option_or_the_profile(odis, workshop):
    shop = workshop("grbl")
    shop.plug_in_stage()
    shop.store_profile()
    assert "must be homed whenever its port is opened" in odis("stage", "home").err
    assert "--home" in odis("stage", "move", "-20mm").err
    assert odis("stage", "move", "-20mm", "--home").out == "-20.0000 mm\n"
    shop.change("stage", safe_to_home=True)
    shop.store_profile()
    assert not odis("stage", "where", "--json").json["homed"]
    assert odis("stage", "move", "-19mm").out == "-19.0000 mm\n"


def test_a_second_process_is_refused_and_ctrl_c_stops_the_first(odis, workshop):
    shop = workshop()
    shop.plug_in_stage(for_other_programs=True)
    shop.open_stage().close()
    shop.store_profile()
    # The bench's clock stands still, so this move lasts until it is interrupted.
    command = [sys.executable, "-m", "odis_rig", "stage", "move", "20mm"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as first:
        while first.poll() is None and shop.simulator.motion is None:
            time.sleep(0.02)
        second = odis("stage", "move", "1mm")
        first.send_signal(signal.SIGINT)
        assert "Traceback" not in first.communicate()[1]
    assert "in use by another odis process" in second.err
    assert (first.returncode, second.code) == (130, 1)
    assert (shop.simulator.motion, shop.simulator.targets_mm) == (None, [20])
    assert odis("stage", "where").code == 0


def test_doctor_with_no_rig_says_how_to_start(odis, monkeypatch):
    monkeypatch.setitem(sys.modules, "PySpin", None)
    run = odis("doctor")
    assert run.code == 1
    assert "odis init" in run.out
    assert "spinnaker_python" in run.out
    assert "--simulate" in run.out
    assert "--simulate" in odis("doctor", "--json").out


def test_doctor_reports_every_fault_at_once(odis, workshop, monkeypatch, tmp_path):
    shop = workshop()
    shop.plug_in_camera().plugged_in = False
    shop.change("stage", port=str(tmp_path / "absent"))
    shop.store_profile()
    (limit := tmp_path / "usbfs").write_text("16")
    monkeypatch.setattr(sdk, "USB_BUFFER_FILE", limit)
    run = odis("doctor", "--json")
    expected = {"SDK": "ok", "USB buffer": "warning", "port": "failed", "camera": "failed"}
    assert outcomes(run).items() >= expected.items()
    assert run.code == 1


@pytest.mark.skipif(sys.platform == "win32", reason="a COM port has no file permissions")
def test_doctor_explains_a_forbidden_port_and_a_full_disk(odis, workshop, monkeypatch):
    shop = workshop()
    port = shop.plug_in_stage()
    shop.plug_in_camera()
    shop.store_profile()
    monkeypatch.setattr("os.access", lambda path, mode, **_: path != port)
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=1e8))
    run = odis("doctor")
    assert "usermod -aG dialout" in run.out
    assert "Only 0.1 GB is free" in run.out
    assert (run.code, shop.port.received) == (1, b"")


def test_doctor_moves_nothing_unless_asked_and_then_writes_its_report(odis, workshop):
    shop = workshop()
    shop.plug_in_camera()
    shop.plug_in_stage()
    shop.store_profile()
    expected = {"linearity": "ok", "homing": "warning", "calibration": "warning", "port": "ok"}
    assert outcomes(odis("doctor", "--json")).items() >= expected.items()
    assert outcomes(odis("doctor", "--hardware", "--json"))["stage contract"] == "failed"
    assert shop.simulator.position_mm == 5
    run = odis("doctor", "--hardware", "--home", "--json")
    report = json.loads(Path(run.json["report"]).read_text())
    assert run.json["report"] == "odis-hardware-report_002.json"
    assert (report["passed"], report["simulated"]) == (True, True)
    assert (report["camera"]["serial"], report["stage"]["model"]) == ("17000001", "TRA25CC")
    assert [check["outcome"] for check in report["checks"][-8:]] == ["ok"] * 8
    assert set(shop.simulator.targets_mm) == {5, 12}
    assert shop.camera_is_free()


def test_nobody_is_asked_to_send_a_report_on_simulated_devices(odis):
    run = odis("doctor", "--simulate", "--hardware")
    assert "The report is" in run.out
    assert "send" not in run.out


@pytest.mark.parametrize(
    "command",
    [
        "stage home",
        "stage move 1mm --home",
        "doctor --home",
        "capture --scene s --exposure 100ms --home",
    ],
)
def test_someone_at_a_terminal_is_asked_before_homing(odis, workshop, typed, command):
    shop = workshop()
    shop.plug_in_camera()
    shop.plug_in_stage()

    def run(*answers):
        shop.store_profile()
        shop.simulator.restart()
        typed(*answers)
        sys.stdin.isatty = lambda: True
        done = odis(*command.split())
        return done.code, "whole range clear?" in done.err, shop.simulator.referenced

    assert run("") == (1, True, False)
    assert run("y") == (0, True, True)
    shop.change("stage", safe_to_home=True)
    assert run() == (0, False, True)


def test_doctor_survives_a_failure_to_list_ports_and_names_load_vcp(odis, workshop, monkeypatch):
    shop = workshop("apt")
    shop.change("stage", port="COM77")
    shop.change("camera", driver="simulated")
    shop.store_profile()
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: 1 / 0)
    run = odis("doctor")
    assert (run.code, "cannot list them" in run.out, "Load VCP" in run.out) == (1, True, True)
    assert "Load VCP" in odis("stage", "where").err
    assert odis("init", "other", *FLAGS, "--port", "COM3").code == 0
