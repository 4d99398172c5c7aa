"""The code that puts a value into a table, a model, a session or a signed token."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from liftls.analyses.taint.domain.taints import Store
from liftls.analyses.taint.sources.declarations import declared_in, field_facts
from liftls.analyses.taint.sources.frameworks import files_with_any
from liftls.analyses.taint.stores.reads import (
    is_model,
    is_session,
    library_name,
    made_model,
    queried_model,
    sql_of,
)
from liftls.db.queries import Database, Transient
from liftls.models.library import words
from liftls.semantic import modules
from liftls.semantic.calls.mentions import (
    MOST_FILES_PER_NAME,
    definitions_spelling,
    loaded,
    others_spelling,
    others_with,
)
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, context, definitions, headings, keys, members, text_of
from liftls.semantic.symbols import CALL, Ref
from liftls.source.roots import nearness
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_INSERT = re.compile(
    r"\s*(?:insert|replace)\s+(?:or\s+\w+\s+)?into\s+[\"`]?(\w+)[\"`]?\s*\(([^)]*)\)\s*values\s*\((.*)",
    re.IGNORECASE | re.DOTALL,
)
_UPDATE = re.compile(r"\s*update\s+[\"`]?(\w+)[\"`]?\s+set\s+(.*?)(?:\swhere\s|$)", re.IGNORECASE | re.DOTALL)
_PLACEHOLDER = re.compile(r"\?|%s|\$\d+|%\((\w+)\)s|:(\w+)")


class Write(NamedTuple):
    """The part `path` of `value` goes into `field`. With no field, it is a dictionary of all of them."""

    store: Store
    field: str | None
    node: nodes.Node
    value: nodes.Expr
    path: tuple[object, ...] = ()


@Transient
def writes_in(db: Database, key: Key) -> tuple[Write, ...]:
    ctx, found = FunctionContext(db, key), list[Write]()
    for node in ctx.scope.nodes:
        if type(node) is nodes.Call:
            found += _by_call(ctx, node)
        elif type(node) is nodes.Assign and node.value:
            found += (
                write for target in node.targets for write in _by_assignment(ctx, node, target, node.value)
            )
    return tuple(found)


def _by_assignment(
    ctx: FunctionContext, node: nodes.Assign, target: nodes.Expr, value: nodes.Expr
) -> Iterator[Write]:
    match target:
        case nodes.Subscript(index=nodes.Str(value=str(name))) if is_session(ctx, target.value):
            yield Write(Store("session"), name, node, value)
        case nodes.Attribute(value=nodes.Name() as holder) if cls := instance_model(ctx, holder):
            yield Write(Store("model", cls.name, cls.path), target.name, node, value)


def instance_model(ctx: FunctionContext, holder: nodes.Expr) -> Ref | None:
    """The model of which a variable holds a row."""
    kind = ctx.resolve_wide(holder)
    if (
        kind
        and kind.name.endswith(CALL)
        and is_model(ctx.db, cls := Ref(kind.name.removesuffix(CALL), kind.path))
    ):
        return cls
    return queried_model(ctx, holder)


def _by_call(ctx: FunctionContext, call: nodes.Call) -> Iterator[Write]:
    first = call.argument(0, "payload", "claims")
    if call.name in ("encode", "dumps"):
        if first and library_name(ctx, call) in words("token-writers"):
            yield Write(Store("token"), None, call, first)
    elif call.name == "execute":
        yield from _by_sql(ctx, call)
    elif any(arg.keyword or arg.star == "**" for arg in call.args) and (cls := made_model(ctx, call)):
        for arg in call.args:
            if arg.keyword or arg.star == "**":
                field = None if arg.keyword == "defaults" else arg.keyword
                yield Write(Store("model", cls.name, cls.path), field, call, arg.value)


def _by_sql(ctx: FunctionContext, call: nodes.Call) -> Iterator[Write]:
    text, bound = sql_of(ctx, call), call.argument(1, "params", "parameters")
    if found := _INSERT.match(text):
        pairs = list(zip(found[2].split(","), found[3].split(","), strict=False))
    elif found := _UPDATE.match(text):
        pairs = [part.partition("=")[::2] for part in found[2].split(",")]
    if not (found and bound):
        return
    position = 0
    for column, value in pairs:
        if mark := _PLACEHOLDER.search(value):
            field = column.strip(' \t\r\n"`').lower()
            yield Write(
                Store("table", found[1].lower()), field, call, bound, (mark[1] or mark[2] or position,)
            )
            position += 1


def writers_of(db: Database, path: str, store: Store, field: str) -> Iterator[tuple[Key, Write]]:
    """The writes that may fill one field, in a file and the nearest others of its project but for tests."""
    if store.kind == "model":
        name = store.name.rpartition(".")[2]
        others, word = (
            others_spelling(db, path, name) | {store.path or path},
            re.compile(rf"\b{re.escape(field)}\b|\*\*"),
        )
    else:
        others = set(files_with_any(db, path, f"{store.kind}-identifiers"))
        word = re.compile(
            {"table": rf"(?i)\b(?:into|update)\W+{store.name}\b", "token": r"encode\(|dumps\("}.get(
                store.kind, re.escape(field)
            )
        )
    for file in nearest(db, path, others):
        for key in (key for key in keys(db, file) if word.search(text_of(db, key))):
            for write in writes_in(db, key) if definitions(db, key) else ():
                if write.store == store._replace(columns=()) and write.field in (field, None):
                    yield key, write


def nearest(db: Database, path: str, others: Iterable[str]) -> list[str]:
    ranked = sorted({*others} - {path}, key=lambda other: (-nearness(path, other), other))
    files = loaded(db, path, ranked[:MOST_FILES_PER_NAME])
    return [file for file in files if file == path or not context(db, file).is_test]


def forms_of(db: Database, store: Store, field: str) -> Iterator[tuple[FunctionContext, nodes.Assign]]:
    """Where a form or a serializer takes a field of a model as it comes, each as its `model = ...`."""
    cls, name = Ref(store.name, store.path), store.name.rpartition(".")[2]
    assert store.path
    for file in nearest(
        db,
        store.path,
        others_with(db, store.path, [name]) & files_with_any(db, store.path, "form-identifiers"),
    ):
        # Only staff use the admin's forms.
        for key in definitions_spelling(db, file, name) if modules.last_name(file) != "admin" else ():
            form, _, meta = (((heading := headings(db, key)) and heading.owner) or "").rpartition(".")
            if meta != "Meta" or any(
                members(db, Symbol(file, form, f"{verb}_{field}")) for verb in ("clean", "validate")
            ):
                continue
            options = {
                option: (ctx, statement)
                for option, ctx, statement in declared_in(db, Ref(f"{form}.Meta", file))
            }
            ctx, statement = options.get("model", (None, None))
            if not (ctx and statement and statement.value and ctx.resolve_wide(statement.value) == cls):
                continue
            listed = {option: evaluate(given.value) for option, (_, given) in options.items() if given.value}
            left_out = [
                names
                for option in ("exclude", "read_only_fields")
                if isinstance(names := listed.get(option), tuple)
            ]
            shown = listed.get("fields", "__all__" if isinstance(listed.get("exclude"), tuple) else ())
            is_shown = shown == "__all__" or (isinstance(shown, tuple) and field in shown)
            if (
                is_shown
                and not any(field in names for names in left_out)
                and field not in field_facts(db, Ref(form, file))
            ):
                yield ctx, statement
