"""Typed, frozen configuration, read from l5kit's YAML files and dicts."""
