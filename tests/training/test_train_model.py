import pytest

from odis_rig import OdisError, train_model


def test_no_cubes_are_refused_before_anything_is_written(tmp_path):
    with pytest.raises(OdisError, match="No cubes were given"):
        train_model([], tmp_path / "mine")
    assert not (tmp_path / "mine").exists()
