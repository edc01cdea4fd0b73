"""Write what the released code gives: `record FOLDER NAME ...`, where a commit stands for all of its records."""

import json
import sys
import tempfile
from pathlib import Path

from released import live_scenarios
from released.release import FIRST, SECOND, release_of, require_released_code
from released.scenarios import SCENARIOS, observe
from released.surface import surface
from released.workspace import extract, machine

ALL_RECORDS = {
    FIRST: ["surface", *SCENARIOS],
    SECOND: [f"{SECOND}/{name}" for name in ("surface", *live_scenarios.SCENARIOS)],
}


def outcome_of(name, root):
    scenario = Path(name).name
    if scenario == "surface":
        return surface()
    return observe(scenario, root) if release_of(name) == FIRST else live_scenarios.observe(scenario, root)


def record(folder, names):
    with tempfile.TemporaryDirectory() as temporary, machine(Path(temporary, "cache")):
        extract(Path(temporary, "cache"), "hub")
        for name in names:
            require_released_code(release_of(name))
            path = folder / f"{name}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(outcome_of(name, Path(temporary, name).resolve()), indent=1) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]), [name for word in sys.argv[2:] for name in ALL_RECORDS.get(word, [word])])
