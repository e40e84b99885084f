import os
from pathlib import Path

import pytest

from xiao_hei_vln.numba_cache import ensure_numba_cache


@pytest.mark.parametrize("is_writable", [True, False])
def test_temporary_cache_is_used_only_if_no_default_is_writable(monkeypatch, is_writable):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "access", lambda *_: is_writable)
    ensure_numba_cache()
    cache_directories = [Path(value) for value in os.environ.values()]
    assert [path.is_dir() for path in cache_directories] == ([] if is_writable else [True])
