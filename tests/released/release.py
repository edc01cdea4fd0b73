"""The released code, out of the repository's history."""

import io
import subprocess
import sys
import zipfile
from pathlib import Path

from helpers import ROOT

# The second is the first with `baod annotate` and the edge-finding detector.
FIRST, SECOND = "0f2755f", "3f1d500"


def release_of(record):
    """Return the commit that a record is of. Those of the second release lie in a folder of its name."""
    return SECOND if record.startswith(f"{SECOND}/") else FIRST


def archive(commit):
    """The released package and its configs; `None` in a checkout without that commit."""
    command = ["git", "-C", ROOT, "archive", "--format=zip", commit, "baod_d2", "configs"]
    done = subprocess.run(command, capture_output=True, check=False)
    return None if done.returncode else zipfile.ZipFile(io.BytesIO(done.stdout))


def require_released_code(commit):
    """What any other code made or gave must not pass for the release's."""
    import baod_d2

    imported, released = Path(baod_d2.__file__).parent.parent, archive(commit)
    if released is None:
        sys.exit(f"This checkout lacks the commit {commit}.")
    for name in released.namelist():
        path = imported / name
        if not name.endswith("/") and not (path.is_file() and path.read_bytes() == released.read(name)):
            sys.exit(f"{path} is not that of {commit}. Put the released code first on PYTHONPATH.")
