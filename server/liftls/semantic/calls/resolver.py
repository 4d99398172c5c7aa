"""Turn the values of what is called into call sites, with those of the functions that it is handed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.models.callables import Callback, callables
from liftls.semantic import symbols
from liftls.semantic.calls import attributes, registrations, results
from liftls.semantic.calls.binding import is_variadic, map_actuals_to_formals
from liftls.semantic.calls.evaluator import Evaluator
from liftls.semantic.calls.sites import Actual, CallSite, LambdaTarget, Relay, Via
from liftls.semantic.calls.values import (
    ANY,
    DECLARED,
    Class,
    Function,
    Instance,
    Object,
    Parameter,
    Partial,
    Table,
    Value,
    Values,
    is_open,
    join,
)
from liftls.semantic.fields import fields
from liftls.semantic.inputs import Definition, definition, headings
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_NO_VALUES = (nodes.Str, nodes.Constant, nodes.Compare, nodes.UnaryOp, nodes.BinOp)
# Recursion can nest closures without end. Those of one function that lie deeper count as the same.
_MOST_NESTED = 16
# How far the functions that one call hands over are followed. Past it lies most of a large project.
_MOST_STEPS = 1000


class Invocation(NamedTuple):
    """A call on its way to its targets. Each `Actual` has its home, even if that is the caller."""

    actuals: tuple[Actual, ...]
    via: Via = Via.DIRECT
    through: tuple[Relay, ...] = ()
    # What the functions on the way have been given.
    arguments: Mapping[Parameter, Values] = {}
    # The expression before the dot, where the call is written as a method's.
    holder: Actual | None = None
    # Whether it only passes functions on. Its target then has a site in the function that makes this call.
    is_relay: bool = False

    def by(self, via: Via, actuals: Iterable[Actual] | None = None) -> Invocation:
        return self._replace(via=self.via | via, actuals=self.actuals if actuals is None else tuple(actuals))


class Resolver:
    """Collects the sites of one definition."""

    def __init__(self, ev: Evaluator, here: Definition) -> None:
        self.ev, self.here = ev, here
        self.sites: dict[nodes.Node, list[CallSite]] = {}
        self._node = nodes.Node(0, 0)
        self._seen: set[object] = set()

    def explicit(self, call: nodes.Call) -> None:
        ev, here = self.ev, self.here
        callees = registrations.filled(ev, here, results.callees(ev, here, call.func))
        self.start(call)
        self._written(call, here.key, callees, Invocation(results.actuals_of(call, here.key)))

    def start(self, node: nodes.Node) -> None:
        """The sites that follow are this node's."""
        self._node = node
        self._seen.clear()

    def _written(self, call: nodes.Call, home: Key, callees: Values, how: Invocation) -> None:
        if type(call.func) is nodes.Attribute:
            how = how._replace(holder=Actual(call.func.value, None, "", home))
            is_foreign = all(type(callee) is str or is_open(callee) for callee in callees)
            known = callables().callbacks
            if call.name in known.words and (is_foreign or call.name == "sort"):
                is_named = any(callee in known.by_name for callee in callees if type(callee) is str)
                if not is_named and (model := known.get("", call.name)):
                    self._hand_over(model, how)
        self.invoke(callees, how)

    def invoke(self, callees: Values, how: Invocation) -> None:
        if len(callees) > 1 and len({_identity(callee) for callee in callees} - {DECLARED}) > 1:
            how = how.by(Via.CHOICE)
        for callee in callees:
            if type(callee) is Function:
                self._function(callee, how)
            elif type(callee) is str:
                self._library(callee, how)
            elif type(callee) is Class:
                self._construct(callee, how)
            elif type(callee) is Partial and self._is_new(callee):
                inner = _substituted(self.ev, callee.callees, how.arguments)
                self.invoke(
                    inner, how._replace(actuals=results.with_partial(callee, how.actuals), holder=None)
                )
            elif type(callee) is Instance and self._is_new(callee):
                is_written = type(self._node) is nodes.Call and not (how.through or how.via & Via.CALLBACK)
                receiver = Actual(self._node.func, home=self.here.key) if is_written else None  # type: ignore[attr-defined]
                self.invoke(attributes.special(self.ev, callee, "__call__", receiver), how)

    def _is_new(self, step: object) -> bool:
        is_new = step not in self._seen
        self._seen.add(step)
        return is_new

    def _library(self, name: str, how: Invocation) -> None:
        if not how.is_relay:
            is_method = CALL in name and not (how.through or how.via & Via.CALLBACK)
            self._add(name, how, how.holder if is_method else None, None, False)
        if (model := callables().callbacks.get(name)) and name in callables().callbacks.by_name:
            self._hand_over(model, how)

    def _hand_over(self, model: Callback, how: Invocation) -> None:
        given = results.argument(how.actuals, model.at, model.keyword)
        if given is None or not self._is_new(given):
            return
        values = self._callables(given, how.arguments, only_given=how.is_relay)
        home, call = how.through[-1] if how.through else (self.here.key, self._node)
        runs_now = model.runs == "now" or (
            model.runs == "awaited" and _is_awaited(definition(self.ev.db, home), call)
        )
        passed = how.by(
            Via.CALLBACK if runs_now else Via.CALLBACK | Via.DEFERRED, _callback_actuals(model, how)
        )
        self.invoke(values, passed._replace(holder=None, is_relay=False))
        if how.is_relay and not values:  # It may be a helper that is given the function in turn.
            self.invoke(self._callables(given, {}), passed._replace(holder=None))

    def _callables(
        self, actual: Actual, arguments: Mapping[Parameter, Values], only_given: bool = False
    ) -> Values:
        ev = self.ev
        if actual.value is None or actual.star or isinstance(actual.value, _NO_VALUES):
            return ()
        values = ev.of_actual(actual)
        if only_given and actual.home != self.here.key:
            values = tuple([value for value in values if _depends_on(value, arguments)])
        values = _substituted(ev, values, arguments)
        found = [value for value in values if type(value) is Table or attributes.is_callable(ev, value)]
        return (*found, ANY) if found and len(found) < len(values) else tuple(found)

    def _construct(self, cls: Class, how: Invocation) -> None:
        ev, instance = self.ev, Instance(cls.cls, cls.precision)
        for method in attributes.lookup(ev, cls, "__new__"):
            if type(method) is Function:
                self._function(Function(method.target, "class", method.is_decorated, method.owner), how)
        starters = attributes.special(ev, instance, "__init__")
        hooks = [
            hook for name in callables().names["post-init"] for hook in attributes.special(ev, instance, name)
        ] if _is_generated(ev.db, cls.cls, starters) else []  # fmt: skip
        if hooks:
            self.invoke(tuple(hooks), how._replace(actuals=_init_variables(ev.db, cls.cls, how.actuals)))
        else:
            self.invoke(starters, how)

    def _function(self, function: Function, how: Invocation) -> None:
        target = function.target
        if (
            function.is_decorated
            and isinstance(target, Key)
            and not how.is_relay
            and self._wrapped(function, how)
        ):
            return
        if not how.is_relay:
            self._add_function(function, how)
        if isinstance(target, Key):
            self._relay(function, target, how)

    def _add_function(self, function: Function, how: Invocation) -> None:
        receiver, owner = function.receiver, function.owner
        if owner and receiver and _is_own_elsewhere(owner, receiver, self.here):
            receiver = self._own_receiver(owner.cls) or receiver
        if not function.is_bound and type(owner) is Class:
            receiver = None
        self._add(function.target, how, receiver, owner.cls if owner else None, function.is_bound)

    def _own_receiver(self, cls: Ref) -> Actual | None:
        """`self`, for `super()` and for a bound method that another method has stored."""
        here, db = self.here, self.ev.db
        param = symbols.receiver_of(here)
        own = Ref(here.owner or "", here.key.path)
        if not (param and (cls in symbols.mro_wide(db, own) or own in symbols.mro_wide(db, cls))):
            return None
        return Actual(nodes.Name(self._node.start, self._node.start, param.name), home=here.key)

    def _wrapped(self, function: Function, how: Invocation) -> bool:
        """Add the sites of a function's wrappers and then its own, if the project's decorators wrap it."""
        assert isinstance(function.target, Key)
        made = self.ev.shared(results.wrappers, function.target)
        wrappers = tuple([value for value in made if getattr(value, "target", None) != function.target])
        if not wrappers or not self._is_new(function):
            return False
        sites = self.sites.setdefault(self._node, [])
        self._add_function(function, how)
        plain, start = sites.pop(), len(sites)
        leading = (Actual(plain.receiver, home=self.here.key),) if plain.is_bound else ()
        self.invoke(wrappers, how.by(Via.WRAPPER, (*leading, *how.actuals)))
        for index, site in enumerate(sites[start:], start):
            if leading and site.actuals[:1] == (Actual(plain.receiver),) and not site.is_bound:
                site = site._replace(
                    actuals=site.actuals[1:], receiver=plain.receiver, cls=plain.cls, is_bound=True
                )
            via = site.via & ~Via.CALLBACK | how.via
            sites[index] = site._replace(
                via=via & ~Via.WRAPPER | how.via if site.target == plain.target else via
            )
        if all(site.target != plain.target for site in sites[start:]):
            sites.append(plain)
        return True

    def _relay(self, function: Function, key: Key, how: Invocation) -> None:
        """Follow the functions that a function is given, or has captured, to where it calls them."""
        if len(self._seen) > _MOST_STEPS:
            return
        ev = self.ev
        given = {
            actual: found
            for actual in how.actuals
            if (found := self._callables(actual, how.arguments, how.is_relay))
        }
        if not (given or function.captured or (how.is_relay and _depends_on(function, how.arguments))):
            return
        if not (relays := _relays(ev.db, key)):
            return
        arguments = {**how.arguments, **dict(function.captured)}
        for parameter, passed in results.bound_arguments(ev, function, how.actuals).items():
            arguments[parameter] = join([given.get(actual, ()) for actual in passed])
        pairs = {(name, _identity(value)) for name, values in arguments.items() for value in values}
        for call, callees, is_deferred in relays:
            inner = Invocation(
                _forwarded(ev.db, key, function, call, how.actuals),
                how.via | Via.DEFERRED if is_deferred else how.via,
                (*how.through, Relay(key, call)),
                arguments,
            )
            parameters = tuple([callee for callee in callees if type(callee) is Parameter])
            called = [
                value for value in _substituted(ev, parameters, arguments) if type(value) is not Parameter
            ]
            if called := [value for value in called if self._is_new((call, _identity(value), _depth(value)))]:
                self.invoke(tuple(called), inner.by(Via.CALLBACK))
            others = tuple([callee for callee in callees if callee not in parameters]) or (ANY,)
            # It is followed again only for a function that a parameter has not had, so recursion ends.
            news = [self._is_new((call, *pair)) for pair in pairs]
            if self._is_new(call) or any(news):
                self._written(call, key, others, inner._replace(is_relay=True))

    def _add(
        self,
        target: Key | LambdaTarget | str,
        how: Invocation,
        receiver: Actual | None,
        cls: Ref | None,
        is_bound: bool,
    ) -> None:
        own = self.here.key
        actuals = tuple(
            [Actual(*actual[:3], None, actual[4]) if actual.home == own else actual for actual in how.actuals]
        )
        holder = receiver.value if receiver and receiver.home == own else None
        site = CallSite(self._node, target, how.via, actuals, holder, cls, is_bound, how.through)
        sites = self.sites.setdefault(self._node, [])
        if not (sites and any(site[:2] == other[:2] and site[3:] == other[3:] for other in sites)):
            sites.append(site)


def _identity(value: Value) -> object:
    """What tells callees apart, whatever they were taken from or have captured."""
    if type(value) is Partial:
        return value.actuals, frozenset(map(_identity, _innermost(value)))
    return value.target if type(value) is Function else ANY if type(value) is Parameter else value


def _innermost(value: Value) -> Values:
    return join(map(_innermost, value.callees)) if type(value) is Partial else (value,)


def _depth(value: Value) -> int:
    """How many closures lie within one. A decorator that is applied twice gives the same function twice."""
    depth = 0
    while depth < _MOST_NESTED and type(value) is Function and value.captured and value.captured[0][1]:
        depth, value = depth + 1, value.captured[0][1][0]
    return depth


def _is_own_elsewhere(owner: Object, receiver: Actual, here: Definition) -> bool:
    if receiver.home == here.key:
        return type(receiver.value) is nodes.Call and receiver.value.name == "super"
    return owner.precision == "own"


def _substituted(ev: Evaluator, values: Values, arguments: Mapping[Parameter, Values]) -> Values:
    return results.substituted(ev, values, arguments) if arguments else values


def _depends_on(value: Value, arguments: Mapping[Parameter, Values]) -> bool:
    """Whether it is one of the parameters, or a closure that may call one."""
    if type(value) is Partial:
        return any(type(callee) is Parameter and _depends_on(callee, arguments) for callee in value.callees)
    if type(value) is Function and isinstance(target := value.target, Key):
        return any(
            key.path == target.path and target.name.startswith(f"{key.name}.")
            for key in {p.key for p in arguments}
        )
    return type(value) is Parameter and (value in arguments or Parameter(value.key, value.name) in arguments)


def _is_awaited(here: Definition, call: nodes.Node) -> bool:
    return any(type(outer) is nodes.Await for outer in here.scope.ancestors(call))


def _callback_actuals(model: Callback, how: Invocation) -> Iterator[Actual]:
    for passed in model.passes:
        actual = how.holder if passed.receiver else results.argument(how.actuals, passed.at, passed.keyword)
        if actual is None:
            yield from () if passed.star else [Actual(None)]
        elif passed.star and not passed.item:
            yield from _unpacked(actual._replace(star=passed.star))
        else:
            yield actual._replace(star=passed.star, is_item=passed.item)
    positional = [actual for actual in how.actuals if not actual.keyword and actual.star != "**"]
    for actual in positional[(model.at or 0) + 1 :] if model.rest else ():
        yield actual._replace(is_item=True) if model.rest == "items" else actual
    if model.keywords:
        yield from (actual for actual in how.actuals if actual.keyword or actual.star == "**")


def _unpacked(actual: Actual) -> Iterator[Actual]:
    """The arguments that `args=(a, b)` or `kwargs={"a": b}` stands for."""
    match actual.value:
        case nodes.Display(items=items):
            for item in items:
                is_starred = type(item) is nodes.Starred
                yield Actual(
                    item.value if type(item) is nodes.Starred else item,
                    None,
                    "*" if is_starred else "",
                    actual.home,
                )
        case nodes.Dict(pairs=pairs):
            for pair in pairs:
                keyword = pair.key.value if type(pair.key) is nodes.Str else None
                yield Actual(
                    pair.value if keyword or not pair.key else actual.value,
                    keyword,
                    "" if keyword else "**",
                    actual.home,
                )
        case _:
            yield actual


def _is_generated(db: Database, cls: Ref, starters: Values) -> bool:
    """Whether a record's decorator or base, and not the project, writes the `__init__` that runs."""
    order = symbols.mro_wide(db, cls)
    written = {
        starter.target.name
        for starter in starters
        if type(starter) is Function and isinstance(starter.target, Key)
    }
    for ancestor in order:
        if f"{ancestor.name}.__init__" in written:
            return False
        heading = headings(db, Key(ancestor.path, ancestor.name)) if ancestor.path else None
        if heading and set(heading.decorators).intersection(callables().names["record-decorators"]):
            return True
    return not all(ancestor.path for ancestor in order)


def _init_variables(db: Database, cls: Ref, actuals: Sequence[Actual]) -> tuple[Actual, ...]:
    """What a dataclass's constructor passes on to `__post_init__`."""
    taken = [field for field in fields(db, cls) or () if field.parameter]
    positional = [field for field in taken if not field.is_keyword_only]
    found = []
    for field in taken:
        annotation = field.statement and field.statement.annotation
        if annotation and "InitVar" in [
            getattr(part, "id", getattr(part, "name", "")) for part in nodes.walk(annotation)
        ]:
            position = positional.index(field) if field in positional else None
            found.append(results.argument(actuals, position, field.parameter) or Actual(None))
    return tuple(found)


@Query
def _relays(db: Database, key: Key) -> tuple[tuple[nodes.Call, Values, bool], ...]:
    """The calls by which a function may run or hand on its parameters, or those of the functions around it.

    Each comes with its callees, and with whether it stands in a lambda.
    """
    ev, here = Evaluator(db), definition(db, key)
    names = _carriers(db, here)

    def is_carried(node: nodes.Expr) -> bool:
        if not any(part.id in names for part in _carrying_parts(node)):
            return False
        values = ev.of(here, node)
        return any(_is_inner(value, key) for value in values)

    found = []
    for call in here.scope.calls:
        if is_carried(call.func) or any(is_carried(arg.value) for arg in call.args):
            is_deferred = any(type(outer) is nodes.Lambda for outer in here.scope.ancestors(call))
            found.append((call, results.callees(ev, here, call.func), is_deferred))
    return tuple(found)


def _carriers(db: Database, here: Definition) -> set[str]:
    """The variables of a function and of those around it."""
    outer = _carriers(db, definition(db, here.enclosing)) if here.enclosing else set()
    return outer | set(here.scope.bindings)


def _carrying_parts(node: nodes.Expr) -> list[nodes.Name]:
    """The variables whose very value an expression may be."""
    match node:
        case nodes.Name():
            return [node]
        case nodes.IfExp(body=first, orelse=second) | nodes.BoolOp(left=first, right=second):
            return [*_carrying_parts(first), *_carrying_parts(second)]
        case nodes.Subscript():
            return _carrying_parts(node.value)
        case nodes.Call(args=(first, *_)) if node.name == "partial":
            return _carrying_parts(first.value)
    return []


def _is_inner(value: Value, key: Key) -> bool:
    if type(value) is Partial:
        return any(type(callee) is Parameter for callee in value.callees)
    if type(value) is Function and isinstance(value.target, Key):
        return value.target.path == key.path and value.target.name.startswith(f"{key.name}.")
    return type(value) is Parameter


def _forwarded(
    db: Database, key: Key, function: Function, call: nodes.Call, actuals: Sequence[Actual]
) -> tuple[Actual, ...]:
    """The arguments of a call within a function, with the outer call's in the place of parameters."""
    scope = definition(db, key).scope
    leading = (function.receiver or Actual(None),) if function.is_bound else ()
    binding = map_actuals_to_formals(scope.params, (*leading, *actuals))
    found: list[Actual] = []
    for arg in call.args:
        name = arg.value.id if type(arg.value) is nodes.Name else None
        formal = next((param for param in scope.params if param.name == name), None)
        passed = [actual for other, actual in binding.pairs if other is formal]
        if formal and is_variadic(formal) and formal.stars == arg.star:
            found += passed + [
                actual for actual in binding.unpacked if (actual.star == "**") == (arg.star == "**")
            ]
        elif formal and passed and not formal.stars and len(scope.bindings[formal.name]) == 1:
            found.append(passed[0]._replace(keyword=arg.keyword, star=arg.star))
        else:
            found.append(Actual(arg.value, arg.keyword, arg.star, key))
    return tuple(found)
