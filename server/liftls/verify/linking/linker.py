"""What a global name means to the interpreter: a definition, a constant or a library's name.

Only a name that `semantic/certainty.py` finds certain has a meaning here.
"""

from __future__ import annotations

import builtins
import re

from liftls.data.jobs import Constant, ErrorClass, Library, Meaning
from liftls.db.queries import Database, Query
from liftls.semantic import certainty, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Definition, Symbol, definition, members
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.verify.linking.changes import constant_of
from liftls.verify.linking.rebinding import is_named_for_rebinding, is_patched, is_rebound

_TYPE_PARAMETERS = re.compile(r"\s*\[.*?\]\s*[(:]", re.DOTALL)


def error_class(kind: type[BaseException]) -> ErrorClass:
    return ErrorClass(tuple(ancestor.__name__ for ancestor in kind.__mro__[:-1]))


@Query
def meaning_of(db: Database, name: tuple[str, str]) -> Meaning | None:
    """The meaning of a file's dotted name, ignoring rebinding from elsewhere. That suffices for a hint."""
    return _meaning(db, *name, is_settled=False)


@Query
def settled_meaning_of(db: Database, name: tuple[str, str]) -> Meaning | None:
    """Like `meaning_of`, but None if other code may rebind the name. A verdict needs this."""
    return _meaning(db, *name, is_settled=True)


@Query
def likely_meaning_of(db: Database, name: tuple[str, str]) -> Meaning | None:
    """The meaning of a name that only code which computes names could rebind. A proof may trust it."""
    found = certainty.resolve(db, name)
    if not (found and found.is_likely) or any(is_named_for_rebinding(db, slot) for slot in found.passed):
        return None
    meaning = _meaning(db, *name, is_settled=False, is_lenient=True)
    is_replaced = isinstance(meaning, Library) and is_patched(db, found.passed[-1].path, meaning.name)
    is_replaced = is_replaced and bool(members(db, found.passed[-1]))
    # Constants are what such code is written to replace, so it must not be able to reach one.
    is_replaced |= isinstance(meaning, Constant) and any(is_rebound(db, slot) for slot in found.passed)
    return None if is_replaced else meaning


@Query
def imported_for_types(db: Database, name: tuple[str, str]) -> Library | Key | None:
    """What an annotation means by a name that is only imported under `if TYPE_CHECKING`."""
    found = certainty.resolve(db, name)
    bound = members(db, found.passed[0]) if found else ()
    if not (found and len(bound) == 1):
        return None
    scope = definition(db, bound[0].key).scope
    aliases = [binding.node for binding in scope.bindings.get(found.passed[0].name, ())]
    around = scope.ancestors(aliases[0]) if len(aliases) == 1 and isinstance(aliases[0], nodes.Alias) else ()
    tests = [nodes.dotted(node.test) or "" for node in around if isinstance(node, nodes.If)]
    if not any(test.endswith("TYPE_CHECKING") for test in tests):
        return None
    return Key(found.target.path, found.target.name) if found.target.path else Library(found.target.name)


def meaning_in_header(ctx: FunctionContext, name: str) -> Meaning | None:
    """The meaning of a name in a decorator, an annotation or a default."""
    wanted = (ctx.key.path, name)
    if is_hidden_in_header(ctx, name):
        return None
    return meaning_of(ctx.db, wanted) or likely_meaning_of(ctx.db, wanted)


def library_in_header(ctx: FunctionContext, node: nodes.Expr) -> str:
    """The dotted name of the library's decorator or base class that a node names or calls, or `""`."""
    name = nodes.dotted(node.func if isinstance(node, nodes.Call) else node)
    meaning = meaning_in_header(ctx, name) if name else None
    return meaning.name if isinstance(meaning, Library) else ""


def type_parameters(ctx: FunctionContext) -> list[str]:
    """The names in `def f[T, U]`, read from the source because lowering drops them."""
    node = ctx.scope.node
    found = node and _TYPE_PARAMETERS.match(ctx.scope.source, node.name.end, node.header_end)
    return re.findall(r"[\[,]\s*\**(\w+)", found[0]) if found else []


def is_hidden_in_header(ctx: FunctionContext, name: str) -> bool:
    """Whether a type parameter, the class or an enclosing function binds the name, and so hides a global."""
    db, here, head = ctx.db, ctx.definition, name.partition(".")[0]
    owner = ctx.key.name.rpartition(".")[0]
    if head in type_parameters(ctx):
        return True
    # A method does not hide the name from its own header, as in `def list(self) -> list[int]`.
    if owner and any(member.key != ctx.key for member in members(db, Symbol(ctx.key.path, owner, head))):
        return True
    return bool(here.enclosing and symbols.binder_of(db, definition(db, here.enclosing), head))


def _meaning(
    db: Database,
    path: str,
    name: str,
    is_settled: bool,
    subclasses: tuple[Symbol, ...] = (),
    is_lenient: bool = False,
) -> Meaning | None:
    """Resolve a name. `subclasses` are the exception classes whose base is being resolved."""
    found = certainty.resolve(db, (path, name))
    if not (found and (found.is_likely if is_lenient else found.is_certain)):
        return None
    target, last = found.target, found.passed[-1]
    if is_settled and any(is_rebound(db, slot) for slot in found.passed):
        return None
    if not (bound := members(db, last)):
        return None if target.path or "." in name else _builtin(name)
    if not target.path:
        return None if is_settled and is_patched(db, last.path, target.name) else Library(target.name)
    if not target.name or last in subclasses:
        return None
    here = definition(db, bound[0].key)
    if bound[0].how != "definition":
        value = here.scope.bindings[last.name][0].value
        if value is None:
            return None
        return (
            constant_of(db, last.path, last.name, value)
            if is_settled or is_lenient
            else Constant(last.path, value)
        )
    if isinstance(here.scope.node, nodes.ClassDef):
        base = _only_base(db, here, here.scope.node)
        parent = _meaning(db, last.path, base, is_settled, (*subclasses, last), is_lenient) if base else None
        if isinstance(parent, ErrorClass):
            return ErrorClass((f"{last.path}:{last.name}", *parent.names))
    return here.key


def _builtin(name: str) -> Meaning:
    value = getattr(builtins, name)
    is_error = isinstance(value, type) and issubclass(value, BaseException)
    return error_class(value) if is_error else Library(f"builtins.{name}")


def _only_base(db: Database, here: Definition, node: nodes.ClassDef) -> str | None:
    """The single base of a class that has no decorator and no constructor of its own."""
    slots = (Symbol(here.key.path, here.key.name, method) for method in ("__init__", "__new__"))
    # Classes are told apart by name, so one may not take a built-in's.
    if node.decorators or hasattr(builtins, node.name.id) or any(members(db, slot) for slot in slots):
        return None
    return nodes.dotted(node.bases[0].value) if len(node.bases) == 1 and not node.bases[0].keyword else None
