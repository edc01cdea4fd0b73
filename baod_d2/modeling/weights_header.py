"""The entry `baod` of a weights file, read without torch and without the tensors."""

from __future__ import annotations

import pickle
import zipfile
from pathlib import Path
from typing import IO, Any

from ..files import require_version

FORMAT_VERSION = 1


class _Skipped(dict[Any, Any]):
    """Stands for every object that is no built-in value, so that none of the file's code runs."""

    def __init__(self, *arguments: object) -> None:
        pass


class _BuiltinsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return _Skipped

    def persistent_load(self, storage: object) -> None:
        return None


def read_header(file: Path | IO[bytes], name: Path) -> dict[str, Any]:
    """Its `version` and `classes`, and perhaps its `config`, `encoder`, `tiles` and `final`; or nothing, if foreign."""
    try:
        # The layout is in torch's notes on serialization: a zip archive, with all but the tensors' data in data.pkl.
        with zipfile.ZipFile(file) as archive:
            [member] = (member for member in archive.namelist() if member.endswith("/data.pkl"))
            with archive.open(member) as stream:
                header = dict(_BuiltinsOnly(stream).load()["baod"])
    except Exception:  # noqa: BLE001  (unpickling a foreign file can raise anything)
        return {}
    require_version(name, header.get("version", 0), FORMAT_VERSION)
    return header
