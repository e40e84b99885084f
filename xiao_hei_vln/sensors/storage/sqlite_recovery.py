"""Recovery of messages from the pages of a truncated `.db3` (see sqlite.org/fileformat.html).

SQLite reaches rows through interior pages, which may be lost even though the leaf pages that hold
the rows are intact.
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from xiao_hei_vln.sensors.storage.bag_file import SerializedMessage

_TABLE_LEAF_PAGE_TYPE = 13
# Size by serial type. Types 8 and 9 are the constants 0 and 1.
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}
_PARSE_ERRORS = (IndexError, KeyError, ValueError, struct.error)


def recover_messages(
    path: Path, page_size: int, topic_by_id: dict[int, str]
) -> Iterator[SerializedMessage]:
    """Yield every intact message row in recording order. `page_size` is in bytes."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        cells = {}  # by row id, which is the order of recording
        for page_offset in range(page_size, len(data) - page_size + 1, page_size):
            if data[page_offset] == _TABLE_LEAF_PAGE_TYPE:
                with suppress(*_PARSE_ERRORS):
                    (cell_count,) = struct.unpack_from(">H", data, page_offset + 3)
                    for cell_offset in struct.unpack_from(f">{cell_count}H", data, page_offset + 8):
                        (payload_size, row_id), payload_offset = _read_varints(
                            data, page_offset + cell_offset, 2
                        )
                        cells[row_id] = payload_offset, payload_size
        for row_id in sorted(cells):
            with suppress(*_PARSE_ERRORS):  # the row is truncated or belongs to another table
                yield _parse_message_row(
                    _read_payload(data, page_size, *cells[row_id]), topic_by_id
                )


def _read_varints(data: bytes | mmap.mmap, offset: int, count: int) -> tuple[list[int], int]:
    """Return `count` varints (each below 2 ** 56) from `offset`, and the offset after them."""
    values = []
    for _ in range(count):
        end = offset + [byte < 128 for byte in data[offset : offset + 8]].index(True) + 1
        values.append(sum((byte & 127) << 7 * i for i, byte in enumerate(data[offset:end][::-1])))
        offset = end
    return values, offset


def _read_payload(data: mmap.mmap, page_size: int, offset: int, payload_size: int) -> bytes:
    """Return the payload of the cell at `offset`, following its linked list of overflow pages."""
    max_local_size, min_local_size = page_size - 35, (page_size - 12) * 32 // 255 - 23
    if payload_size <= max_local_size:
        return data[offset : offset + payload_size]
    local_size = min_local_size + (payload_size - min_local_size) % (page_size - 4)
    local_size = local_size if local_size <= max_local_size else min_local_size
    chunks, offset = [data[offset : offset + local_size]], offset + local_size
    for remaining_size in range(min(payload_size, len(data)) - local_size, 0, 4 - page_size):
        offset = (int.from_bytes(data[offset : offset + 4], "big") - 1) * page_size
        if not 0 < offset <= len(data) - page_size:
            raise ValueError(f"overflow page at offset {offset} is outside the file")
        chunks.append(data[offset + 4 : offset + min(page_size, 4 + remaining_size)])
    return b"".join(chunks)


def _parse_message_row(row: bytes, topic_by_id: dict[int, str]) -> SerializedMessage:
    """Parse a row with the columns id (stored as NULL), topic_id, timestamp and data."""
    (_, id_type, *integer_types, blob_type), offset = _read_varints(row, 0, 5)
    values = []
    for serial_type in integer_types:
        end = offset + _INTEGER_BYTES[serial_type]
        values.append(int.from_bytes(row[offset:end], "big") + (serial_type == 9))
        offset = end
    if id_type or blob_type != 12 + 2 * (len(row) - offset):
        raise ValueError(f"not a message row: id_type={id_type}, blob_type={blob_type}")
    return SerializedMessage(values[1], topic_by_id[values[0]], row[offset:])
