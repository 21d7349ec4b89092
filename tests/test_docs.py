"""Runs the Python in the README and in docs/, a page at a time, beside generated data."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import bevraster as br
from tests.helpers import CHECKOUT, python

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_code_runs(page, town_copy, av2, waymo, tmp_path, request):
    (town_copy / "scenes/validate.zarr").rename(town_copy / "scenes/train.zarr")
    shutil.copytree(av2, tmp_path / "av2/train")
    shutil.copytree(waymo, tmp_path / "waymo/scenario/training")
    for text in blocks(page, "yaml"):
        (tmp_path / "config.yaml").write_text(text)
        assert br.load_config(tmp_path / "config.yaml").layers
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    assert python("page.py", cwd=tmp_path).returncode == 0
    if page.name == "submissions.md":
        check_submissions(tmp_path, request.getfixturevalue("l5kit"))


def check_submissions(folder, l5kit):
    """The recipes predict the truth, so the files must score as perfect."""
    from l5kit.evaluation import compute_metrics_csv, export_zarr_to_csv, metrics

    scenes = l5kit.data.ChunkedDataset(str(folder / "town/scenes/train.zarr")).open()
    export_zarr_to_csv(scenes, str(folder / "truth.csv"), 50, 0.5)
    files = str(folder / "truth.csv"), str(folder / "submission.csv")
    assert compute_metrics_csv(*files, [metrics.rmse])["rmse"] < 1e-3

    rows = pd.read_parquet(folder / "submission.parquet")
    assert np.allclose(rows.groupby("scenario_id").probability.sum(), [1, 1])
    truth = pd.concat(map(pd.read_parquet, (folder / "av2").rglob("*.parquet")))
    for row in rows.itertuples():
        path = truth[(truth.scenario_id == row.scenario_id) & (truth.track_id == row.track_id)]
        path = path[~path.observed].sort_values("timestep")
        assert len(row.predicted_trajectory_x) == 60 and set(path.object_category) == {3}
        for axis in "xy":
            predicted = getattr(row, f"predicted_trajectory_{axis}")[path.timestep - 50]
            np.testing.assert_allclose(predicted, path[f"position_{axis}"], atol=1e-3)


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), (page, link)


def test_the_manual_describes_everything_that_is_exported():
    manual = "".join(page.read_text() for page in PAGES)
    names = [*br.__all__, *br.transforms.__all__, *br.kernels.__all__]
    assert [name for name in names if not re.search(rf"`[\w.]*{name}\b", manual)] == []
