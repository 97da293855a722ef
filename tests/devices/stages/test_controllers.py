"""Each controller's own bytes and traps, and the faults that its users report."""

from itertools import pairwise

import pytest

from odis_rig.core.errors import DeviceError, MotionError, ProfileError, TravelError
from odis_rig.devices.stages.link import SerialLink


def test_apt_sends_seven_millimetres_as_241885_counts(workshop):
    shop = workshop("apt")
    shop.open_stage().move_to(7)
    assert bytes.fromhex("53 04 06 00 D0 01 01 00 DD B0 03 00") in shop.port.received
    assert shop.simulator.speed_mm_s == pytest.approx(2.0, rel=1e-5)
    assert shop.simulator.acceleration_mm_s2 == pytest.approx(1.5, rel=1e-2)


def test_apt_reads_the_status_of_a_real_kdc101(workshop):
    shop = workshop("apt")
    stage = shop.open_stage(homed=False)
    recorded = bytes.fromhex("0100f40d01000000000000051090")
    shop.simulator._send_status = lambda message: shop.simulator._send(message, recorded)
    assert stage.is_referenced()
    assert stage.move_to(2) == 69108 / 34554.96


@pytest.mark.parametrize("driver", ["apt", "zaber", "text"])
def test_a_missing_scale_is_refused_before_anything_is_sent(workshop, driver):
    shop = workshop(driver)
    with pytest.raises(ProfileError, match="counts_per_mm"):
        shop.open_stage(counts_per_mm=None)
    assert not shop.port.received


def test_apt_names_a_homing_velocity_of_zero(workshop):
    shop = workshop("apt")
    shop.simulator.home_speed_mm_s = 0
    with pytest.raises(DeviceError, match="homing velocity of zero"):
        shop.open_stage()


def test_apt_refuses_a_model_with_other_units(workshop):
    shop = workshop("apt")
    shop.simulator.model = "KST101"
    with pytest.raises(DeviceError, match="KST101"):
        shop.open_stage()


def test_apt_copes_with_a_status_stream_and_the_bay_address(workshop):
    shop = workshop("apt")
    shop.simulator.sends_updates = True
    stage = shop.open_stage(address=0x21)
    assert (stage.info.model, stage.info.firmware) == ("KDC101", "2.2.8")
    shop.simulator.sends_updates = True
    assert stage.move_to(1) == pytest.approx(1, abs=1e-3)


def test_apt_reports_an_unsolicited_error(workshop):
    shop = workshop("apt")
    stage = shop.open_stage()
    error = b"\x53\x04\x2b\x00" + b"Motor overheated".ljust(64, b"\0")
    shop.clock.after(1, lambda: shop.simulator._send(0x0081, error))
    with pytest.raises(MotionError, match=r"Motor overheated \(code 43\)"):
        stage.move_to(7)


def test_zaber_checksums_its_commands_and_spares_the_flash(workshop):
    shop = workshop("zaber")
    stage = shop.open_stage()
    stage.move_to(7)
    stage.move_to(6)
    assert b" move abs 146982:" in shop.port.received
    assert shop.port.received.count(b"set maxspeed 68804") == 1


def test_zaber_refuses_a_reply_with_a_wrong_checksum(workshop):
    shop = workshop("zaber")
    stage = shop.open_stage()
    say = shop.simulator._say
    shop.simulator._say = lambda text: say(text.replace("\r", ":00\r"))
    with pytest.raises(DeviceError, match="unreadable"):
        stage.position_mm()


@pytest.mark.parametrize("driver", ["zaber", "smc100", "gcs2", "grbl", "text"])
def test_a_refusal_by_the_controller_is_passed_on(workshop, driver):
    shop = workshop(driver)
    stage = shop.open_stage(limits_mm=(-30, 30))
    with pytest.raises(DeviceError, match=r"refused.*(limits_mm|RANGE)"):
        stage.move_to(28)


@pytest.mark.parametrize("driver", ["apt", "zaber", "smc100", "gcs2", "text"])
def test_connecting_again_keeps_the_reference(workshop, driver):
    shop = workshop(driver)
    shop.open_stage().close()
    assert shop.open_stage(homed=False).move_to(1) == pytest.approx(1, abs=1e-3)


def test_newport_never_writes_its_flash_and_moves_again_after_a_following_error(workshop):
    shop = workshop("smc100")
    stage = shop.open_stage()
    shop.simulator.next_mishap = "stall"
    with pytest.raises(MotionError, match="00203D"):
        stage.move_to(2)
    assert stage.move_to(2) == 2
    assert b"PW" not in shop.port.received


@pytest.mark.parametrize("homed_before", [False, True])
def test_a_slow_newport_actuator_keeps_its_speed_and_gets_the_time(workshop, homed_before):
    shop = workshop("conex")
    shop.simulator.top_speed_mm_s = shop.simulator.speed_mm_s = 0.4
    stage = shop.open_stage()
    if homed_before:
        stage.close()
        stage = shop.open_stage(homed=False)
        assert stage.move_duration_s(7) > 7 / 0.4
    assert (stage.move_to(7), stage.move_to(0)) == (7, 0)
    assert shop.port.received.count(b"VA2.0") == 1


def test_newport_pauses_after_each_command_that_has_no_reply(workshop, monkeypatch):
    shop, sent, write = workshop("smc100"), [], SerialLink.write

    def timed(link, line):
        sent.append((line[1:3], b"?" in line, shop.clock.monotonic_s()))
        write(link, line)

    monkeypatch.setattr(SerialLink, "write", timed)
    stage = shop.open_stage()
    stage.move_to(1)
    stage.stop()
    hurried = {
        name
        for (name, query, at_s), after in pairwise(sent)
        if not query and after[2] - at_s < 0.06
    }
    assert {name for name, *_ in sent} >= {b"OR", b"VA", b"AC", b"PA", b"ST"}
    assert hurried <= {b"VE", b"TS", b"TP", b"TE"}


def test_gcs2_error_5_says_to_home(workshop):
    shop = workshop("gcs2")
    stage = shop.open_stage()
    obey = shop.simulator._obey
    shop.simulator._obey = lambda words: 5 if words[0] == "MOV" else obey(words)
    with pytest.raises(DeviceError, match=r"error 5.*odis stage home"):
        stage.move_to(1)


def test_gcs2_homes_on_a_limit_switch_and_names_its_axes(workshop):
    shop = workshop("gcs2")
    with pytest.raises(DeviceError, match="its axes are 1"):
        shop.open_stage(axis="A")
    shop.simulator.has_reference_switch = False
    assert shop.open_stage(axis="1").is_referenced()
    assert b"FNL 1\n" in shop.port.received


def test_grbl_homing_that_ends_in_alarm_9_then_ok_has_failed(workshop):
    shop = workshop("grbl")
    shop.simulator.next_mishap = "short"
    with pytest.raises(MotionError, match="ALARM:9"):
        shop.open_stage()
    assert b"$X" not in shop.port.received


@pytest.mark.parametrize("restarts", [True, False])
def test_grbl_needs_homing_each_time_that_its_port_opens(workshop, restarts):
    shop = workshop("grbl")
    shop.open_stage().close()
    shop.simulator.restarts_on_opening = restarts
    with pytest.raises(TravelError, match="whenever its port is opened"):
        shop.open_stage(homed=False).move_to(shop.near_mm)


@pytest.mark.parametrize("settings", [{10: 0}, {13: 1}, {10: 0, 13: 1}])
def test_grbl_reports_in_work_coordinates_or_inches_are_converted(workshop, settings):
    shop = workshop("grbl")
    shop.simulator.settings.update(settings)
    assert shop.open_stage().move_to(-16) == pytest.approx(-16, abs=0.003)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({22: 0}, "home switch"),
        ({1: 25}, r"\$1=255"),
        ({100: 80}, "one step"),
        ({110: 60}, "speed"),
    ],
)
def test_grbl_settings_that_cannot_work_are_named(workshop, settings, named):
    shop = workshop("grbl")
    shop.simulator.settings.update(settings)
    with pytest.raises(DeviceError, match=named):
        shop.open_stage()


def test_a_text_stage_with_no_read_back_waits_and_says_so(workshop):
    shop = workshop("text")
    no_queries = dict.fromkeys(["position", "idle", "referenced"]) | {"home_wait_s": 2.0}
    stage = shop.open_stage(commands=shop.profile.stage.commands.model_dump() | no_queries)
    assert stage.info.unverified == ("position",)
    assert stage.move_to(3) == shop.simulator.position_mm == 3
    shop.clock.after(1, stage.stop)
    with pytest.raises(MotionError, match="cancelled"):
        stage.move_to(10)
    assert not stage.is_referenced()
