"""The template files of projects."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from liftls.errors import LiftlsError
from liftls.source.reading import read_file
from liftls.workspace.files import Stamp, files_under, stamp_of
from liftls.workspace.project.projects import Projects

SUFFIXES = (".html", ".htm", ".xhtml", ".jinja", ".jinja2", ".j2", ".tpl")
_LARGEST = 1_000_000


class Templates:
    def __init__(self) -> None:
        # For each root, the files by their last name.
        self._listed: dict[str, dict[str, list[str]]] = {}
        self._texts: dict[str, tuple[Stamp, str]] = {}

    def named(self, projects: Projects, root: str, name: str) -> tuple[str, ...]:
        if root not in self._listed:
            self._listed[root] = {}
            for path in files_under(Path(root), projects, lambda _: None, suffixes=SUFFIXES):
                self._listed[root].setdefault(path.name, []).append(str(path))
        found = self._listed[root].get(name.rpartition("/")[2], ())
        return tuple(path for path in found if path.endswith(os.sep + os.path.normpath(name)))

    def text(self, path: str) -> str:
        """One that cannot be read counts as empty. Only its ASCII matters, so no encoding is refused."""
        stamp = stamp_of(path)
        if path not in self._texts or self._texts[path][0] != stamp:
            self._texts[path] = stamp, ""
            with suppress(OSError, LiftlsError):
                self._texts[path] = stamp, read_file(Path(path), _LARGEST).decode("utf-8-sig", "replace")
        return self._texts[path][1]

    def forget_listings(self) -> None:
        self._listed.clear()
