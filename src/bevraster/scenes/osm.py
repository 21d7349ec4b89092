"""Reads OpenStreetMap XML, and projects it as Lanelet2's UtmProjector does."""

from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import utm
from defusedxml import DefusedXmlException, ElementTree

from bevraster.arrays import Array
from bevraster.scenes.arguments import to_array


class Way(NamedTuple):
    points: Array  # Nx2 metres, less those whose nodes the file lacks
    tags: dict[str, str]


class Relation(NamedTuple):
    id: str
    members: list[tuple[str, str]]  # each way's role and id
    tags: dict[str, str]


class Osm(NamedTuple):
    path: Path
    ways: dict[str, Way]
    relations: list[Relation]


def read(path: Path, origin: Any) -> Osm:
    degrees = to_array("origin", origin, np.float64)
    if degrees.shape != (2,) or not (-80 <= degrees[0] <= 84 and abs(degrees[1]) <= 180):
        raise ValueError(
            f"origin must be a latitude and a longitude in degrees, not {origin!r}; "
            "for one in UTM metres, use utm.to_latlon"
        )
    try:
        root = ElementTree.fromstring(path.read_bytes())
    except DefusedXmlException:
        raise ValueError(f"{path} declares XML entities, which are never expanded") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ValueError(f"{path} is cut short, or not XML: {error}") from error
    if root.tag != "osm":
        raise ValueError(f"{path} is not a Lanelet2 map: it holds <{root.tag}>, and not <osm>")

    def each(kind: str) -> list[Element]:
        return [one for one in root.findall(kind) if one.get("action") != "delete"]

    nodes = each("node")
    points, rows = _project(path, nodes, degrees), {n.get("id"): i for i, n in enumerate(nodes)}
    ways = {}
    for way in each("way"):
        names = [node.get("ref") for node in way.findall("nd")]
        if own := [rows[name] for name in names if name in rows]:
            ways[way.get("id", "")] = Way(points[own], _tags(way))
    return Osm(
        path, ways, [Relation(r.get("id", ""), _members(r), _tags(r)) for r in each("relation")]
    )


def _tags(element: Element) -> dict[str, str]:
    return {tag.get("k", ""): tag.get("v", "") for tag in element.findall("tag")}


def _members(relation: Element) -> list[tuple[str, str]]:
    ways = [one for one in relation.findall("member") if one.get("type") == "way"]
    return [(one.get("role", ""), one.get("ref", "")) for one in ways]


def _project(path: Path, nodes: list[Element], origin: Array) -> Array:
    places = np.empty((len(nodes), 2))
    for place, node in zip(places, nodes, strict=True):
        try:
            place[:] = float(node.get("lat", "")), float(node.get("lon", ""))
        except ValueError:
            place[:] = np.nan
        if not (-80 <= place[0] <= 84 and abs(place[1]) <= 180):
            raise ValueError(
                f"{path}: node {node.get('id')} has lat={node.get('lat')!r} and "
                f"lon={node.get('lon')!r}, which are not a place in degrees"
            )
    # Some maps straddle the equator. Only differences matter, so all count as northern.
    zone = utm.latlon_to_zone_number(*origin)
    x, y, *_ = utm.from_latlon(*np.vstack([origin, places]).T, zone, force_northern=True)
    return np.column_stack([x[1:] - x[0], y[1:] - y[0]])
