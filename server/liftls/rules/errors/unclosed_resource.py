"""A file, socket, connection, lock, process or pool is on some path neither released nor handed over.

It then stays open until the garbage collector finds it, which can lose buffered writes and use up
descriptors; a lock stays held for good. Returning, yielding or storing the handle hands it over, and
so does passing it to a function that is not known to only borrow it. The project's own functions are
read to see whether they return a fresh handle, and what they do with one that they are given. The
strict profile adds handles that are released, but not if an exception passes.

Example:

    def load(path):
        return json.load(open(path))

Use instead:

    def load(path):
        with open(path) as file:
            return json.load(file)

The fill wraps the handle's whole use in `with`, `async with`, `closing` or `try` and `finally`. It is
unsafe, since the handle is released earlier. It commits nothing, and is not offered if a global, a
generator or a reader could use the handle afterwards. One that may wait for a process or a pool is
left out of `fix --unsafe`.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.resources import Acquisition, Fate, Leak, leaks
from liftls.analyses.resources.sources import origin
from liftls.data.hole import Evidence, Fill, Hole, Priority, Rule
from liftls.rules.errors.extents import may_block
from liftls.rules.errors.releasing import repair
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.star_imports import has_unread_star
from liftls.syntax import nodes

RULE = Rule(
    "unclosed-resource", "errors", "specify_resource_cleanup", "ResourceManagement", "effect",
    Priority.ERRORS, severity="warning",
)  # fmt: skip
EVERY_SCOPE = True


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    taken: set[str] = set()
    for leak in leaks(ctx):
        acquisition = leak.acquisition
        call, resource = acquisition.call, acquisition.resource
        subject = symbols.fresh((acquisition.variable or resource.variable).rpartition(".")[2], taken)
        taken.add(subject)
        when, exit_evidence = _exit(ctx, leak)
        is_launch = _is_launch(acquisition)
        # A star import may have replaced a builtin such as `open`.
        is_sure = not (ctx.called(call).startswith("builtins.") and has_unread_star(ctx.db, ctx.key.path))
        found = None if is_launch else repair(ctx, acquisition)
        caveat = (
            f"The {resource.noun} is {resource.participle} when the block ends. {resource.caveat}".strip()
        )
        confidence, is_manual = 0.85 if is_sure else 0.7, may_block(ctx, acquisition)
        remedy = "`try` and `finally`" if resource.block == "finally" else "a `with` statement"
        remedy = found.remedy if found else remedy
        title = f"{'Close' if resource.participle == 'closed' else 'Release'} it with {remedy}"
        yield Hole(
            RULE,
            subject,
            ctx.place(call),
            f"{_named(ctx, acquisition)} {when}; use {remedy}.",
            (
                ctx.evidence(call, f"{ctx.quote(call)} {'takes' if resource.locks else 'opens'} it"),
                *origin(ctx, call),
                exit_evidence,
            ),
            (Fill(title, found.value, found.changes, confidence, caveat, is_manual=is_manual),)
            if found
            else (),
            confidence=0.9 if is_sure else 0.6,
            strict_only=leak.only_on_exception or is_launch,
        )


def _named(ctx: FunctionContext, acquisition: Acquisition) -> str:
    if acquisition.resource.locks:
        return f"The lock `{acquisition.variable}`"
    which = f" `{acquisition.variable}`" if acquisition.source.items and acquisition.variable else ""
    return f"The {acquisition.resource.noun}{which} from {ctx.quote(acquisition.call.func)}"


def _is_launch(acquisition: Acquisition) -> bool:
    """Whether a process is started and left to run by itself, which is often the point."""
    values = (
        nodes.dotted(arg.value) or ""
        for arg in acquisition.call.args
        if arg.keyword in acquisition.resource.pipes
    )
    return (
        bool(acquisition.resource.pipes)
        and not acquisition.holders
        and not any(value.endswith("PIPE") for value in values)
    )


def _exit(ctx: FunctionContext, leak: Leak) -> tuple[str, Evidence]:
    acquisition = leak.acquisition
    state, done = "held" if acquisition.resource.locks else "open", acquisition.resource.participle
    if leak.only_on_exception and leak.exit:
        message = f"{ctx.quote(leak.exit)} may raise while it is {state}"
        return f"stays {state} if an exception passes", ctx.evidence(leak.exit, message)
    ends_somewhere = any(fate is not Fate.BORROWED for fate in acquisition.fates.values())
    when = f"is not {done} on every path" if ends_somewhere else f"is never {done}"
    if leak.exit:
        return when, ctx.evidence(leak.exit, f"it is still {state} at {ctx.quote(leak.exit)}")
    items = (ctx.scope.parents[node] for node in acquisition.fates)
    if item := next(
        (
            parent
            for parent in items
            if isinstance(parent, nodes.WithItem) and acquisition.resource.survives_with
        ),
        None,
    ):
        return when, ctx.evidence(item, "its own `with` block ends a transaction, and leaves it open")
    if not (acquisition.holders or acquisition.variable):
        return when, ctx.evidence(acquisition.call, "no variable holds it, so nothing can close it")
    return when, ctx.evidence(ctx.scope.body[-1], f"the code ends after this statement with it {state}")
