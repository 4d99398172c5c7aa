"""What a new object holds in each field, or lacks, and whether later code sees to that."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from liftls.analyses.crashes import choices
from liftls.analyses.crashes.origins.local import is_read, literal_kind
from liftls.analyses.crashes.origins.parameters import admits_none, is_optional
from liftls.analyses.crashes.scenarios.carriers import Carriers
from liftls.analyses.crashes.scenarios.operations import models_of
from liftls.analyses.crashes.scenarios.values import Bad, Origin
from liftls.analyses.crashes.scenarios.walk import Walk
from liftls.db.queries import Database, Query, Stored
from liftls.models.failures import failures
from liftls.semantic import classes, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.index.identifiers import stored_attributes
from liftls.semantic.inputs import Member, Symbol, headings, keys_in, members, text_of
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_STATES: dict[Bad, str] = {"none": "None", "zero": "zero", "empty": "empty"}


class Start(NamedTuple):
    """A field's first value. `home` is the constructor, or the part of the class's body, that gives it."""

    bad: Bad
    home: Key
    note: str
    # Whether a method gives it another value, as `open` or `setUp` would.
    has_life_cycle: bool = False


class _Written(NamedTuple):
    """What one method does with a field of its receiver."""

    bad: Bad | None = None
    is_given: bool = False
    # The bad values that it puts it back to. None stands for any other value, but for counting up.
    resets: frozenset[Bad | None] = frozenset([None])
    is_weak: bool = False


def unfinished(db: Database, cls: Ref, name: str) -> Key | None:
    """The constructor, if it may raise before it sets a field. Python then still calls `__del__`."""
    constructor, found = classes.method_of(db, cls, "__init__"), _members(db, cls, name)
    if (
        not constructor
        or Member("attribute", constructor) not in found
        or any(how != "attribute" for how, _ in found)
    ):
        return None
    ctx = FunctionContext(db, constructor)
    first = ctx.scope.bindings[f"{ctx.scope.params[0].name}.{name}"][0].node
    earlier = (node for node in ctx.scope.nodes if node.end <= first.end)
    raises = any(
        type(node) is nodes.Raise or (type(node) is nodes.Call and _is_fallible(ctx, node))
        for node in earlier
    )
    return constructor if raises else None


def _is_fallible(ctx: FunctionContext, call: nodes.Call) -> bool:
    return any(model.exceptions[0] == "OSError" for model in models_of(ctx, call, failures().raisers))


def _members(db: Database, cls: Ref, name: str) -> list[Member]:
    slots = (
        Symbol(ancestor.path, ancestor.name, name) for ancestor in symbols.mro_wide(db, cls) if ancestor.path
    )
    return [member for slot in slots for member in members(db, slot)]


@Query
def start_of(db: Database, attribute: tuple[Ref, str]) -> Start | None:
    cls, name = attribute
    found = _members(db, cls, name)
    if not found:
        return _in_other_constructor(db, cls, name)
    if any(member.how in ("definition", "overload") for member in found):
        return None
    writers = list(dict.fromkeys(key for how, key in found if how == "attribute"))
    constructor = classes.method_of(db, cls, "__init__")
    start = _in_record(db, cls, name) if not constructor else _in_constructor(db, constructor, name, found)
    if start is None:
        return None
    # A subclass may be made with a value only, and a descriptor may store another than it is given.
    is_inherited = (
        start.bad == "none"
        and Ref(start.home.name.rpartition(".")[0], start.home.path) != cls
        and constructor
    )
    if is_inherited or (constructor and any(member.how == "assignment" for member in found)):
        start = start._replace(has_life_cycle=True)
    later = [_writes(db, key).get(name, _Written()) for key in writers if key != start.home]
    is_settled = all(written.resets <= {start.bad} for written in later) and not (
        later and start.bad == "unset"
    )
    is_optional_for_good = not is_settled and _is_allowed_to_stay(db, start, name, writers)
    return start._replace(has_life_cycle=start.has_life_cycle or not (is_settled or is_optional_for_good))


def _is_allowed_to_stay(db: Database, start: Start, name: str, writers: list[Key]) -> bool:
    """Whether the constructor's caller may leave a field None, and a reader of it tests for that."""
    if not (start.home.name.endswith(".__init__") and _writes(db, start.home).get(name, _Written()).is_given):
        return False
    test = re.compile(rf"\bif self\.{name}(?: is not None)?:")
    methods = keys_in(db, (start.home.path, start.home.name.rpartition(".")[0]))
    readers = (key for key in methods if key not in writers and not key.name.endswith(("close", "__")))
    return any(test.search(text_of(db, key)) for key in readers)


def _in_other_constructor(db: Database, cls: Ref, name: str) -> Start | None:
    """A field that only a class method gives to the objects that it makes."""
    if not (cls.path and classes.method_of(db, cls, "__init__")) or len(symbols.mro_wide(db, cls)) > 1:
        return None
    for key in keys_in(db, (cls.path, cls.name)):
        heading = headings(db, key)
        text = text_of(db, key) if heading and "classmethod" in heading.decorators else ""
        if name in stored_attributes(text) and f"cls.{name}" not in text:
            return Start("unset", key, f"is set only on objects that `{key.name}` makes")
    return None


def _in_record(db: Database, cls: Ref, name: str) -> Start | None:
    field = next((field for field in classes.fields(db, cls) or () if field.name == name), None)
    if not (field and field.body and field.statement):
        return None
    value = field.statement.value
    if type(value) is nodes.Call:
        factory = nodes.dotted(value.argument(None, "default_factory", "factory"))
        bad = "empty" if factory in ("list", "set") else literal_kind(value.argument(0, "default"))
    else:
        bad = literal_kind(value)
    hooks = (classes.method_of(db, cls, hook) for hook in ("__post_init__", "__attrs_post_init__"))
    is_checked = any(hook and name in text_of(db, hook) for hook in hooks) or not field.parameter
    if bad:
        return Start(bad, field.body, f"is {_STATES[bad]} by default", is_checked)
    is_declared = is_optional(FunctionContext(db, field.body), field.statement.annotation)
    return Start("none", field.body, "is declared optional", is_checked) if is_declared else None


def _in_constructor(db: Database, constructor: Key, name: str, found: list[Member]) -> Start | None:
    setters = [key for how, key in found if how == "attribute" and key.name.endswith(".__init__")]
    has_default = any(member.how == "assignment" for member in found)
    if not setters:
        return None
    if constructor not in setters:
        text = text_of(db, constructor)
        if text.count("__init__") == 1 and "super" not in text:
            note = f"is set by `{setters[0].name}`, which `{constructor.name}` does not call"
            return None if has_default else Start("unset", setters[0], note)
    written = _writes(db, setters[0]).get(name, _Written())
    if written.bad is None or (written.bad == "unset" and has_default):
        return None
    # A subclass's constructor may always pass a value up.
    is_weak = written.is_weak or constructor != setters[0]
    if written.bad == "unset":
        return Start("unset", setters[0], "is set on only some paths of the constructor", is_weak)
    how = (
        "is None if the constructor is given no value"
        if written.is_given
        else f"starts as {_STATES[written.bad]}"
    )
    return Start(written.bad, setters[0], how, is_weak)


@Stored
def _writes(db: Database, key: Key) -> dict[str, _Written]:
    ctx = FunctionContext(db, key)
    scope, prefix = ctx.scope, f"{ctx.scope.params[0].name}."
    carriers, is_constructor = Carriers(scope), key.name.endswith(".__init__")
    calls_methods = any(
        (nodes.dotted(call.func) or "").rpartition(".")[0] == prefix[:-1] for call in scope.calls
    )
    found, partial = {}, []
    for path, bindings in scope.bindings.items():
        if not path.startswith(prefix):
            continue
        kinds = (literal_kind(value) for node, value in bindings if type(node) is not nodes.AugAssign)
        written = _Written(resets=frozenset(kinds))
        (statement, value), *others = bindings
        if is_constructor and not any(node in scope.body for node, _ in bindings):
            partial.append(path)
        elif is_constructor and value and not others and type(statement) is nodes.Assign:
            is_used = any(is_read(scope, use) for use in carriers.occurrences(path))
            if bad := literal_kind(value):
                written = _Written(bad, is_weak=is_used or (calls_methods and bad != "none"))
            elif param := _optional_parameter(ctx, value):
                written = _Written("none", True, is_weak=is_used or len(scope.uses[param.name]) > 1)
        found[path.removeprefix(prefix)] = written
    for path, is_weak in _left_unset(ctx, carriers, partial) if partial else ():
        found[path.removeprefix(prefix)] = _Written("unset", is_weak=is_weak)
    return found


def _optional_parameter(ctx: FunctionContext, value: nodes.Expr) -> nodes.Param | None:
    named = (param for param in ctx.params if param.name == nodes.dotted(value) and not param.stars)
    param = next(named, None)
    return param if param and len(ctx.scope.bindings[param.name]) == 1 and admits_none(ctx, param) else None


def _left_unset(ctx: FunctionContext, carriers: Carriers, paths: list[str]) -> Iterator[tuple[str, bool]]:
    """Those of some fields that a constructor may end without, each with whether that is doubtful."""
    origins = [Origin("unset", "local", ctx.function, "", path) for path in paths]
    walk = Walk(ctx, carriers, dict.fromkeys(origins, ctx.function.end), lambda arg, bad: None)
    end = walk.block(ctx.scope.body, walk.start())
    states = [state for statement, state in walk.exits if type(statement) is nodes.Return]
    for origin in origins:
        ways = [path for state in (end, *states) if state for path in state.scenarios.get(origin, ())]
        ways = [path for path in ways if origin.path in path.known]
        if ways and origin.path:
            yield origin.path, all(path.is_doubted or not choices.are_open(ctx, path.gates) for path in ways)
