"""The command `liftls.verify`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from liftls.data.verdicts import Verdict
from liftls.errors import LiftlsError, counted
from liftls.formats.verdicts import tally, verdict_sentence
from liftls.lsp.background.walking import Visit, Walk
from liftls.lsp.commands import listing
from liftls.lsp.commands.arguments import Argument, Position, add_command
from liftls.lsp.protocol.documents import file_of
from liftls.lsp.state import Server
from liftls.session import proofs
from liftls.syntax.facts import Key, Place


class Verify(Argument):
    """A function, a class, a file or a folder. With none, every workspace folder."""

    uri: str | None = None
    subject: str | None = None
    function: str | None = None
    position: Position | None = None


def register(server: Server) -> None:
    add_command(server, "liftls.verify", Verify, verify, writes=False)


async def verify(ls: Server, given: Verify) -> dict[str, Any]:
    uri, label = _named(ls, given)
    walk, results = Walk(ls, uri), []
    with ls.working("Verifying", is_cancellable=True) as progress:
        try:
            async for visit in walk.visits(progress):
                wanted = _functions(visit, label) if label else visit.analysis.functions
                jobs = await ls.solver.jobs(visit.workspace, visit.analysis)
                jobs = [job for job in jobs if job.key in wanted and job.function.postconditions]
                for done, job in enumerate(jobs):
                    if len(walk.files) == 1:
                        progress.reach(done, len(jobs), job.key.name)
                    found = await progress.during(ls.solver.renewed(visit.workspace.db, job))
                    results += _records(visit, job.key, found.verdicts)
                walk.errors += [
                    f"{visit.document.key}: {problem.message}"
                    for problem in visit.analysis.problems
                    if not label
                ]
        finally:
            ls.start(ls.solved())
    return {"results": results, "errors": walk.errors, "message": summary(results, walk.errors)}


def _named(ls: Server, given: Verify) -> tuple[str | None, str | None]:
    """What to look in, and the function's label if only one is meant."""
    if given.subject:
        file, _, label = given.subject.rpartition("::")
        if not file or not label or "\0" in file:
            raise LiftlsError(f"`{given.subject}` is not a subject; write it as FILE::NAME.")
        return (file_of(file) or ls.folders.first / file).as_uri(), label
    if not given.uri and (given.function or given.position):
        raise LiftlsError("Give `uri` along with `function` or `position`.")
    if given.uri and given.position and not given.function:
        place = listing.InFunction(uri=given.uri, position=given.position)
        return given.uri, listing.function_for(ls, place).key.label
    return given.uri, given.function


def _functions(visit: Visit, label: str) -> list[Key]:
    """A function, or the methods of a class."""
    try:
        key = visit.analysis.function(label, or_class=True)
        return visit.analysis.methods(key) if key in visit.analysis.classes else [key]
    except LiftlsError as error:
        raise LiftlsError(f"{visit.document.key}: {error}") from None


def _records(visit: Visit, key: Key, found: Sequence[Verdict]) -> list[dict[str, Any]]:
    _, document, analysis = visit
    where = {"path": document.key, "uri": document.uri, "function": key.label}
    if any(verdict.origin for verdict in found):
        where["method"] = key.name.rpartition(".")[2]
    return [
        {**where, **result, "range": document.plain_range(analysis.span(Place(key, *verdict.span)))}
        for verdict, result in zip(found, proofs.results(found), strict=True)
    ]


def summary(results: Sequence[dict[str, Any]], errors: Sequence[str]) -> str:
    worst = next((result for result in results if result["verdict"] != "proved"), None)
    if len(results) == 1:
        text = verdict_sentence(results[0])
    elif results:
        noun = "clause" if any(row.get("role") == "invariant" for row in results) else "postcondition"
        text = f"Of {counted(len(results), noun)}: {tally([row['verdict'] for row in results])}."
        text += f" {verdict_sentence(worst)}" if worst else ""
    else:
        text = "There is no postcondition to verify; state one in a `post:` line."
    return text + (f" Left out: {errors[0]}" if errors else "")
