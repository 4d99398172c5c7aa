"""What a function does besides returning a value."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from liftls.analysis import exceptions, library, names, raise_reasons, resources
from liftls.analysis.inputs import Slot, declares_global, members
from liftls.analysis.sql.text import looks_like_sql
from liftls.analysis.taint.sinks import is_on_database
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.hole import Evidence


class Effect(NamedTuple):
    kind: str
    description: str
    evidence: Evidence


def effects(view: View) -> list[Effect]:
    """Each effect once, with the first place that shows it."""
    found: dict[str, Effect] = {}
    for effect in (*_raises(view), *_calls(view), *_handles(view), *_mutations(view)):
        found.setdefault(effect.description, effect)
    return list(found.values())


def _raises(view: View) -> Iterator[Effect]:
    raised = set()
    for exception, ways in exceptions.escapes(view).items():
        name = exceptions.spelled(exception)
        raised.add(name.rpartition(".")[2])
        yield Effect("raises", f"raises {name}", raise_reasons.trail(view, ways[0])[0])
    for entry in view.scope.docstring.entries("raises") if view.scope.docstring else ():
        for name in entry.names:
            if name.rpartition(".")[2] not in raised:
                span = code.Node(entry.start, entry.end)
                yield Effect("raises", f"raises {name}", view.evidence(span, f"the docstring lists `{name}`"))


def _calls(view: View) -> Iterator[Effect]:
    table = library.effects()
    for call in view.scope.calls:
        effect = library.covering(view.called(call), table) or view.model(call, table)
        evidence = view.evidence(call, f"calls {view.quote(call.func)}")
        if effect:
            yield Effect(effect.kind, effect.description, evidence)
        elif _uses_database(view, call):
            yield Effect("database", "uses a database", evidence)


def _uses_database(view: View, call: code.Call) -> bool:
    if library.driver_of(view.called(call)) or is_on_database(view, call):
        return True
    sinks = view.model(call, library.tables().sinks.by_name) or ()
    texts = (one.literal_text for one in view.scope.strings)
    return any(one.code == "sql-injection" and not one.when for one in sinks) and any(
        map(looks_like_sql, texts)
    )


def _handles(view: View) -> Iterator[Effect]:
    for one in resources.acquisitions(view):
        call, name = one.call, one.resource.noun
        noun = f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
        yield Effect("resource", f"opens {noun}", view.evidence(call, f"{view.quote(call)} opens it"))
        for use, fate in one.fates.items():
            if fate is resources.Fate.RELEASED:
                yield Effect(
                    "resource", f"closes the {name}", view.evidence(use, f"{view.quote(use)} is closed")
                )


def _mutations(view: View) -> Iterator[Effect]:
    for node in view.scope.nodes:
        for target in _changed(node):
            root = code.root_of(target)
            if view.library_name(target.value if isinstance(target, code.Index) else target) == "os.environ":
                yield Effect(
                    "mutation",
                    "mutates the environment",
                    view.evidence(node, f"{view.quote(node)} changes it"),
                )
            if isinstance(root, code.Name) and (
                what := _outside(view, root.id, rebinds=_rebinds(node, target))
            ):
                yield Effect(
                    "mutation", f"mutates {what}", view.evidence(node, f"{view.quote(node)} changes it")
                )


def _rebinds(node: code.Node, target: code.Expr) -> bool:
    return isinstance(target, code.Name) and not isinstance(node, code.Call)


def _changed(node: code.Node) -> list[code.Expr]:
    match node:
        case code.Assign(value=code.Expr()):
            targets = node.targets
        case code.AugAssign() | code.Delete():
            targets = (node.target,)
        case code.Call(func=code.Attr(value=holder, name=name)) if name in library.words("mutators"):
            targets = (holder,)
        case code.Call(func=code.Name(id="setattr" | "delattr"), args=(first, *_)):
            targets = (first.value,)
        case _:
            targets = ()
    return [one for target in targets for one in code.items_of(target)]


def _outside(view: View, name: str, rebinds: bool) -> str | None:
    """How to call the caller's or the module's state that `name` stands for."""
    scope = view.scope
    if name in scope.outer_names:
        return f"the {'global' if declares_global(scope, name) else 'enclosing variable'} {name}"
    if rebinds:
        return None
    if bindings := scope.bindings.get(name):
        (first, _), *others = bindings
        is_replaced = any(
            node in scope.body
            and isinstance(value, code.Call | code.Display | code.Dict | code.Comprehension)
            for node, value in others
        )
        if not isinstance(first, code.Param) or first.stars or is_replaced:
            return None
        return name if first is view.receiver else f"the argument {name}"
    if names.binder_of(view.db, view.definition, name):
        return f"the enclosing variable {name}"
    slot = Slot(view.key.path, "", name)
    is_imported = any(
        isinstance(one.node, code.Alias) for _, found in names.slot_bindings(view.db, slot) for one in found
    )
    return f"the global {name}" if members(view.db, slot) and not is_imported else None
