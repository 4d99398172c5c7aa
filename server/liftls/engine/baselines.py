"""A project's baseline: which holes it accepts in a file, and writing it anew."""

from __future__ import annotations

import os
import secrets
import shutil
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from liftls.engine.named import Version, parsed, version_of
from liftls.model.errors import LiftlsError

DEFAULT_NAME = "liftls-baseline.json"


class Baseline:
    """Paths in it start from `root`, that of the project around it, or else from a file's own root."""

    def __init__(self, path: Path, root: Path | None) -> None:
        self.version: Version = version_of(path)
        self.root = root
        self._by_name: dict[str, Counter[str]] = {}

    def load(self) -> None:
        """Raises `LiftlsError` with the reason if the file cannot be used."""
        from liftls.formats.baseline import read_baseline

        for entry, count in parsed(self.version, read_baseline).items():
            self._by_name.setdefault(entry.path, Counter())[entry.fingerprint] += count

    def name_of(self, path: Path, own_root: Path) -> str:
        root = next((one for one in (self.root, own_root) if one and path.is_relative_to(one)), None)
        return (path.relative_to(root) if root else path).as_posix()

    def accepted(self, path: Path, own_root: Path) -> Mapping[str, int] | None:
        return self._by_name.get(self.name_of(path, own_root)) if self._by_name else None


def replace_file(path: Path, text: str) -> None:
    """Write in one step, so that no reader sees a part. Raises `LiftlsError` with the reason."""
    real = Path(os.path.realpath(path))
    spare = real.with_name(f".liftls-{secrets.token_hex(4)}")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        with open(spare, "xb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        if real.exists():
            shutil.copymode(real, spare)
        spare.replace(real)
    except OSError as error:
        raise LiftlsError(f"it cannot be written: {error.strerror}") from None
    finally:
        with suppress(OSError):
            spare.unlink()
