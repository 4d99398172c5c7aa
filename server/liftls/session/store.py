"""The SQLite file that holds a project's sessions."""

from __future__ import annotations

import json
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from liftls.engine.projects import STATE_FOLDER
from liftls.model.errors import LiftlsError
from liftls.model.session import Draft, Revision, Session

SCHEMA_VERSION = 1
_WAIT_SECONDS = 10
_SCHEMA = (
    """CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        subject TEXT,
        status TEXT NOT NULL,
        source TEXT NOT NULL,
        created_at TEXT NOT NULL,
        metadata TEXT NOT NULL
    )""",
    "CREATE INDEX sessions_by_subject ON sessions (subject)",
    """CREATE TABLE drafts (
        session_id TEXT NOT NULL REFERENCES sessions (id),
        version INTEGER NOT NULL,
        draft TEXT NOT NULL,
        PRIMARY KEY (session_id, version)
    )""",
    """CREATE TABLE revisions (
        number INTEGER PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions (id),
        revision TEXT NOT NULL
    )""",
    "CREATE INDEX revisions_by_session ON revisions (session_id)",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Store:
    """One transaction on the store."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def ids(self) -> list[str]:
        return [row[0] for row in self._connection.execute("SELECT id FROM sessions ORDER BY rowid")]

    def active_for(self, subject: str) -> str | None:
        query = "SELECT id FROM sessions WHERE subject = ? AND status = 'active' ORDER BY rowid DESC"
        row = self._connection.execute(query, (subject,)).fetchone()
        return row[0] if row else None

    def load(self, session_id: str) -> Session:
        execute, values = self._connection.execute, (session_id,)
        status, source, created_at, metadata = execute(
            "SELECT status, source, created_at, metadata FROM sessions WHERE id = ?", values
        ).fetchone()
        latest = "SELECT draft FROM drafts WHERE session_id = ? ORDER BY version DESC LIMIT 1"
        row = execute(latest, values).fetchone()
        draft = Draft.model_validate(row and json.loads(row[0]))
        rows = execute("SELECT revision FROM revisions WHERE session_id = ? ORDER BY number", values)
        revisions = [Revision.model_validate(json.loads(row[0])) for row in rows]
        return Session(
            session_id=session_id,
            status=status,
            source=source,
            created_at=created_at,
            updated_at=revisions[-1].created_at if revisions else created_at,
            revision_count=len(revisions),
            metadata=json.loads(metadata),
            ambiguities=draft.ambiguities,
            current_draft=draft,
            revisions=revisions,
        )

    def create(self, subject: str, metadata: dict[str, Any], first: Draft) -> str:
        session_id = secrets.token_hex(6)
        row = (session_id, subject, now(), json.dumps(metadata))
        self._connection.execute("INSERT INTO sessions VALUES (?, ?, 'active', 'reverse_mode', ?, ?)", row)
        self._insert(session_id, first)
        return session_id

    def revise(self, session_id: str, draft: Draft, revision: Revision, metadata: dict[str, Any]) -> None:
        execute = self._connection.execute
        self._insert(session_id, draft)
        execute(
            "INSERT INTO revisions (session_id, revision) VALUES (?, ?)",
            (session_id, json.dumps(revision.model_dump())),
        )
        execute("UPDATE sessions SET metadata = ? WHERE id = ?", (json.dumps(metadata), session_id))

    def _insert(self, session_id: str, draft: Draft) -> None:
        row = (session_id, draft.version, json.dumps(draft.model_dump()))
        self._connection.execute("INSERT INTO drafts VALUES (?, ?, ?)", row)


@contextmanager
def open_store(root: Path, writing: bool = False) -> Iterator[Store]:
    """A transaction that is committed on success. Reading creates nothing on disk.

    Raises:
        LiftlsError: If the store is damaged, newer than this liftls, or cannot be written.
    """
    file = root / STATE_FOLDER / "sessions.db"
    try:
        if writing and not file.exists():
            file.parent.mkdir(exist_ok=True)
            with suppress(FileExistsError), open(file.parent / ".gitignore", "x") as ignore:
                ignore.write("*\n")
        name = file if writing or file.exists() else ":memory:"
        with closing(sqlite3.connect(name, timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            _check_schema(connection, file)
            yield Store(connection)
            connection.execute("COMMIT" if writing else "ROLLBACK")
    except OSError as error:
        raise LiftlsError(f"The session store {file} cannot be written: {error.strerror}.") from None
    except (sqlite3.Error, ValueError) as error:
        reason = error if isinstance(error, sqlite3.Error) else "a record in it is damaged"
        raise LiftlsError(
            f"The session store {file} cannot be used ({reason}), and was left as it is."
        ) from None


def _check_schema(connection: sqlite3.Connection, file: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise LiftlsError(
            f"The session store {file} has schema {version}, from a newer liftls; upgrade to open it."
        )
    if version < 1:
        if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise LiftlsError(f"{file} is a database of some other program; move it away.")
        for statement in _SCHEMA:
            connection.execute(statement)
