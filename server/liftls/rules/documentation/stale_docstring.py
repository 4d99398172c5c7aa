"""A docstring describes a parameter, a result or an exception that the function no longer has.

A parameter is stale if the signature lacks it and has no `*args` or `**kwargs` to take it. A result is
stale if no path returns a value. An exception is stale only if all that the function does is known, and
none of it raises that class. Placeholders, overridden methods and decorated functions may describe other
code, and are left out.

Example:

    def announce(platform):
        '''Compose an announcement.

        Args:
            track: Where the train stops.
        '''

The fill renames the entry if one parameter has none, and otherwise removes it. It is unsafe, since the code
may be what is wrong.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.analyses import exceptions
from liftls.analyses.exceptions.classes import as_exception
from liftls.analyses.specs.documentation import needs_documentation
from liftls.data.changes import Erase, Replace
from liftls.data.hole import Fill, Hole, Priority, Rule
from liftls.flow.dataflow import falls_through
from liftls.models.library import words
from liftls.semantic import classes
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import role
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Docstring, Entry, Section
from liftls.syntax.lowering.contracts import parse_expression

# In a session the spec comes first, and may state what the code does not do yet.
RULE = Rule(
    "stale-docstring", "documentation", "update_docstring", "Documentation", "metadata",
    Priority.DOCUMENTATION, is_outside_spec=True,
)  # fmt: skip

_NO_RESULT = re.compile(r"\b(?:none|nothing|void|no (?:return|value|result)|n/a)\b|^\W*$", re.IGNORECASE)
_CAVEAT = "The docstring may say what the code should do."


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    docstring = ctx.scope.docstring
    if not (docstring and docstring.sections) or not needs_documentation(ctx):
        return
    kind = role(ctx.db, ctx.key)
    if kind.active_decorator or kind.overloads:
        return
    for section in docstring.sections:
        if section.kind == "parameters":
            yield from _parameters(ctx, docstring, section)
        elif ctx.scope.awaits_body or kind.is_abstract:
            continue
        elif section.kind == "returns":
            yield from _result(ctx, docstring, section)
        elif section.kind == "raises":
            yield from _exceptions(ctx, section)


def _hole(
    ctx: FunctionContext, subject: str, span: Entry | Section, message: str, fact: str, fills: list[Fill]
) -> Hole:
    place = nodes.Node(
        span.start, min(span.end, span.start + len(ctx.scope.source[span.start : span.end].splitlines()[0]))
    )
    return Hole(
        RULE, subject, ctx.place(place), message, (ctx.evidence(ctx.function.name, fact),), tuple(fills), 0.9
    )


def _removal(section: Section, entry: Entry, what: str) -> Fill:
    span = section if len(section.entries) == 1 else entry
    return Fill(
        f"Remove {what} from the docstring", f"remove {what}", (Erase(span.start, span.end),), 0.6, _CAVEAT
    )


def _parameters(ctx: FunctionContext, docstring: Docstring, section: Section) -> Iterator[Hole]:
    if any(param.stars for param in ctx.scope.params):
        return
    real = {param.name for param in ctx.scope.params}
    listed = [name for entry in docstring.entries("parameters") for name in entry.names]
    stale = [name for name in listed if name not in real and name.lower() not in ("none", "self", "cls")]
    bare = [param.name for param in ctx.params if param.name not in listed]
    for entry in section.entries:
        # A line of prose or a type that has lost its indentation reads like an entry.
        name = entry.names[0] if len(entry.names) == 1 else ""
        if (
            name not in stale
            or not (entry.description and name.isidentifier())
            or (name[0].isupper() and name.lower() not in real)
        ):
            continue
        fills = [_removal(section, entry, f"`{name}`")]
        spelled = re.compile(rf"\b{re.escape(name)}\b(?=[^:\n]*(?::|$))", re.M).search(
            ctx.scope.source, entry.start + (section.style == "sphinx") * len(":param"), entry.end
        )
        if len(stale) == len(bare) == 1 and spelled and f":type {name}" not in ctx.scope.source:
            fills.insert(
                0,
                Fill(
                    f"Rename it to `{bare[0]}`", bare[0], (Replace(*spelled.span(), bare[0]),), 0.7, _CAVEAT
                ),
            )
        message = f"The docstring describes `{name}`, which is not a parameter; rename or remove the entry."
        yield _hole(ctx, name, entry, message, f"the signature has no `{name}`", fills)


def _is_overridden(ctx: FunctionContext) -> bool:
    owner = ctx.definition.owner
    return (
        bool(owner)
        and len(classes.overrides(ctx.db, Ref(owner or "", ctx.key.path), ctx.function.name.id)) > 1
    )


def _result(ctx: FunctionContext, docstring: Docstring, section: Section) -> Iterator[Hole]:
    scope, entries = ctx.scope, docstring.entries("returns")
    if scope.returned or scope.is_generator or section is not docstring.section("returns") or not entries:
        return
    if any(_NO_RESULT.search(f"{entry.type or ''} {entry.description}") for entry in entries):
        return
    if falls_through(ctx) and not _is_overridden(ctx) and not role(ctx.db, ctx.key).overrides:
        message = (
            "The docstring describes a result, but the function returns none; remove that, or return it."
        )
        fills = [_removal(section, entries[0], "the result")] if len(entries) == 1 else []
        yield _hole(ctx, "result", section, message, "no `return` statement has a value", fills)


def _exceptions(ctx: FunctionContext, section: Section) -> Iterator[Hole]:
    for entry in section.entries:
        name = entry.names[0] if len(entry.names) == 1 else ""
        last = name.rpartition(".")[2]
        if not last or len(re.findall(rf"\b{re.escape(last)}\b", ctx.scope.source[ctx.scope.body[0].end :])):
            continue
        written = parse_expression(name)
        ref = written and ctx.resolve_wide(written)
        is_class = ref and as_exception(ctx.db, ref)
        if ref and is_class and not _may_raise(ctx, is_class) and not _is_overridden(ctx):
            message = f"The docstring lists `{name}`, which the function cannot raise; remove the entry."
            fact = f"neither the function nor what it calls raises `{name}`"
            yield _hole(ctx, last, entry, message, fact, [_removal(section, entry, f"`{name}`")])


def _may_raise(ctx: FunctionContext, exception: Ref) -> bool:
    """Any operation may raise a builtin. Only the project raises one of its own classes."""
    scope = ctx.scope
    if any(
        exception in exceptions.mro_of(ctx.db, raised, ctx.key.path) for raised in exceptions.escapes(ctx)
    ):
        return True
    is_misuse = exception.name in (
        "builtins.TypeError",
        "builtins.AttributeError",
        "builtins.Exception",
        "builtins.AssertionError",
    )
    risky = (nodes.Raise, nodes.Await, nodes.Yield, nodes.With, nodes.Import)
    if is_misuse or any(
        isinstance(node, risky) and (type(node) is not nodes.Raise or type(node.exception) is not nodes.Call)
        for node in scope.nodes
    ):
        return True
    sites = call_sites_in(ctx.db, ctx.key)
    raised = {node.exception for node in scope.nodes if type(node) is nodes.Raise}
    for call in scope.calls:
        is_plain = ctx.called(call).startswith("builtins.") and call.name in words("infallible")
        is_text = (
            call.name in words("text-methods") and call.name not in ("encode", "decode") and call not in sites
        )
        is_library = exception.path and ctx.called(call) in words("pure-functions")
        if not (is_plain or is_text or is_library or call in raised):
            return True
    implied = {
        "KeyError": nodes.Subscript,
        "IndexError": nodes.Subscript,
        "LookupError": nodes.Subscript,
        "ValueError": nodes.Display,
    }
    kind = implied.get(exception.name.removeprefix("builtins."))
    is_computed = exception.name.endswith(("ZeroDivisionError", "OverflowError", "ArithmeticError"))
    return any(
        type(node) is kind
        or (is_computed and isinstance(node, nodes.BinOp | nodes.AugAssign))
        or (type(node) is nodes.Subscript and exception.path)
        or (
            type(node) is nodes.Attribute
            and type(scope.parents[node]) is not nodes.Call
            and nodes.dotted(node.value) != getattr(ctx.receiver, "name", "")
        )
        for node in scope.nodes
    )
