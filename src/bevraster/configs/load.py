"""Reads a config from a file, a preset or a dict, and words what is wrong with it."""

import os
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from bevraster.configs.config import Config, plain

ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str]


class _Loader(yaml.SafeLoader):
    def construct_list(self, node: yaml.SequenceNode) -> list[Any]:
        return self.construct_sequence(node)

    def construct_decimal(self, node: yaml.ScalarNode) -> int:
        """YAML 1.1 would take 050 for an octal 40."""
        return int(node.value) if node.value.isdigit() else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
# l5kit's save_config_data writes tuples with this tag.
_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _Loader.construct_list)


def load_config(source: ConfigLike) -> Config:
    """Checks a config given as a YAML file, an l5kit dict, or a preset such as "semantic"."""
    if isinstance(source, Config):
        return source
    is_file = isinstance(source, str | os.PathLike)
    name = str(source) if is_file else "config"
    try:
        given = plain(_read(Path(name).expanduser()) if is_file else source)
    except RecursionError:
        raise ValueError(f"{name}: nested too deeply, or refers to itself") from None
    if not isinstance(given, dict):
        raise ValueError(f"{name}: expected the sections raster_params and model_params")
    try:
        cfg = Config.model_validate(given)
    except ValidationError as error:
        raise ValueError(f"{name}: {_describe(error)}") from None
    if not given.keys() & {"raster_params", "model_params"}:
        raise ValueError(f"{name}: expected the sections raster_params and model_params")
    return cfg


def _read(path: Path) -> Any:
    folder = resources.files("bevraster.configs").joinpath("presets")
    presets = {file.name.removesuffix(".yaml"): file for file in folder.iterdir()}
    if not path.is_file() and str(path) in presets:
        content = presets[str(path)].read_bytes()
    elif not path.exists():
        raise FileNotFoundError(
            f"{path}: no such config file, and not a preset ({', '.join(sorted(presets))})"
        )
    else:
        content = path.read_bytes()
    try:
        return yaml.load(content, _Loader)  # from bytes, it takes the encoding from a BOM
    except (yaml.YAMLError, ValueError) as error:
        hint = "; save it as UTF-8" if isinstance(error, yaml.reader.ReaderError) else ""
        if "\N{NO-BREAK SPACE}".encode() in content:
            hint = "; it holds no-break spaces, which YAML does not take for spaces"
        cause = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise ValueError(f"{path}: not valid YAML: {cause}{hint}") from None


def _describe(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        # Pydantic also lists which member of a union it tried, in words of its own.
        key = ".".join(str(p) for p in problem["loc"] if isinstance(p, int) or p.isidentifier())
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            message = "is missing"
        elif problem["type"] == "too_short" and len(error.errors()) > 1:
            continue  # short only because its entries were refused
        elif problem["type"] != "value_error" and not isinstance(problem["input"], dict | list):
            message += f", not {problem['input']!r}"
        problems.append(f"{key}: {message}" if key else message)
    return "; ".join(dict.fromkeys(problems))
