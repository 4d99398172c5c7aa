"""`liftls lift`."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from liftls.cli.batch import Batch
from liftls.cli.output import print_errors, print_json, shown
from liftls.errors import LiftlsError
from liftls.workspace.reporting.specs import spec_of
from liftls.workspace.workspace import Opened


def run(subject: str) -> int:
    file, separator, name = subject.rpartition("::") if "::" in subject else (subject, "", "")
    if Path(file).is_dir():
        raise LiftlsError(f"{file} is a folder; name a file, or a function as FILE::NAME")
    batch = Batch([Path(file)], {})
    for result in batch.run(partial(_lift, name if separator else None), shows_checklist=True):
        print_json(result)
    print_errors(batch.errors)
    # A function that was asked for and found is whole, whatever else in its file was skipped.
    return 2 if batch.has_failures or (batch.errors and not separator) else 0


def _lift(name: str | None, opened: Opened) -> object:
    source, workspace, analysis = opened
    if name is None:
        return [
            spec_of(workspace, analysis, key, shown(source.path)).model_dump() for key in analysis.functions
        ]
    return spec_of(workspace, analysis, analysis.function(name), shown(source.path)).model_dump()
