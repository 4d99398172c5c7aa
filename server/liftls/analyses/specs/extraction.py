"""What a function states and does, as the IR without its holes."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable

from liftls.analyses.effects import effects
from liftls.analyses.specs.documentation import rationale_of, said, summary_of
from liftls.data import ir
from liftls.data.clauses import Clauses, clauses_of
from liftls.data.hole import Evidence
from liftls.db.queries import Database, Query
from liftls.models.contract_libraries import decorator_of
from liftls.semantic.context import FunctionContext
from liftls.source.lines import line_start
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT, Clause, Key
from liftls.syntax.lowering.contracts import parse_expression, without_deal_prefix

# Keeps a piece of evidence, and gives its id.
Cite = Callable[[Evidence], str | None]


def stated_spec(ctx: FunctionContext, cite: Cite) -> ir.Spec:
    return _Builder(ctx, cite).build()


@Query
def stated_clauses(db: Database, key: Key) -> Clauses:
    return clauses_of(stated_spec(FunctionContext(db, key), lambda _: None))


class _Builder:
    def __init__(self, ctx: FunctionContext, cite: Cite) -> None:
        self._ctx = ctx
        self._cite = cite

    def build(self) -> ir.Spec:
        return ir.Spec(
            intent=self._intent(),
            signature=self._signature(),
            effects=self._effects(),
            assertions=[self._assertion(clause) for clause in self._ctx.scope.clauses],
        )

    def _from(self, source: str, node: nodes.Node, message: str) -> dict[str, str | None]:
        return ir.provenance(source, self._cite(self._ctx.evidence(node, message)))

    def _intent(self) -> ir.Intent:
        ctx = self._ctx
        docstring, comment, name = ctx.scope.docstring, ctx.scope.leading_comment, ctx.function.name
        own, rationale = summary_of(docstring, comment), rationale_of(docstring, comment)
        intent = ir.Intent(
            summary=_prose(ctx, own or said(ctx.db, ctx.key).summary),
            rationale=_prose(ctx, rationale) or None,
        )
        if intent.summary:
            source = "inherited" if not own else "docstring" if docstring and docstring.summary else "comment"
            where = "a related docstring" if not own else f"the {source}"
            intent.provenance = self._from(
                source, docstring.node if docstring else name, f"{where} gives the summary"
            )
        if rationale:
            is_comment = not docstring or comment.endswith(rationale)
            source = "comment" if is_comment else "docstring"
            node = docstring.node if docstring and not is_comment else name
            intent.rationale_provenance = self._from(source, node, f"the {source} gives the rationale")
        if docstring and (span := docstring.span_of("example")):
            section = docstring.section("examples")
            start = (
                section.entries[0].start if section and section.entries else span[1] if section else span[0]
            )
            margin = re.sub(r"\S", " ", ctx.scope.source[line_start(ctx.scope.source, start) : start])
            text = re.sub(r"\r\n?", "\n", margin + ctx.scope.source[start : span[1]])
            intent.example = _prose(ctx, textwrap.dedent(text).strip()) or None
            intent.example_provenance = self._from(
                "docstring", nodes.Node(*span), "the docstring gives an example"
            )
        return intent

    def _signature(self) -> ir.Signature:
        ctx, function = self._ctx, self._ctx.function
        described = dict(said(ctx.db, ctx.key).parameters)
        parameters = [
            ir.Parameter(
                name=param.name,
                type_hint=ctx.text(param.annotation) if param.annotation else None,
                description=_prose(ctx, described.get(param.name, "")) or None,
                kind=param.passing.value,
                default=ctx.text(param.default) if param.default else None,
                provenance=self._from("signature", param, f"the signature declares `{param.name}`"),
            )
            for param in ctx.scope.params
        ]
        return ir.Signature(
            name=function.name.id,
            parameters=parameters,
            returns=ctx.text(function.returns) if function.returns else None,
            is_async=function.is_async,
            decorators=[ctx.text(decorator) for decorator in function.decorators],
            provenance=self._from("signature", function.name, f"`{ctx.key.name}` is defined here"),
        )

    def _effects(self) -> list[ir.Effect]:
        ctx, docstring = self._ctx, self._ctx.scope.docstring
        entries = docstring.entries("raises") if docstring else []
        listed = {
            name.rpartition(".")[2]: entry.description for entry in reversed(entries) for name in entry.names
        }
        found = []
        for kind, description, evidence in effects(ctx):
            effect = ir.Effect(description=description, kind=kind)
            name = (effect.exception or "").rpartition(".")[2]
            if name in listed:
                effect.condition = _prose(ctx, listed[name])
            elif name == "NotImplementedError" and ctx.scope.awaits_body:
                continue
            effect.provenance = ir.provenance("body", self._cite(evidence))
            found.append(effect)
        for note in docstring.notes if docstring else ():
            if note.kind in ("effect", "failure"):
                origin = self._from(
                    "docstring", nodes.Node(note.start, note.end), "the docstring states an effect"
                )
                kind = "failure" if note.kind == "failure" else "stated"
                found.append(ir.Effect(description=_prose(ctx, note.text), kind=kind, provenance=origin))
        return found

    def _assertion(self, clause: Clause) -> ir.Assertion:
        record, span = assertion_of(self._ctx, clause), nodes.Node(clause.start, clause.end)
        form = "docstring" if clause.form == "prose" else clause.form
        verb = "rejects" if form == "guard" else "states"
        record.provenance = self._from(form, span, f"the {form} {verb} {self._ctx.quote(span)}")
        return record


def _prose(ctx: FunctionContext, text: str) -> str:
    return ctx.scrub(ctx.scope.docstring.plain(text) if ctx.scope.docstring else text)


def assertion_of(ctx: FunctionContext, clause: Clause) -> ir.Assertion:
    predicate = ctx.text(nodes.Node(clause.start, clause.end))
    if clause.form == "guard" and clause.test:
        predicate = ctx.negation(clause.test)
    elif clause.form == "decorator":
        predicate = without_deal_prefix(predicate)
    elif clause.form == "prose":
        predicate = _prose(ctx, predicate.partition(": ")[2])
    elif clause.form == "docstring":
        predicate = _prose(ctx, predicate)
    if clause.role == "postcondition" and clause.test:
        predicate = _with_result_name(ctx, clause, predicate)
    elif clause.role == "invariant" and clause.form == "decorator":
        predicate = _with_self(ctx, clause)
    return ir.Assertion(
        predicate=predicate,
        rationale=ctx.scrub(clause.rationale or "") or None,
        kind=clause.role,
        unchecked=clause.test is None,
    )


def _with_self(ctx: FunctionContext, clause: Clause) -> str:
    """A class's invariant with the object spelled `self`, whatever its lambda calls it."""
    text = ctx.text(nodes.Node(clause.start, clause.end))
    node, params = parse_expression(text), decorator_of(ctx.scope, clause)[1].params
    return nodes.renamed(text, node, {params[0].name: "self"}) if node and params else text


def _with_result_name(ctx: FunctionContext, clause: Clause, predicate: str) -> str:
    """Spell the result `__return__`, whichever of the accepted names the source uses."""
    scope = ctx.scope
    aliases = {"result", "_"}
    holder = scope.parents.get(clause.test) if clause.test else None
    if (
        isinstance(holder, nodes.Lambda)
        and len(holder.params) == 1
        and getattr(scope.parents[scope.parents[holder]], "name", "") == "post"
    ):
        aliases = {holder.params[0].name}
    else:
        aliases -= {param.name for param in scope.params}
    node = parse_expression(predicate) if any(alias in predicate for alias in aliases) else None
    return nodes.renamed(predicate, node, dict.fromkeys(aliases, RESULT)) if node else predicate
