"""A file, socket or connection is opened, and on some path neither closed nor handed over.

It then stays open until the garbage collector finds it, which can lose buffered writes and use up
descriptors. Returning, yielding or storing the handle hands it over, and so does passing it to a
function that is not known to only borrow it. The strict profile adds handles that are closed, but
not if an exception passes.

Example:

    def load(path):
        return json.load(open(path))

Use instead:

    def load(path):
        with open(path) as file:
            return json.load(file)

The fill wraps the handle's whole use in `with`. It is unsafe, since the handle is closed earlier.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis import names
from liftls.analysis.library import words
from liftls.analysis.resources import Acquisition, Fate, Leak, fate, leaks
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Need, WrapInWith
from liftls.model.hole import Fill, Hole, Priority, Rule

RULE = Rule(
    "unclosed-resource", "errors", "specify_resource_cleanup", "ResourceManagement", "effect",
    Priority.ERRORS, severity="warning",
)  # fmt: skip
EVERY_SCOPE = True


def detect(view: View) -> Iterator[Hole]:
    taken: set[str] = set()
    for leak in leaks(view):
        call, resource, variable, _ = leak.acquisition
        subject = names.fresh(variable or resource.variable, taken)
        taken.add(subject)
        when, exit_evidence = _exit(view, leak)
        change = _wrapping(view, leak.acquisition)
        caveat = f"The {resource.noun} is closed when the block ends."
        yield Hole(
            RULE,
            subject,
            view.place(call),
            f"The {resource.noun} from {view.quote(call.func)} {when}; use a `with` statement.",
            (view.evidence(call, f"{view.quote(call)} opens it"), view.evidence(*exit_evidence)),
            (Fill("Close it with a `with` statement", _header(view, change), (change,), 0.85, caveat),)
            if change
            else (),
            confidence=0.9,
            strict_only=leak.only_on_exception,
        )


def _exit(view: View, leak: Leak) -> tuple[str, tuple[code.Node, str]]:
    scope, acquisition = view.scope, leak.acquisition
    if leak.only_on_exception and leak.exit:
        return "stays open if an exception passes", (
            leak.exit,
            f"{view.quote(leak.exit)} may raise while it is open",
        )
    uses = [use for name in acquisition.holders for use in scope.uses.get(name, ())]
    ends_somewhere = any(
        fate(view, use) is not Fate.BORROWED and use.id == acquisition.variable for use in uses
    )
    when = "is not closed on every path" if ends_somewhere else "is never closed"
    if leak.exit:
        return when, (leak.exit, f"it is still open at {view.quote(leak.exit)}")
    if not acquisition.holders:
        return when, (acquisition.call, "no variable holds it, so nothing can close it")
    return when, (scope.body[-1], "the code ends after this statement with it open")


def _header(view: View, change: WrapInWith) -> str:
    opened = view.text(change.acquisition)
    return f"with {f'{change.closer.name}({opened})' if change.closer else opened} as {change.name}:"


def _wrapping(view: View, acquisition: Acquisition) -> WrapInWith | None:
    scope, (call, resource, variable, holders) = view.scope, acquisition
    first = scope.statement_of(call)
    if not _can_lead(view, first, acquisition):
        return None
    block = scope.block_of(first)
    rest = block[block.index(first) + 1 :]
    rebinding = (
        one for one in rest if isinstance(one, code.Assign) and variable in map(code.dotted, one.targets)
    )
    fresh = next((one for one in rebinding if variable not in code.names_in(one.value or one)), None)
    rest = rest[: rest.index(fresh)] if fresh else rest
    loops = scope.loops_around(first)
    uses = [
        use
        for name in holders
        for use in scope.uses.get(name, ())
        if (use.start >= first.end or any(code.contains(loop, use) for loop in loops))
        and not (fresh and name == variable and use.start >= fresh.start)
    ]
    inside = [one for one in rest if any(code.contains(one, use) for use in uses)]
    if not inside and (variable or (isinstance(first, code.Evaluate) and first.value is call)):
        return None
    if any(
        fate(view, use) is Fate.HANDED_OVER or not any(code.contains(one, use) for one in (first, *inside))
        for use in uses
    ):
        return None
    if any(_may_escape_lazily(view, node) for node in (call, *uses)):
        return None
    last = inside[-1] if inside else first
    if (
        view.called(call).startswith("tempfile.") and rest
    ):  # Its name may be in use for longer than the handle.
        last = rest[-1]
    statements = block[block.index(first) : block.index(last) + 1]
    closer = Need("contextlib", "closing") if resource.needs_closing else None
    if closer and view.is_taken(closer.name) and not view.means(closer.name, "contextlib.closing"):
        return None
    name = variable or names.fresh(
        resource.variable, {*scope.uses, *scope.bindings, *_visible(view, resource.variable)}
    )
    is_close = (
        isinstance(last, code.Evaluate) and view.text(last) == f"{name}.close()" and len(statements) > 2
    )
    return WrapInWith(call, name, variable is not None, statements, last if is_close else None, closer)


def _may_escape_lazily(view: View, handle: code.Node) -> bool:
    """Whether the function gives out the result of a method that may go on using the handle."""
    method, call, statement, *_ = (*view.scope.ancestors(handle), None, None, None)
    is_result = (
        isinstance(call, code.Call)
        and call.func is method
        and isinstance(statement, code.Return | code.Yield)
    )
    return is_result and isinstance(method, code.Attr) and method.name not in words("eager-methods")


def _visible(view: View, name: str) -> list[str]:
    return [name] if view.is_taken(name) or view.scope.captures(name) else []


def _can_lead(view: View, statement: code.Stmt, acquisition: Acquisition) -> bool:
    """Whether the acquisition runs exactly once in its statement, so that it can move in front."""
    if acquisition.variable:
        return isinstance(statement, code.Assign) and statement.annotation is None
    if any(statement.start <= one.start and one.end <= acquisition.call.start for one in view.scope.calls):
        return False  # That call runs first, and may be what creates the file.
    inner: code.Node = acquisition.call
    for outer in view.scope.ancestors(inner):
        branches = isinstance(outer, code.BoolOp | code.IfExp | code.Lambda | code.Comprehension | code.Loop)
        if branches and (
            inner is not code.children(outer)[0] or isinstance(outer, code.Lambda | code.BoolOp)
        ):
            return False
        if isinstance(outer, code.Field) or outer is statement:
            break
        inner = outer
    return isinstance(statement, code.Evaluate | code.Assign | code.AugAssign | code.Return | code.For)
