"""Scene and Map, from a user's arrays and tables."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import bevraster as br
from tests.scenes.made_up import arrays, line, road, rows, scene

ARRAYS = ("position_m", "yaw_rad", "valid", "classes", "velocity_mps", "track_ids")


def assert_same_scenes(ours, theirs):
    for name in ARRAYS:
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)


def test_the_attributes_are_the_arguments_as_numbers_and_cannot_be_changed():
    given = arrays()
    made = scene(**given | {"yaw_rad": torch.from_numpy(given["yaw_rad"])})
    given["position_m"][:] = 0
    for one in (made, pickle.loads(pickle.dumps(made))):
        assert np.array_equal(one.position_m, arrays()["position_m"]) and one.valid.all()
        assert one.classes.tolist() == [0, 0, 2] and one.track_ids.tolist() == [7, 8, 9]
        assert (one.ego, one.name, one.lights, one.step_time_s) == (0, "crossing", None, 0.1)
        assert np.array_equal(one.map.lane[0][0], line(4)) and one.map.lane_count == 2
    np.testing.assert_allclose(made.velocity_mps, np.tile([(10, 0), (-5, 0), (0, 1)], (12, 1, 1)))
    with pytest.raises(ValueError, match="read-only"):
        made.position_m[0] = 0
    for owner, name in ((made, "map"), (made.map, "crosswalk")):
        with pytest.raises(AttributeError, match="cannot be changed"):
            setattr(owner, name, None)


def spoilt(name, value):
    array = np.array(arrays()[name], float)
    array.flat[4] = value
    return {name: array}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"position_m": np.zeros((12, 3))}, "position_m must have shape TxAx2"),
        ({"position_m": [[[0, 0]], [[0]]]}, "position_m must be a regular array"),
        (spoilt("position_m", np.nan), r"position_m is \[ *nan .* at frame 0, agent 2"),
        (spoilt("yaw_rad", np.inf), "yaw_rad is inf at frame 1, agent 1"),
        (spoilt("size_m", np.nan), "size_m is"),
        (spoilt("size_m", -1), "size_m must not be negative"),
        ({"yaw_rad": np.zeros((3, 12))}, r"yaw_rad must have shape TxA \(12, 3\), not \(3, 12\)"),
        ({"size_m": np.ones((3, 4))}, "size_m must have shape"),
        ({"valid": np.ones(12, bool)}, "valid must have shape"),
        ({"velocity_mps": np.zeros((12, 3))}, "velocity_mps must have shape"),
        ({"classes": ["car", "tram", "car"]}, "classes has 'tram'"),
        ({"classes": [0, 1, 4]}, "classes has 4"),
        ({"track_ids": ["a", "b", "a"]}, "track_ids has a twice"),
        ({"track_ids": [1, 2, 2.5]}, "track_ids has 2.5"),
        ({"track_ids": [1, -1, 2]}, "track_ids has -1"),
        ({"ego": 3}, "ego must be an index"),
        ({"lights": np.zeros((12, 3))}, r"lights must have shape \(12, 2\)"),
        ({"lights": np.zeros((12, 2)), "map": None}, "lights .* need a map"),
        ({"map": {"lane": []}}, "map must be a bevraster.Map"),
        ({"step_time_s": 0}, "step_time_s"),
    ],
)
def test_a_bad_argument_of_a_scene_is_named(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        scene(**changes)


def test_what_is_not_valid_may_hold_anything():
    given, valid = arrays(), np.ones((12, 3), bool)
    valid[3:6, 1] = False
    given["position_m"][3:6, 1] = given["yaw_rad"][3:6, 1] = np.nan
    sample = br.SceneDataset("semantic", br.Scene(**given, valid=valid)).get_frame(0, 6, 8)
    assert sample["history_availabilities"][:8].tolist() == [1, 0, 0, 0, 1, 1, 1, 0]
    assert all(np.isfinite(value).all() for value in sample.values())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lane": [line(0)]}, r"lane\[0\]"),
        ({"lane": [(line(0),) * 3]}, r"lane\[0\] must be a pair"),
        ({"crosswalk": line(0)}, r"crosswalk\[0\] has shape \(2,\)"),
        ({"road_line": [line(0), line(np.nan)]}, r"road_line\[1\] has a point that is not finite"),
        ({"road_edge": [np.zeros((0, 2))]}, r"road_edge\[0\] has shape"),
        ({"lane": None}, "lane must be a list"),
        ({"driveway": 3}, "driveway must be a list"),
        ({"lane_dividers": [1, 2, 3]}, "lane_dividers must have shape"),
        ({"lane_types": [0, 32]}, "lane_types has 32"),
        ({"crosswalks": []}, "crosswalks"),
    ],
)
def test_a_bad_argument_of_a_map_is_named(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        road(**changes)


def from_csv(columns):
    return pd.read_csv(io.StringIO(pd.DataFrame(columns).to_csv(index=False)))


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table, from_csv])
@given(seed=st.integers(0, 2**32))
def test_a_table_in_any_order_and_with_gaps_gives_the_scene_of_its_arrays(kind, seed):
    random = np.random.default_rng(seed)
    valid = random.random((12, 3)) < 0.8
    valid[[0, 1, -1]] = True
    order = random.permutation(np.flatnonzero(valid))
    made = br.Scene.from_table(kind({k: v[order] for k, v in rows().items()}), ego=8)
    expected = scene(valid=valid)
    assert np.array_equal(made.valid, valid) and made.ego == 1
    assert made.classes.tolist() == [0, 0, 2] and made.track_ids.tolist() == [7, 8, 9]
    for name in ("position_m", "yaw_rad", "velocity_mps"):
        np.testing.assert_allclose(getattr(made, name)[valid], getattr(expected, name)[valid])
    assert np.array_equal(made.size_m[0, :, :2], expected.size_m)


def test_missing_yaws_come_from_the_motion_and_missing_sizes_from_the_class():
    bare = {name: rows()[name] for name in ("frame", "id", "x", "y", "type")}
    holes = rows() | {"yaw": [None] * 36, "length": [None, 5.0, None] * 12, "width": [""] * 36}
    for table in (bare, holes, pd.DataFrame(holes).convert_dtypes()):
        made = br.Scene.from_table(table)
        assert_same_scenes(made, scene())
        assert made.size_m[0, [0, 2]].tolist() == [[4.5, 2, 1.6], [0.7, 0.7, 1.75]]
    assert made.size_m[0, 1, 0] == 5
    assert_same_scenes(scene(yaw_rad=None, size_m=None), scene())


def test_a_track_at_rest_keeps_its_last_heading_or_takes_its_first():
    position = np.array([(0, 0), (0, 0), (0, 1), (0, 1), (-1, 1), (-1, 1.001)])[:, None]
    yaws = br.Scene(np.concatenate([position, position * 0], axis=1)).yaw_rad
    np.testing.assert_allclose(yaws.T / np.pi, [[0.5] * 4 + [1] * 2, [0] * 6])


def test_columns_may_have_any_names_and_tracks_may_have_names():
    table = {key.upper(): value for key, value in rows().items()}
    table |= {"ID": np.array(["AV", " b", "c"] * 12), "TYPE": ["Car", "TRUCK ", "person"] * 12}
    names = {"frame": "FRAME", "track": "ID", "x": "X", "y": "Y", "label": "TYPE"}
    made = br.Scene.from_table(table, **names, ego="AV", name="a name " * 20)
    sample = br.SceneDataset("semantic", made, extra_keys="agent")[1]
    assert (sample["source_track_id"], sample["scenario_id"]) == ("b", "a name " * 20)
    assert made.classes.tolist() == [0, 0, 2] and made.ego == 0


def test_an_empty_label_does_not_count():
    labels = [None, "", np.nan] * 11 + ["bike", "", "person"]
    assert br.Scene.from_table(rows() | {"type": labels}).classes.tolist() == [1, 3, 2]


def changed(column, value, row=4):
    values = rows()[column].tolist()
    values[row] = value
    return {column: values}


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        (changed("frame", 100), {}, "'frame' and 'id' repeat a row: track 8 is in frame 100"),
        (changed("x", np.nan), {}, "column 'x' is nan in row 4"),
        (changed("y", "1,5"), {}, "column 'y' must be a regular array of numbers"),
        (changed("yaw", np.inf), {}, "column 'yaw' is inf in row 4"),
        (changed("width", -1), {}, "column 'width' has a negative size"),
        (changed("frame", 100.5), {}, "column 'frame' must count frames"),
        (changed("frame", 10**15), {}, "column 'frame' spans"),
        (changed("id", None), {}, "column 'id' is empty in row 4"),
        (changed("type", "tram"), {}, "column 'type' has 'tram'"),
        ({"y": [1, 2]}, {}, r"column 'y' has shape \(2,\), but there are 36 rows"),
        ({}, {"yaw": "yaws"}, "yaw='yaws': the table has no such column; did you mean 'yaw'"),
        ({}, {"ego": 99}, "ego=99 is not a value of column 'id'"),
    ],
)
def test_a_bad_column_is_named(changes, options, message):
    with pytest.raises(ValueError, match=message):
        br.Scene.from_table(rows() | changes, **options)


def test_frame_numbers_that_skip_evenly_get_a_warning():
    with pytest.warns(UserWarning, match="'frame' goes up in steps of 10"):
        br.Scene.from_table(rows() | {"frame": rows()["frame"] * 10})
