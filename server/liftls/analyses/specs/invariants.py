"""The invariants that a class states, as a spec, and the changes that make it state others."""

from __future__ import annotations

import re
from collections.abc import Sequence

from liftls.analyses.specs.conditions import SELF, condition
from liftls.analyses.specs.extraction import Cite, assertion_of
from liftls.data import changes, ir
from liftls.data.changes import Change, Need
from liftls.data.clauses import Difference, topic_of
from liftls.errors import Unfit
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import CLASS_BODY, definitions
from liftls.source.lines import line_start
from liftls.syntax import nodes
from liftls.syntax.facts import Clause, Key
from liftls.syntax.lowering.contracts import read_invariants

_DECORATORS = {"icontract": "icontract.invariant", "deal": "deal.inv"}


def own_invariants(ctx: FunctionContext) -> list[tuple[FunctionContext, Clause]]:
    """Those of a class, each with the definition that has its text. One that does not parse has no `test`."""
    found = [(ctx, clause) for clause in ctx.scope.clauses]
    body = Key(ctx.key.path, f"{ctx.key.name}.{CLASS_BODY}")
    if not ctx.scope.body and isinstance(ctx.scope.node, nodes.ClassDef) and definitions(ctx.db, body):
        home = FunctionContext(ctx.db, body)
        stated = read_invariants(home.scope.source, ctx.scope.node, home.scope.docstring)
        found += [(home, clause) for clause in stated if clause.form == "docstring"]
    return found


def written_in(ctx: FunctionContext) -> Sequence[Clause]:
    """The clauses in a definition's own text. The docstring of a top-level class is in the class's body."""
    owner, _, name = ctx.key.name.rpartition(".")
    header = Key(ctx.key.path, owner)
    if name != CLASS_BODY or not ctx.scope.docstring or not definitions(ctx.db, header):
        return ctx.scope.clauses
    return [clause for home, clause in own_invariants(FunctionContext(ctx.db, header)) if home.key == ctx.key]


def class_spec(ctx: FunctionContext, cite: Cite) -> ir.Spec:
    """A class's spec is its invariants. Each method has a spec of its own."""
    assert ctx.scope.node
    name, assertions = ctx.scope.node.name, []
    for home, clause in own_invariants(ctx):
        record, span = assertion_of(home, clause), nodes.Node(clause.start, clause.end)
        evidence = home.evidence(span, f"the {clause.form} states {home.quote(span)}")
        record.provenance = ir.provenance(clause.form, cite(evidence))
        assertions.append(record)
    origin = ir.provenance("signature", cite(ctx.evidence(name, f"`{ctx.key.name}` is defined here")))
    signature = ir.Signature.model_validate({"name": name.id, "kind": "class", "provenance": origin})
    return ir.Spec(intent=ir.Intent(), signature=signature, assertions=assertions)


def invariant_changes(ctx: FunctionContext, wanted: Difference) -> list[Change]:
    """The changes that add, reword or remove an invariant. Raises `Unfit` if it does not suit the class."""
    if wanted.kind != "invariant":
        raise Unfit("a class states only invariants")
    if wanted.before is None:
        return [_stating(ctx, wanted.after or "")]
    home, clause = _find(ctx, wanted.before)
    if clause.form == "decorator":
        return [changes.DropClause(clause), *([_stating(ctx, wanted.after)] if wanted.after else [])]
    source, docstring = home.scope.source, home.scope.docstring
    assert docstring
    if wanted.after:
        stated = condition(ctx, wanted.after, "invariant")
        text = stated.text if "r" in docstring.node.tokens[0].prefix else stated.text.replace("\\", "\\\\")
        return [changes.InClassDocstring(changes.Replace(clause.start, clause.end, text, stated.needs))]
    start = line_start(source, clause.start)
    label = re.search(r"inv:[ \t]*$", source[start : clause.start])
    return [
        changes.InClassDocstring(changes.Erase(start + label.start() if label else clause.start, clause.end))
    ]


def _stating(ctx: FunctionContext, text: str) -> Change:
    """An invariant in the project's `contract-style`."""
    stated, style = condition(ctx, text, "invariant"), ctx.settings.contract_style
    # A decorator is outside the class, where Python does not mangle a private name.
    if style not in _DECORATORS or re.search(r"\.__\w+(?<!__)\b", stated.text):
        return changes.InClassDocstring(changes.AddLine("inv", stated.text, False, stated.needs))
    if ctx.is_taken(style) and not ctx.means(style, style):
        raise Unfit(f"the name `{style}` means something else in this file")
    decorator = f"{_DECORATORS[style]}(lambda {SELF}: {stated.text})"
    return changes.AddDecorator(decorator, (*stated.needs, Need(style)))


def _find(ctx: FunctionContext, text: str) -> tuple[FunctionContext, Clause]:
    for home, clause in own_invariants(ctx):
        if topic_of("invariant", "", assertion_of(home, clause).predicate) == topic_of("invariant", "", text):
            return home, clause
    raise Unfit("the class does not state it")
