"""What an annotation or a field lets through, once a framework has checked a value against it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from liftls.analyses.taint.domain import patterns
from liftls.analyses.taint.domain.facts import EVERYWHERE, HANDLED, SAFE_SCHEME
from liftls.db.queries import Database, Query
from liftls.models.library import words
from liftls.semantic import fields, symbols
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import CLASS_BODY, Symbol, all_named, headings, keys_in, members
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_ALIAS_DEPTH = 2
_HARMLESS = frozenset([EVERYWHERE])

Written = tuple[FunctionContext, nodes.Node]


def declared_class(ctx: FunctionContext, annotation: nodes.Expr | None) -> Ref | None:
    generic = annotation.value if isinstance(annotation, nodes.Subscript) else annotation
    return ctx.resolve(generic) if generic else None


def assigned(ctx: FunctionContext, node: nodes.Node) -> tuple[FunctionContext, nodes.Expr] | None:
    """The one value of a variable, or of a module's or a class's name, in whichever file."""
    db, slot = ctx.db, None
    if isinstance(node, nodes.Name) and ctx.scope.node and (bindings := ctx.scope.bindings.get(node.id)):
        return (ctx, bindings[0].value) if len(bindings) == 1 and bindings[0].value else None
    if isinstance(node, nodes.Name):
        slot = symbols.home_of(db, (Ref("", ctx.key.path), node.id))
    elif isinstance(node, nodes.Attribute) and (owner := ctx.resolve_wide(node.value)) and owner.path:
        slot = symbols.home_of(db, (owner, node.name))
    scopes = symbols.slot_bindings(db, slot) if slot else ()
    found = [(here, value) for here, bindings in scopes for _, value in bindings]
    return (FunctionContext(db, found[0][0].key), found[0][1]) if len(found) == 1 and found[0][1] else None


def written_in(
    ctx: FunctionContext, *roots: nodes.Expr | None, depth: int = _ALIAS_DEPTH
) -> Iterator[Written]:
    """The nodes of an annotation and a default, and those of the type aliases in them."""
    for node in (node for root in roots if root for node in nodes.walk(root)):
        yield ctx, node
        name = word_of(node)
        is_alias = depth and not isinstance(node, nodes.Call) and name[:1].isupper() and not name.isupper()
        if is_alias and (alias := assigned(ctx, node)):
            yield from written_in(*alias, depth=depth - 1)


def word_of(node: nodes.Node | None) -> str:
    """The last name in a name, an attribute or what a call runs."""
    return node.id if isinstance(node, nodes.Name) else str(getattr(node, "name", None) or "")


def checked_facts(
    ctx: FunctionContext, annotation: nodes.Expr | None, default: nodes.Expr | None
) -> frozenset[str]:
    """What is known of a value that pydantic or its like has accepted for a parameter or a field."""
    parts = list(written_in(ctx, annotation))
    types = {word_of(node) for _, node in parts}
    if types.isdisjoint(words("free-types")) and (
        not types.isdisjoint(words("converted-types")) or any(_is_enum(*part) for part in parts)
    ):
        return _HARMLESS
    for home, node in (*parts, *written_in(ctx, default, depth=0)):
        given = node.argument(None, "pattern", "regex") if isinstance(node, nodes.Call) else None
        if given and isinstance(pattern := evaluate(given, home.constant), str):
            return patterns.after_match(pattern, "search")
    return frozenset([SAFE_SCHEME] if any(name.endswith("HttpUrl") for name in types) else ())


def _is_enum(ctx: FunctionContext, node: nodes.Node) -> bool:
    cls = ctx.resolve_wide(node) if isinstance(node, nodes.Name | nodes.Attribute) else None
    ancestors = symbols.mro_wide(ctx.db, cls) if cls and symbols.is_class(ctx.db, cls) else ()
    return any(ancestor.name.startswith("enum.") for ancestor in ancestors)


def model_of(ctx: FunctionContext, annotation: nodes.Expr | None) -> Ref | None:
    """The project's class in an annotation such as `Search | None`."""
    named = (
        home.resolve_wide(node)
        for home, node in written_in(ctx, annotation)
        if isinstance(node, nodes.Name | nodes.Attribute)
    )
    return next((cls for cls in named if cls and symbols.is_class(ctx.db, cls)), None)


def declared_in(db: Database, cls: Ref) -> Iterator[tuple[str, FunctionContext, nodes.Assign]]:
    """The assignments in the bodies of a class and its ancestors, the nearest last."""
    for ancestor in reversed(symbols.mro_wide(db, cls)):
        for name, body, statement in (
            fields.assignments(db, ancestor) if symbols.is_class(db, ancestor) else ()
        ):
            yield name, FunctionContext(db, body.key), statement


@Query
def field_facts(db: Database, cls: Ref) -> Mapping[str, frozenset[str]]:
    """What is known of those fields of a form or a validating model that cannot hold just any text."""
    found, bases = {}, symbols.mro_wide(db, cls)
    validates = any(base.name.startswith(("pydantic.", "sqlmodel.", "ninja.", "msgspec.")) for base in bases)
    for name, ctx, statement in declared_in(db, cls):
        is_declared = validates and statement.annotation
        found[name] = (
            checked_facts(ctx, statement.annotation, statement.value)
            if is_declared
            else form_facts(ctx, statement.value)
        )
        if any(
            base.path and members(db, Symbol(base.path, base.name, f"{verb}_{name}"))
            for base in bases
            for verb in ("clean", "validate")
        ):
            found[name] |= {HANDLED}
    return {name: facts for name, facts in sorted(found.items()) if facts}


def form_facts(ctx: FunctionContext, field: nodes.Expr | None) -> frozenset[str]:
    """What a form lets through for a field of its own, or of its model."""
    if not isinstance(field, nodes.Call):
        return frozenset()
    if field.name in words("converted-fields") or field.argument(None, "choices"):
        return _HARMLESS
    for node in nodes.walk(field):
        if isinstance(node, nodes.Call) and node.name in ("RegexField", "RegexValidator", "Regexp"):
            given = node.argument(0, "regex")
            if given and isinstance(pattern := evaluate(given, ctx.constant), str):
                return patterns.after_match(pattern, "match" if node.name == "Regexp" else "search")
    return frozenset([SAFE_SCHEME] if field.name in ("URLField", "EmailField") else ())


@Query
def field_validators(db: Database, cls: Ref) -> tuple[tuple[str, Key], ...]:
    """The methods by which a pydantic model checks its fields, each with a field."""
    found = []
    for name, path in symbols.mro_wide(db, cls):
        for key in keys_in(db, (path, name)) if path else ():
            heading = headings(db, key)
            if heading and not {"validator", "field_validator"}.isdisjoint(heading.decorators):
                calls = (
                    call
                    for call in FunctionContext(db, key).function.decorators
                    if isinstance(call, nodes.Call)
                )
                given = (arg.value for call in calls for arg in call.args if not arg.keyword)
                found += [(text.literal_text, key) for text in given if isinstance(text, nodes.Str)]
    return tuple(found)


@Query
def declared_fields(db: Database, cls: symbols.Ref) -> tuple[str, ...]:
    """A dataclass's fields in order. Nothing for a class that may inherit some, or that is also a tuple."""
    if not cls.path or any(ancestor != cls for ancestor in symbols.mro_wide(db, cls)):
        return ()
    bodies = [body.scope for body in all_named(db, cls.path, f"{cls.name}.{CLASS_BODY}")]
    bindings = bodies[0].bindings.items() if len(bodies) == 1 else ()
    return tuple(field for field, ((node, _), *_) in bindings if getattr(node, "annotation", None))


def form_of(ctx: FunctionContext) -> symbols.Ref | None:
    """The form that a Django view hands to its methods."""
    owner = ctx.definition.owner
    cls = symbols.attribute_of(ctx.db, (symbols.Ref(owner, ctx.key.path), "form_class")) if owner else None
    return symbols.Ref(cls.name + symbols.CALL, cls.path) if cls and cls.path else None


def dependency_of(ctx: FunctionContext, param: nodes.Param) -> tuple[FunctionContext, nodes.Expr] | None:
    """What FastAPI calls to fill a parameter."""
    for home, node in written_in(ctx, param.annotation, param.default):
        if isinstance(node, nodes.Call) and node.name in words("dependency-calls"):
            if given := node.argument(0, "dependency"):
                return home, given
            annotation = param.annotation
            return ctx, nodes.items_of(annotation.index)[0] if isinstance(
                annotation, nodes.Subscript
            ) else annotation or node
    return None
