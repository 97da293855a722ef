"""docs/examples.md, as a reader would follow it."""

import csv
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import tifffile

from odis_rig.analysis.maps.saving import MAP_FORMAT
from odis_rig.files.ome import read_record
from odis_rig.simulation.scenes import samples
from odis_rig.simulation.spectra import WAVELENGTHS_NM

PAGE = (Path(__file__).resolve().parents[1] / "docs" / "examples.md").read_text("utf-8")
SHAPE = 512, 512


def table(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def means(name):
    return {(row["area"], row["quantity"]): float(row["mean"]) for row in table(name)}


def check_beads():
    classes = tifffile.imread("beads.clusters.ome.tiff")
    for place, line_nm in samples.bead_places(SHAPE):
        assert (classes[place.index][5:15, 5:15] == samples.BEAD_LINES_NM.index(line_nm) + 1).all()
    record = read_record(MAP_FORMAT, Path("beads.clusters.ome.tiff"))
    peaks_nm = [record.wavelengths_nm[np.argmax(one)] for one in record.curves.values()]
    assert peaks_nm == list(samples.BEAD_LINES_NM)
    amounts = list(means("beads.unmixed.csv").values())[:4]
    assert amounts == pytest.approx([1, 0, 0, 0], abs=0.1)


def least_share_of_sorted_chips(name):
    classes = {row["area"]: row["class"] for row in table(f"{name}.classes.csv")}
    assert "".join(classes.values()) == samples.CHIP_MATERIALS
    found = means(f"{name}.classes.csv")
    return min(found[chip, f"share of {its}"] for chip, its in classes.items())


def check_change():
    rows = [row for row in table("dye.csv") if float(row["wavelength_nm"]) == 600]
    first, last = (
        np.interp(600, WAVELENGTHS_NM, one)
        for one in (samples.FIRST_REFLECTANCE, samples.LAST_REFLECTANCE)
    )
    assert [float(row["elapsed_s"]) for row in rows] == pytest.approx(
        [0, 0, 60, 60, 120, 120], abs=2
    )
    for row in rows:
        changed = samples.changed_share(float(row["elapsed_s"])) * (row["area"] == "sample")
        assert float(row["mean"]) == pytest.approx(first + changed * (last - first), abs=0.05)
    difference = means("change.csv")
    assert difference["control", "ΔE00 from control"] < 2
    assert difference["sample", "ΔE00 from control"] > 30


def test_the_examples_give_what_they_say(odis):
    for language, block in re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL):
        if language == "python":
            exec(block, {})
            continue
        for line in block.splitlines():
            run = odis(*shlex.split(line)[1:])
            assert run.code == 0, f"{line}\n{run.err}"
    check_beads()
    assert least_share_of_sorted_chips("chips") > 0.9
    assert least_share_of_sorted_chips("paper") > 0.75
    check_change()
