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

Finding overrides reads the files of subclasses, so they are left out unless they are asked for.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.db.components import Components
from liftls.db.queries import Database, Query, Stored
from liftls.semantic.calls import targets
from liftls.semantic.calls.signatures import _is_through_class, signature_of
from liftls.semantic.calls.sites import Actual, CallSite, LambdaTarget, Via
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import all_files_with, definition, is_loaded, keys, unread_words
from liftls.syntax import nodes
from liftls.syntax.facts import Key

Sites = Mapping[nodes.Node, tuple[CallSite, ...]]


class Callers(NamedTuple):
    # The definitions with a site of the function.
    calling: tuple[Key, ...]
    # Those that use it as a value, or use its name in a way that cannot be resolved. Each may hide a call.
    referring: tuple[Key, ...]


def call_sites_in(db: Database, key: Key, *, overrides: bool = False) -> Sites:
    """The sites of a definition by their node, in the order of `scope.nodes`."""
    return _sites(db, key)


def callees_of(db: Database, key: Key, *, overrides: bool = False, without: Via = Via.DIRECT) -> list[Key]:
    """The functions that a definition may run, sorted, leaving out the sites with a flag of `without`.

    A lambda counts as the definition that it stands in, unless that is the caller.
    """
    edges = _edges(db, (key, overrides))
    return sorted({target for target, via in edges if isinstance(target, Key) and not via & without})


def library_callees_of(db: Database, key: Key) -> frozenset[str]:
    return frozenset(target for target, _ in _edges(db, (key, False)) if isinstance(target, str))


@Stored
def _edges(db: Database, wanted: tuple[Key, bool]) -> frozenset[tuple[Key | str, Via]]:
    key, overrides = wanted
    return frozenset(
        (site.target.key if isinstance(site.target, LambdaTarget) else site.target, site.via)
        for sites in call_sites_in(db, key, overrides=overrides).values()
        for site in sites
        if not (isinstance(site.target, LambdaTarget) and site.target.key == key)
    )


@Query
def callers_of(db: Database, key: Key) -> Callers:
    """In the whole project, overrides included."""
    holder, _, name = key.name.rpartition(".")
    name = holder.rpartition(".")[2] if name == "__init__" else name
    others = {path for word in (name, f"{name}(") for path in all_files_with(db, (key.path, word))}
    paths = [path for path in sorted({key.path, *others}) if is_loaded(db, path)]
    users = [user for path in paths for user in keys(db, path) if name in mentions(db, user)]
    calling = tuple(user for user in users if key in callees_of(db, user, overrides=True))
    return Callers(calling, tuple(user for user in users if user not in calling))


def calls_to(db: Database, key: Key) -> Iterator[tuple[Key, CallSite]]:
    """Each site of a function in the project, with the definition that it is in."""
    for caller in callers_of(db, key).calling:
        for sites in call_sites_in(db, caller, overrides=True).values():
            yield from ((caller, site) for site in sites if site.target == key)


@Query
def _sites(db: Database, key: Key) -> Sites:
    ctx = FunctionContext(db, key)
    found: dict[nodes.Node, list[CallSite]] = {}
    for call, ref in targets.call_targets(db, key).items():
        if ref and ref.path is None:
            receiver = call.func.value if isinstance(call.func, nodes.Attribute) else None
            found[call] = [CallSite(call, ref.name, Via.DIRECT, _actuals(call), receiver)]
    for node, callee, receiver, cls in targets.runs(db, key):
        if isinstance(receiver, nodes.Call) and receiver.name == "super" and ctx.receiver:
            receiver = nodes.Name(receiver.start, receiver.end, ctx.receiver.name)
        kind = signature_of(db, callee).receiver
        if isinstance(node, nodes.Call):
            is_bound = kind == "class" or bool(
                kind and not _is_through_class(db, ctx.definition, node, callee)
            )
            site = CallSite(node, callee, Via.DIRECT, _actuals(node), receiver, cls, is_bound)
        else:
            given = [node.index] if isinstance(node, nodes.Subscript) else []
            if (
                isinstance(statement := ctx.scope.parents.get(node), nodes.Assign)
                and node in statement.targets
            ):
                given += filter(None, [statement.value])
            site = CallSite(node, callee, Via.IMPLICIT, tuple(map(Actual, given)), receiver, cls, True)
        found.setdefault(node, []).append(site)
    return {node: tuple(found[node]) for node in ctx.scope.nodes if node in found}


def _actuals(call: nodes.Call) -> tuple[Actual, ...]:
    return tuple(Actual(arg.value, arg.keyword, arg.star) for arg in call.args)


@Query
def callees(db: Database, key: Key) -> frozenset[Key]:
    ctx = FunctionContext(db, key)
    return frozenset(callee for call in ctx.scope.calls if (callee := ctx.callee(call)))


group_of = Components[Key]("group_of", callees)


@Query
def mentions(db: Database, key: Key) -> frozenset[str]:
    """Every name and attribute that a definition reads."""
    scope = definition(db, key).scope
    return frozenset([*scope.uses, *(node.name for node in scope.nodes if type(node) is nodes.Attribute)])


def call_sites(db: Database, key: Key) -> list[tuple[FunctionContext, nodes.Call]] | None:
    """The calls of a function in its file. None if its name is also used in some other way."""
    holder, _, name = key.name.rpartition(".")
    spelled = holder.rpartition(".")[2] if name == "__init__" else name
    if spelled in unread_words(db, key.path):
        return None
    sites = []
    for other in keys(db, key.path):
        if spelled not in mentions(db, other):
            continue
        ctx = FunctionContext(db, other)
        attributes = [
            node for node in ctx.scope.nodes if type(node) is nodes.Attribute and node.name == spelled
        ]
        for node in (*ctx.scope.uses.get(spelled, ()), *attributes):
            call = ctx.scope.parents.get(node)
            callee = ctx.callee(call) if isinstance(call, nodes.Call) and call.func is node else None
            if callee is None:
                return None
            if callee == key and isinstance(call, nodes.Call):
                sites.append((ctx, call))
    return sites


def passed_for(ctx: FunctionContext, value: nodes.Expr) -> Iterator[tuple[FunctionContext, nodes.Expr]]:
    """If a value is a parameter, what the calls in the file pass for it, each with its caller."""
    if isinstance(value, nodes.Name) and any(param.name == value.id for param in ctx.scope.params):
        for caller, call in call_sites(ctx.db, ctx.key) or ():
            if given := caller.arguments(call, ctx.key).get(value.id):
                yield caller, given
