"""The released code, out of the repository's history."""

import io
import subprocess
import sys
import zipfile
from pathlib import Path

from helpers import ROOT

COMMIT = "0f2755f"


def archive():
    """The released package and its configs; `None` in a checkout without that commit."""
    command = ["git", "-C", ROOT, "archive", "--format=zip", COMMIT, "baod_d2", "configs"]
    done = subprocess.run(command, capture_output=True, check=False)
    return None if done.returncode else zipfile.ZipFile(io.BytesIO(done.stdout))


def require_released_code():
    """What any other code made or gave must not pass for the release's."""
    import baod_d2

    imported, released = Path(baod_d2.__file__).parent.parent, archive()
    if released is None:
        sys.exit(f"This checkout lacks the commit {COMMIT}.")
    for name in released.namelist():
        path = imported / name
        if not name.endswith("/") and not (path.is_file() and path.read_bytes() == released.read(name)):
            sys.exit(f"{path} is not that of {COMMIT}. Put the released code first on PYTHONPATH.")
