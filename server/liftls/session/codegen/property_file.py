"""The file of Hypothesis tests for a draft, or for the methods of a class."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from liftls.analyses.specs.extraction import stated_clauses
from liftls.data.clauses import Clauses, clauses_of
from liftls.db.queries import Database
from liftls.errors import LiftlsError, Unfit, sentence
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import headings, keys_in
from liftls.semantic.modules import locate
from liftls.semantic.symbols import Ref
from liftls.session.codegen.checks import Checks
from liftls.session.codegen.names import Names
from liftls.session.codegen.objects import Objects
from liftls.session.codegen.properties import Properties
from liftls.session.drafts.drafting import Drafting
from liftls.session.lookup.sources import shown_path
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.syntax.lowering.contracts import parse_expression
from liftls.trace.states import keeps_invariants
from liftls.workspace.generated import GeneratedFile, with_checksum


def property_file(root: Path, drafting: Drafting, code: str) -> GeneratedFile:
    """The tests of a draft, of a function or a class, whose file has the text `code`."""
    subject = drafting.subject
    if not subject.has_source:
        raise LiftlsError("The tests need a function to import; generate its code first.")
    with subject.context_of(subject.version(code)) as ctx:
        clauses = clauses_of(drafting.spec)
        if ctx.scope.kind is ScopeKind.CLASS:
            drafted = [text for topic, text in clauses.items() if topic.kind == "invariant"]
            return class_property_file(root, ctx.db, ctx.key, invariants=drafted)
        return _file(root, ctx.db, ctx.key, {ctx.key: clauses}, {})


def class_property_file(
    root: Path, db: Database, cls: Key, methods: Sequence[Key] | None = None, invariants: Sequence[str] = ()
) -> GeneratedFile:
    """The tests of what some methods of a class state in `db`, by default its constructor and public ones.

    `invariants` are checked besides those that the class states. A method that no test could call is named in
    `omitted`.

    Raises:
        LiftlsError: If no method could be called.
    """
    if methods is None:
        methods = [
            key
            for key in keys_in(db, (cls.path, cls.name))
            if (heading := headings(db, key))
            and heading.kind is ScopeKind.FUNCTION
            and "overload" not in heading.decorators
            and keeps_invariants(key.name.rpartition(".")[2])
        ]
    specs = {key: stated_clauses(db, key) for key in methods}
    return _file(root, db, cls, specs, {Ref(cls.name, cls.path): invariants})


def _file(
    root: Path, db: Database, subject: Key, specs: Mapping[Key, Clauses], drafted: Mapping[Ref, Sequence[str]]
) -> GeneratedFile:
    contexts = [FunctionContext(db, key) for key in specs]
    reserved = {param.name for ctx in contexts for param in ctx.scope.params}
    reserved |= {name for clauses in specs.values() for text in clauses.values() for name in _bound(text)}
    names = Names(db, root, reserved)
    checks = Checks(db, names, drafted)
    objects, tests, faults = Objects(db, names, checks, subject.path), [], {}
    for ctx in contexts:
        try:
            tests += Properties(ctx, specs[ctx.key], names, checks, objects).tests()
        except Unfit as fault:
            faults[ctx.key.name] = fault
    if not tests:
        raise LiftlsError(
            sentence(f"no tests were generated: {next(iter(faults.values()), 'it has no methods')}")
        )
    omitted = [*checks.omitted, *(f"`{name}` is not tested: {fault}" for name, fault in faults.items())]
    path = _path(root, subject)
    title = f'"""What the spec of `{subject.name}` says, tried on random arguments."""'
    body = names.completed("\n\n\n".join(tests), path.parent)
    text = with_checksum(f"{title}\n\n{body}\n")
    return GeneratedFile(path, shown_path(root, path), text, list(dict.fromkeys(omitted)))


def _path(root: Path, subject: Key) -> Path:
    steps = locate(subject.path, str(root)).name.split(".")
    name = re.sub(r"\W+", "_", f"{'_'.join(steps[1:] or steps)}_{subject.label}").strip("_").lower()
    folders = (root / name for name in ("tests", "test") if (root / name).is_dir())
    return next(folders, Path(subject.path).parent) / f"test_{name}_spec.py"


def _bound(text: str) -> set[str]:
    """The names that comprehensions and lambdas in a clause may bind."""
    node = parse_expression(text) if " for " in text or "lambda" in text else None
    return nodes.names_in(node) - {name.id for name in nodes.free_names(node)} if node else set()
