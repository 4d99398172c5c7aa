"""Put bytes on disk so that a failure, or a reader in between, never finds a part of them."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from liftls.model.errors import LiftlsError


def replace_file(path: Path, data: bytes, expected: bytes | None = None) -> None:
    """Write a file, keeping its mode, its owner and the links to it.

    Raises:
        LiftlsError: With the reason, also if it no longer holds `expected`. The file is then as it was.
    """
    real = Path(os.path.realpath(path))
    if expected is None and not os.path.exists(real):
        create_file(real, data)
        return
    with _explained():
        status = real.stat()
        if not (status.st_mode & 0o222 and os.access(real, os.W_OK)):
            raise LiftlsError("it was left alone, since it is read-only")
        with _spare(real, data, 0o600) as spare:
            is_alike = status.st_nlink == 1 and _made_alike(spare, real, status)
            old = real.read_bytes()
            if expected not in (None, old):
                raise LiftlsError("it changed after it was read, so it was left alone; run the command again")
            if is_alike:
                spare.replace(real)
                return
        _overwrite(real, old, data)


def create_file(path: Path, data: bytes) -> None:
    """Raises `LiftlsError` with the reason. A file that is there already stays."""
    with _explained():
        path.parent.mkdir(parents=True, exist_ok=True)
        with _spare(path, data, 0o666) as spare:
            try:
                os.link(spare, path)  # Unlike a rename, this never replaces a file.
            except OSError:  # Some file systems have no links.
                if os.path.lexists(path):
                    raise
                spare.replace(path)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LiftlsError(f"it cannot be written: {error.strerror}") from None


@contextmanager
def _spare(beside: Path, data: bytes, mode: int) -> Iterator[Path]:
    spare = beside.with_name(f".liftls-{secrets.token_hex(4)}")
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
    with _spare(real, old, 0o600) as copy:
        try:
            _fill(real, new)
        except BaseException:
            try:
                _fill(real, old)
            except OSError as error:
                kept = copy.rename(f"{copy}-{real.name}")
                raise LiftlsError(
                    f"writing it failed ({error.strerror}); its old text is in {kept}"
                ) from None
            raise


def _fill(real: Path, data: bytes) -> None:
    with open(real, "r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())
