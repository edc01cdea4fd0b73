"""Files that are either whole or absent, whenever the process dies."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from .errors import InputError


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write, as on a full disk, names no file by itself."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once the block succeeds.

    `durable` also waits for the disk, which files that can be recomputed need not do.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    partial.unlink(missing_ok=True)
    try:
        with naming(path):
            yield partial
            if durable:
                with partial.open("rb+") as stream:
                    os.fsync(stream.fileno())
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder that becomes `folder`, which may only be absent or empty, once the block succeeds."""
    # A mount point cannot be replaced, and a shell would be stranded in its replaced working directory.
    in_place = folder.is_dir() and (folder.is_mount() or folder.samefile("."))
    folder = folder.resolve()
    workshop = folder / ".partial" if in_place else folder.with_name(f".{folder.name}.partial")

    def require_empty() -> None:
        if folder.exists() and (not folder.is_dir() or set(folder.iterdir()) - {workshop}):
            raise InputError(f"{folder}: is not empty, and BAOD overwrites nothing. Name another folder.")

    require_empty()
    workshop.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(workshop / "lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"{folder}: another BAOD command is writing it. Wait for it to finish.") from None
    try:
        with lock, naming(folder):
            content = workshop / "content"
            shutil.rmtree(content, ignore_errors=True)
            content.mkdir()
            yield content
            require_empty()
            if in_place:
                for child in list(content.iterdir()):
                    child.rename(folder / child.name)
            else:
                content.replace(folder)
    finally:
        shutil.rmtree(workshop, ignore_errors=True)


def copy_file(source: Path, path: Path) -> None:
    with replacing(path) as partial:
        shutil.copyfile(source, partial)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, allow_nan=False))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def require_version(path: Path, found: int, supported: int) -> None:
    if found > supported:
        raise InputError(f"{path}: has format version {found}, and this BAOD reads up to {supported}. Upgrade BAOD.")
