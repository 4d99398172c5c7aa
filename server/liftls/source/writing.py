"""Put bytes on disk so that a failure, or a reader in between, never finds a part of them."""

from __future__ import annotations

import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from liftls.errors import LiftlsError
from liftls.process.commands import is_running
from liftls.source.boundary import Boundary, Outside
from liftls.source.reading import MAX_FILE, read_file

# A file on its way into place, with the id of its writer's process. It is never the only copy of a text.
_SPARE = re.compile(r"\.liftls-(\d{1,9})-[0-9a-f]{8}\.tmp")
# The old text of a file that is being overwritten, with the checksum of the new text and the file's name.
_BACKUP = re.compile(r"\.liftls-([0-9a-f]{8})(?:-(.+)\.old)?")


def replace_file(path: Path, data: bytes, boundary: Boundary, expected: bytes | None = None) -> None:
    """Write a file, keeping its mode, its owner and the links to it.

    Raises:
        LiftlsError: With the reason, also if it no longer holds `expected`. The file is then as it was.
    """
    real = Path(os.path.realpath(path))
    if expected is None and not os.path.exists(real):
        create_file(real, data, boundary)
        return
    with _explained():
        boundary.check(real)
        status = real.stat()
        if not (status.st_mode & 0o222 and os.access(real, os.W_OK)):
            raise LiftlsError("it was left alone, since it is read-only")
        with _spare(real, data, 0o600) as spare:
            is_alike = status.st_nlink == 1 and _made_alike(spare, real, status)
            old = read_file(real, max(status.st_size, MAX_FILE))
            if expected not in (None, old):
                raise LiftlsError("it changed after it was read, so it was left alone; run the command again")
            if is_alike:
                spare.replace(real)
                return
        _overwrite(real, old, data)


def create_file(path: Path, data: bytes, boundary: Boundary) -> None:
    """Raises `LiftlsError` with the reason. A file that is there already stays."""
    with _explained():
        boundary.check(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with _spare(path, data, 0o666) as spare:
            try:
                os.link(spare, path)  # Unlike a rename, this never replaces a file.
            except OSError:  # Some file systems have no links.
                if os.path.lexists(path):
                    raise
                spare.replace(path)


def remove_leftovers(folder: Path) -> Iterator[Path]:
    """Remove what killed writes left in a folder. Gives the backups that stay, as possible only copies."""
    try:
        names = [name for name in os.listdir(folder) if name.startswith(".liftls-")]
    except OSError:
        return
    for name in sorted(names):
        if spare := _SPARE.fullmatch(name):
            is_needless = int(spare[1]) == os.getpid() or not is_running(int(spare[1]))
        elif backup := _BACKUP.fullmatch(name):
            is_needless = bool(backup[2]) and _is_whole(folder / backup[2], folder / name, backup[1])
            if not is_needless:
                yield folder / name
        else:
            continue
        if is_needless:
            with suppress(OSError):
                (folder / name).unlink()


def _is_whole(file: Path, backup: Path, new_checksum: str) -> bool:
    """Whether overwriting a file had not begun, or had ended."""
    try:
        data = read_file(file)
        return _checksum(data) == new_checksum or data == read_file(backup)
    except (OSError, LiftlsError):
        return False


def _checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Outside as error:
        raise Outside(f"it was left alone, since {error}") from None
    except OSError as error:
        raise LiftlsError(f"it cannot be written: {error.strerror}") from None


@contextmanager
def _spare(beside: Path, data: bytes, mode: int) -> Iterator[Path]:
    spare = beside.with_name(f".liftls-{os.getpid()}-{secrets.token_hex(4)}.tmp")
    try:
        with open(spare, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield spare
    finally:
        with suppress(OSError):
            spare.unlink()


def _made_alike(spare: Path, real: Path, status: os.stat_result) -> bool:
    """Give the spare the file's owner, mode and extended attributes, if that is allowed."""
    try:
        if (own := spare.stat()).st_uid != status.st_uid or own.st_gid != status.st_gid:
            os.chown(spare, status.st_uid, status.st_gid)
        shutil.copystat(real, spare)
        os.utime(spare)
    except OSError:
        return False
    return True


def _overwrite(real: Path, old: bytes, new: bytes) -> None:
    """For a file that a new one cannot stand in for. Until the end, a copy beside it has the old bytes."""
    with _spare(real, old, 0o600) as spare:
        backup = spare.replace(real.with_name(f".liftls-{_checksum(new)}-{real.name}.old"))
    try:
        _fill(real, new)
    except BaseException:
        try:
            _fill(real, old)
        except OSError as error:
            raise LiftlsError(f"writing it failed ({error.strerror}); its old text is in {backup}") from None
        backup.unlink(missing_ok=True)
        raise
    backup.unlink(missing_ok=True)


def _fill(real: Path, data: bytes) -> None:
    with open(real, "r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())
