"""A public function's docstring omits an exception that escapes the function.

Callers cannot handle what they do not know about. Exceptions are followed through the project's
functions, methods and properties, less what handlers and `suppress` catch. Those that escaped in
traced tests count too. Naming the exception or one of its bases anywhere in the docstring, or in that
of the overridden method, is enough, and documenting more than liftls finds is fine. The strict
profile adds private functions, those with no docstring, and a callee's general errors that no input
of the function decides. It also asks about any function that says nothing on failure.

Example:

    def pour(litres):
        '''Take water from the tank.'''
        if litres < 0:
            raise ValueError(litres)

Use instead:

    def pour(litres):
        '''Take water from the tank.

        Raises:
            ValueError: If `litres < 0`.
        '''

The fill writes that entry in the file's docstring style. It is safe when the function raises the
exception itself under a condition on its parameters, and nothing can read the docstring at run time.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from liftls.analyses import exceptions
from liftls.analyses.exceptions import Escape, reasons
from liftls.analyses.exceptions.handlers import has_unread_base
from liftls.analyses.exceptions.reasons import RaiseCondition
from liftls.analyses.exceptions.values import classes_of
from liftls.analyses.specs.documentation import needs_documentation, said
from liftls.data.changes import Document
from liftls.data.hole import Fill, Hole, Priority, Rule
from liftls.models.library import words
from liftls.rules.errors.observed import with_exceptions
from liftls.rules.questions import is_shown, question
from liftls.semantic.calls.attributes import homes_of
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import docstring_style, role
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression

RULE = Rule(
    "undocumented-exception",
    "errors",
    "specify_error_handling",
    "ErrorSpecification",
    "effect",
    Priority.ERRORS,
)

# What the language expects of a special method needs no repeating.
_BY_PROTOCOL = {
    "StopIteration": ("__next__",),
    "StopAsyncIteration": ("__anext__",),
    "AttributeError": ("__getattr__", "__getattribute__", "__setattr__", "__delattr__", "__get__", "__set__"),
    "KeyError": ("__getitem__", "__delitem__", "__missing__"),
    "IndexError": ("__getitem__", "__setitem__", "__delitem__"),
}
_ALIASES = {"IOError": "OSError", "EnvironmentError": "OSError"}
_MOST_CASES = 3


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    if ctx.scope.is_placeholder or not needs_documentation(ctx):
        return
    is_default = ctx.scope.docstring is not None and not role(ctx.db, ctx.key).is_private
    if not (is_default or is_shown(ctx)):
        return
    holes = with_exceptions(ctx, RULE, _in_code(ctx, is_default), partial(_is_unstated, ctx), is_default)
    yield from holes
    if not holes and not said(ctx.db, ctx.key).states_failure:
        yield question(
            ctx, RULE, "Nothing says whether or how the function can fail; state it in the docstring."
        )


def _is_unstated(ctx: FunctionContext, exception: Ref) -> bool:
    name = exception.name.rpartition(".")[2]
    if name in words("not-failures") or ctx.function.name.id in _BY_PROTOCOL.get(name, ()):
        return False
    stated = {_ALIASES.get(word, word) for word in said(ctx.db, ctx.key).exceptions}
    bases = {base.name.rpartition(".")[2] for base in exceptions.mro_of(ctx.db, exception, ctx.key.path)}
    return not bases & stated and exceptions.spelled_in(ctx, exception).rpartition(".")[2] not in stated


def _may_be_stated(ctx: FunctionContext, exception: Ref, escaping: Iterable[Ref]) -> bool:
    """Whether the docstring names a library's class that may be among the bases which cannot be read."""
    if not has_unread_base(ctx, exception):
        return False
    entries = ctx.scope.docstring.entries("raises") if ctx.scope.docstring else []
    named = {name.rpartition(".")[2]: name for entry in entries for name in entry.names}
    in_prose = (name for name in said(ctx.db, ctx.key).exceptions if name.endswith(("Error", "Exception")))
    # A name that stands for another exception of the function is not there for this one.
    taken = {other.name.rpartition(".")[2] for other in escaping}
    written = (parse_expression(named.get(name, name)) for name in {*named, *in_prose} - taken)
    return any(not getattr(ctx.resolve_wide(node), "path", None) for node in written if node)


def _undocumented(ctx: FunctionContext) -> dict[Ref, list[Escape]]:
    """The classes to report. Those that one `raise` picks from a table count as their base."""
    escaping, found = exceptions.escapes(ctx), dict[Ref, list[Escape]]()
    for exception, ways in escaping.items():
        if _is_marker(ctx, ways[0]) or not _is_unstated(ctx, exception):
            continue
        if _may_be_stated(ctx, exception, escaping):
            continue
        if (family := ways[0].thrown.family) and all(way.thrown.family for way in ways):
            found.setdefault(family, ways)
        else:
            found[exception] = ways
    return found


def _in_code(ctx: FunctionContext, is_default: bool) -> Iterator[Hole]:
    name = ctx.function.name
    for exception, ways in _undocumented(ctx).items():
        shown = exceptions.spelled_in(ctx, exception)
        through = f" through `{reasons.name_of(ways[0].via)}`" if ways[0].via else ""
        strict_only = not is_default or all(way.is_incidental for way in ways)
        is_told = not ctx.is_sketch and (not strict_only or is_shown(ctx))
        steps = (step for way in ways[:3] for step in reasons.trail(ctx, way))
        yield Hole(
            RULE,
            exceptions.spelled(exception),
            ctx.place(name),
            f"`{name.id}` can raise `{shown}`{through}; say so in its docstring.",
            tuple(dict.fromkeys(steps)) if is_told else (),
            tuple(_fill(ctx, shown, ways)) if is_told else (),
            confidence=0.7 if not any(way.is_sure for way in ways) else 0.8 if through else 0.95,
            strict_only=strict_only,
        )


def _is_marker(ctx: FunctionContext, way: Escape) -> bool:
    """Whether it is an unconditional NotImplementedError, which only marks a method as abstract."""
    name = way.exception.name.rpartition(".")[2]
    return name == "NotImplementedError" and bool(way.via or way.node in ctx.scope.body)


def _fill(ctx: FunctionContext, shown: str, ways: list[Escape]) -> Iterator[Fill]:
    scope, first = ctx.scope, ways[0]
    by_way = [reasons.conditions(ctx, way) for way in ways[:_MOST_CASES]]
    conditions = list(dict.fromkeys(case for cases in by_way for case in cases))
    # The nearest way is the surest, so a farther one is not quoted in its place.
    known = [case for case in conditions if case and case.text and (any(by_way[0]) or not first.via)]
    # An earlier return may take some of the cases that the condition names.
    is_first = not any(type(node) is nodes.Return and node.end <= ways[-1].node.start for node in scope.nodes)
    # A condition on local variables or private attributes means little to a caller.
    plain = [case for case in known if case.is_in_arguments and "._" not in case.text]
    is_whole = len(known) == len(conditions) <= _MOST_CASES and len(ways) <= _MOST_CASES
    is_plain = len(plain) == len(known)
    message = _message(ctx, first) if len(ways) == len(conditions) == 1 else ""
    confidence = 0.8
    if known and (is_plain or not message):
        cases = [_case(ctx, case) for case in known]
        other = f"If {_case(ctx, (plain or known)[0])}, among other cases."
        text = (_unless(cases) or f"If {', or if '.join(cases)}.") if is_whole else other
        is_exact = is_whole and is_plain and is_first and all(_is_direct(ctx, way) for way in ways)
        confidence = 1.0 if is_exact else 0.8
    elif message:
        text = message
    elif conditions[0] == RaiseCondition() and is_first and _is_unavoidable(ctx, first):
        text = "Always."
    elif first.via:
        text, confidence = _in_callee(ctx, ways)
    else:
        return
    if not all(way.is_sure for way in ways):
        confidence = min(confidence, 0.8)
    caveat = None if confidence == 1 else "The description may need your words."
    change = Document("raises", ((shown, text),), docstring_style(ctx))
    yield Fill(f"Document `{shown}` in the docstring", f"{shown}: {text}", (change,), confidence, caveat)


def _case(ctx: FunctionContext, condition: RaiseCondition) -> str:
    """A condition's text, with a remark if a parameter in it no longer has the value that was passed."""
    changed = [
        param.name
        for param in ctx.params
        if param.name in condition.variables and len(ctx.scope.bindings[param.name]) > 1
    ]
    return condition.text + (
        f" after `{changed[0]}` is reassigned" if changed and not condition.is_in_arguments else ""
    )


def _in_callee(ctx: FunctionContext, ways: list[Escape]) -> tuple[str, float]:
    """A description that names the raising function and its condition, with a confidence."""
    steps = reasons.path(ctx, ways[0])
    origin, last = steps[-1]
    when = reasons.conditions(origin, last)[0]
    if not (when and when.text):
        return f"If `{steps[min(1, len(steps) - 1)][0].key.name.removesuffix('.__init__')}` raises it.", 0.6
    is_alone = len(ways) == 1 and all(len(exceptions.onward(ctx.db, step)) <= 1 for _, step in steps)
    return f"If {when.text} in `{origin.key.name}`" + ("." if is_alone else ", among other cases."), 0.8


def _is_direct(ctx: FunctionContext, way: Escape) -> bool:
    """Whether the function itself raises this very class, each time that the condition holds."""
    return _is_one_class(ctx, way) and not (way.via or ctx.scope.loops_around(way.node))


def _is_unavoidable(ctx: FunctionContext, way: Escape) -> bool:
    steps = reasons.path(ctx, way)
    return all(
        here.scope.statement_of(step.node) in here.scope.body for here, step in steps
    ) and _is_one_class(*steps[-1])


def _is_one_class(ctx: FunctionContext, way: Escape) -> bool:
    raised = way.node.exception if isinstance(way.node, nodes.Raise) else None
    is_chosen = len(ctx.scope.bindings.get(nodes.dotted(raised) or "", ())) > 1
    return raised is None or (len(classes_of(ctx, raised)) == 1 and not is_chosen)


def _unless(conditions: list[str]) -> str | None:
    """For guards of the form `if not (...)`, a sentence that says what they require."""
    required = []
    for text in (case.strip("`") for case in conditions):
        test = parse_expression(text) if text.startswith("not (") and "`" not in text else None
        if not (
            isinstance(test, nodes.UnaryOp)
            and test.operand.start == len("not (")
            and test.operand.end == len(text) - 1
        ):
            return None
        required.append(f"`{text[test.operand.start : -1]}`")
    return f"Unless {' and '.join(required)}."


def _message(ctx: FunctionContext, way: Escape) -> str:
    """The exception's own message, as a sentence. That of a callee serves if it has no fields."""
    origin, way = reasons.path(ctx, way)[-1]
    raised = way.node.exception if isinstance(way.node, nodes.Raise) else None
    first = raised.argument(0) if isinstance(raised, nodes.Call) and len(raised.args) == 1 else None
    parts = [part for token in first.tokens for part in token.parts] if isinstance(first, nodes.Str) else []
    # A class with its own constructor may make anything of its first argument.
    is_reworded = way.exception.path and homes_of(ctx.db, (way.exception, "__init__", None)).in_class
    if is_reworded or (origin is not ctx and not all(isinstance(part, str) for part in parts)):
        return ""
    text = "".join(
        origin.scrub(part) if isinstance(part, str) else f"`{ctx.text(part.value)}`" for part in parts
    ).strip()
    if " " not in text or not text.isascii() or not text.isprintable():
        return ""
    return (
        (text[0].upper() if text.partition(" ")[0].isalpha() else text[0])
        + text[1:]
        + ("" if text[-1] in ".!?" else ".")
    )
