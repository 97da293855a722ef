from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from odis_rig.cli.options import Json
from odis_rig.cli.simulation import RigChoice, with_rig_options
from odis_rig.files.cube_file import read_cube
from odis_rig.simulation.options import SimulationOptions


def invoke(*arguments):
    app, calls = typer.Typer(), []

    @app.command()
    @with_rig_options
    def command(choice: RigChoice, label: str, as_json: Json = False):
        calls.append((choice, label, as_json))

    return CliRunner().invoke(app, arguments), calls


def test_a_command_gets_the_shared_options_as_one_value():
    _, calls = invoke("lab1", "--simulate", "--sim-lux", "0", "--sim-rig", "0", "--json")
    assert calls == [
        (RigChoice(True, None, False, SimulationOptions(lux=0, rig_seed=0)), "lab1", True)
    ]
    assert calls[0][0].simulation.model_fields_set == {"lux", "rig_seed"}


@pytest.mark.parametrize("lux", ["-1", "inf", "nan", "bright"])
def test_a_bad_light_level_never_reaches_the_command(lux):
    result, calls = invoke("lab1", "--sim-lux", lux)
    assert result.exit_code != 0
    assert not calls


@pytest.mark.parametrize("command", ["home", "move 3mm", "where", "stop"])
def test_the_stage_takes_a_drawn_rig(odis, command):
    assert odis("stage", *command.split(), "--simulate", "--sim-rig", "4").code == 0


def test_the_doctor_examines_the_drawn_rig(odis):
    report = odis("doctor", "--simulate", "--sim-rig", "4", "--json").json
    assert report["camera"]["serial"] == "SIM-RIG-4"


def test_the_true_cube_has_the_cards_and_the_time_of_the_last_pair(odis):
    scene = "--sim-scene", "changing", "--sim-cards", "--sim-truth", "truth.tiff"
    series = "--count", "2", "--interval", "600s"
    assert (
        odis("capture", "--simulate", "--scene", "a", "--exposure", "0.5s", *scene, *series).code
        == 0
    )
    bands = read_cube(Path("truth.tiff")).bands
    sample, control, white = (bands[:, 260, x] for x in (120, 260, 400))
    assert (sample / white)[[1, -2]] * 0.9 == pytest.approx([0.5, 0.06], abs=0.02)
    assert (control / white)[[1, -2]] * 0.9 == pytest.approx([0.06, 0.71], abs=0.02)
    assert bands[:, 260, 10] / white * 0.9 == pytest.approx(0.005, abs=3e-4)
