"""Read a revision out of git. It only reads objects, so no hook or filter runs and nothing changes."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from liftls.errors import Unfit
from liftls.process.commands import run_command

_SECONDS = 120


def commit_of(folder: Path, revision: str) -> str:
    """The hash of a revision. Raises `Unfit` if there is no such commit, no repository or no git."""
    try:
        commit = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except Unfit as error:
        raise Unfit(f"git finds no revision `{revision}` ({error})") from None
    return commit.decode().strip()


def latest_tag(folder: Path) -> str | None:
    try:
        return _git(folder, "describe", "--tags", "--abbrev=0").decode(errors="replace").strip()
    except Unfit:
        return None


def python_files_at(folder: Path, commit: str) -> dict[str, bytes]:
    """The files beneath a folder in that commit, by their paths from it. Raises `Unfit`."""
    rows = (row.partition(b"\t") for row in _git(folder, "ls-tree", "-r", "-z", commit).split(b"\0") if row)
    blobs = {
        os.fsdecode(name): about.split()[2]
        for about, _, name in rows
        if about.startswith(b"100") and name.endswith((b".py", b".pyi")) and b".." not in name.split(b"/")
    }
    data = _git(folder, "cat-file", "--batch", given=b"".join(blob + b"\n" for blob in blobs.values()))
    at, found = 0, {}
    for name in blobs:
        start = data.index(b"\n", at) + 1
        size = data[at:start].split()[-1]
        if not size.isdigit():
            raise Unfit(f"the repository lacks `{name}` of that revision; fetch it")
        found[name], at = data[start : start + int(size)], start + int(size) + 1
    return found


def _git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    # A partial clone would otherwise fetch what it lacks.
    env = {**os.environ, "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none", "GIT_OPTIONAL_LOCKS": "0"}
    try:
        with tempfile.TemporaryFile() as output:
            done = run_command(["git", *arguments], folder, _SECONDS, env=env, stdin=given, stdout=output)
            if done.code == 0:
                output.seek(0)
                return output.read()
    except (OSError, ValueError) as error:
        raise Unfit(f"git cannot be run: {getattr(error, 'strerror', error)}") from None
    if done.stopped:
        raise Unfit(f"git cannot be run: {done.stopped}")
    said = done.errors.strip().partition("\n")[0]
    raise Unfit(said.removeprefix("fatal: ") or f"git exited with {done.code}")
