"""A small room that is mapped on two days, with a change of each kind between them."""

import pytest

from support import changing_room


@pytest.fixture(scope="session")
def first_day():
    """The map state and the graph after the first day."""
    return changing_room.map_day(changing_room.FIRST_BLOCKS, 0)


@pytest.fixture(scope="session")
def second_day(first_day):
    """The map state and the graph after the second day, which resumed the first."""
    return changing_room.map_day(changing_room.SECOND_BLOCKS, 1, first_day.archive)
