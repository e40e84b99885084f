"""A writable cache directory for Numba, which otherwise fails at import."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path


def ensure_numba_cache() -> None:
    """Set NUMBA_CACHE_DIR to a temporary directory if neither of Numba's defaults is writable."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")  # noqa: PTH111
    nearest_directory = next(filter(os.path.exists, (user_cache, *user_cache.parents)))
    if not (
        "NUMBA_CACHE_DIR" in os.environ
        or os.access(Path(__file__).parent, os.W_OK)
        or os.access(nearest_directory, os.W_OK)
    ):
        os.environ["NUMBA_CACHE_DIR"] = directory = tempfile.mkdtemp(prefix="xiao_hei_numba_")
        atexit.register(shutil.rmtree, directory, ignore_errors=True)
