"""What the session commands print."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from liftls.cli.output import print_json, printable

if TYPE_CHECKING:
    from liftls.data.ir import IRHole
    from liftls.data.session import DraftDiff, Generated, Session
    from liftls.formats.page import Row

_SIGNS = {"added": "+", "removed": "-", "changed": "~"}


def print_list(sessions: Sequence[Session], form: str) -> None:
    if form == "json":
        print_json([session.model_dump() for session in sessions])
        return
    for session in sessions:
        _headline(session)
    if not sessions:
        click.echo("No sessions yet. `liftls session open FILE::NAME|FOLDER` or a quick-fix starts one.")


def print_whole(session: Session, form: str, is_brief: bool = False, hole: str | None = None) -> None:
    from liftls.formats import page
    from liftls.formats.markup import Markup

    if form == "json":
        print_json(session.model_dump())
        return
    _headline(session)
    if session.is_project and is_brief:
        _print_progress(session, hole)
        return
    if not session.is_project:
        click.echo("\n" + printable(f"  {session.current_draft.ir.signature.as_code()}"))
    for title, rows in page.sections(session, Markup(is_markdown=False)):
        if is_brief:
            holes = [
                page.Row(row.text, [line for line in row.more if line.startswith("suggestion")])
                for row in rows
            ]
            rows = {"Spec": rows, "Open holes": holes, "Verdicts": rows, "History": rows[-1:]}.get(title, [])
        if rows:
            click.echo(f"\n{click.style(title, bold=True)}")
            _rows(rows)


def print_changed(session: Session, form: str, hole: str | None = None) -> None:
    print_whole(session, form, is_brief=True, hole=hole)


def _print_progress(session: Session, hole: str | None) -> None:
    """The checklist, then `hole` if it fails, or with none all that fail, or else one to fill."""
    from liftls.formats import page, plan_page
    from liftls.formats.markup import Markup

    draft, markup = session.current_draft, Markup(is_markdown=False)
    click.echo(f"\n{click.style('Progress', bold=True)}")
    _rows(map(page.Row, plan_page.checklist(draft, markup)))
    holes = draft.open_holes()
    if any(hole.text("status") == "unrun" for hole in holes):
        click.echo(
            printable(f"\n`liftls session verify {session.session_id} --execute` runs what is not run yet.")
        )
    wanted = [
        question
        for question in holes
        if question.text("status") == "failing" and hole in (None, question.identifier)
    ]
    if chosen := wanted or [hole for hole in holes if hole.text("status") == "open"][:1]:
        evidence = {str(item.id): item for item in draft.ir.metadata.evidence}
        click.echo(f"\n{click.style('Still open' if wanted else 'Next', bold=True)}")
        _rows(page.hole_row(hole, evidence, markup) for hole in chosen)


def print_verified(session: Session, form: str) -> None:
    from liftls.formats.verdicts import verdict_sentence

    if form == "json" or session.is_project:
        print_changed(session, form)
        return
    _headline(session)
    results = session.current_draft.smt_results
    for result in results:
        click.echo(printable(f"  {verdict_sentence(result)}"))
    if not any(result["check"] == "proof" for result in results):
        noun = "invariant" if session.current_draft.ir.signature.is_class else "postcondition"
        click.echo(f"  There is no {noun} to prove; fill `add_{noun}s` first.")


def print_hole(session: Session, hole: IRHole | None, form: str) -> None:
    from liftls.formats import page
    from liftls.formats.markup import Markup

    if form == "json":
        print_json(hole and hole.model_dump())
    elif hole:
        evidence = {str(item.id): item for item in session.current_draft.ir.metadata.evidence}
        _rows([page.hole_row(hole, evidence, Markup(is_markdown=False), is_whole=True)], "")
    else:
        click.echo("No hole is open.")


def print_diff(diff: DraftDiff, form: str) -> None:
    if form == "json":
        print_json(diff.model_dump())
        return
    rows = [f"{_SIGNS[change.change]} {change.description}" for change in diff.changes]
    rows += [
        f"{title} {', '.join(names)}"
        for title, names in (("closed", diff.closed), ("opened", diff.opened))
        if names
    ]
    click.echo(f"Draft {diff.old} to draft {diff.new}:{'' if rows else ' no difference.'}")
    for row in rows:
        click.echo(printable(f"  {row}"))


def print_generated(result: Generated, form: str) -> None:
    """The code goes to standard output, so that it can be piped, and the rest to standard error."""
    if form == "json":
        print_json(result.model_dump())
        return
    has_source = bool(result.metadata.get("subject"))
    text = result.tests.code if result.tests else result.diff if has_source else result.code
    click.echo(
        "\n".join(printable(line) for line in text.replace("\r\n", "\n").split("\n"))
        if sys.stdout.isatty()
        else text,
        nl=False,
    )
    notes = [f"Left out: {omission}." for omission in result.omitted]
    if result.written:
        notes.append(f"Wrote {result.path}.")
    elif not result.diff:
        notes += [] if result.tests else ["There is nothing to write."]
    elif result.path:
        notes.append(f"Nothing was written; --write {'changes' if has_source else 'creates'} {result.path}.")
    if tests := result.tests:
        notes += [f"Left out: {omission}." for omission in tests.omitted]
        notes.append(f"Wrote {tests.path}." if tests.written else f"--write puts the tests in {tests.path}.")
    if waiting := [
        name for name in result.ambiguities if name == "implement_body" or name.startswith("sync_")
    ]:
        notes.append(f"Still open: {', '.join(waiting)}.")
    for note in notes:
        click.echo(printable(note), err=True)


def _headline(session: Session) -> None:
    from liftls.formats.page import standing

    click.echo(printable(f"{session.session_id}  {session.title}  ({standing(session)})"))


def _rows(rows: Iterable[Row], indent: str = "  ") -> None:
    for row in rows:
        click.echo(
            "\n".join(map(printable, [indent + row.text, *(f"{indent}    {line}" for line in row.more)]))
        )
