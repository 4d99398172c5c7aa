"""Find assignments that give a library's setting an unsafe value."""

from __future__ import annotations

import os
from collections.abc import Iterator

from liftls.analysis.constants import evaluate
from liftls.analysis.inputs import Slot, members
from liftls.analysis.library import tables, words
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key, ScopeKind
from liftls.model.security import Setting


@Query
def unsafe_settings(db: Database, key: Key) -> tuple[tuple[code.Node, code.Expr, Setting], ...]:
    """Each with the assignment and the value."""
    view, known = View(db, key), tables().settings
    if not any(name.rpartition(".")[2] in view.scope.source for name in known):
        return ()
    found = []
    for node, name, holder, value in _assignments(view):
        setting = known.get(name)
        if setting and _applies(view, setting, name, holder):
            # Of a list of choices, the first is the one in use.
            chosen = value.items[0] if isinstance(value, code.Display) and value.items else value
            given = view.library_name(chosen) or evaluate(chosen)
            if any(given == one and type(given) is type(one) for one in setting.is_):
                found.append((node, value, setting))
    return tuple(found)


def _assignments(view: View) -> Iterator[tuple[code.Node, str, code.Expr | None, code.Expr]]:
    for node in view.scope.nodes:
        if type(node) is code.Assign and node.value:
            for target in node.targets:
                match target:
                    case code.Name(id=name):
                        yield node, name, None, node.value
                        yield from _options(name, node.value) if name.isupper() else ()
                    case code.Attr(name=name) | code.Index(index=code.Str(value=str(name))):
                        yield node, name, target.value, node.value
        elif (
            type(node) is code.Call
            and node.name in ("update", "from_mapping")
            and isinstance(node.func, code.Attr)
        ):
            for arg in node.args:
                if arg.keyword:
                    yield arg, arg.keyword, node.func.value, arg.value
                for pair in arg.value.pairs if isinstance(arg.value, code.Dict) else ():
                    if isinstance(pair.key, code.Str):
                        yield pair, pair.key.value or "", node.func.value, pair.value


def _options(name: str, value: code.Expr) -> Iterator[tuple[code.Node, str, None, code.Expr]]:
    """The entries within a setting, at any depth, as `SETTING.key`."""
    for pair in code.walk(value):
        if isinstance(pair, code.Pair) and isinstance(pair.key, code.Str):
            yield pair, f"{name}.{pair.key.value}", None, pair.value


def _applies(view: View, setting: Setting, name: str, holder: code.Expr | None) -> bool:
    if holder is None:
        is_setting = name.partition(".")[0].isupper() and view.scope.kind is not ScopeKind.FUNCTION
        return is_setting and (not setting.on or ("settings" in setting.on and _holds_settings(view)))
    owner = view.resolve_wide(holder)
    if owner and not owner.path and owner.name.partition(".")[0] in setting.on:
        return True
    return not setting.on or (name.isupper() and (code.dotted(holder) or "").endswith(".config"))


def _holds_settings(view: View) -> bool:
    """A configuration that is named for development or tests is meant to have debugging on."""
    owner, path = view.definition.owner or "", view.key.path
    if any(word in (owner or os.path.basename(path)).lower() for word in ("dev", "test", "local")):
        return False
    is_named = os.path.basename(path).startswith("settings") or (
        owner.endswith("Config") and "prod" in owner.lower()
    )
    return is_named or any(
        members(view.db, Slot(path, space, mark)) for mark in words("settings-marks") for space in {"", owner}
    )
