#!/usr/bin/env python
"""Run BAOD's rounds from a config file, in the manner of Detectron2's train_net.py. The same as `baod simulate`.

To use data sets, models or strategies of your own, copy this file and register them above the last two lines.
"""

import sys
from pathlib import Path

# A checkout works without being installed.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from baod_d2.cli import main

if __name__ == "__main__":
    sys.exit(main(["simulate", *sys.argv[1:]]))
