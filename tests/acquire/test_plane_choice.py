import pytest

from odis_rig.core.errors import InputError
from odis_rig.core.plan import Plan
from odis_rig.files.pair_file import read_pair
from odis_rig.rig.capture import Saving, capture_pair, choose_planes, dry_run, record
from tests.acquire.rigs import small_rig, spy

AUTO = Plan(scene="lab1", exposure_s=0.2, planes="auto")


@pytest.mark.parametrize(
    ("scene", "lux", "count", "words"),
    [
        ("chart", 774, 5, "further planes add little noise"),
        ("chart", 100_000, 5, "further planes"),  # saturated
        ("pinholes", 774, 5, "further planes"),  # mostly black
        ("chart", 35, 3, "a longer exposure helps more"),
        ("dark", 774, 3, "under 3 times the read noise"),
    ],
)
def test_the_planes_follow_the_light(scene, lux, count, words):
    with small_rig(scene=scene, lux=lux, rig_seed=1) as rig:
        choice = choose_planes(rig, AUTO)
    assert choice.count == count
    assert choice.reason.startswith(f"Chose {count} planes. At 200 ms")
    assert words in choice.reason


def test_an_automatic_exposure_is_metered_once_and_the_choice_is_recorded():
    events = []
    with small_rig(lux=35) as rig:
        pair = capture_pair(
            rig, Plan(scene="a", exposure_s="auto", planes="auto"), report=events.append
        )
    assert len(pair.frames) + 1 == pair.acquisition.plan.planes == 5
    chosen = [event.message.split()[1] for event in events if event.message.startswith("Chose")]
    assert chosen == ["an", "5"]


@pytest.mark.parametrize(("travel_mm", "count"), [(0.4, 3), (0.2, 2)])
def test_a_rig_with_no_room_gets_fewer_planes_and_the_cause(travel_mm, count):
    with small_rig() as rig:
        choice = choose_planes(rig, AUTO.model_copy(update={"travel_mm": travel_mm}))
    assert choice.count == count
    assert "The light would suit 5" in choice.reason
    assert "No room for 5 planes" in choice.reason


def test_a_resumed_series_keeps_its_planes_under_another_light(tmp_path):
    with small_rig(lux=9) as rig:
        record(rig, AUTO.model_copy(update={"count": 2}), Saving(output=tmp_path))
        rig.bench.show(lux=774)
        more = AUTO.model_copy(update={"count": 3})
        (path,) = record(rig, more, Saving(output=tmp_path, resume=True)).pairs
    assert len(read_pair(path).frames) + 1 == 3


def test_a_dry_run_assumes_the_most_planes_and_takes_no_frame(tmp_path):
    with small_rig() as rig:
        exposures, saving = spy(rig.instrument.camera, "expose"), Saving(output=tmp_path)
        ahead, five = (dry_run(rig, plan, saving) for plan in (AUTO, AUTO.with_planes(5)))
    assert (ahead.total_bytes, exposures) == (five.total_bytes, [])


def test_other_words_are_refused():
    with pytest.raises(InputError, match="`planes=`"):
        Plan(scene="a", exposure_s=1, planes="many")
