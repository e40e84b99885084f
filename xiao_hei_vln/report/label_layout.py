"""Places text labels in rows so that none overlap."""

import math
from collections.abc import Iterable, Iterator, Sequence


def assign_label_rows(
    labels: Iterable[tuple[float, float, float]], row_offsets: Sequence[int]
) -> Iterator[int | None]:
    """Yield the row of each (x, y, width) label in order of priority, or None if none is free.

    Lengths are in line heights. A label tries the row at its y plus each of `row_offsets`.
    """
    occupied_cells: set[tuple[int, int]] = set()
    for x, y, width in labels:
        columns = range(math.floor(x - width / 2), math.ceil(x + width / 2))
        for row in (round(y) + offset for offset in row_offsets):
            cells = {(column, row) for column in columns}
            if occupied_cells.isdisjoint(cells):
                occupied_cells |= cells
                yield row
                break
        else:
            yield None
