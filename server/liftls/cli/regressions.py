"""`liftls verify --write-tests`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import click

from liftls.cli.output import Error, printable, shown
from liftls.errors import LiftlsError, Unfit
from liftls.rules.quality.refutations import counterexamples
from liftls.semantic.context import FunctionContext
from liftls.session.codegen.regressions import regression_file
from liftls.workspace import solving
from liftls.workspace.reporting.records import Record
from liftls.workspace.workspace import Opened

Results = tuple[list[Record], list[Error]]


def with_tests(verify: Callable[[Opened], Results], opened: Opened) -> Results:
    """Verify a file, and write a test for each failing call. Its records get the path as `test`."""
    (source, workspace, analysis), (records, errors) = opened, verify(opened)
    root = Path(analysis.context.root or source.path.parent)
    refuted = [record for record in records if record["verdict"] == "refuted"]
    for key in analysis.functions:
        own = [record for record in refuted if record["function"] == key.name]
        job = solving.job_for(workspace.db, key) if own else None
        ctx = FunctionContext(workspace.db, key)
        for example, clauses in counterexamples(ctx, solving.run(job)).values() if job else ():
            try:
                file = regression_file(root, ctx, example, clauses)
                file.write()
            except Unfit as error:
                _tell(f"No test was written for `{key.name}`, since {error}.")
            except LiftlsError as error:
                errors.append(Error(shown(source.path), None, str(error).removesuffix(".")))
            else:
                _tell(f"Wrote {shown(file.path)}.")
                for record in own:
                    if record["clause"] in clauses:
                        record["test"] = shown(file.path)
    return records, errors


def _tell(message: str) -> None:
    click.echo(printable(message), err=True)
