"""A function has no return annotation.

Type checkers then skip the function or guess its result. Tests and the implementation behind
overloads are exempt. The strict profile also reports `Any`.

Example:

    def greeting(name: str):
        return f"Hello, {name}"

Use instead:

    def greeting(name: str) -> str:
        return f"Hello, {name}"

The fill is the union of what every path returns; nothing is inferred from a placeholder body. It
is safe when each of those types is certain, no decorator may read annotations, and no subclass in
the file overrides the method.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis.roles import is_overridden, role
from liftls.analysis.types.results import result_type
from liftls.analysis.types.terms import Guess, annotate
from liftls.analysis.view import View
from liftls.model.hole import Fill, Hole, Priority, Rule
from liftls.rules.questions import is_any, needs_types, question, run_time_caveat

RULE = Rule(
    "missing-return-type", "completeness", "return_type", "TypeAnnotation", "signature", Priority.TYPES
)


def detect(view: View) -> Iterator[Hole]:
    function = view.function
    if not needs_types(view):
        return
    if function.returns:
        if is_any(view, function.returns):
            yield question(
                view, RULE, f"`{function.name.id}` is annotated to return `Any`; give it a more precise type."
            )
        return
    candidate = result_type(view)
    fills = tuple(_fill(view, candidate.guess)) if candidate else ()
    hint = f"; it looks like `{fills[0].value}`." if fills else "."
    evidence = (
        candidate.evidence
        if candidate
        else (view.evidence(function.name, "it is declared without a result type"),)
    )
    yield Hole(
        RULE,
        "",
        view.place(function.name),
        f"`{function.name.id}` has no return annotation{hint}",
        evidence,
        fills,
    )


def _fill(view: View, guess: Guess) -> Iterator[Fill]:
    change = annotate(view, None, guess.union)
    if change is None:
        return
    caveat = run_time_caveat(view, "annotations")
    if view.definition.owner and view.function.name.id != "__init__":
        # `return None` in a method is usually a default for subclasses to replace.
        is_default = guess.is_only("None") and view.scope.returned
        if is_default or role(view.db, view.key).is_abstract or is_overridden(view.db, view.key):
            guess, caveat = guess.doubted(0.6), caveat or "Subclasses may return other types."
    if guess.confidence < 1:
        caveat = caveat or "The type is inferred, and may be narrower or wider than intended."
    yield Fill(
        f"Annotate the result `-> {change.annotation}`",
        change.annotation,
        (change,),
        guess.confidence,
        caveat,
    )
