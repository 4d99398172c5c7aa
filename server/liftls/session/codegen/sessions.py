"""Generate a session's code and tests, and write them to disk."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from liftls.data.session import Generated, GeneratedTests
from liftls.errors import LiftlsError
from liftls.rules.quality.inconsistency import contradiction
from liftls.session.codegen import generation
from liftls.session.lookup.sessions import SessionLookup, check_live
from liftls.session.lookup.sources import Sources, inside, shown_path
from liftls.source.boundary import Boundary
from liftls.workspace.files import SourceFile, create_source, patch, write_source
from liftls.workspace.generated import GeneratedFile


class Unfinished(LiftlsError):
    """A spec has an open hole or contradicts itself."""


class Generation(NamedTuple):
    """The result of `generate`, with the file as it was read, its new text, and the file of tests."""

    result: Generated
    source: SourceFile
    text: str
    tests: GeneratedFile | None


class SessionGenerator(SessionLookup):
    """The part of `Sessions` behind `generate`."""

    def _written(
        self, session: str, result: Generated, source: SourceFile, text: str, sources: Sources
    ) -> Generated:
        if result.path is None:
            raise LiftlsError(
                "There is nowhere to write: `metadata.source_path` names no Python file in this project."
            )
        root, _ = self._find(sources, session)
        # A subject on the command line names its file.
        named = [self._folder / session.rpartition("::")[0]] if "::" in session else []
        boundary = Boundary(root, *named)
        try:
            if result.metadata.get("subject"):
                write_source(source, text, boundary)
            else:
                create_source(source.path, text, boundary)
        except LiftlsError as error:
            raise LiftlsError(f"{result.path}: {error}.") from None
        with self._transaction(
            result.session_id if "::" not in session else session, syncs=False, sources=sources
        ) as transaction:
            transaction.attach(self._folder)
            transaction.sync("generate")
            return result.model_copy(update={**dict(transaction.session), "written": True})

    def _generated(
        self, session: str, tests: bool, attaches: bool = True, sources: Sources | None = None
    ) -> Generation:
        if found := self._project(session):
            result, made = found[0].tests(found[1])
            return Generation(result, SourceFile(made.path, b"", "", "utf-8"), "", made)
        with self._transaction(session, syncs=False, sources=sources) as transaction:
            check_live(transaction.session)
            if attaches:
                transaction.attach(self._folder)
            transaction.sync()
            drafting = transaction.drafting()
            subject, about = drafting.subject, drafting.spec.metadata
            if not subject.has_source and not drafting.state.awaits_body:
                drafting.state.awaits_body = True
                transaction.commit(drafting, "generate")
        if conflict := drafting.conflict():
            raise Unfinished(f"Nothing was generated, since {contradiction(conflict)}; drop one first.")
        # The sync stands even if generation is refused, so that its suggestions can be answered.
        output, source = generation.generate(drafting), subject.opened.source
        path: Path | None = source.path
        if not subject.has_source:
            path = inside(transaction.root, self._folder, about.source_path)
            source = source._replace(path=path or source.path)
        shown = shown_path(transaction.root, path) if path else None
        name = Path(os.path.relpath(path, self._folder)).as_posix() if path else f"{subject.key.name}.py"
        diff = patch(source, output.text, name).decode(source.encoding.removesuffix("-sig"), errors="replace")
        more = {"path": shown, "code": output.code, "diff": diff, "written": False, "omitted": output.omitted}
        result = Generated.model_validate(dict(transaction.session) | more)
        file = None
        if tests:
            from liftls.session.codegen.property_file import property_file

            file = property_file(transaction.root, drafting, output.text)
            result.tests = GeneratedTests(path=file.shown, code=file.text, omitted=file.omitted)
        return Generation(result, source, output.text, file)
