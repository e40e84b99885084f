"""Run the real node with `ColorFrontend`: `python -m support.block_node --ros-args ...`."""

import sys

from support.block_scene import ColorFrontend
from xiao_hei_vln.ros.process import run_node

run_node(sys.argv[1:], ColorFrontend)
