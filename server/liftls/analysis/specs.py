"""What a function states and does, as the IR without its holes."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable

from liftls.analysis.documentation import rationale_of, said, summary_of
from liftls.analysis.effects import effects
from liftls.analysis.view import View
from liftls.lift.contracts import parse_expression, without_deal_prefix
from liftls.memo import Database, Query
from liftls.model import code, ir
from liftls.model.clauses import RESULT, Clauses, clauses_of
from liftls.model.facts import Clause, Key
from liftls.model.hole import Evidence
from liftls.syntax.lines import line_start

# Keeps a piece of evidence, and gives its id.
Cite = Callable[[Evidence], str | None]


def stated_spec(view: View, cite: Cite) -> ir.Spec:
    return _Builder(view, cite).build()


@Query
def stated_clauses(db: Database, key: Key) -> Clauses:
    return clauses_of(stated_spec(View(db, key), lambda _: None))


class _Builder:
    def __init__(self, view: View, cite: Cite) -> None:
        self._view = view
        self._cite = cite

    def build(self) -> ir.Spec:
        return ir.Spec(
            intent=self._intent(),
            signature=self._signature(),
            effects=self._effects(),
            assertions=[self._assertion(clause) for clause in self._view.scope.clauses],
        )

    def _from(self, source: str, node: code.Node, message: str) -> dict[str, str | None]:
        return ir.provenance(source, self._cite(self._view.evidence(node, message)))

    def _intent(self) -> ir.Intent:
        view = self._view
        docstring, comment, name = view.scope.docstring, view.scope.leading_comment, view.function.name
        own, rationale = summary_of(docstring, comment), rationale_of(docstring, comment)
        intent = ir.Intent(
            summary=_prose(view, own or said(view.db, view.key).summary),
            rationale=_prose(view, rationale) or None,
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
            margin = re.sub(r"\S", " ", view.scope.source[line_start(view.scope.source, start) : start])
            text = re.sub(r"\r\n?", "\n", margin + view.scope.source[start : span[1]])
            intent.example = _prose(view, textwrap.dedent(text).strip()) or None
            intent.example_provenance = self._from(
                "docstring", code.Node(*span), "the docstring gives an example"
            )
        return intent

    def _signature(self) -> ir.Signature:
        view, function = self._view, self._view.function
        described = dict(said(view.db, view.key).parameters)
        parameters = [
            ir.Parameter(
                name=param.name,
                type_hint=view.text(param.annotation) if param.annotation else None,
                description=_prose(view, described.get(param.name, "")) or None,
                kind=param.passing.value,
                default=view.text(param.default) if param.default else None,
                provenance=self._from("signature", param, f"the signature declares `{param.name}`"),
            )
            for param in view.scope.params
        ]
        return ir.Signature(
            name=function.name.id,
            parameters=parameters,
            returns=view.text(function.returns) if function.returns else None,
            is_async=function.is_async,
            decorators=[view.text(one) for one in function.decorators],
            provenance=self._from("signature", function.name, f"`{view.key.name}` is defined here"),
        )

    def _effects(self) -> list[ir.Effect]:
        view, docstring = self._view, self._view.scope.docstring
        entries = docstring.entries("raises") if docstring else []
        listed = {name.rpartition(".")[2]: one.description for one in reversed(entries) for name in one.names}
        found = []
        for kind, description, evidence in effects(view):
            effect = ir.Effect(description=description, kind=kind)
            name = (effect.exception or "").rpartition(".")[2]
            if name in listed:
                effect.condition = _prose(view, listed[name])
            elif name == "NotImplementedError" and view.scope.awaits_body:
                continue
            effect.provenance = ir.provenance("body", self._cite(evidence))
            found.append(effect)
        for note in docstring.notes if docstring else ():
            if note.kind in ("effect", "failure"):
                origin = self._from(
                    "docstring", code.Node(note.start, note.end), "the docstring states an effect"
                )
                kind = "failure" if note.kind == "failure" else "stated"
                found.append(ir.Effect(description=_prose(view, note.text), kind=kind, provenance=origin))
        return found

    def _assertion(self, clause: Clause) -> ir.Assertion:
        record, span = assertion_of(self._view, clause), code.Node(clause.start, clause.end)
        form = "docstring" if clause.form == "prose" else clause.form
        verb = "rejects" if form == "guard" else "states"
        record.provenance = self._from(form, span, f"the {form} {verb} {self._view.quote(span)}")
        return record


def _prose(view: View, text: str) -> str:
    return view.scrub(view.scope.docstring.plain(text) if view.scope.docstring else text)


def assertion_of(view: View, clause: Clause) -> ir.Assertion:
    predicate = view.text(code.Node(clause.start, clause.end))
    if clause.form == "guard" and clause.test:
        predicate = view.negation(clause.test)
    elif clause.form == "decorator":
        predicate = without_deal_prefix(predicate)
    elif clause.form == "prose":
        predicate = _prose(view, predicate.partition(": ")[2])
    elif clause.form == "docstring":
        predicate = _prose(view, predicate)
    if clause.role == "postcondition" and clause.test:
        predicate = _with_result_name(view, clause, predicate)
    return ir.Assertion(
        predicate=predicate,
        rationale=view.scrub(clause.rationale or "") or None,
        kind=clause.role,
        unchecked=clause.test is None,
    )


def _with_result_name(view: View, clause: Clause, predicate: str) -> str:
    """Spell the result `__return__`, whichever of the accepted names the source uses."""
    scope = view.scope
    aliases = {"result", "_"}
    holder = scope.parents.get(clause.test) if clause.test else None
    if (
        isinstance(holder, code.Lambda)
        and len(holder.params) == 1
        and getattr(scope.parents[scope.parents[holder]], "name", "") == "post"
    ):
        aliases = {holder.params[0].name}
    else:
        aliases -= {param.name for param in scope.params}
    node = parse_expression(predicate) if any(alias in predicate for alias in aliases) else None
    return code.renamed(predicate, node, dict.fromkeys(aliases, RESULT)) if node else predicate
