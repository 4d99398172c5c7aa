"""Results on disk, one file each. It can be deleted at any time, and a fault in it only costs time."""

from __future__ import annotations

import json
import os
import sys
import time
import zlib
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from liftls.data.hole import digest

VERSION = 1
_UNUSED_SECONDS = 30 * 86_400
_SWEEP_SECONDS = 86_400
_SUFFIX = ".result"
# Their code decides on results, as ours does.
_PACKAGES = ("libcst", "typeshed_client", "z3")


class Cache:
    """`faults` say what went wrong with it."""

    def __init__(self) -> None:
        home = os.environ.get("LIFTLS_CACHE_DIR") or user_cache_path("liftls", appauthor=False)
        self.folder = Path(home, f"results-{VERSION}")
        self.faults: dict[str, None] = {}
        self._is_writable: bool | None = None

    def get(self, name: str) -> Any:
        """None if this build of liftls has stored nothing under the name."""
        try:
            # zlib's checksum is what shows damage.
            written_by, value = json.loads(zlib.decompress(self.file(name, _SUFFIX).read_bytes()))
        except OSError:
            return None
        except (zlib.error, ValueError, TypeError):
            self.faults[f"the cache in {self.folder} was damaged, so those files were analysed again"] = None
            return None
        return value if written_by == build() else None

    def put(self, name: str, value: object) -> None:
        if self._is_writable is False:
            return
        file = self.file(name, _SUFFIX)
        spare = file.with_name(f"{os.getpid()}-{file.name}")
        try:
            if not self._is_writable:
                self.sweep()
                self._is_writable = True
            spare.write_bytes(zlib.compress(json.dumps([build(), value]).encode(), 1))
            spare.replace(file)
        except OSError as error:
            self._is_writable = False
            self.faults[f"the cache in {self.folder} cannot be written: {error.strerror}"] = None
            with suppress(OSError):
                spare.unlink()

    def file(self, name: str, suffix: str) -> Path:
        return self.folder / f"{digest(ascii(name), length=32)}{suffix}"

    def sweep(self) -> None:
        """Make the folder. Once a day, remove the files in it that have not been renewed for a month."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        mark, now = self.folder / "swept", time.time()
        if mark.exists() and now - mark.stat().st_mtime < _SWEEP_SECONDS:
            return
        mark.touch()
        for file in self.folder.iterdir():
            with suppress(FileNotFoundError):
                if now - file.stat().st_mtime > _UNUSED_SECONDS:
                    file.unlink()


@cache
def build() -> str:
    """Changes with any change to the code. It rests on content, so a cache outlasts a fresh installation."""
    home = Path(__file__).parents[2]
    own = sorted(
        os.path.join(folder, name)
        for folder, _, names in os.walk(home)
        for name in names
        if name.endswith((".py", ".toml", ".json"))
    )
    homes = {Path(spec.origin).parents[1] for name in _PACKAGES if (spec := find_spec(name)) and spec.origin}
    versions = [
        info.name for home in homes for info in home.glob("*.dist-info") if info.name.startswith(_PACKAGES)
    ]
    return digest(sys.version, *sorted(versions), *map(_checksum, own))


def _checksum(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return f"{zlib.crc32(file.read()):x}"
