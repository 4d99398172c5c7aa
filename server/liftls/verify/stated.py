"""A stated contract in the form that the solver takes, and what is wrong with a malformed one."""

from __future__ import annotations

import builtins
import re

from liftls.analyses.specs.conditions import is_prose
from liftls.analyses.specs.extraction import assertion_of
from liftls.data.jobs import Condition
from liftls.errors import suggest
from liftls.models.contract_libraries import decorator_of, is_boolean
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, members, unread_words
from liftls.semantic.star_imports import star_imports
from liftls.source.lines import line_start
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT, Clause
from liftls.syntax.lowering.contracts import parse_expression
from liftls.verify.interpreter.machine import NoMessage
from liftls.verify.linking.decorators import library_of, misreading

# These faults are limits of liftls, and are not reported as the user's mistakes.
_HIDDEN_TEXT = "may go on in another string, or after an escaped line break"
_NOT_ON_ONE_LINE = "has a string or a tuple that liftls reads only on one line"
_OPERATION = re.compile(r"\w[(\[]|\w\.\w| [-+*/%&|^]|\b(?:and|or|not|in|is|None)$")
_RAISES = re.compile(
    r"(?:^\s*raises?:|(?:^\s*|\.\s+)Raises)[ \t]+(`?[\w.]+`?(?:(?:,| or) `?[\w.]+`?)*)", re.M
)


def own_conditions(ctx: FunctionContext, role: str) -> tuple[Condition, ...]:
    """The clauses of a role that a function or a class states in its docstring or by decorators."""
    written = (clause for clause in ctx.scope.clauses if clause.form not in ("guard", "assert"))
    return tuple(condition_of(ctx, clause) for clause in written if clause.role == role)


def declared_by(ctx: FunctionContext) -> frozenset[str]:
    """The exceptions that its docstring says it raises."""
    docstring = ctx.scope.docstring
    if docstring is None:
        return frozenset()
    found = [name for entry in docstring.entries("raises") for name in entry.names]
    found += re.findall(r"[\w.]+", " ".join(_RAISES.findall(docstring.node.value or "")))
    return frozenset(name.rpartition(".")[2] for name in found)


def malformation(ctx: FunctionContext, clause: Clause) -> str | None:
    """What is wrong with a `pre:`, `post:` or `inv:` line that is meant as code."""
    if clause.form != "docstring":
        return None
    source = ctx.scope.source
    text = source[clause.start : clause.end]
    # Prose, and the YAML under the `post:` of a web handler, are not meant as contracts.
    is_labelled = source[line_start(source, clause.start) : clause.start].strip()
    known = {"result", "_", "self", *(param.name for param in ctx.scope.params)}
    is_code = re.search(rf"[<>=]|{RESULT}", text) or (
        known.intersection(re.findall(r"\w+", text)) and _OPERATION.search(text)
    )
    if not is_labelled or not is_code or is_prose(text):
        return None
    fault = condition_of(ctx, clause).fault
    return fault if fault and fault not in (_HIDDEN_TEXT, _NOT_ON_ONE_LINE) else None


def condition_of(ctx: FunctionContext, clause: Clause) -> Condition:
    text, span = assertion_of(ctx, clause).predicate, (clause.start, clause.end)
    node = parse_expression(text) if clause.test else None
    error = ""
    if clause.form == "prose":
        fault = "is in words"
    elif node is None:
        fault = "is not a Python expression"
    elif clause.form == "docstring" and _has_hidden_text(ctx, clause):
        fault = _HIDDEN_TEXT
    elif _literals(node) != _literals(clause.test or node):
        # The text is on one line, with secrets starred.
        fault = "holds a secret" if "**" in text else _NOT_ON_ONE_LINE
    elif clause.form == "decorator":
        fault = misreading(ctx, clause) or _stray_name(ctx, clause, node)
        known = library_of(ctx, call := decorator_of(ctx.scope, clause)[0])
        if raised := call.argument(None, "error", "exception"):
            made = raised.body if isinstance(raised, nodes.Lambda) else raised
            error = made.name if isinstance(made, nodes.Call) else nodes.dotted(made) or "Exception"
        if known and known.rejects_text and not is_boolean(node):
            node = NoMessage(node.start, node.end, node)
    else:
        fault = _stray_name(ctx, clause, node)
    return Condition(text, None if fault else node, span, fault, clause.form == "decorator", error=error)


def _has_hidden_text(ctx: FunctionContext, clause: Clause) -> bool:
    """Whether a docstring's condition may continue in a second string, or after an escaped line break."""
    assert ctx.scope.docstring
    first, *others = ctx.scope.docstring.node.tokens
    has_line_break = re.search(r"#[^'\"\n]*\\n", ctx.scope.source[clause.start : clause.end])
    return bool(others or (has_line_break and "r" not in first.prefix))


def _literals(root: nodes.Expr) -> list[str | int]:
    """The text of each string, and the length of each display."""
    return [
        node.literal_text if isinstance(node, nodes.Str) else len(node.items)
        for node in nodes.walk(root)
        if isinstance(node, nodes.Str | nodes.Display)
    ]


def _stray_name(ctx: FunctionContext, clause: Clause, node: nodes.Expr) -> str:
    db, path = ctx.db, ctx.key.path
    given = [param.name for param in ctx.scope.params] + ([RESULT] if clause.role == "postcondition" else [])
    given += ["self"] if clause.role == "invariant" else ["OLD"] if clause.form == "decorator" else []
    enclosing = ctx.definition.enclosing
    for name in (name.id for name in nodes.free_names(node)):
        is_global = members(db, Symbol(path, "", name)) or hasattr(builtins, name) or name == "__old__"
        if name in given or is_global or enclosing or star_imports(db, path):
            continue
        if name not in unread_words(db, path):
            return f"names `{name}`, which is not in scope{suggest(name, given)}"
    return ""
