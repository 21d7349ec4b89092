"""Runs the Python in the README and in docs/, a page at a time, beside generated data."""

import re
import shutil

import pytest

import bevraster as br
from tests.helpers import CHECKOUT, python

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_code_runs(page, town_copy, av2, waymo, tmp_path):
    (town_copy / "scenes/validate.zarr").rename(town_copy / "scenes/train.zarr")
    shutil.copytree(av2, tmp_path / "av2/train")
    shutil.copytree(waymo, tmp_path / "waymo/scenario/training")
    for text in blocks(page, "yaml"):
        (tmp_path / "config.yaml").write_text(text)
        assert br.load_config(tmp_path / "config.yaml").layers
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    assert python("page.py", cwd=tmp_path).returncode == 0


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), (page, link)


def test_the_manual_describes_everything_that_is_exported():
    manual = "".join(page.read_text() for page in PAGES)
    names = [*br.__all__, *br.transforms.__all__, *br.kernels.__all__]
    assert [name for name in names if not re.search(rf"`[\w.]*{name}\b", manual)] == []
