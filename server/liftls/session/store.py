"""The SQLite file that holds a project's sessions."""

from __future__ import annotations

import json
import os
import secrets
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from liftls.data.session import Decision, Draft, Revision, Session, Status
from liftls.errors import LiftlsError
from liftls.source.boundary import Boundary
from liftls.source.reading import check_regular
from liftls.source.roots import STATE_FOLDER, create_state_folder

SCHEMA_VERSION = 1
WAIT_SECONDS = 60.0
# A save does not wait long for another process.
BRIEF_WAIT = 0.25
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
_LIVE = """SELECT id, status, (SELECT max(version) FROM drafts WHERE session_id = id), metadata
           FROM sessions WHERE status != 'abandoned' AND {} ORDER BY rowid"""
_DECIDED = """SELECT id, subject, CASE status WHEN 'abandoned' THEN '[]' ELSE (
                  SELECT json_extract(draft, '$.state.decisions') FROM drafts
                  WHERE session_id = id ORDER BY version DESC LIMIT 1
              ) END FROM sessions
              WHERE id IN (SELECT session_id FROM revisions NOT INDEXED WHERE number > ?)"""
# SQLite's header ends its first 28 bytes with a count of the commits.
_HEADER_BYTES = 28

_open_roots: Counter[Path] = Counter()


class StoreError(LiftlsError):
    """The store is damaged, newer than this liftls, or cannot be written."""


class Busy(StoreError):
    """Another process held the store for longer than we could wait."""


class SessionRow(NamedTuple):
    """A session that is active or finalized, without its drafts."""

    session_id: str
    status: Status
    version: int
    metadata: dict[str, Any]

    @property
    def label(self) -> str:
        return str(self.metadata.get("subject")).rpartition("::")[2]


class HistoryMark(NamedTuple):
    """A position in a store's history. It also identifies the store."""

    number: int
    session_id: str
    revision: str


def in_force(entries: Sequence[SessionRow]) -> SessionRow | None:
    """Of a function's sessions, the active one, or else the one that was finalized last."""
    return max(reversed(entries), key=lambda entry: entry.status == "active", default=None)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def store_file(root: Path) -> Path:
    return root / STATE_FOLDER / "sessions.db"


def stamp(root: Path) -> object:
    """A value that changes with every commit, read without a query. None if there is no store.

    Raises:
        Busy: Within a transaction, since closing the file here would drop that one's locks.
    """
    if _open_roots[root]:
        raise Busy("A transaction is open.")
    path = os.path.join(root, STATE_FOLDER, "sessions.db")
    try:
        check_regular(path)
        with open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            return file.read(_HEADER_BYTES), status.st_ino, status.st_mtime_ns
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return error.errno
    except LiftlsError as error:
        return str(error)


def _text(value: object) -> str | None:
    """A string with surrogates escaped: a path may have them, and SQLite would refuse it."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else None


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError):
        raise sqlite3.DatabaseError("a record in it is damaged") from None


class SessionStore:
    """One transaction on the store."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def ids(self, prefix: str = "") -> list[str]:
        query = "SELECT id FROM sessions WHERE substr(id, 1, length(?1)) = ?1 ORDER BY rowid"
        return [row[0] for row in self._execute(query, (_text(prefix),))]

    def of_subject(self, subject: str) -> list[SessionRow]:
        return self._entries("subject = ?", subject)

    def in_file(self, path: str) -> list[SessionRow]:
        return self._entries("subject >= ? AND subject < ?", f"{path}::", f"{path}:;")

    def in_folder(self, path: str) -> list[SessionRow]:
        return self._entries("subject >= ? AND subject < ?", f"{path}/", f"{path}0")

    def of_projects(self) -> list[SessionRow]:
        return self.in_folder(".")

    def like(self, function: str, fingerprint: str) -> list[SessionRow]:
        """The sessions of functions with that name or that body."""
        fields = (json.dumps({"function": function}), json.dumps({"fingerprint": fingerprint}))
        condition = "subject IS NOT NULL AND (instr(metadata, ?) OR instr(metadata, ?))"
        return self._entries(condition, *(field[1:-1] for field in fields))

    def _entries(self, condition: str, *values: str) -> list[SessionRow]:
        rows = self._execute(_LIVE.format(condition), [_text(value) for value in values]).fetchall()
        with _decoding():
            return [SessionRow(row[0], row[1], int(row[2]), dict(json.loads(row[3]))) for row in rows]

    def mark(self, number: int | None = None) -> HistoryMark | None:
        """The mark of a revision, by default the latest."""
        query = """SELECT number, session_id, revision FROM revisions
                   WHERE number = coalesce(?, (SELECT max(number) FROM revisions))"""
        row = self._execute(query, (number,)).fetchone()
        return HistoryMark(*row) if row else None

    def decided_after(self, number: int) -> Iterator[tuple[str, str, list[Decision]]]:
        """The id, the subject and the standing decisions of each session with a later revision."""
        for session_id, subject, text in self._execute(_DECIDED, (number,)).fetchall():
            with _decoding():
                decisions = [Decision.model_validate(row) for row in json.loads(text or "[]")]
            yield session_id, str(subject or session_id), decisions

    def drafts(self, session_id: str) -> list[Draft]:
        rows = self._execute("SELECT draft FROM drafts WHERE session_id = ? ORDER BY version", (session_id,))
        with _decoding():
            return [Draft.model_validate(json.loads(row[0])) for row in rows]

    def draft(self, session_id: str, version: int) -> Draft | None:
        query = "SELECT draft FROM drafts WHERE session_id = ? AND version = ?"
        row = self._execute(query, (session_id, version)).fetchone() if 0 < version < 2**31 else None
        with _decoding():
            return Draft.model_validate(json.loads(row[0])) if row else None

    def load(self, session_id: str) -> Session:
        execute, values = self._execute, (session_id,)
        head = execute(
            "SELECT status, source, created_at, metadata FROM sessions WHERE id = ?", values
        ).fetchone()
        latest = execute(
            "SELECT draft FROM drafts WHERE session_id = ? ORDER BY version DESC LIMIT 1", values
        ).fetchone()
        rows = execute(
            "SELECT revision FROM revisions WHERE session_id = ? ORDER BY number", values
        ).fetchall()
        with _decoding():
            status, source, created_at, metadata = head
            draft = Draft.model_validate(json.loads(latest[0]))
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

    def create(self, source: str, metadata: dict[str, Any], first: Draft) -> str:
        return self._add(secrets.token_hex(6), "active", source, now(), metadata, [first])

    def restore(self, session: Session, drafts: Sequence[Draft]) -> str:
        """Add an exported session, under its own id unless that is taken."""
        wanted = session.session_id
        is_free = wanted.isascii() and wanted.isalnum() and not self.ids(wanted)
        session_id = wanted if is_free else secrets.token_hex(6)
        self._add(session_id, session.status, session.source, session.created_at, session.metadata, drafts)
        for revision in session.revisions:
            self._add_revision(session_id, revision)
        return session_id

    def revise(self, session_id: str, draft: Draft, revision: Revision, status: Status) -> None:
        self._add_draft(session_id, draft)
        self._add_revision(session_id, revision)
        self._execute("UPDATE sessions SET status = ? WHERE id = ?", (status, session_id))

    def describe(self, session_id: str, metadata: dict[str, Any]) -> None:
        row = (_text(metadata.get("subject")), json.dumps(metadata), session_id)
        self._execute("UPDATE sessions SET subject = ?, metadata = ? WHERE id = ?", row)

    def _add(
        self,
        session_id: str,
        status: str,
        source: str,
        created_at: str,
        metadata: dict[str, Any],
        drafts: Sequence[Draft],
    ) -> str:
        row = (
            session_id,
            _text(metadata.get("subject")),
            status,
            source,
            _text(created_at),
            json.dumps(metadata),
        )
        self._execute("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?)", row)
        for draft in drafts:
            self._add_draft(session_id, draft)
        return session_id

    def _add_draft(self, session_id: str, draft: Draft) -> None:
        row = (session_id, draft.version, json.dumps(draft.model_dump()))
        self._execute("INSERT INTO drafts VALUES (?, ?, ?)", row)

    def _add_revision(self, session_id: str, revision: Revision) -> None:
        row = (session_id, json.dumps(revision.model_dump()))
        self._execute("INSERT INTO revisions (session_id, revision) VALUES (?, ?)", row)


@contextmanager
def open_store(root: Path, writing: bool = False, wait: float = WAIT_SECONDS) -> Iterator[SessionStore]:
    """A transaction that is on disk when the block ends, or else is not made at all. Reading creates nothing.

    Raises:
        StoreError: If the store cannot be used, or stays locked for `wait` seconds.
    """
    file = store_file(root)
    try:
        Boundary(root).check_database(file, writing)
        if writing and not os.path.exists(file):
            create_state_folder(root)
    except LiftlsError as error:
        raise StoreError(f"The session store {file} is not used, since {error}.") from None
    except OSError as error:
        raise StoreError(f"The session store {file} cannot be written: {error.strerror}.") from None
    name = file if writing or os.path.exists(file) else ":memory:"
    _open_roots[root] += 1
    try:
        with closing(sqlite3.connect(name, timeout=wait, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            if _is_blank(connection, file):
                blank = connection if writing else sqlite3.connect(":memory:")
                for statement in _SCHEMA:
                    blank.execute(statement)
                if not writing:
                    with closing(blank):
                        yield SessionStore(blank)
                    return
            yield SessionStore(connection)
            connection.execute("COMMIT" if writing else "ROLLBACK")
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise Busy(f"Another process holds the session store {file}; try again.") from None
        raise StoreError(
            f"The session store {file} cannot be used ({error}), and was left as it is."
        ) from None
    finally:
        _open_roots[root] -= 1


def _is_blank(connection: sqlite3.Connection, file: Path) -> bool:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise StoreError(
            f"The session store {file} has schema {version}, from a newer liftls; upgrade to open it."
        )
    if version < 1 and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise StoreError(f"{file} is a database of some other program; move it away.")
    if version < 1 and os.path.exists(file) and os.path.getsize(file) == 1:  # SQLite takes it for empty.
        raise sqlite3.DatabaseError("file is not a database")
    return bool(version < 1)
