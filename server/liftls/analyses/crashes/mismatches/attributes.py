"""Attributes that no class of a value has, and that no module defines."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator
from typing import NamedTuple

from liftls.analyses.crashes.arguments import has_alternatives
from liftls.analyses.crashes.mismatches.builtin_types import SAMPLES, hinted, is_surely, may_not_run
from liftls.analyses.crashes.mismatches.standard_names import is_mentioned, module_lacks
from liftls.analyses.crashes.origins.fields import class_of
from liftls.analyses.crashes.origins.local import is_read
from liftls.analyses.crashes.ranking.callers import is_stored
from liftls.analyses.crashes.scenarios.interference import is_type_ignored
from liftls.analyses.exceptions import is_caught
from liftls.analyses.exceptions.values import classes_of
from liftls.db.queries import Database, Query
from liftls.flow.conditions import path_conditions
from liftls.flow.use_def import reaching
from liftls.semantic import classes, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import (
    Symbol,
    all_files_with,
    defined_names,
    definition,
    exists,
    imports,
    keys_below,
    members,
    text_of,
    unread_words,
)
from liftls.semantic.libraries import MARKERS, environment_of
from liftls.semantic.stdlib import is_standard
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types import terms
from liftls.types.evaluation import type_of
from liftls.types.members import catalog_of

_DYNAMIC = re.compile(
    r"setattr|__getattr|__dict__|\b(?:vars|globals|locals|exec)\(|__class__ *=[^=]|sys\.modules|metaclass"
)
_EXPECTS_MORE = re.compile(r"Mix[iI]n|Base|Abstract|Meta")
_PLAIN_BASES = (
    *MARKERS,
    "abc.ABC",
    "builtins.Exception",
    "builtins.ValueError",
    "builtins.dict",
    "builtins.list",
)
_ON_SOME_PLATFORMS = ("winerror", "characters_written", "reason", "code", "__notes__")


class Undefined(NamedTuple):
    node: nodes.Attribute
    # What lacks it, for a message, and the names that it does have.
    holder: str
    names: tuple[str, ...]


def undefined_attributes(ctx: FunctionContext) -> Iterator[Undefined]:
    yield from _on_exceptions(ctx)
    checked: set[tuple[str | None, str]] = set()
    for node in ctx.scope.nodes:
        if type(node) is not nodes.Attribute or node.name.startswith("__"):
            continue
        holder = nodes.dotted(node.value)
        if holder and (holder, node.name) in checked:
            continue
        checked.add((holder, node.name))
        found = _on_builtin(ctx, node) or (_on_named(ctx, node) if holder else None)
        if (
            found
            and is_read(ctx.scope, node)
            and not has_alternatives(ctx, node)
            and not _is_allowed_for(ctx, node)
        ):
            yield found


def _on_exceptions(ctx: FunctionContext) -> Iterator[Undefined]:
    """A handler gets any instance of its classes, so what only some subclasses have does not count."""
    scope = ctx.scope
    for handler in scope.nodes:
        if type(handler) is not nodes.ExceptHandler or not (handler.name and handler.type):
            continue
        uses = [use for use in scope.uses.get(handler.name, ()) if reaching(ctx, use) == [(handler, None)]]
        parents = (scope.parents[use] for use in uses)
        read = {node.name: node for node in parents if type(node) is nodes.Attribute and is_read(scope, node)}
        for name, node in read.items():
            caught = [] if hasattr(Exception, name) else classes_of(ctx, handler.type)
            if caught and all(cls and _exception_lacks(ctx, cls, name) for cls in caught):
                is_named = f'"{name}"' in scope.source or f"'{name}'" in scope.source
                is_tested = any(
                    handler.name in nodes.names_in(test) for test, _ in path_conditions(ctx, node)
                )
                is_allowed = (
                    is_named
                    or is_tested
                    or is_type_ignored(ctx, node)
                    or is_caught(ctx, node, Ref("builtins.AttributeError"))
                )
                if not (is_allowed or may_not_run(ctx, node, {handler.name})):
                    yield Undefined(node, ctx.quote(handler.type), ())


def _exception_lacks(ctx: FunctionContext, cls: Ref, name: str) -> bool:
    if cls.path:
        return _is_absent(ctx.db, cls, name) and not is_stored(ctx.db, ctx.key.path, name)
    builtin = (
        getattr(builtins, cls.name.removeprefix("builtins."), None)
        if cls.name.startswith("builtins.")
        else None
    )
    return builtin is not None and not hasattr(builtin, name) and name not in _ON_SOME_PLATFORMS


def _is_allowed_for(ctx: FunctionContext, node: nodes.Attribute) -> bool:
    is_named = re.search(rf"""["']{re.escape(node.name)}["']""", ctx.scope.source)
    annotation = getattr(ctx.scope.statement_of(node), "annotation", None)
    return bool(
        is_named
        or is_type_ignored(ctx, node)
        or (annotation and nodes.contains(annotation, node))
        or may_not_run(ctx, node, nodes.names_in(node.value) & ctx.scope.bindings.keys())
        or is_caught(ctx, node, Ref("builtins.AttributeError"))
        or is_stored(ctx.db, ctx.key.path, node.name)
    )


def _on_builtin(ctx: FunctionContext, node: nodes.Attribute) -> Undefined | None:
    cls = hinted(ctx, node.value)
    if (
        cls is None
        or hasattr(SAMPLES[cls], node.name)
        or (cls in ("int", "float") and node.name == "is_integer")
    ):
        return None
    return Undefined(node, f"`{cls}`", tuple(dir(SAMPLES[cls]))) if is_surely(ctx, node.value, cls) else None


def _on_named(ctx: FunctionContext, node: nodes.Attribute) -> Undefined | None:
    db, name = ctx.db, node.name
    ref = ctx.resolve_wide(node.value)
    if ref is None:
        return _on_union(ctx, node)
    if ref.path is None and symbols.CALL in ref.name:
        return (
            _on_standard_object(ctx, node)
            if is_standard(ref.name) and not ref.name.startswith("builtins.")
            else None
        )
    if ref.path is None:
        is_missing = module_lacks(ctx, ref.name, name)
        return (
            Undefined(
                node, f"The module `{ref.name}`", tuple(environment_of(db, ctx.key.path).names(ref.name))
            )
            if is_missing
            else None
        )
    if not ref.name:
        is_missing = not symbols.lookup_attribute(db, (ref.path, name)) and _own_module_lacks(
            db, (ref.path, name)
        )
        return (
            Undefined(node, f"The module `{ctx.text(node.value)}`", tuple(defined_names(db, ref.path, "")))
            if is_missing
            else None
        )
    cls = class_of(ctx, node.value) if type(node.value) is nodes.Name else None
    if cls is None or not _class_lacks(db, (cls, name)):
        return None
    is_receiver = ctx.receiver and nodes.dotted(node.value) == ctx.receiver.name
    if is_receiver and nodes.dotted(node.value) != "self":
        return None
    if not is_receiver and not all(
        member.is_own or member.name == "None" for member in type_of(db, ctx.key, node.value)
    ):
        return None
    return Undefined(node, f"`{cls.name}`", _names_of(db, cls))


def _on_standard_object(ctx: FunctionContext, node: nodes.Attribute) -> Undefined | None:
    """What the standard library has made here. A parameter may be of a subclass."""
    bindings = ctx.scope.bindings.get(nodes.dotted(node.value) or "", ())
    if node.name[0] == "_" or len(bindings) != 1 or type(bindings[0].value) is not nodes.Call:
        return None
    types = terms.without(type_of(ctx.db, ctx.key, node.value), terms.NONE)
    catalog = catalog_of(ctx.db, ctx.key.path)
    if (
        len(types) != 1
        or types[0].is_own
        or not is_standard(types[0].home)
        or catalog.has(types, node.name) is not False
    ):
        return None
    homes = {cls.home for cls in (types[0], *catalog.ancestry(types[0]))}
    if types[0].home in ("typing", "builtins", "types") or all_files_with(
        ctx.db, (ctx.key.path, f"def {node.name}")
    ):
        return None
    if is_mentioned(ctx, homes, node.name):
        return None
    return Undefined(node, f"`{types[0].home}.{types[0].name}`", ())


def _on_union(ctx: FunctionContext, node: nodes.Attribute) -> Undefined | None:
    annotation = next(
        (param.annotation for param in ctx.params if param.name == nodes.dotted(node.value)), None
    )
    if type(annotation) is not nodes.BinOp or all(name.islower() for name in nodes.names_in(annotation)):
        return None
    types = [member for member in type_of(ctx.db, ctx.key, node.value) if member.name != "None"]
    refs = [Ref(member.name, member.home) for member in types if member.is_own and member.kind == "class"]
    if not refs or len(refs) < len(types) or not all(_class_lacks(ctx.db, (ref, node.name)) for ref in refs):
        return None
    return Undefined(node, f"`{' | '.join(ref.name for ref in refs)}`", _names_of(ctx.db, refs[0]))


@Query
def _class_lacks(db: Database, attribute: tuple[Ref, str]) -> bool:
    """Whether neither a class nor a subclass has an attribute, and no code of theirs could add it."""
    cls, name = attribute
    if not _is_absent(db, cls, name):
        return False
    subclasses = classes.subclasses(db, cls)
    is_complete = classes.method_of(db, cls, "__init__") or classes.fields(db, cls) is not None
    if not subclasses and (_EXPECTS_MORE.search(cls.name) or not is_complete):
        return False
    return all(_is_absent(db, subclass, name) for subclass in subclasses) and not _is_mixin(db, cls)


@Query
def _is_mixin(db: Database, cls: Ref) -> bool:
    """Whether a class is made to be mixed in: it lacks several attributes, or a base for `super`."""
    assert cls.path
    text = "".join(text_of(db, key) for key in keys_below(db, cls.path, cls.name))
    lacking = [
        name
        for name in set(re.findall(r"\bself\.([a-zA-Z]\w*|_[a-zA-Z]\w*)", text))
        if _is_absent(db, cls, name)
    ]
    return len(lacking) > 1 or ("super(" in text and not symbols.bases_of(db, cls))


def _is_absent(db: Database, cls: Ref, name: str) -> bool:
    ancestors = symbols.mro_wide(db, cls)
    own = [(ancestor.path, ancestor.name) for ancestor in ancestors if ancestor.path]
    if any(members(db, Symbol(path, owner, name)) for path, owner in own):
        return False
    if any(not ancestor.path and not _is_plain_base(ancestor.name, name) for ancestor in ancestors):
        return False
    mention = re.compile(rf"""["'`]{name}["'`]|\.{name} *(?::[^=\n]+)?=[^=]|(?:as|for) \w+\.{name}\b""")
    for path, owner in own:
        if not symbols.is_class(db, Ref(owner, path)) or name in unread_words(db, path):
            return False
        header = definition(db, Key(path, owner)).scope.node
        is_remade = header and header.decorators and not classes.fields(db, Ref(owner, path))
        texts = [text_of(db, key) for key in (Key(path, owner), *keys_below(db, path, owner))]
        if is_remade or any(_DYNAMIC.search(text) or mention.search(text) for text in texts):
            return False
    return True


def _is_plain_base(base: str, name: str) -> bool:
    builtin = getattr(builtins, base.removeprefix("builtins."), object)
    return base in _PLAIN_BASES and not hasattr(builtin, name)


def _names_of(db: Database, cls: Ref) -> tuple[str, ...]:
    owners = [(ancestor.path, ancestor.name) for ancestor in symbols.mro_wide(db, cls) if ancestor.path]
    texts = (text_of(db, key) for path, owner in owners for key in keys_below(db, path, owner))
    words = {word for text in texts for word in re.findall(r"\w+", text)}
    return tuple(sorted(word for word in words if any(members(db, Symbol(*owner, word)) for owner in owners)))


@Query
def _own_module_lacks(db: Database, wanted: tuple[str, str]) -> bool:
    path, name = wanted
    if members(db, Symbol(path, "", name)) or imports(db, Symbol(path, "", "*")) or not path.endswith(".py"):
        return False
    # A package may have a compiled or a generated module of that name.
    if path.endswith("__init__.py") or exists(db, f"{path}i") or name in unread_words(db, path):
        return False
    texts = [text_of(db, key) for key in keys_below(db, path, "")]
    return bool(texts) and not any(_DYNAMIC.search(text) for text in texts)
