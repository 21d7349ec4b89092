"""For readers that make a Scene first: its rows, with what a Scene has no argument for."""

from bevraster.arrays import Array
from bevraster.scenes.scene import Scene
from bevraster.scenes.tables import BoxFlag

TO_PREDICT, OF_INTEREST, BY_DEFAULT = 1, 2, 4  # a track's roles


def to_rows(
    scene: Scene, times_ns: Array, roles: Array, current: int = -1, unknown: Array | None = None
) -> dict[str, Array]:
    """`unknown` tracks are drawn only as the target, or by a layer that asks for them."""
    rows = scene.to_tables()
    rows["frames"]["timestamp"], rows["tracks"]["roles"] = times_ns, roles
    rows["scenes"]["current"] = current
    if unknown is not None:
        rows["boxes"]["flags"][unknown[rows["boxes"]["track"]]] = (
            BoxFlag.AS_TARGET | BoxFlag.UNKNOWN
        )
    if scene.ego is not None and scene.track_ids[scene.ego] >> 62:  # it has a name, but no number
        rows["tracks"]["id"][scene.ego] = -1
    return rows
