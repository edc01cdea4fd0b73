"""Write what the released code gives: `record FOLDER [SCENARIO ...]`, by default all of them and the surface."""

import json
import sys
import tempfile
from pathlib import Path

from released.release import require_released_code
from released.scenarios import SCENARIOS, observe
from released.surface import surface
from released.workspace import extract, machine


def record(folder, names):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary, machine(Path(temporary, "cache")):
        extract(Path(temporary, "cache"), "hub")
        for name in names:
            outcome = surface() if name == "surface" else observe(name, Path(temporary, name).resolve())
            (folder / f"{name}.json").write_text(json.dumps(outcome, indent=1) + "\n")


if __name__ == "__main__":
    require_released_code()
    record(Path(sys.argv[1]), sys.argv[2:] or ["surface", *SCENARIOS])
