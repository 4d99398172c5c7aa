"""Find a file's project and settings."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec
from pydantic import ValidationError

from liftls import rules
from liftls.data.settings import Settings, misspelt_table
from liftls.errors import LiftlsError
from liftls.formats.decoding import load_toml, mistakes_in
from liftls.models.schema import Models
from liftls.semantic.inputs import FileContext, TestData
from liftls.semantic.modules import PACKAGE
from liftls.source.reading import read_file
from liftls.source.roots import MANIFEST, STATE_FOLDER, TEST_FILE, TEST_FOLDERS, is_marked, marked_root
from liftls.trace import coverage, store
from liftls.workspace.project.baselines import DEFAULT_NAME, Baseline
from liftls.workspace.project.named import FileVersion, version_of
from liftls.workspace.project.reports import Report


class Mistake(NamedTuple):
    """A fault in the settings of the file `path`, or with None in those of the editor or the flags."""

    path: Path | None
    message: str
    # Whether it may have been meant to keep files or holes out of a fix.
    bars_fixes: bool = True


@dataclass(frozen=True, slots=True)
class Project:
    """`root` holds the sessions. Patterns in the settings are relative to `base`."""

    root: Path
    base: Path
    settings: Settings
    mistakes: tuple[Mistake, ...]
    models: Models | None
    # The other files that the settings name, as they were read.
    named: tuple[tuple[Path, bytes | str | None], ...]
    reports: tuple[Report, ...]
    # It need not exist yet. None if the settings turn it off.
    baseline: Baseline | None
    test_data: TestData
    # Those of the SARIF files, the baseline and the test data, usable or not.
    versions: tuple[FileVersion, ...]
    _excluded: GitIgnoreSpec
    _ignores: tuple[tuple[GitIgnoreSpec, tuple[str, ...]], ...]

    def excludes(self, path: Path, is_folder: bool = False) -> bool:
        return bool(self._excluded) and self._excluded.match_file(
            self._relative(path) + ("/" if is_folder else "")
        )

    def context(self, path: Path) -> FileContext:
        settings, relative = self.settings, self._relative(path) if self._ignores else ""
        ignored = [
            selector
            for spec, selectors in self._ignores
            if spec.match_file(relative)
            for selector in selectors
        ]
        enabled = _enabled(settings.select, settings.ignore, frozenset(ignored))
        folders = path.relative_to(self.root).parts[:-1] if path.is_relative_to(self.root) else ()
        is_test = bool(TEST_FILE.fullmatch(path.name)) or not TEST_FOLDERS.isdisjoint(folders)
        return FileContext(
            settings,
            is_test,
            enabled,
            root=str(self.root) if path.is_absolute() else None,
            models=self.models,
            findings=tuple(finding for report in self.reports for finding in report.about(path)),
            accepted=self.baseline.accepted(path, self.root) if self.baseline else None,
            test_data=self.test_data,
        )

    @property
    def is_outdated(self) -> bool:
        return any(_read(file) != data for file, data in self.named) or any(
            version_of(version.path) != version for version in self.versions
        )

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.base).as_posix() if path.is_relative_to(self.base) else path.name


@lru_cache(maxsize=256)
def _enabled(select: tuple[str, ...], ignore: tuple[str, ...], in_file: frozenset[str]) -> frozenset[str]:
    return frozenset(
        rule.code
        for rule, *_ in rules.catalogue().values()
        if (not select or rule.code in select or rule.phase in select)
        and rule.code not in ignore
        # Selecting a rule by its code outranks ignoring its phase for the whole project.
        and (rule.code in select or rule.phase not in ignore)
        and in_file.isdisjoint((rule.code, rule.phase))
    )


class Projects:
    """Looks projects up, and remembers them until `forget`.

    `overrides` come from the editor or flags. Within a folder of `scoped`, that one's take their place.
    """

    def __init__(
        self,
        folders: Sequence[Path],
        overrides: Mapping[str, object],
        scoped: Mapping[Path, Mapping[str, object]] | None = None,
    ) -> None:
        self._folders = folders
        self._overrides = overrides
        self._scoped = scoped or {}
        self._by_folder: dict[Path, Project] = {}
        self._by_source: dict[tuple[object, ...], Project] = {}

    def forget(self) -> None:
        """Look at the disk again. A project whose files are unchanged stays the same object."""
        self._by_folder.clear()

    def of(self, folder: Path) -> Project:
        if folder not in self._by_folder and (outer := self._enclosing(folder)):
            self._by_folder[folder] = outer
        if folder not in self._by_folder:
            upward = [folder, *folder.parents]
            manifests = [(above, data) for above in upward if (data := _read(above / MANIFEST)) is not None]
            root = marked_root(folder) or next((above for above in upward if above in self._folders), None)
            root = root or [folder, *takewhile(lambda above: os.path.exists(above / PACKAGE), upward)][-1]
            scope = next((above for above in upward if above in self._scoped), None)
            source = (root, scope, *manifests)
            known = self._by_source.get(source)
            if not known or known.is_outdated:
                overrides = self._scoped[scope] if scope else self._overrides
                self._by_source[source] = self._load(root, manifests, overrides)
            self._by_folder[folder] = self._by_source[source]
        return self._by_folder[folder]

    def _enclosing(self, folder: Path) -> Project | None:
        """The parent's project, if a folder is plainly part of it. This spares a search for every folder."""
        outer = self._by_folder.get(folder.parent)
        is_plain = outer and folder not in self._scoped and not is_marked(folder) and is_marked(outer.root)
        return outer if is_plain else None

    def _load(
        self, root: Path, manifests: Sequence[tuple[Path, bytes | str]], overrides: Mapping[str, object]
    ) -> Project:
        settings, base, mistakes = _settings(root, manifests, overrides)

        def spec(patterns: Sequence[str]) -> GitIgnoreSpec:
            valid: list[Any] = []
            for pattern in patterns:
                try:
                    valid += GitIgnoreSpec.from_lines([pattern.removeprefix("./")]).patterns
                except (ValueError, re.error):
                    mistakes.append(Mistake(base / MANIFEST, f"`{pattern}` is not a valid path pattern"))
            return GitIgnoreSpec(valid)

        excluded = spec(settings.exclude)
        ignores = tuple((spec([pattern]), codes) for pattern, codes in settings.per_file_ignores.items())
        named = tuple((base / name, _read(base / name)) for name in settings.models)
        models = _models(settings, named, mistakes)
        versions = [version_of(base / name) for name in dict.fromkeys(settings.sarif)]
        # A report that a flag names was most likely made in the working folder.
        folders = [*self._folders, base, root] if "sarif" in overrides else [base, root, *self._folders]
        reports = _reports(versions, folders, mistakes)
        baseline = _baseline(settings, base, mistakes)
        versions += [baseline.version] if baseline else []
        versions += map(version_of, (root / STATE_FOLDER / store.NAME, root / coverage.NAME))
        test_data = _test_data(versions[-2], versions[-1], mistakes)
        mistakes += [
            Mistake(offer.file, message, bars_fixes=False)
            for offer, message in rules.extensions().failures
            if offer.code not in settings.ignore
        ]
        return Project(
            root, base, settings, tuple(mistakes), models, named, reports, baseline, test_data,
            tuple(versions), excluded, ignores,
        )  # fmt: skip


def _settings(
    root: Path, manifests: Sequence[tuple[Path, bytes | str]], overrides: Mapping[str, object]
) -> tuple[Settings, Path, list[Mistake]]:
    """With the folder of the manifest that has them."""
    settings, base, known = Settings(), root, rules.selectors()
    mistakes: list[Mistake] = []
    oldest = None
    if declared := _oldest_in_setup(root) or _older_interpreter(root, settings.target_version):
        settings = settings.model_copy(update={"target_version": declared})
    for folder, data in manifests:
        file = folder / MANIFEST
        try:
            document = _parsed(data)
        except ValueError as error:
            mistakes.append(Mistake(file, f"its settings are not used: {error}"))
            break
        if oldest is None and (oldest := _oldest_python(document)):
            settings = settings.model_copy(update={"target_version": oldest})
        table = _table(document, "tool").get("liftls")
        if table is None and (name := misspelt_table(document)):
            mistakes.append(Mistake(file, f"`[{name}]` is not used; did you mean `[tool.liftls]`?"))
        if table is not None:
            settings, wrong = (
                settings.overlay(table, known)
                if isinstance(table, dict)
                else (settings, ["`tool.liftls` must be a table"])
            )
            mistakes += [Mistake(file, message) for message in wrong]
            base = folder
            break
    # What the editor or a flag selects is no longer ignored because the project says so.
    chosen = Settings().overlay(overrides, known)[0].select
    settings = settings.model_copy(
        update={"ignore": tuple(selector for selector in settings.ignore if selector not in chosen)}
    )
    settings, wrong = settings.overlay(overrides, known)
    mistakes += [Mistake(None, message) for message in wrong]
    return settings, base, mistakes


def _reports(
    versions: Sequence[FileVersion], folders: list[Path], mistakes: list[Mistake]
) -> tuple[Report, ...]:
    found = []
    for version in versions:
        try:
            found.append(Report(version, [*dict.fromkeys([*folders, version.path.parent])]))
        except LiftlsError as error:
            mistakes.append(Mistake(version.path, f"this SARIF file was skipped: {error}", bars_fixes=False))
    return tuple(found)


def _baseline(settings: Settings, base: Path, mistakes: list[Mistake]) -> Baseline | None:
    if settings.baseline == "":
        return None
    path = Path(os.path.normpath(base / (settings.baseline or DEFAULT_NAME)))
    baseline = Baseline(path, marked_root(path.parent))
    try:
        if settings.baseline or baseline.version.status:
            baseline.load()
    except LiftlsError as error:
        mistakes.append(Mistake(path, f"this baseline was skipped: {error}"))
    return baseline


def _test_data(traces: FileVersion, covered: FileVersion, mistakes: list[Mistake]) -> TestData:
    has_traces = traces.status is not None
    try:
        if has_traces:
            with store.open_store(traces.path, wait=0) as opened:
                has_traces = not opened.is_empty()
    except store.TraceStoreBusy:
        pass
    except LiftlsError as error:
        has_traces = False
        mistakes.append(Mistake(traces.path, f"this trace store was skipped: {error}", bars_fixes=False))
    return TestData(traces if has_traces else None, covered if covered.status else None)


def _models(
    settings: Settings, files: Sequence[tuple[Path, bytes | str | None]], mistakes: list[Mistake]
) -> Models | None:
    found = Models(source=settings.sources, sink=settings.sinks, sanitiser=settings.sanitisers)
    for file, data in files:
        try:
            found += Models.model_validate(_parsed("there is no such file" if data is None else data))
        except ValueError as error:
            reason = mistakes_in(error) if isinstance(error, ValidationError) else error
            mistakes.append(Mistake(file, f"this model was skipped: {reason}"))
    return None if found == Models() else found


def _read(file: Path) -> bytes | str | None:
    """The file's bytes, the reason why they cannot be read, or None if there is no such file."""
    try:
        return read_file(file)
    except LiftlsError as error:
        return str(error)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    except OSError as error:
        return error.strerror or "it cannot be read"


def _parsed(data: bytes | str) -> dict[str, Any]:
    if isinstance(data, str):
        raise ValueError(data)
    return load_toml(data)


def _table(document: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    table = document.get(name)
    return table if isinstance(table, dict) else {}


def _oldest_python(document: Mapping[str, Any]) -> tuple[int, int] | None:
    poetry = _table(_table(_table(document, "tool"), "poetry"), "dependencies")
    return _least(str(_table(document, "project").get("requires-python") or poetry.get("python", "")))


def _oldest_in_setup(root: Path) -> tuple[int, int] | None:
    for name in ("setup.cfg", "setup.py"):
        data = _read(root / name)
        if isinstance(data, bytes) and (found := re.search(rb"python_requires\s*=([^\r\n]*)", data)):
            return _least(found[1].decode(errors="replace"))
    return None


def _older_interpreter(root: Path, default: tuple[int, int]) -> tuple[int, int] | None:
    """`.python-version` names a Python that the project runs on, and says nothing of older ones."""
    data = _read(root / ".python-version")
    found = re.search(rb"(?m)^(\d)\.(\d+)", data) if isinstance(data, bytes) else None
    return min(default, (int(found[1]), int(found[2]))) if found else None


def _least(versions: str) -> tuple[int, int] | None:
    if found := re.search(r"(?:>=?|~=?|==|\^)\s*(\d)\.(\d+)", versions):
        return int(found[1]), int(found[2])
    return None
