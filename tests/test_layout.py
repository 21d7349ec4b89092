import re
from pathlib import Path

import pytest

import bevraster

PACKAGE = Path(bevraster.__file__).parent
MAY_IMPORT = {
    "kernels": {"folders"},
    "configs": set(),
    "raster": {"arrays", "configs", "kernels"},
    "datasets": {"arrays", "configs", "folders", "kernels", "raster"},
}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_one_way(folder):
    source = "\n".join(file.read_text() for file in (PACKAGE / folder).rglob("*.py"))
    imported = set(re.findall(r"^\s*(?:from|import) bevraster\W+(\w+)", source, re.M))
    assert imported <= MAY_IMPORT[folder] | {folder}
    assert not re.search(r"^\s*(from|import) l5kit", source, re.M)
