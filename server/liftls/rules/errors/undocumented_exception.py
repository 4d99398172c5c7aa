"""A public function's docstring omits an exception that escapes the function.

Callers cannot handle what they do not know about. Exceptions are followed through the project's
functions, methods and properties, less what handlers and `suppress` catch. Those that escaped in
traced tests count too. Naming the exception or one of its bases anywhere in the docstring, or in that
of the overridden method, is enough, and documenting more than liftls finds is fine. The strict
profile adds private functions, those with no docstring and general errors from far below, and asks
about any function that says nothing on failure.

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

from collections.abc import Iterator
from functools import partial

from liftls.analysis import exceptions, raise_reasons, targets
from liftls.analysis.documentation import needs_documentation, said
from liftls.analysis.exceptions import Escape
from liftls.analysis.exceptions.knowledge import Knowledge
from liftls.analysis.exceptions.values import classes_of
from liftls.analysis.library import words
from liftls.analysis.names import Ref
from liftls.analysis.raise_reasons import Condition
from liftls.analysis.roles import docstring_style, role
from liftls.analysis.view import View
from liftls.lift.contracts import parse_expression
from liftls.model import code
from liftls.model.changes import Document
from liftls.model.hole import Fill, Hole, Priority, Rule
from liftls.rules.errors.observed import with_exceptions
from liftls.rules.questions import is_shown, question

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
_FAR = 3


def detect(view: View) -> Iterator[Hole]:
    if view.scope.is_placeholder or not needs_documentation(view):
        return
    is_default = view.scope.docstring is not None and not role(view.db, view.key).is_private
    if not (is_default or is_shown(view)):
        return
    holes = with_exceptions(view, RULE, _in_code(view, is_default), partial(_is_unstated, view), is_default)
    yield from holes
    if not holes and not said(view.db, view.key).states_failure:
        yield question(
            view, RULE, "Nothing says whether or how the function can fail; state it in the docstring."
        )


def _is_unstated(view: View, exception: Ref) -> bool:
    name = exception.name.rpartition(".")[2]
    if name in words("not-failures") or view.function.name.id in _BY_PROTOCOL.get(name, ()):
        return False
    stated = {_ALIASES.get(one, one) for one in said(view.db, view.key).exceptions}
    bases = {base.name.rpartition(".")[2] for base in exceptions.ancestry(view.db, exception)}
    return not bases & stated and exceptions.spelled_in(view, exception).rpartition(".")[2] not in stated


def _in_code(view: View, is_default: bool) -> Iterator[Hole]:
    name = view.function.name
    for exception, ways in exceptions.escapes(view).items():
        if _is_marker(view, ways[0]) or not _is_unstated(view, exception):
            continue
        shown = exceptions.spelled_in(view, exception)
        through = f" through `{ways[0].via.key.name}`" if ways[0].via else ""
        strict_only = not is_default or all(_is_remote(view, way) for way in ways[:_MOST_CASES])
        is_told = not view.is_sketch and (not strict_only or is_shown(view))
        steps = (step for way in ways[:3] for step in raise_reasons.trail(view, way))
        yield Hole(
            RULE,
            exceptions.spelled(exception),
            view.place(name),
            f"`{name.id}` can raise `{shown}`{through}; say so in its docstring.",
            tuple(dict.fromkeys(steps)) if is_told else (),
            tuple(_fill(view, shown, ways)) if is_told else (),
            confidence=0.7 if not any(way.is_sure for way in ways) else 0.8 if through else 0.95,
            strict_only=strict_only,
        )


def _is_remote(view: View, way: Escape) -> bool:
    """Whether it is a callee's general error, on which no argument of this function is seen to decide.

    Far below, or on a value that the program works out, most guard against misuse that never happens.
    """
    if not way.via or exceptions.spelled(way.exception) not in words("misuse-errors"):
        return False
    *_, (_, call), (origin, last) = [(view, way), *raise_reasons.path(view, way)]
    if not (call.via and isinstance(last.node, code.Raise)):
        return False
    is_far = way.distance >= _FAR - (last.node.exception is None)
    is_doubtful = is_far or Knowledge(origin, call.via.given).checks_own_work(last.node)
    return is_doubtful and not any(raise_reasons.conditions(view, way))


def _is_marker(view: View, way: Escape) -> bool:
    """With no condition of its own, NotImplementedError only marks a method for subclasses to fill in."""
    name = way.exception.name.rpartition(".")[2]
    return name == "NotImplementedError" and bool(way.via or way.node in view.scope.body)


def _fill(view: View, shown: str, ways: list[Escape]) -> Iterator[Fill]:
    scope, first = view.scope, ways[0]
    by_way = [raise_reasons.conditions(view, way) for way in ways[:_MOST_CASES]]
    conditions = list(dict.fromkeys(one for each in by_way for one in each))
    # The nearest way is the surest, so a farther one is not quoted in its place.
    known = [one for one in conditions if one and one.text and (any(by_way[0]) or not first.via)]
    # An earlier return may take some of the cases that the condition names.
    is_first = not any(type(node) is code.Return and node.end <= ways[-1].node.start for node in scope.nodes)
    # A condition on local variables or private attributes means little to a caller.
    plain = [one for one in known if one.is_in_arguments and "._" not in one.text]
    is_whole = len(known) == len(conditions) <= _MOST_CASES and len(ways) <= _MOST_CASES
    is_plain = len(plain) == len(known)
    message = _message(view, first) if len(ways) == len(conditions) == 1 else ""
    confidence = 0.8
    if known and (is_plain or not message):
        cases = [_case(view, one) for one in known]
        other = f"If {_case(view, (plain or known)[0])}, among other cases."
        text = (_unless(cases) or f"If {', or if '.join(cases)}.") if is_whole else other
        is_exact = is_whole and is_plain and is_first and all(_is_direct(view, way) for way in ways)
        confidence = 1.0 if is_exact else 0.8
    elif message:
        text = message
    elif conditions[0] == Condition() and is_first and _is_unavoidable(view, first):
        text = "Always."
    elif first.via:
        text, confidence = _in_callee(view, ways)
    else:
        return
    if not all(way.is_sure for way in ways):
        confidence = min(confidence, 0.8)
    caveat = None if confidence == 1 else "The description may need your words."
    change = Document("raises", ((shown, text),), docstring_style(view))
    yield Fill(f"Document `{shown}` in the docstring", f"{shown}: {text}", (change,), confidence, caveat)


def _case(view: View, condition: Condition) -> str:
    """A reader takes a parameter's name for the value that was passed."""
    changed = [
        one.name
        for one in view.params
        if one.name in condition.variables and len(view.scope.bindings[one.name]) > 1
    ]
    return condition.text + (
        f" after `{changed[0]}` is reassigned" if changed and not condition.is_in_arguments else ""
    )


def _in_callee(view: View, ways: list[Escape]) -> tuple[str, float]:
    """Where the caller has no words for the condition, the function that raises is named with its own."""
    steps = raise_reasons.path(view, ways[0])
    origin, last = steps[-1]
    when = raise_reasons.conditions(origin, last)[0]
    if not (when and when.text):
        return f"If `{steps[min(1, len(steps) - 1)][0].key.name.removesuffix('.__init__')}` raises it.", 0.6
    is_alone = len(ways) == 1 and all(len(exceptions.onward(view.db, one)) <= 1 for _, one in steps)
    return f"If {when.text} in `{origin.key.name}`" + ("." if is_alone else ", among other cases."), 0.8


def _is_direct(view: View, way: Escape) -> bool:
    """Whether the function itself raises this very class, each time that the condition holds."""
    return _is_one_class(view, way) and not (way.via or view.scope.loops_around(way.node))


def _is_unavoidable(view: View, way: Escape) -> bool:
    steps = raise_reasons.path(view, way)
    return all(here.scope.statement_of(one.node) in here.scope.body for here, one in steps) and _is_one_class(
        *steps[-1]
    )


def _is_one_class(view: View, way: Escape) -> bool:
    raised = way.node.exception if isinstance(way.node, code.Raise) else None
    is_chosen = len(view.scope.bindings.get(code.dotted(raised) or "", ())) > 1
    return raised is None or (len(classes_of(view, raised)) == 1 and not is_chosen)


def _unless(conditions: list[str]) -> str | None:
    """Guards of the form `if not (...)` read better as what they require."""
    required = []
    for text in (one.strip("`") for one in conditions):
        test = parse_expression(text) if text.startswith("not (") and "`" not in text else None
        if not (
            isinstance(test, code.UnaryOp)
            and test.operand.start == len("not (")
            and test.operand.end == len(text) - 1
        ):
            return None
        required.append(f"`{text[test.operand.start : -1]}`")
    return f"Unless {' and '.join(required)}."


def _message(view: View, way: Escape) -> str:
    """The exception's own message, as a sentence. That of a callee serves if it has no fields."""
    origin, way = raise_reasons.path(view, way)[-1]
    raised = way.node.exception if isinstance(way.node, code.Raise) else None
    first = raised.argument(0) if isinstance(raised, code.Call) and len(raised.args) == 1 else None
    parts = [part for token in first.tokens for part in token.parts] if isinstance(first, code.Str) else []
    # A class with its own constructor may make anything of its first argument.
    is_reworded = way.exception.path and targets.method(view.db, way.exception, "__init__")
    if is_reworded or (origin is not view and not all(isinstance(one, str) for one in parts)):
        return ""
    text = "".join(
        origin.scrub(one) if isinstance(one, str) else f"`{view.text(one.value)}`" for one in parts
    ).strip()
    if " " not in text or not text.isascii() or not text.isprintable():
        return ""
    return (
        (text[0].upper() if text.partition(" ")[0].isalpha() else text[0])
        + text[1:]
        + ("" if text[-1] in ".!?" else ".")
    )
