"""The stage simulators, as seen by clients that others wrote."""

from contextlib import closing

import pytest
import serial


def eventually(shop, condition):
    for _ in range(400):
        if found := condition():
            return found
        shop.clock.sleep(0.25)
    pytest.fail("it never happened")


def test_apt_satisfies_thorlabs_apt_protocol(workshop):
    apt = pytest.importorskip("thorlabs_apt_protocol")
    shop, ends = workshop("apt"), {"dest": 0x50, "source": 0x01}
    channel = {**ends, "chan_ident": 1}
    path = shop.plug_in_stage()
    port = shop.enter_context(serial.Serial(path, 115200, timeout=0.02))
    messages = apt.Unpacker(port, on_error="raise")

    def answer(request):
        port.write(request)
        return eventually(shop, lambda: next(messages, None))

    port.write(apt.hw_no_flash_programming(**ends) + apt.hw_stop_updatemsgs(**ends))
    info = answer(apt.hw_req_info(**ends))
    assert (info.model_number.rstrip(b"\0"), info.serial_number) == (b"KDC101", 27000001)
    assert answer(apt.mot_req_homeparams(**channel)).home_velocity == 772981
    assert not answer(apt.mot_req_dcstatusupdate(**channel)).homed
    port.write(apt.mod_set_chanenablestate(**channel, enable_state=1))
    assert answer(apt.mot_move_home(**channel)).msg == "mot_move_homed"
    speeds = {"min_velocity": 0, "acceleration": 393, "max_velocity": 1545963}
    port.write(apt.mot_set_velparams(**channel, **speeds) + apt.mot_ack_dcstatusupdate(**ends))
    assert answer(apt.mot_req_velparams(**channel))._asdict().items() >= speeds.items()
    done = answer(apt.mot_move_absolute(**channel, position=241885))
    assert (done.msg, done.position, done.homed) == ("mot_move_completed", 241887, True)
    assert shop.simulator.position_mm == pytest.approx(7, abs=1e-3)
    assert answer(apt.mot_move_stop(**channel, stop_mode=2)).msg == "mot_move_stopped"


def test_zaber_satisfies_zaber_motion(workshop):
    zaber = pytest.importorskip("zaber_motion")
    ascii_protocol = pytest.importorskip("zaber_motion.ascii")
    shop = workshop("zaber")
    with ascii_protocol.Connection.open_serial_port(
        shop.plug_in_stage(for_other_programs=True), direct=True
    ) as link:
        link.default_request_timeout = 10_000
        (device,) = link.detect_devices(identify_devices=False)
        axis = device.get_axis(1)
        with pytest.raises(zaber.CommandFailedException):
            axis.move_absolute(1000)
        assert axis.warnings.get_flags() == {"WR"}
        axis.home(wait_until_idle=False)
        eventually(shop, lambda: not axis.is_busy())
        assert axis.is_homed()
        axis.move_absolute(146982, wait_until_idle=False)
        assert axis.is_busy()
        eventually(shop, lambda: not axis.is_busy())
        assert axis.get_position() == 146982
        assert shop.simulator.position_mm == pytest.approx(7, abs=1e-4)
        shop.simulator.next_mishap = "stall"
        axis.move_absolute(0, wait_until_idle=False)
        shop.clock.sleep(60)
        with pytest.raises(zaber.MovementFailedException):
            axis.wait_until_idle()


def test_smc100_satisfies_pystages(workshop):
    pystages = pytest.importorskip("pystages")
    shop = workshop("smc100")
    link = pystages.smc100.Link(shop.plug_in_stage(for_other_programs=True))
    shop.enter_context(closing(link.serial)).timeout = 10
    stage = pystages.SMC100(link, [1])
    assert not stage.get_error_and_state(1).is_referenced
    stage.home()
    eventually(shop, lambda: not stage.is_moving)
    stage.position = pystages.Vector(7.0)
    assert stage.is_moving
    eventually(shop, lambda: not stage.is_moving)
    assert stage.position[0] == shop.simulator.position_mm == 7.0
    shop.simulator.next_mishap = "stall"
    stage.position = pystages.Vector(1.0)
    assert stage.is_moving
    shop.clock.sleep(60)
    status = stage.get_error_and_state(1)
    assert (status.error.name, status.state.name) == ("FOLLOWING_ERROR", "DISABLE_FROM_MOVING")
