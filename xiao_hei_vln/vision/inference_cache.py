"""SQLite cache of model outputs, keyed by input, so that a repeated replay takes seconds."""

import hashlib
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats, compute_norms

TEXT_CACHE_FILENAME = "phrases.sqlite"  # in the `models.cache` directory


class InferenceCache:
    """A persistent cache in the SQLite file `path`. An empty `path` disables caching.

    Raises UserError if the file cannot be opened.
    """

    def __init__(self, path: str) -> None:
        self._connection = None
        if path:
            database_path = Path(path).expanduser()
            try:
                database_path.parent.mkdir(parents=True, exist_ok=True)
                self._connection = sqlite3.connect(
                    database_path, timeout=60, isolation_level=None, check_same_thread=False
                )
                self._connection.execute("PRAGMA synchronous = OFF")
                self._connection.execute(
                    "CREATE TABLE IF NOT EXISTS memo (key BLOB PRIMARY KEY, value BLOB)"
                )
            except (OSError, sqlite3.Error) as error:
                raise UserError(f"models.memo: cannot use {database_path}: {error}") from error

    def load_or_compute_result(
        self, context: object, data: bytes, compute: Callable[[], bytes]
    ) -> bytes:
        """Return the cached result for `data`, calling `compute` and storing it on a miss.

        `repr(context)` is part of the key and must cover everything else that affects the result.
        """
        return self.load_or_compute_results(context, [data], lambda _: [compute()])[0]

    def load_or_compute_results(
        self,
        context: object,
        inputs: Sequence[bytes],
        compute: Callable[[Sequence[bytes]], list[bytes]],
    ) -> list[bytes]:
        """Return one result per input, computing all cache misses in one call of `compute`."""
        if self._connection is None:
            return compute(inputs)
        key_by_input = {
            data: hashlib.sha256(repr(context).encode() + data).digest() for data in inputs
        }
        result_by_input = {}
        for data, key in key_by_input.items():
            for (value,) in self._connection.execute(
                "SELECT value FROM memo WHERE key = ?", (key,)
            ):
                result_by_input[data] = zlib.decompress(value)
        if uncached_inputs := [data for data in key_by_input if data not in result_by_input]:
            result_by_input.update(zip(uncached_inputs, compute(uncached_inputs), strict=True))
            rows = [
                (key_by_input[data], zlib.compress(result_by_input[data], 1))
                for data in uncached_inputs
            ]
            self._connection.executemany("REPLACE INTO memo VALUES (?, ?)", rows)
        return [result_by_input[data] for data in inputs]

    def load_or_compute_vectors(
        self, context: object, texts: Sequence[str], compute: Callable[[list[str]], Floats]
    ) -> Floats:
        """Return one unit vector per text, as matrix rows; `compute` embeds the cache misses."""

        def compute_buffers(uncached_inputs: Sequence[bytes]) -> list[bytes]:
            vectors = compute([data.decode() for data in uncached_inputs])
            return [vector.astype(np.float32).tobytes() for vector in vectors]

        inputs = [text.encode(errors="replace") for text in texts]
        return decode_unit_vectors(self.load_or_compute_results(context, inputs, compute_buffers))


def decode_unit_vectors(buffers: Sequence[bytes]) -> Floats:
    """Return the float32 vectors in `buffers`, normalized, as matrix rows."""
    vectors = np.array([np.frombuffer(data, np.float32) for data in buffers])
    return vectors / compute_norms(vectors)[:, None]
