"""Turns a Lanelet2 map's ways and relations into the arguments of Map."""

import warnings
from collections import defaultdict
from typing import Any

import numpy as np

from bevraster.arrays import Array
from bevraster.scenes import roads
from bevraster.scenes.map_tables import LaneType
from bevraster.scenes.osm import Osm, Relation

_AREAS = {
    "crosswalk": "crosswalk",
    "parking": "parking_zone",
    **dict.fromkeys(("walkway", "shared_walkway", "stairs"), "walkway"),
}
_LANE_TYPES = {
    **dict.fromkeys(("road", "main_road", "play_street"), LaneType.STREET),
    "highway": LaneType.FREEWAY,
    "bicycle_lane": LaneType.BIKE,
    "bus_lane": LaneType.BUS,
}
# The divider types of a painted line's subtype: in white, and in yellow.
_PAINT = {
    "solid": (3, 2),
    "dashed": (5, 4),
    "solid_solid": (7, 6),
    "dashed_solid": (7, 8),
    "solid_dashed": (7, 9),
}
_EDGES = ("curbstone", "road_border", "guard_rail", "wall", "fence")
_STOP_SIGNS = ("usR1-1", "de206")
_MARKINGS = ("pedestrian_marking", "zebra", "zebra_marking")
_WIDEST_CROSSWALK_M = 12.0


def to_elements(osm: Osm) -> dict[str, Any]:
    elements: dict[str, Any] = defaultdict(list)
    broken, in_crosswalks = [], set()
    for relation in osm.relations:
        kind, area = relation.tags.get("type"), _AREAS.get(relation.tags.get("subtype", ""))
        if kind == "multipolygon" and area:
            elements[area] += _chain(_lines(osm, relation, "outer"))
        elif kind == "lanelet" and not _add_lanelet(elements, osm, relation, area):
            broken.append(relation.id)
        if area == "crosswalk":
            in_crosswalks |= {name for _, name in relation.members}
    if broken:
        warnings.warn(
            f"{osm.path}: left out {len(broken)} lanelets, such as {broken[0]}, that lack a left "
            "or a right bound",
            stacklevel=3,
        )
    if not (broken or any(one.tags.get("type") == "lanelet" for one in osm.relations)):
        raise ValueError(f"{osm.path} is not a Lanelet2 map: it has no relation of type lanelet")
    markings = []
    for name, (points, tags) in osm.ways.items():
        kind = tags.get("type")
        if kind in ("line_thin", "line_thick"):
            elements["road_line"].append(points)
            elements["road_line_dividers"].append(_divider(tags))
        elif kind in _EDGES or kind == "stop_line":
            elements["road_edge" if kind in _EDGES else kind].append(points)
        elif kind == "traffic_sign" and tags.get("subtype") in _STOP_SIGNS:
            elements["stop_sign"].append(points.mean(axis=0))
        elif kind in _MARKINGS and name not in in_crosswalks:
            markings.append(points)
    elements["crosswalk"] += _between_pairs(_chain(markings))
    return elements


def _add_lanelet(elements: dict[str, Any], osm: Osm, lanelet: Relation, area: str | None) -> bool:
    sides = [_chain(_lines(osm, lanelet, role)) for role in ("left", "right")]
    if not all(sides):
        return False
    left, right = (max(pieces, key=len) for pieces in sides)
    right = _along(right, left)
    if roads.signed_area(np.vstack([left, right[::-1]])) > 0:  # so `left` is on the right
        left, right = left[::-1], right[::-1]
    if area:
        elements[area].append(np.vstack([left, right[::-1]]))
        return True
    elements["lane"].append((left, right))
    elements["lane_types"].append(_LANE_TYPES.get(lanelet.tags.get("subtype", ""), 0))
    tags = {role: osm.ways[name].tags for role, name in lanelet.members if name in osm.ways}
    elements["lane_dividers"].append([_divider(tags[role]) for role in ("left", "right")])
    return True


def _divider(tags: dict[str, str]) -> int:
    if tags.get("type") in ("line_thin", "line_thick"):
        return _PAINT.get(tags.get("subtype", ""), _PAINT["solid"])[tags.get("color") == "yellow"]
    return roads.CURB if tags.get("type") in _EDGES else int(tags.get("type") == "virtual")


def _lines(osm: Osm, relation: Relation, role: str) -> list[Array]:
    names = [name for its, name in relation.members if its == role and name in osm.ways]
    return [osm.ways[name].points for name in dict.fromkeys(names)]


def _chain(lines: list[Array]) -> list[Array]:
    """Joins those that share an end, in any order and direction."""
    chains, waiting = [], list(lines)
    while waiting:
        chain = waiting.pop(0)
        for _ in range(2):  # from one end, and then from the other
            while (following := _take_following(chain[-1], waiting)) is not None:
                chain = np.vstack([chain, following[1:]])
            chain = chain[::-1]
        chains.append(chain)
    return chains


def _take_following(end: Array, waiting: list[Array]) -> Array | None:
    for place, line in enumerate(waiting):
        for turned in (line, line[::-1]):
            if np.abs(turned[0] - end).max() < 0.01:
                del waiting[place]
                return turned
    return None


def _gaps(a: Array, b: Array) -> Array:
    """Between their starts, and between their ends."""
    return np.linalg.norm(a[[0, -1]] - b[[0, -1]], axis=1)


def _along(line: Array, other: Array) -> Array:
    return min((line, line[::-1]), key=lambda turned: _gaps(turned, other).sum())


def _between_pairs(lines: list[Array]) -> list[Array]:
    """Crosswalks are often only their two edges. An edge with no partner has no area."""
    polygons, waiting = [], list(lines)
    while waiting:
        line = waiting.pop(0)
        partners = [_along(other, line) for other in waiting]
        gaps = [_gaps(line, other) for other in partners]
        partner = line
        if gaps:
            nearest = int(np.argmin(np.max(gaps, axis=1)))
            if gaps[nearest].max() < _WIDEST_CROSSWALK_M:
                partner, _ = partners[nearest], waiting.pop(nearest)
        polygons.append(np.vstack([line, partner[::-1]]))
    return polygons
