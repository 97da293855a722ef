import numpy as np
import pytest

from odis_rig.core.dispersion import Dispersion
from odis_rig.core.measurement import KnownArea
from odis_rig.quality.measurable import forecast
from odis_rig.reconstruct.prepare import prepare
from tests.quality.pairs import bench_pair, faults


@pytest.mark.parametrize("axis", ["columns", "rows"])
def test_a_stripe_is_unmeasurable_until_a_card_crosses_it(axis):
    curve = Dispersion.uniform(3, unshifted_nm=550, axis=axis)
    pan = np.full((200, 400), 1040, np.uint16)
    pan[20:60] = pan[120:160, 100:200] = 2000
    found = forecast(pan.T if axis == "rows" else pan, curve, black_level_dn=1000)
    assert found.unmeasurable_share == pytest.approx(0.8)
    assert [card.in_place for card in found.cards] == [False, False]

    card = found.cards[1]
    covered = pan.T.copy() if axis == "rows" else pan
    covered[card.top : card.top + card.rows, card.left : card.left + card.columns] = 1040
    found = forecast(covered, curve, black_level_dn=1000)
    assert found.unmeasurable_share == 0
    assert [card.in_place for card in found.cards] == [False, True]


def test_cards_or_a_known_area_end_the_warning_about_a_plain_sample():
    pair = bench_pair(scene="plain")
    assert faults(prepare(pair)[1]) == {"measurable": "warning"}
    assert not faults(prepare(bench_pair(scene="plain", cards=True))[1])
    strip = np.zeros(pair.pan.shape, bool)
    strip[:, :20] = True
    assert not faults(prepare(pair, (KnownArea(strip, (1.0,) * 21),))[1])
