"""The editor's workspace folders, and the settings that it gives for each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from liftls.lsp.protocol.documents import file_of
from liftls.workspace.project.projects import Projects

Overrides = Mapping[str, object]


def section(settings: object) -> Overrides:
    """Our settings, whether or not the client wraps them in `settings` or `liftls`."""
    for wrapper in ("settings", "liftls"):
        if isinstance(settings, dict) and wrapper in settings:
            settings = settings[wrapper]
    given = settings if isinstance(settings, dict) else {}
    return {key: value for key, value in given.items() if value is not None and key != "client"}


class Folders:
    """`paths` has the folders by their URIs. `initial` are the settings that the server was started with."""

    def __init__(self, uris: Iterable[str] = (), initial: Overrides | None = None) -> None:
        self.paths: dict[str, Path] = {}
        self._initial = initial or {}
        self._settings: Mapping[str | None, Overrides] = {}
        self.change(uris, ())

    @property
    def first(self) -> Path:
        """Where a buffer with no file belongs."""
        with suppress(OSError):
            return next(iter(self.paths.values()), None) or Path.cwd()
        return Path.home()

    def change(self, added: Iterable[str], removed: Iterable[str]) -> None:
        gone = set(map(file_of, removed))
        self.paths = {uri: path for uri, path in self.paths.items() if path not in gone}
        self.paths |= {uri: path for uri in added if (path := file_of(uri))}
        self.configure(self._settings)

    def configure(self, settings: Mapping[str | None, Overrides]) -> None:
        """`settings` has each folder's by its URI, and under None those for any other file."""
        self._settings, common = settings, settings.get(None, {})
        own = {path: {**self._initial, **settings.get(uri, common)} for uri, path in self.paths.items()}
        # Another process gets this, since what `projects` has read stays here.
        self.new_projects = partial(Projects, list(own), {**self._initial, **common}, own)
        self.projects = self.new_projects()
