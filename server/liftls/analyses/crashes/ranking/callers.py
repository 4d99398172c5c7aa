"""What other code shows: who guards a call, who checks a result, and who assigns a field."""

from __future__ import annotations

from liftls.analyses.crashes.origins.local import literal_kind
from liftls.analyses.crashes.ranking.inputs import is_outside
from liftls.analyses.crashes.scenarios.carriers import Carriers, path_of
from liftls.analyses.crashes.scenarios.facts import constant_of
from liftls.analyses.crashes.scenarios.operations import fault_of
from liftls.analyses.crashes.scenarios.values import VALUES, Bad
from liftls.db.queries import Database, FileFact, Stored
from liftls.flow.conditions import path_conditions
from liftls.semantic import classes
from liftls.semantic.calls.graph import calls_to
from liftls.semantic.calls.sites import Via, passed
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext
from liftls.semantic.index.identifiers import stored_attributes
from liftls.semantic.inputs import Symbol, all_files_with, keys, members, text_of
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_TESTS = (nodes.If, nodes.While, nodes.IfExp, nodes.BoolOp, nodes.Assert, nodes.Compare, nodes.UnaryOp)


def may_be_passed(ctx: FunctionContext, param: nodes.Param, bad: Bad, if_uncalled: bool) -> bool:
    """Whether some call in the project does not rule a value out for one of a function's parameters."""
    sites = list(calls_to(ctx.db, ctx.key, is_near=True))
    direct = [(caller, site) for caller, site in sites if not site.via & Via.CALLBACK]
    if not direct:
        return if_uncalled and (bad == "none" or not (sites or ctx.definition.enclosing))
    for caller, site in direct:
        given = passed(ctx.db, site).get(param.name)
        if given and not _rules_out(FunctionContext(ctx.db, caller), site.node, given, bad):
            return True
        if not given and literal_kind(param.default) == bad:
            return True
    return False


def _rules_out(ctx: FunctionContext, call: nodes.Node, given: nodes.Expr, bad: Bad) -> bool:
    if (value := constant_of(given)) is not UNKNOWN:
        return VALUES[bad] != value
    names = nodes.names_in(given).intersection(ctx.scope.bindings)
    if getattr(given, "items", None) or any(
        names & nodes.names_in(test) for test, _ in path_conditions(ctx, call)
    ):
        return True
    if bad != "none":  # What the project's own code has made is most likely fit for the call.
        return not is_outside(ctx, given)
    # Most values are never None. One that may be is reported where it is passed.
    return not any(nodes.is_none(param.default) for param in ctx.params if param.name in names)


@Stored
def checks_of(db: Database, key: Key) -> tuple[int, int]:
    """How many calls of a function test its result, and how many use it as if it could not be None."""
    tested = bare = 0
    for caller, site in calls_to(db, key, is_near=True):
        ctx = FunctionContext(db, caller)
        parents, node = ctx.scope.parents, site.node
        node = parents[node] if type(parents.get(node)) is nodes.Await else node
        parent = parents.get(node)
        targets = getattr(parent, "targets", None) or [getattr(parent, "target", None)]
        path = path_of(targets[0]) if isinstance(parent, nodes.Assign | nodes.NamedExpr) else None
        uses = [node, *(Carriers(ctx.scope).occurrences(path) if path else ())]
        if type(parent) is nodes.NamedExpr or any(_is_tested(ctx, use) for use in uses):
            tested += 1
        elif any(isinstance(use, nodes.Expr) and fault_of(ctx, use, "none") for use in uses):
            bare += 1
    return tested, bare


def _is_tested(ctx: FunctionContext, node: nodes.Node) -> bool:
    parent = ctx.scope.parents.get(node)
    if type(parent) is nodes.Compare:
        return any(map(nodes.is_none, parent.operands))
    return (
        isinstance(parent, _TESTS)
        or getattr(ctx.scope.parents.get(parent or node), "name", "") == "isinstance"
    )


def is_stored_elsewhere(db: Database, home: Key, name: str) -> bool:
    """Whether a subclass, or code outside a field's class, may assign it."""
    if all_files_with(db, (home.path, f".{name} =")) or _storers(db, home.path).get(name, [home]) != [home]:
        return True
    subclasses = classes.subclasses(db, Ref(home.name.rpartition(".")[0], home.path))
    return any(members(db, Symbol(cls.path or "", cls.name, name)) for cls in subclasses)


def is_stored(db: Database, path: str, name: str) -> bool:
    """Whether any code of a file's project assigns such an attribute, other than on `self`."""
    return name in _storers(db, path) or bool(all_files_with(db, (path, f".{name} =")))


@FileFact
def _storers(db: Database, path: str) -> dict[str, list[Key]]:
    found: dict[str, list[Key]] = {}
    for key in keys(db, path):
        for name in sorted(stored_attributes(text_of(db, key))):
            found.setdefault(name, []).append(key)
    return found
