"""`liftls session`."""

from __future__ import annotations

from pathlib import Path

import click

from liftls.cli.output import counted, print_json, printable
from liftls.engine.projects import Projects
from liftls.model.session import Session
from liftls.session.history import find_session, list_sessions


def _root() -> Path:
    return Projects([], {}).of(Path.cwd()).root


def print_list(form: str) -> None:
    sessions = list_sessions(_root())
    if form == "json":
        print_json([session.model_dump() for session in sessions])
        return
    for session in sessions:
        click.echo(printable(_headline(session)))
    if not sessions:
        click.echo("No sessions yet. Taking a quick-fix in the editor opens one.")


def print_one(wanted: str, form: str) -> None:
    session = find_session(_root(), wanted)
    if form == "json":
        print_json(session.model_dump())
        return
    spec = session.current_draft.ir
    holes = {hole.identifier: hole for hole in spec.holes()}
    parts = {
        "Spec": [spec.signature.as_code(), *(f"{title}: {text}" for title, text in spec.clauses())],
        "Open holes": [
            f"{name} ({holes[name].type_hint}): {holes[name].description}" for name in session.ambiguities
        ],
        "History": [
            f"draft {r.version}, {r.created_at}: {r.action} {r.hole} = {r.value}" for r in session.revisions
        ],
        "Evidence": [f"{one.location}: {one.message}" for one in spec.metadata.evidence],
    }
    click.echo(printable(_headline(session)))
    for title, rows in parts.items():
        if rows:
            click.echo(
                "\n".join(
                    [
                        f"\n{click.style(title, bold=True)}",
                        *(f"  {printable(' '.join(row.split()))}" for row in rows),
                    ]
                )
            )


def _headline(session: Session) -> str:
    holes = counted(len(session.ambiguities), "open hole")
    state = f"{session.status}, draft {session.current_draft.version}, {holes}"
    return f"{session.session_id}  {session.metadata.get('subject', '')}  ({state})"
