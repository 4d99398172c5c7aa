"""The call graph: what each call runs, and who calls each function.

A *call site* pairs a node with one *target*: a function of the project (its `Key`), a lambda, or a library's
dotted name. A node that may run several targets has several sites, and one whose target is unknown has none.
The node is a call, or what runs a method implicitly: an attribute, a subscript, an operator, an augmented
assignment, a comparison, a `with` item, a `for` statement or a comprehension's loop. `Via` says how the
target was found and whether it runs on the spot. The *actuals* are the arguments as the target gets them,
and `sites.bind` maps them to its parameters.

    remove = partial(shutil.rmtree, ignore_errors=True)

    def clean(job: Job, paths):
        job.start(1)
        list(map(remove, paths))
        Thread(target=job.stop).start()

| Node | Target | Via | Receiver | Actuals |
| --- | --- | --- | --- | --- |
| `job.start(1)` | `Job.start` | DIRECT | `job` | `1` |
| | `NightlyJob.start` | OVERRIDE | `job` | `1` |
| `map(...)` | "builtins.map" | DIRECT | | `remove`, `paths` |
| | "shutil.rmtree" | CALLBACK | | an item of `paths`, `ignore_errors=True` in the module |
| `Thread(...)` | "threading.Thread" | DIRECT | | `target=job.stop` |
| | `Job.stop` | CALLBACK, DEFERRED | `job` | |

A callback belongs to the call that hands it over, also where a project's function calls its parameter. That
inner call has no site, so the callers of a helper or a decorator are never mixed up with each other.

Overrides, and the functions that other files pass to a constructor which stores them, take a search of the
project. They are left out unless `overrides` asks for them.

`evaluator.py` works out what is called, `resolver.py` and `implicit.py` make sites of that, and `uses.py`
finds the candidates for callers.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.db.queries import Database, Query, Stored, Transient
from liftls.semantic.calls.implicit import KINDS, ImplicitResolver
from liftls.semantic.calls.local import LocalEvaluator, subclasses_for
from liftls.semantic.calls.sites import CallSite, LambdaTarget, Via, passed
from liftls.semantic.calls.uses import uses_of
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

Sites = Mapping[nodes.Node, tuple[CallSite, ...]]


class _Resolved(NamedTuple):
    sites: Sites
    # The lookups that a search of the project could add to.
    unsearched: tuple[tuple[Ref, str, Ref | None] | None, ...]


def call_sites_in(db: Database, key: Key, *, overrides: bool = False, cls: Ref | None = None) -> Sites:
    """The sites of a definition by their node, in the order of `scope.nodes`.

    With `cls`, they are those of a method whose receiver is of exactly that class.
    """
    return _with_overrides(db, (key, cls)) if overrides else _resolved(db, (key, cls)).sites


@Transient
def _resolved(db: Database, wanted: tuple[Key, Ref | None]) -> _Resolved:
    return _resolve(FunctionContext(db, wanted[0]), False, wanted[1])


def _resolve(ctx: FunctionContext, overrides: bool, cls: Ref | None) -> _Resolved:
    ev = LocalEvaluator(ctx, overrides, cls)
    resolver = ImplicitResolver(ev, ctx.definition)
    for node in ctx.scope.nodes:
        if type(node) is nodes.Call:
            resolver.explicit(node)
        elif type(node) in KINDS:
            resolver.implicit(node)
    return _Resolved(
        {node: tuple(sites) for node, sites in resolver.sites.items() if sites}, tuple(ev.unsearched)
    )


@Transient
def _with_overrides(db: Database, wanted: tuple[Key, Ref | None]) -> Sites:
    ctx, (plain, unsearched) = FunctionContext(db, wanted[0]), _resolved(db, wanted)
    if not any(lookup is None or subclasses_for(ctx, lookup) for lookup in unsearched):
        return plain
    found = {}
    for node, sites in _resolve(ctx, True, wanted[1]).sites.items():
        known = plain.get(node, ())
        targets = {site.target for site in known}
        # Overrides alone do not make a choice.
        kept = ~Via.DIRECT if any(site.via & Via.CHOICE for site in known) else ~Via.CHOICE
        added = [
            site._replace(via=site.via & kept | Via.OVERRIDE) for site in sites if site.target not in targets
        ]
        found[node] = (*known, *added)
    return found


def callees_of(db: Database, key: Key, *, overrides: bool = False, without: Via = Via.DIRECT) -> list[Key]:
    """The functions that a definition may run, sorted, leaving out the sites with a flag of `without`.

    A lambda counts as the definition that it stands in, unless that is the caller.
    """
    edges = _edges(db, (key, overrides))
    return sorted({target for target, via in edges if isinstance(target, Key) and not via & without})


@Stored
def _edges(db: Database, wanted: tuple[Key, bool]) -> frozenset[tuple[Key | str, Via]]:
    key, overrides = wanted
    return frozenset(
        (site.target.key if isinstance(site.target, LambdaTarget) else site.target, site.via)
        for sites in call_sites_in(db, key, overrides=overrides).values()
        for site in sites
        if not (isinstance(site.target, LambdaTarget) and site.target.key == key)
    )


def callers_of(db: Database, key: Key, *, is_near: bool = False) -> tuple[Key, ...]:
    """The definitions with a site of a function, in the whole project, overrides included.

    `is_near` is for a search that may miss some; see `uses_of`.
    """
    return _callers(db, (key, is_near))


@Stored
def _callers(db: Database, wanted: tuple[Key, bool]) -> tuple[Key, ...]:
    key, is_near = wanted
    users = sorted(uses_of(db, key, is_exact=False, is_near=is_near).by_user)
    return tuple(user for user in users if any(target == key for target, _ in _edges(db, (user, True))))


@Query
def referrers_of(db: Database, key: Key) -> tuple[Key, ...]:
    """Those that use it as a value, or use its name in a way that cannot be resolved. Each may hide a call.

    A module stands here for its code that could not be read.
    """
    uses, found = uses_of(db, key, is_exact=True), []
    for user, spellings in sorted(uses.by_user.items()):
        sites = (site for sites in call_sites_in(db, user, overrides=True).values() for site in sites)
        called = {getattr(site.node, "func", site.node) for site in sites if site.target == key}
        if any(node not in called and type(node) is not nodes.Alias for node in spellings):
            found.append(user)
    return (*found, *uses.unread)


def calls_to(db: Database, key: Key, *, is_near: bool = False) -> Iterator[tuple[Key, CallSite]]:
    """Each site of a function in the project, with the definition that it is in."""
    for caller in callers_of(db, key, is_near=is_near):
        for sites in call_sites_in(db, caller, overrides=True).values():
            yield from ((caller, site) for site in sites if site.target == key)


def passed_for(ctx: FunctionContext, value: nodes.Expr) -> Iterator[tuple[FunctionContext, nodes.Expr]]:
    """If a value is a parameter, what the function's callers pass for it, each with its caller."""
    if isinstance(value, nodes.Name) and any(param.name == value.id for param in ctx.scope.params):
        for caller, site in calls_to(ctx.db, ctx.key):
            if given := passed(ctx.db, site).get(value.id):
                yield FunctionContext(ctx.db, caller), given
