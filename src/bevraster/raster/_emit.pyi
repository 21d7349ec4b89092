from bevraster.arrays import Array

def emit(
    width: int,
    height: int,
    eyes: Array,
    atlases: list[tuple[Array, ...]],
    strokes: Array,
    lit: Array,
    lit_ranges: Array,
    rules: Array,
    boxes: Array,
    box_ranges: Array,
    cosines: Array,
    sines: Array,
    /,
) -> tuple[Array, Array, Array, Array]: ...
