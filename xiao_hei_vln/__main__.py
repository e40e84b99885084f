"""`python -m xiao_hei_vln`."""

import sys

from xiao_hei_vln.cli.main import main

sys.exit(main())
