"""Assemble a function's spec: its clauses, their evidence, and its open holes."""

from __future__ import annotations

import re

from liftls.analysis.documentation import rationale_of, said, summary_of
from liftls.analysis.effects import effects
from liftls.analysis.view import View
from liftls.engine.records import evidence_record, evidence_records, fill_records
from liftls.engine.workspace import Analysis, Workspace
from liftls.model import code, ir
from liftls.model.facts import Clause, Key
from liftls.model.hole import Evidence, Hole


def spec_of(workspace: Workspace, analysis: Analysis, key: Key, shown_path: str) -> ir.Spec:
    """`analysis` must be the version of the file that the workspace holds now."""
    return _Builder(View(workspace.db, key), analysis, shown_path).build()


class _Builder:
    def __init__(self, view: View, analysis: Analysis, shown_path: str) -> None:
        self._view = view
        self._analysis = analysis
        self._path = shown_path
        self._evidence: dict[str, ir.IREvidence] = {}

    def build(self) -> ir.Spec:
        view = self._view
        spec = ir.Spec(
            intent=self._intent(),
            signature=self._signature(),
            effects=[
                ir.Effect(
                    description=one.description, kind=one.kind, provenance=self._cite("body", one.evidence)
                )
                for one in effects(view)
            ],
            assertions=[self._assertion(clause) for clause in view.scope.clauses],
            metadata=ir.Metadata(source_path=self._path, qualified_name=view.key.label),
        )
        for hole in self._analysis.holes(view.key):
            self._place(spec, hole)
        spec.metadata.evidence = list(self._evidence.values())
        return spec

    def _cite(self, source: str, evidence: Evidence) -> ir.Provenance:
        record = ir.IREvidence(**evidence_record(self._analysis, evidence, self._path))
        self._evidence.setdefault(record.id, record)
        return ir.Provenance(source=source, evidence_id=record.id)

    def _from(self, source: str, node: code.Node, message: str) -> ir.Provenance:
        return self._cite(source, self._view.evidence(node, message))

    def _intent(self) -> ir.Intent:
        view = self._view
        docstring, comment, name = view.scope.docstring, view.scope.leading_comment, view.function.name
        own, rationale = summary_of(docstring, comment), rationale_of(docstring, comment)
        intent = ir.Intent(
            summary=view.scrub(own or said(view.db, view.key).summary),
            rationale=view.scrub(rationale) or None,
        )
        if intent.summary:
            source = "inherited" if not own else "docstring" if docstring else "comment"
            where = "a related docstring" if not own else f"the {source}"
            intent.provenance = self._from(
                source, docstring.node if docstring else name, f"{where} gives the summary"
            )
        if rationale:
            is_comment = not docstring or rationale == comment
            source = "comment" if is_comment else "docstring"
            node = docstring.node if docstring and not is_comment else name
            intent.rationale_provenance = self._from(source, node, f"the {source} gives the rationale")
        return intent

    def _signature(self) -> ir.Signature:
        view, function = self._view, self._view.function
        described = dict(said(view.db, view.key).parameters)
        parameters = [
            ir.Parameter(
                name=param.name,
                type_hint=view.text(param.annotation) if param.annotation else None,
                description=view.scrub(described.get(param.name, "")) or None,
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

    def _assertion(self, clause: Clause) -> ir.Assertion:
        view, span = self._view, code.Node(clause.start, clause.end)
        predicate = view.negation(clause.test) if clause.form == "guard" and clause.test else view.text(span)
        if clause.form == "decorator":  # deal passes the arguments as attributes of `_`.
            predicate = re.sub(r"(?<![\w.])_\.(?=\w)", "", predicate)
        if clause.role == "postcondition":
            predicate = self._with_result_name(clause, predicate)
        verb = "rejects" if clause.form == "guard" else "states"
        provenance = self._from(clause.form, span, f"the {clause.form} {verb} {view.quote(span)}")
        return ir.Assertion(
            predicate=predicate,
            rationale=view.scrub(clause.rationale or "") or None,
            kind=clause.role,
            provenance=provenance,
        )

    def _with_result_name(self, clause: Clause, predicate: str) -> str:
        """Spell the result `__return__`, whichever of the accepted names the source uses."""
        scope = self._view.scope
        aliases = {"result", "_"}
        holder = scope.parents.get(clause.test) if clause.test else None
        if (
            isinstance(holder, code.Lambda)
            and len(holder.params) == 1
            and getattr(scope.parents[scope.parents[holder]], "name", "") == "post"
        ):
            aliases = {holder.params[0].name}
        elif not (aliases := aliases - {param.name for param in scope.params}):
            return predicate
        pattern = rf"""("[^"]*"|'[^']*')|(?<![\w.])(?:{"|".join(sorted(aliases))})\b"""
        return re.sub(pattern, lambda found: found[1] or "__return__", predicate)

    def _place(self, spec: ir.Spec, hole: Hole) -> None:
        rule, records = hole.rule, evidence_records(self._analysis, hole, self._path)
        for record in records:
            self._evidence.setdefault(record["id"], ir.IREvidence(**record))
        ids = list(dict.fromkeys(record["id"] for record in records))
        constraints = {
            "code": rule.code,
            "subject": hole.subject,
            "priority": rule.priority.name.lower(),
            "confidence": hole.confidence,
            "evidence_id": ids[-1] if ids else None,
            "evidence_ids": ids,
            "suggestions": [fill.value for fill in hole.fills]
            or [s for s in [hole.suggested_assertion] if s],
            "fills": fill_records(hole),
        }
        if hole.remediation:
            constraints["remediation"] = hole.remediation
        record_ = ir.IRHole(
            identifier=hole.identifier,
            type_hint=rule.type_hint,
            description=hole.message,
            kind=rule.kind,
            constraints=constraints,
        )
        name = self._view.function.name
        if rule.kind == "effect":
            spec.effects.append(ir.Effect(description="", holes=[record_], provenance=self._open(ids, name)))
        elif rule.kind == "assertion":
            spec.assertions.append(
                ir.Assertion(predicate="", holes=[record_], provenance=self._open(ids, name))
            )
        else:
            (spec.signature if rule.kind == "signature" else spec.intent).holes.append(record_)

    def _open(self, ids: list[str], name: code.Name) -> ir.Provenance:
        if ids:
            return ir.Provenance(source="hole", evidence_id=ids[-1])
        return self._from("hole", name, f"`{self._view.key.name}` is defined here")
