"""A parameter has no annotation.

Readers and type checkers have to guess what it accepts. `self`, `cls`, tests and the
implementation behind overloads are exempt. The strict profile also reports `Any`.

Example:

    def discount(price, rate=0.1): ...

Use instead:

    def discount(price: float, rate: float = 0.1): ...

Fills come from the default, the docstring, a required `isinstance` check and the operations on the
value. They are unsafe, since callers may pass other types that work too.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis.types.parameters import parameter_types
from liftls.analysis.types.terms import annotate
from liftls.analysis.view import View
from liftls.model.hole import Fill, Hole, Priority, Rule
from liftls.rules.questions import is_any, needs_types, run_time_caveat

RULE = Rule(
    "missing-parameter-type",
    "completeness",
    "type",
    "TypeAnnotation",
    "signature",
    Priority.TYPES,
    names_subject=True,
)


def detect(view: View) -> Iterator[Hole]:
    if not needs_types(view):
        return
    for param in view.params:
        shown = param.stars + param.name
        if param.annotation:
            if is_any(view, param.annotation):
                message = f"`{shown}` is annotated `Any`; give it a more precise type."
                yield Hole(RULE, param.name, view.place(param), message, strict_only=True)
            continue
        candidates = parameter_types(view.db, view.key)[param.name]
        caveat = run_time_caveat(view, "annotations") or "Callers may pass other types that work too."
        fills = tuple(
            Fill(
                f"Annotate `{shown}: {change.annotation}`",
                change.annotation,
                (change,),
                one.guess.confidence,
                caveat,
            )
            for one in candidates
            if (change := annotate(view, param.name, one.guess.union))
        )
        evidence = dict.fromkeys(item for one in candidates for item in one.evidence)
        hint = f"; it looks like `{fills[0].value}`." if fills else "."
        yield Hole(
            RULE,
            param.name,
            view.place(param),
            f"`{shown}` has no type annotation{hint}",
            tuple(evidence) or (view.evidence(param, f"`{shown}` is declared without a type"),),
            fills,
        )
