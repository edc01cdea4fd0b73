"""`python -m baod_d2`, which is also what `torchrun -m baod_d2` starts."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
