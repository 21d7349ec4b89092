"""Loads an earlier release beside this one, so that the two can take turns in one process."""

import importlib
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

NAME = "bevraster_release"


def load_release(installed: Path, scratch: Path) -> ModuleType:
    """`installed` is where `pip install --target` put it. A copy is imported under another name."""
    copy = shutil.copytree(installed / "bevraster", scratch / NAME)
    for file in copy.rglob("*.py"):
        file.write_text(re.sub(r'(?<!version\(")\bbevraster\b', NAME, file.read_text()))
    sys.path.append(str(scratch))
    return importlib.import_module(NAME)
