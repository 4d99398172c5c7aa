"""M2: breaks in the public API since a git revision. griffe reads both sides, and imports neither."""

from __future__ import annotations

import ast
import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

from pydantic import Field

from liftls.data.session import Finding
from liftls.errors import Unfit
from liftls.semantic.modules import locate
from liftls.source.roots import TEST_FILE
from liftls.survey.plan import revisions
from liftls.survey.plan.codebase import Codebase
from liftls.survey.plan.fields import Many, Text
from liftls.survey.plan.holes import boundaries
from liftls.survey.plan.running import scratch_folder
from liftls.survey.plan.values import HoleContext, HoleValue, PlanQuestion, general, quoted

if TYPE_CHECKING:
    import griffe

# Files and folders with these names are not part of the API.
_NO_API = ("tests", "test", "docs", "doc", "examples", "scripts", "benchmarks", "setup.py", "noxfile.py")


class _Module(NamedTuple):
    path: str
    name: str
    # The outermost package around it that lies in the folder, and where that is imported from.
    outer: str
    home: PurePosixPath


class Compatibility(HoleValue):
    revision: Text
    # What `revision` meant when it was given, since a branch or `HEAD` moves on.
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40,64}$")] | None = None
    # The dotted names of what may break.
    accept: Many[Text] = []

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        with suppress(Unfit):
            head = revisions.commit_of(case.codebase.folder, "HEAD")[:12]
            yield from (
                {"revision": revision}
                for revision in (head, revisions.latest_tag(case.codebase.folder))
                if revision
            )

    def admitted(self, case: HoleContext, earlier: Self | None) -> Self:
        return self.model_copy(
            update={"commit": revisions.commit_of(case.codebase.folder, self.commit or self.revision)}
        )

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        codebase, stated = case.codebase, case.given(boundaries.Boundaries)
        try:
            old = revisions.python_files_at(
                codebase.root, revisions.commit_of(codebase.root, self.commit or self.revision)
            )
        except Unfit as error:
            yield general(str(error))
            return
        folder = PurePosixPath(codebase.shown(codebase.folder))
        modules = list(_modules(old, folder))
        homes = dict.fromkeys((module.outer, module.home) for module in modules)
        if not homes:
            yield general(f"`{self.revision}` has no module in `{folder}`")
        with scratch_folder() as scratch:
            for name, data in old.items():
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).write_bytes(data)
            found = [finding for name, home in homes for finding in _breaks(codebase, scratch, name, home)]
        for path, name, *_ in (module for module in modules if not _is_readable(old[module.path])):
            why = f"`{name}` was not compared, since this Python cannot parse its old text"
            found.append((name, path, codebase.on_line(str(codebase.root / path), 1, why)))
        for dotted, path, finding in dict.fromkeys(found):
            is_private = stated and stated.declares_private(path, dotted.rpartition(".")[2])
            if not is_private and not any(f"{dotted}.".startswith(f"{prefix}.") for prefix in self.accept):
                yield finding

    def summary(self, case: HoleContext) -> str:
        commit = f" ({self.commit[:12]})" if self.commit and not self.commit.startswith(self.revision) else ""
        return f"the public API of `{self.revision}`{commit}" + (
            f", but for {quoted(self.accept)}" if self.accept else ""
        )


def _modules(files: Mapping[str, bytes], folder: PurePosixPath) -> Iterator[_Module]:
    for path in map(PurePosixPath, files):
        inner = path.relative_to(folder).parts if path.is_relative_to(folder) and path.suffix == ".py" else ()
        if (
            not inner
            or TEST_FILE.fullmatch(path.name)
            or inner[0] in _NO_API
            or any(part[0] == "." for part in inner)
        ):
            continue
        base, name = locate(f"/{path}", None, lambda file: file[1:] in files)
        home = PurePosixPath(base[1:])
        top = home / name.partition(".")[0]
        outer = (folder if folder.is_relative_to(top) else top).relative_to(home).parts
        if all(step.isidentifier() for step in outer):
            yield _Module(str(path), name, ".".join(outer), home)


def _is_readable(data: bytes) -> bool:
    """Whether this Python can parse a file. griffe silently skips one that it cannot."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(ast.parse(data))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _breaks(
    codebase: Codebase, scratch: Path, name: str, home: PurePosixPath
) -> Iterator[tuple[str, str, Finding]]:
    """The breaking changes in a package, each with the dotted name and the file of what broke."""
    import griffe

    logging.getLogger("griffe").setLevel(logging.CRITICAL)
    old = _load(name, [scratch / home])
    # A package may have moved into `src`, or out of it.
    new = _load(name, [codebase.root / home, codebase.root / "src", codebase.root])
    if old is None or new is None:
        why = "cannot be read in that revision" if old is None else "is gone, or does not parse"
        yield name, "", general(f"the module `{name}` {why}")
        return
    for breakage in griffe.find_breaking_changes(old, new):
        # A new value for a variable, such as `__version__`, breaks no caller.
        if breakage.kind is not griffe.BreakageKind.ATTRIBUTE_CHANGED_VALUE:
            yield _described(codebase, scratch, breakage)


def _load(name: str, homes: list[Path]) -> griffe.Object | griffe.Alias | None:
    import griffe

    try:
        return griffe.load(
            name,
            search_paths=homes,
            allow_inspection=False,
            try_relative_path=False,
            resolve_aliases=True,
            resolve_external=False,
        )
    except (ImportError, KeyError, OSError, ValueError, RecursionError, griffe.GriffeError):
        return None


def _described(codebase: Codebase, scratch: Path, breakage: griffe.Breakage) -> tuple[str, str, Finding]:
    import griffe

    broken = breakage.obj
    holder = broken.parent if broken.is_alias and broken.parent else broken
    file = holder.filepath[0] if isinstance(holder.filepath, list) else holder.filepath
    is_old = file.is_relative_to(scratch.resolve())
    path = Path(os.path.relpath(file, scratch.resolve() if is_old else codebase.root.resolve())).as_posix()
    line = broken.alias_lineno if isinstance(broken, griffe.Alias) else broken.lineno
    values = [
        value for value in (breakage.old_value, breakage.new_value) if isinstance(value, griffe.Parameter)
    ]
    about = f" (`{values[0].name}`)" if values else ""
    where = f"; it was on line {line}" if is_old and line else ""
    message = f"`{broken.path}`: {breakage.kind.value.lower()}{about}{where}"
    return broken.path, path, codebase.on_line(str(codebase.root / path), 1 if is_old else line or 1, message)


QUESTION = PlanQuestion(
    "M2_backward_compatibility",
    "Compatibility",
    "With which git revision must the public API stay compatible?",
    (boundaries.QUESTION.identifier,),
    Compatibility,
    {"revision": "v1.4", "accept": ["shop.pricing.old_total"]},
)
