import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from odis_rig.core.errors import ProfileError
from odis_rig.core.profile import Profile
from odis_rig.files.bundled import bundled_folder
from odis_rig.store.new_profile import profile_text
from odis_rig.store.profiles import load_profile, parse_profile, stored_profile_path

VERSION_1 = """\
version = 1
[camera]
driver = "spinnaker"
serial = 17000001
[stage]
driver = "APT"
port = "COM3"
counts_per_mm = 34554.96
limits_mm = [0, 20]
[planes]
conjugate_mm = 5
"""


def store(name, text=VERSION_1):
    path = stored_profile_path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    "path", sorted(bundled_folder("profiles").glob("*.toml")), ids=lambda p: p.stem
)
def test_a_bundled_profile_loads_by_name_and_names_no_port(path):
    profile = load_profile(path.stem)
    assert (profile.name, profile.stage.port) == (path.stem, None)
    assert profile.stage.safe_to_home == profile.wholly_simulated


def test_a_profile_as_notepad_saves_it_is_read(tmp_path):
    path = tmp_path / "bench (copy).toml"
    path.write_bytes(VERSION_1.replace("\n", "\r\n").encode("utf-8-sig"))
    profile = load_profile(path)
    assert (profile.name, profile.stage.driver) == ("bench_copy", "apt")
    assert profile.camera.serial == "17000001"


def test_only_a_lone_stored_profile_is_the_default():
    with pytest.raises(ProfileError, match=r"odis init.*`simulate=True`"):
        load_profile()
    store("bench")
    assert load_profile() == load_profile("Bench")
    store("other")
    with pytest.raises(ProfileError, match=r"bench, other.*`profile=`"):
        load_profile()
    for name in ("third", "x" * 300, "~nobody-of-this-name/x"):
        with pytest.raises(ProfileError, match=r"profiles are: bench, other, .*simulated"):
            load_profile(name)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("limits_mm", "limit_mm", r"stage\.limit_mm is not a known key. Did you mean limits_mm"),
        ("[planes]", "[Planes]", "Did you mean planes"),
        ("serial = 17000001", "region = { rows = 8, colums = 8 }", "Did you mean columns"),
        ("serial = 17000001", "zoom = 2", "The keys here are: driver, serial"),
        ("serial = 17000001", "binning = 0", r"camera\.binning = 0"),
        ("serial = 17000001", "binning = 3\nregion = { rows = 8, columns = 9 }", "divide"),
        ("[0, 20]", "[20, 0]", "must rise"),
        ("[0, 20]", "[0, inf]", "finite"),
        ("[0, 20]", "[0,5, 20]", r"stage\.limits_mm"),
        ("[0, 20]", "[0, 10]", "planes at 5 and 12 mm"),
        ("= 5", "= 5,5", "line 11.*decimal point"),
        ("= 5", '= "5 mm"', r"planes\.conjugate_mm.*number"),
        ('"COM3"', '"COM3"\ntolerance_mm = 0', r"stage\.tolerance_mm"),
        ('"COM3"', '"COM3"\ntolerance_mm = 1e-5', "under one count"),
        ('"COM3"', '"COM3"\ntolerance_mm = 3.5', "under half"),
        ('"COM3"', '"COM3"\naxis = "1\\nMOV 1 99"', r"stage\.axis"),
        ('"COM3"', '"COM3"\ncommands = { move = "GO", stop = "S" }', "must hold {position}"),
        (
            '"COM3"',
            '"COM3"\ncommands = { move = "{position}", stop = "S", error = "(" }',
            "regular",
        ),
        ("version = 1", "version = 2", "Update odis"),
        ("version = 1", 'name = "../up"', "cannot name a file"),
        ("version = 1", "a = " + "[" * 5000, "not valid TOML"),
        ("version = 1", "#" * 200_000, "over 100 kB"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(old, new, named):
    with pytest.raises(ProfileError, match=named):
        load_profile(store("bench", VERSION_1.replace(old, new)))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    port=st.text(min_size=1).filter(lambda text: text == text.strip()), scale=st.floats(200, 1e9)
)
def test_a_written_profile_reads_back_the_same(port, scale):
    stage = {"driver": "apt", "port": port, "counts_per_mm": scale, "limits_mm": (-1e-7, 20)}
    profile = Profile(**{**dict(load_profile("simulated")), "stage": stage})
    assert parse_profile(profile_text(profile), stored_profile_path("simulated")) == profile
