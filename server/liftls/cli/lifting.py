"""`liftls lift`."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from liftls.cli.batch import Batch, Opened
from liftls.cli.output import print_errors, print_json, shown
from liftls.engine.specs import spec_of
from liftls.model.errors import LiftlsError
from liftls.model.settings import suggest


def run(subject: str) -> int:
    file, separator, name = subject.rpartition("::") if "::" in subject else (subject, "", "")
    if Path(file).is_dir():
        raise LiftlsError(f"{file} is a folder; name a file, or a function as FILE::NAME")
    batch = Batch([Path(file)], {})
    for result in batch.run(partial(_lift, name if separator else None)):
        print_json(result)
    print_errors(batch.errors)
    # A function that was asked for and found is whole, whatever else in its file was skipped.
    return 2 if batch.has_failures or (batch.errors and not separator) else 0


def _lift(name: str | None, opened: Opened) -> object:
    source, workspace, analysis = opened
    functions = {key.label: key for key in analysis.functions}
    if name is None:
        return [
            spec_of(workspace, analysis, key, shown(source.path)).model_dump() for key in functions.values()
        ]
    if name not in functions:
        skipped = next((why for _, why in analysis.problems if f"`{name.rpartition('.')[2]}`" in why), None)
        methods = [label for label in functions if label.endswith(f".{name}")]
        hint = f"; did you mean `{methods[0]}`?" if methods else suggest(name, functions)
        raise LiftlsError(skipped or f"it has no function `{name}`{hint}")
    return spec_of(workspace, analysis, functions[name], shown(source.path)).model_dump()
