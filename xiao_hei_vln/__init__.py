"""Camera and lidar in, scene graph out."""

from xiao_hei_vln.numba_cache import ensure_numba_cache

ensure_numba_cache()

__version__ = "0.3.0"
