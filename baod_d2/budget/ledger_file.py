"""The ledger's SQLite file: opening it, its transactions, its settings and its list of images."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import psutil

from ..errors import InputError
from ..files import replacing, require_version
from ..formats.records import Image
from .knowledge import Classes, Renaming
from .ledger_migration import MIGRATIONS, migrate
from .ledger_schema import EVENT_TABLES, FORMAT_VERSION, IMAGE_TABLES, EventReader, EventWriter, encode_path

_IMAGES = "SELECT key, path, width, height, perceptual_hash FROM images"
_SECONDS_TO_WAIT, _SECONDS_THAT_A_SERVER_WAITS = 600, 3
# The starts of the names of file systems that several machines can share.
_NETWORK_DISKS = (
    *("nfs", "cifs", "smb", "afp", "afs", "webdav", "fuse.", "macfuse", "9p", "virtiofs", "vboxsf"),
    *("lustre", "ceph", "gpfs", "beegfs", "glusterfs", "wekafs"),
)


class UnwritableError(InputError):
    """The ledger is locked, or its disk is full. The same request may succeed later."""


def _image(row: sqlite3.Row) -> Image:
    key, path, width, height, perceptual_hash = row
    return Image(key, os.fsdecode(path), width, height, perceptual_hash)


def _is_on_a_network_disk(path: Path) -> bool:
    mounts = [one for one in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(one.mountpoint)]
    return bool(mounts) and max(reversed(mounts), key=lambda one: len(one.mountpoint)).fstype.startswith(_NETWORK_DISKS)


class LedgerFile:
    """An open ledger. Each method that writes is one transaction, or joins an open one. Threads must take turns.

    Attributes:
        rollbacks: how often something that this connection had written was taken back.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rollbacks = self._settings_written = 0
        is_writable = all(os.access(place, os.W_OK) for place in (path, path.parent))
        try:
            self._connect(f"{path.absolute().as_uri()}?mode=rw" if is_writable else "file::memory:")
            if not is_writable:
                self._read_into_memory()
            require_version(path, self._scalar("PRAGMA user_version"), FORMAT_VERSION)
            self._upgrade(is_writable)
            self._db.execute("SELECT 1 FROM open_questions LIMIT 0")
        except (sqlite3.DatabaseError, FileNotFoundError) as error:
            raise InputError(f"{path}: cannot be opened as a ledger ({error}). Restore it from a copy.") from None
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute(f"PRAGMA query_only = {not is_writable}")

    def _connect(self, address: str) -> None:
        self._db = sqlite3.connect(
            address, uri=True, isolation_level=None, timeout=_SECONDS_TO_WAIT, check_same_thread=False
        )
        self._db.row_factory = sqlite3.Row
        self._reader = EventReader(self._db)
        self._writer = EventWriter(self._db)
        self._renamings: dict[bool, Renaming] = {}

    def _read_into_memory(self) -> None:
        """Load a ledger from read-only storage. SQLite has to write to recover one whose process was killed."""
        with tempfile.TemporaryDirectory(prefix="baod-") as folder:
            copy = shutil.copyfile(self.path, Path(folder, "ledger"))
            for suffix in ("-wal", "-journal"):
                with contextlib.suppress(FileNotFoundError):
                    shutil.copyfile(f"{self.path}{suffix}", f"{copy}{suffix}")
            with contextlib.closing(sqlite3.connect(copy)) as recovered:
                recovered.execute("PRAGMA journal_mode = DELETE")
                recovered.backup(self._db)

    def _upgrade(self, is_writable: bool) -> None:
        if self._scalar("PRAGMA user_version") in MIGRATIONS:
            with self.transaction():
                # Another process may have done it while this one waited.
                if (version := self._scalar("PRAGMA user_version")) in MIGRATIONS:
                    migrate(self._db, version, self.path if is_writable else None)
        # Only a migration frees so much, and it may have been killed before this. A full disk can wait for it.
        if is_writable and 4 * self._scalar("PRAGMA freelist_count") > self._scalar("PRAGMA page_count"):
            with contextlib.suppress(sqlite3.OperationalError):
                self._db.execute("VACUUM")

    @classmethod
    @contextlib.contextmanager
    def creating(cls, path: Path) -> Iterator[Self]:
        """Yield an empty ledger, which appears at `path` only once the block has filled it."""
        with replacing(path) as partial:
            try:
                with contextlib.closing(sqlite3.connect(partial)) as database:
                    database.executescript(";".join(("BEGIN", *IMAGE_TABLES, *EVENT_TABLES, "COMMIT")))
            except sqlite3.OperationalError as error:
                raise InputError(f"{path}: cannot be written ({error}).") from None
            with cls(partial) as ledger, ledger.transaction():
                yield ledger
            if path.exists():
                raise InputError(f"{path}: another command has just made it, and it is left as it is.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._db.close()

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """Keep a write-ahead log during the block, so that a training that reads the ledger holds up no answer.

        A network disk gets none, since the log needs memory that all its users share.
        """
        self._db.execute(f"PRAGMA journal_mode = {'DELETE' if _is_on_a_network_disk(self.path) else 'WAL'}")
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute(f"PRAGMA busy_timeout = {1000 * _SECONDS_THAT_A_SERVER_WAITS}")
        try:
            yield
        finally:
            # Back to a single file, which can be copied or archived. That fails while another command has it open.
            with contextlib.suppress(sqlite3.OperationalError):
                self._db.execute("PRAGMA journal_mode = DELETE")

    def _forget(self) -> None:
        self._reader.forget()
        self._writer.forget()
        self._renamings.clear()

    @contextlib.contextmanager
    def transaction(self, begin: str = "BEGIN IMMEDIATE") -> Iterator[None]:
        """Keep all that the block writes, or none of it."""
        if self._db.in_transaction:
            yield
            return
        rows_before = self._db.total_changes
        try:
            self._db.execute(begin)
            self._forget()
            with self._db:
                yield
        except BaseException as error:
            self.rollbacks += self._db.total_changes != rows_before
            if isinstance(error, sqlite3.OperationalError):
                message = f"{self.path}: {error}. Nothing was changed; put that right, and try again."
                raise UnwritableError(message) from None
            raise
        finally:
            self._forget()

    def snapshot(self) -> contextlib.AbstractContextManager[None]:
        """Let every read within the block see the same moment."""
        return self.transaction("BEGIN")

    def _scalar(self, query: str, *parameters: object) -> Any:
        row = self._db.execute(query, parameters).fetchone()
        return row[0] if row else None

    def setting(self, name: str) -> Any:
        return json.loads(self._scalar("SELECT value FROM settings WHERE name = ?", name) or "null")

    def set(self, name: str, value: object) -> None:
        self._db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))
        self._settings_written += 1
        self._renamings.clear()

    def settings_stamp(self) -> tuple[int, int]:
        """Return a value that changes whenever the settings or the images may have, whoever wrote them."""
        return self._scalar("PRAGMA data_version"), self._settings_written

    def classes(self) -> Classes:
        return frozenset(self.setting("classes"))

    def renaming(self, with_removed: bool = False) -> Renaming:
        """Return the map from every name that a class has had to today's."""
        if with_removed not in self._renamings:
            classes = self.classes()
            spellings = self.setting("spellings") or {name: name for name in classes}
            names = {name: now for name, now in spellings.items() if with_removed or now in classes}
            self._renamings[with_removed] = Renaming(names)
        return self._renamings[with_removed]

    def add_images(self, images: Iterable[Image], role: str) -> None:
        """Enter images under a role. A known image keeps its role, and takes the new path."""
        rows = ((one.key, encode_path(one.path), one.width, one.height, one.perceptual_hash, role) for one in images)
        with self.transaction():
            self._db.executemany(
                "INSERT INTO images VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET path = excluded.path",
                rows,
            )

    def images(self, role: str) -> list[Image]:
        """Return the images of a role by their keys, so that no result depends on what the files are called."""
        return list(map(_image, self._db.execute(f"{_IMAGES} WHERE role = ? ORDER BY key", (role,))))

    def image(self, key: str) -> Image:
        return _image(self._db.execute(f"{_IMAGES} WHERE key = ?", (key,)).fetchone())

    def files(self) -> list[tuple[str, str, str]]:
        """Return each known file's path, the key of its content, and its size and time when that was read."""
        return [(os.fsdecode(path), key, stamp) for path, key, stamp in self._db.execute("SELECT * FROM files")]

    def add_files(self, files: Iterable[tuple[str, str, str]]) -> None:
        with self.transaction():
            rows = ((encode_path(path), key, stamp) for path, key, stamp in files)
            self._db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", rows)

    def forget_files(self, paths: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM files WHERE path = ?", ((encode_path(path),) for path in paths))

    def count_files_and_images(self) -> int:
        """Return a number that rises with each new file, and with each new content of a known one."""
        return int(self._scalar("SELECT (SELECT COUNT(*) FROM files) + (SELECT COUNT(*) FROM images)"))
