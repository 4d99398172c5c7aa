"""The expressions that give stored data.

Each gives a taint that only names its store. Who writes there is asked once such a taint reaches a sink.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from liftls.analyses.taint.domain.taints import ROWS, Origin, Step, Store, Taint
from liftls.analyses.taint.domain.values import Value
from liftls.analyses.taint.sources.declarations import assigned, declared_in, form_facts, word_of
from liftls.db.queries import Database, Query, Transient
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, members, text_of
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_HINT = re.compile(
    r"\.objects\b|\.query\b|session\b|fetch(?:one|all|many)|execute\(|decode\(|loads\(|_or_404"
)
_SELECT = re.compile(r"\s*select\s+(?:distinct\s+)?(.*?)\s+from\s+[\"`]?(\w+)", re.IGNORECASE | re.DOTALL)
_MOST_ALIASES = 3


class Read(NamedTuple):
    store: Store
    # `ROWS` for a list of rows, or the field that is read.
    path: tuple[object, ...] = ()


def stored_value(node: nodes.Node, read: Read) -> Value:
    steps = (Step(node, "{} reads it back"),)
    return Value((Taint(Origin.STORED, read.store.label, read.path, steps=steps, store=read.store),))


@Transient
def stored_reads(db: Database, key: Key) -> Mapping[nodes.Node, Read]:
    ctx, found = FunctionContext(db, key), dict[nodes.Node, Read]()
    scope, owner = ctx.scope, ctx.definition.owner
    if ctx.receiver and owner and is_model(db, Ref(owner, key.path)):
        for use in scope.uses.get(ctx.receiver.name, ()):
            if isinstance(field := scope.parents.get(use), nodes.Attribute) and field.name in text_fields(
                db, Ref(owner, key.path)
            ):
                found[field] = Read(Store("model", owner, key.path), (f".{field.name}",))
    for node in scope.nodes if _HINT.search(scope.source) else ():
        if type(node) is nodes.Call and (read := _by_call(ctx, node)):
            found[node] = read
        elif isinstance(node, nodes.Name | nodes.Attribute) and is_session(ctx, node):
            found[node] = Read(Store("session"))
    return found


def is_session(ctx: FunctionContext, node: nodes.Expr) -> bool:
    if word_of(node) != "session":
        return False
    return (nodes.dotted(node) or "").endswith("request.session") or ctx.library_name(node) in words(
        "sessions"
    )


def _by_call(ctx: FunctionContext, call: nodes.Call) -> Read | None:
    if call.name in ("decode", "loads"):
        return Read(Store("token")) if library_name(ctx, call) in words("token-readers") else None
    if call.name in ("fetchone", "fetchall", "fetchmany", "execute") and (table := _selected(ctx, call)):
        return Read(table, () if call.name == "fetchone" else ROWS)
    cls = queried_model(ctx, call)
    return Read(Store("model", cls.name, cls.path), ROWS) if cls else None


def library_name(ctx: FunctionContext, call: nodes.Call) -> str:
    ref = ctx.resolve_wide(call.func)
    return ref.name if ref and not ref.path else ""


def _selected(ctx: FunctionContext, call: nodes.Call) -> Store | None:
    """The table of the last query that was run up to a call."""
    runs = [run for run in ctx.scope.calls if run.name == "execute" and run.end <= call.end]
    if not (runs and (query := _SELECT.match(sql_of(ctx, max(runs, key=lambda run: run.end))))):
        return None
    columns = (re.findall(r"\w+|\*", column)[-1:] for column in query[1].split(","))
    return Store("table", query[2].lower(), columns=tuple("".join(column).lower() for column in columns))


def sql_of(ctx: FunctionContext, call: nodes.Call) -> str:
    """The literal text of a call's first argument."""
    given = call.argument(0)
    given = given.argument(0) if isinstance(given, nodes.Call) and given.name == "text" else given
    if isinstance(given, nodes.Name):
        given = (assigned(ctx, given) or (ctx, None))[1]
    return given.literal_text if isinstance(given, nodes.Str) else ""


def queried_model(ctx: FunctionContext, node: nodes.Expr | None, aliases: int = _MOST_ALIASES) -> Ref | None:
    """The model whose rows, or one of them, an expression gives."""
    while isinstance(node, nodes.Call) and node.name in words("query-methods"):
        first = node.argument(0)
        if (
            node.name in words("model-takers")
            and first
            and (cls := _model(ctx, first) or queried_model(ctx, first, aliases - 1 if aliases else 0))
        ):
            return cls
        node = node.func.value if isinstance(node.func, nodes.Attribute) else None
        node = node.value if isinstance(node, nodes.Await) else node
    if isinstance(node, nodes.Attribute) and node.name in ("objects", "query"):
        return _model(ctx, node.value)
    bindings = ctx.scope.bindings.get(node.id) if isinstance(node, nodes.Name) and aliases else None
    return queried_model(ctx, bindings[0].value, aliases - 1) if bindings else None


def _model(ctx: FunctionContext, node: nodes.Expr) -> Ref | None:
    cls = ctx.resolve_wide(node) if word_of(node)[:1].isupper() and not isinstance(node, nodes.Call) else None
    return cls if cls and is_model(ctx.db, cls) else None


def made_model(ctx: FunctionContext, call: nodes.Call) -> Ref | None:
    """The model of which a call makes or updates rows from its keywords."""
    if call.name in words("row-writers") and isinstance(call.func, nodes.Attribute):
        return queried_model(ctx, call.func.value) or _model(ctx, call.func.value)
    return _model(ctx, call.func)


@Query
def is_model(db: Database, cls: Ref) -> bool:
    """Whether a class of the project is mapped to a table."""
    if not symbols.is_class(db, cls):
        return False
    bases = symbols.mro_wide(db, cls)[1:]
    if any(
        not base.path
        and re.search(
            r"(?:models|db|peewee|SQLAlchemy\(\)|tortoise)\.Model$|DeclarativeBase$|declarative_base\(\)$|\.Abstract(?:Base)?User$",
            base.name,
        )
        for base in bases
    ):
        return True
    return bool(members(db, Symbol(cls.path or "", cls.name, "__tablename__"))) or (
        any(base.name == "sqlmodel.SQLModel" for base in bases)
        and "table=True" in text_of(db, Key(cls.path or "", cls.name))
    )


@Query
def text_fields(db: Database, cls: Ref) -> Mapping[str, frozenset[str]]:
    """The fields of a model that can hold text, each with what a form lets through for it."""
    found = {}
    for name, ctx, statement in declared_in(db, cls):
        parts = (
            node for root in (statement.annotation, statement.value) if root for node in nodes.walk(root)
        )
        if any(word_of(node) in words("text-columns") for node in parts):
            found[name] = form_facts(ctx, statement.value)
    return found
