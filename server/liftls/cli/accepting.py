"""`liftls check --write-baseline`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from liftls.cli.batch import Batch
from liftls.cli.output import printable, shown
from liftls.errors import LiftlsError, counted
from liftls.formats.baseline import Entry, baseline_text, read_baseline
from liftls.source.boundary import Boundary, Outside
from liftls.source.writing import replace_file
from liftls.workspace.project.baselines import Baseline
from liftls.workspace.project.named import parsed


def write_baselines(batch: Batch, found: Mapping[Path, Sequence[tuple[str, str, str]]]) -> None:
    """`found` has the function, code and fingerprint of each hole, for each file that was analysed.

    What this run did not look at, be it a file or a rule, keeps its entries.
    """
    groups: dict[Path, list[Path]] = {}
    for file in found:
        if not (baseline := batch.projects[file].baseline):
            raise LiftlsError("the setting `baseline` is empty; name a file with `--baseline`")
        groups.setdefault(baseline.version.path, []).append(file)
    for path, files in groups.items():
        try:
            project = batch.projects[files[0]]
            boundary = Boundary(path) if batch.names_baseline else Boundary(project.root, project.base)
            boundary.check(path)
            entries = _updated(batch, {file: found[file] for file in files})
            replace_file(path, baseline_text(entries).encode(), boundary)
        except Outside as error:
            advice = "to write it there, name it with `--baseline`"
            raise LiftlsError(f"{shown(path)}: the baseline was not written: {error}; {advice}") from None
        except LiftlsError as error:
            raise LiftlsError(f"{shown(path)}: the baseline was not written: {error}") from None
        click.echo(printable(f"Wrote {counted(entries.total(), 'hole')} to {shown(path)}."), err=True)


def _updated(batch: Batch, found: Mapping[Path, Sequence[tuple[str, str, str]]]) -> Counter[Entry]:
    entries, contexts = Counter[Entry](), dict(batch.files)
    checked: dict[str, frozenset[str]] = {}
    for file, holes in found.items():
        project = batch.projects[file]
        baseline = project.baseline
        assert baseline
        name = baseline.name_of(file, project.root)
        checked[name] = contexts[file].enabled
        entries.update(Entry(name, *hole) for hole in holes)
    assert baseline
    for entry, count in _earlier(baseline).items():
        is_there = any((root / entry.path).exists() for root in (baseline.root, project.root) if root)
        if is_there and entry.code not in checked.get(entry.path, ()):
            entries[entry] = count
    return entries


def _earlier(baseline: Baseline) -> Counter[Entry]:
    """A file that is no baseline is never replaced, since its name may have been a slip."""
    if not baseline.version.status:
        return Counter()
    return parsed(baseline.version, lambda data: read_baseline(data) if data.strip() else Counter())
