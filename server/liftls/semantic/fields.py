"""The fields of record classes: dataclasses, attrs classes, named tuples and pydantic models."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Literal, NamedTuple

from liftls.db.queries import Database, Query
from liftls.models.library import words
from liftls.semantic import libraries, symbols
from liftls.semantic.inputs import CLASS_BODY, Definition, all_named, definition, headings
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

RecordKind = Literal["dataclass", "attrs", "tuple", "model"]
# The keywords by which the description of a field gives it a default.
_DEFAULTS = ("default", "default_factory", "factory")


class Field(NamedTuple):
    """`statement` declares it, in the part `body` of the class `owner`. A library's field has neither."""

    name: str
    owner: Ref
    has_default: bool
    # The constructor's name for it, or None if that does not take it.
    parameter: str | None
    is_keyword_only: bool = False
    body: Key | None = None
    statement: nodes.Assign | None = None


@Query
def fields(db: Database, cls: Ref) -> tuple[Field, ...] | None:
    """Those that a class has or inherits, in the order of their declaration. None if it is no record."""
    if not (cls.path and symbols.is_class(db, cls)):
        return None
    found: dict[str, Field] = {}
    is_record = False
    for ancestor in reversed(symbols.full_mro(db, cls.path, cls)):
        own = own_fields(db, ancestor) if ancestor.path else _library_fields(db, cls.path, ancestor)
        is_record |= own is not None
        for field in own or ():
            # A redeclared field keeps its place, except with attrs.
            if field.name in found and record_kind(db, ancestor) == "attrs":
                del found[field.name]
            found[field.name] = field
    return tuple(found.values()) if is_record else None


@Query
def record_kind(db: Database, cls: Ref) -> RecordKind | None:
    """What makes a constructor for this very class, if anything does."""
    if not (cls.path and symbols.is_class(db, cls)):
        return None
    if decorator := _record_decorator(db, Key(cls.path, cls.name)):
        return "attrs" if decorator[0].startswith("attr") else "dataclass"
    if any(base.name in words("tuple-record-bases") for base in symbols.bases_of(db, cls)):
        return "tuple"
    ancestors = (*symbols.mro_wide(db, cls), *symbols.full_mro(db, cls.path, cls))
    return "model" if any(ancestor.name in words("model-record-bases") for ancestor in ancestors) else None


def _record_decorator(db: Database, key: Key) -> tuple[str, nodes.Expr] | None:
    if not ((heading := headings(db, key)) and heading.decorators):
        return None
    here = definition(db, key)
    for decorator in here.scope.node.decorators if here.scope.node else ():
        name = _library_name(db, here, decorator)
        if name in words("record-decorators") or name in words("assigned-record-decorators"):
            return name, decorator
    return None


def own_fields(db: Database, cls: Ref) -> tuple[Field, ...] | None:
    kind = record_kind(db, cls)
    return tuple(_declared(db, cls, kind)) if kind else None


def assignments(db: Database, cls: Ref) -> Iterator[tuple[str, Definition, nodes.Assign]]:
    """The statements of a class's body that assign or annotate a name."""
    assert cls.path
    for body in (
        definition(db, Key(cls.path, cls.name)),
        *all_named(db, cls.path, f"{cls.name}.{CLASS_BODY}"),
    ):
        for statement in body.scope.body:
            if type(statement) is nodes.Assign and type(target := statement.targets[0]) is nodes.Name:
                yield target.id, body, statement


def _declared(db: Database, cls: Ref, kind: RecordKind) -> Iterator[Field]:
    assert cls.path
    maker, decorator = _record_decorator(db, Key(cls.path, cls.name)) or ("", None)
    takes_annotated = maker not in words("assigned-record-decorators") or _flag(decorator, "auto_attribs")
    by_keyword = kind == "model" or bool(_flag(decorator, "kw_only"))
    for name, body, statement in assignments(db, cls):
        annotation, value = statement.annotation, statement.value
        written = body.scope.source[annotation.start : annotation.end] if annotation else ""
        qualifier = written.strip("\"'").partition("[")[0].rpartition(".")[2]
        called = _library_name(db, body, value) if type(value) is nodes.Call else ""
        is_positional = called in words("positional-field-makers")
        is_described = is_positional or called in words("field-makers")
        if qualifier == "KW_ONLY":
            by_keyword = True
        elif qualifier == "ClassVar" or (kind == "model" and (name[0] == "_" or name == "model_config")):
            continue
        elif (annotation and takes_annotated) or (is_described and kind == "attrs"):
            call = value if is_described and type(value) is nodes.Call else None
            default = call.argument(0 if is_positional else None, *_DEFAULTS) if call else value
            is_required = kind == "model" and type(default) is nodes.Constant and default.value is ...
            alias = call.argument(None, "alias") if call else None
            parameter = (
                alias.value if type(alias) is nodes.Str else name.lstrip("_" if kind == "attrs" else "")
            )
            keyword_only = _flag(call, "kw_only")
            yield Field(
                name,
                cls,
                has_default=default is not None and not is_required,
                parameter=None if _flag(call, "init") is False else parameter,
                is_keyword_only=by_keyword if keyword_only is None else keyword_only,
                body=body.key,
                statement=statement,
            )


def _flag(call: nodes.Expr | None, keyword: str) -> bool | None:
    given = call.argument(None, keyword) if type(call) is nodes.Call else None
    return bool(given.value) if type(given) is nodes.Constant else None


def _library_name(db: Database, here: Definition, node: nodes.Expr) -> str:
    """Of a decorator or a call's function."""
    chain = symbols.chain_of(db, here, node.func if type(node) is nodes.Call else node)
    ref = chain and symbols.follow_wide(db, chain)
    return ref.name if ref and not ref.path else ""


def _library_fields(db: Database, path: str, cls: Ref) -> tuple[Field, ...] | None:
    """Those of an installed dataclass, by its annotations."""
    environment = libraries.environment_of(db, path)
    found = None if cls.name.startswith("builtins.") else environment.find(cls.name)
    node = environment.statement(found) if found else None
    if not isinstance(node, ast.ClassDef) or "dataclass" not in libraries.decorator_names(node):
        return None
    return tuple(
        Field(statement.target.id, cls, statement.value is not None, statement.target.id)
        for statement in node.body
        if isinstance(statement, ast.AnnAssign)
        and isinstance(statement.target, ast.Name)
        and libraries.last_name(statement.annotation) not in ("ClassVar", "KW_ONLY")
    )
