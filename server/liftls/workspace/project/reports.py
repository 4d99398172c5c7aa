"""Match the findings in a SARIF file with the project's files, and tell which the tool saw as they are."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from liftls.data.imported import Excerpt, Region, Reported
from liftls.errors import LiftlsError
from liftls.source.encodings import decode
from liftls.source.lines import NEWLINE
from liftls.source.reading import read_file
from liftls.workspace.project.named import FileVersion, parsed, version_of

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


class Report:
    """One SARIF file. `folders` are those that the tool may have run in, the likeliest first.

    Raises:
        LiftlsError: With the reason, if the file cannot be used.
    """

    def __init__(self, version: FileVersion, folders: Sequence[Path]) -> None:
        # Building its models takes time that most runs need not spend.
        from liftls.formats.sarif.reading import read_sarif

        findings = parsed(version, read_sarif)
        names = {
            region.path
            for finding in findings
            for region in (finding.region, *(at for at, _ in finding.steps))
        }
        files = max((_files(names, folder) for folder in folders), key=len)
        self.version = version
        # The Python files that it has findings in, and that are not here.
        self.missing = sorted(
            name for name in {finding.region.path for finding in findings} - {*files} if name.endswith(".py")
        )
        self._by_file: dict[str, list[Reported]] = {}
        self._judged: dict[str, tuple[FileVersion, tuple[Reported, ...]]] = {}
        for finding in findings:
            if file := files.get(finding.region.path):
                steps = tuple(
                    (at._replace(path=files.get(at.path, at.path)), say) for at, say in finding.steps
                )
                here = finding._replace(region=finding.region._replace(path=file), steps=steps)
                self._by_file.setdefault(file, []).append(here)

    def about(self, path: Path) -> tuple[Reported, ...]:
        """Each finding has an excerpt to look for in the text, or else is stale."""
        file = os.path.realpath(path)
        if file not in self._by_file:
            return ()
        version, known = version_of(Path(file)), self._judged.get(file)
        if not known or known[0] != version:
            source = _Source(version, version.written <= self.version.written)
            known = self._judged[file] = version, tuple(map(source.judged, self._by_file[file]))
        return known[1]


class _Source:
    """A file on disk. Where it is what the tool read, it supplies the excerpts that the tool left out."""

    def __init__(self, version: FileVersion, is_older: bool) -> None:
        self._is_older = is_older
        try:
            self._data = read_file(version.path)
            self._lines = NEWLINE.split(decode(self._data)[0])
        except (OSError, LiftlsError):
            self._data, self._lines = b"", []

    def judged(self, finding: Reported) -> Reported:
        is_same = self._is_older
        if finding.file_hash:
            algorithm, value = finding.file_hash
            is_same = hashlib.new(algorithm, self._data, usedforsecurity=False).hexdigest() == value
        if is_same:
            own = finding.region.path
            steps = tuple((self._quoted(at) if at.path == own else at, say) for at, say in finding.steps)
            finding = finding._replace(region=self._quoted(finding.region), steps=steps)
        return finding._replace(claim=finding.claim._replace(is_stale=not finding.region.excerpt))

    def _quoted(self, region: Region) -> Region:
        if region.excerpt or region.line >= len(self._lines):
            return region
        first = max(region.line - 1, 0)
        return region._replace(excerpt=Excerpt(first, tuple(self._lines[first : region.end_line + 2])))


def _files(names: Collection[str], folder: Path) -> dict[str, str]:
    """The real path for each name that is a file, if the tool ran in `folder` or in a copy of it."""
    found = {name: os.path.join(folder, name) for name in names}
    foreign = [
        name
        for name in names
        if _ABSOLUTE.match(name) and not os.path.isfile(name) and not Path(name).is_relative_to(folder)
    ]
    # A report from another machine has one folder there that stands for ours.
    prefixes = sorted({name[: slash.end()] for name in foreign for slash in re.finditer("/", name)}, key=len)
    moved = (
        {
            name: file
            for name in foreign
            if name.startswith(prefix) and os.path.isfile(file := os.path.join(folder, name[len(prefix) :]))
        }
        for prefix in prefixes
    )
    found |= max([{}, *moved], key=lambda files: len(files))
    return {name: os.path.realpath(file) for name, file in found.items() if os.path.isfile(file)}
