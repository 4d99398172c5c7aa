"""Check a type against the clues that the inference has gathered, and against traced calls."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from liftls.data.hole import Evidence
from liftls.investigate.checks.attempts import (
    Attempt,
    OpenHole,
    caller_name,
    is_meant_to_fail,
    node_at,
    weighed,
)
from liftls.investigate.hypotheses import Candidate, CheckFinding, Stage
from liftls.semantic.context import FunctionContext
from liftls.suggest.annotations import inference
from liftls.suggest.annotations.candidates import propose
from liftls.syntax import nodes
from liftls.trace.evidence import cited, counts, observed
from liftls.trace.types import seen_types
from liftls.types import declared, printer, terms
from liftls.types.guesses import Clue, Guess
from liftls.types.terms import NONE, Union

# Below this confidence, a clue can neither refute nor confirm.
_SURE = 0.9
_MOST_LEADS = 2
_MARKER = re.compile(
    r"(?i)^\.\.\. |(?<![\w'\"])_*(?:sentinel|unset|missing|undefined|not_?(?:set|given))(?:type)?\b"
)
# For each way to use a value, the special methods of which it needs at least one.
_NEEDS = {
    "iterated": ("__iter__", "__getitem__", "__aiter__"),
    "unpacked": ("__iter__", "__getitem__"),
    "searched": ("__contains__", "__iter__", "__getitem__"),
    "indexed": ("__getitem__", "__setitem__"),
    "called": ("__call__",),
    "entered": ("__enter__", "__aenter__"),
    "awaited": ("__await__",),
}
_OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "**": "pow", "%": "mod"}
# The uses whose clue names a type that the value must have.
_DEMANDS = ("library", "passed on", "returned", "assigned", "required")


def further(case: OpenHole) -> Iterator[Candidate]:
    """Types that the rule found too unlikely to suggest. Those of the arguments come first."""
    with case.context_of() as ctx:
        claim = _TypeHypothesis(
            ctx, next((param for param in ctx.params if param.name == case.question.subject), None), ()
        )
        found = claim.alternatives()
    yield from (Candidate(text, "a less likely reading of the code") for text in found)


def findings(attempt: Attempt) -> list[tuple[Stage, CheckFinding]]:
    name, subject = attempt.case.question.subject, attempt.case.subject
    with subject.context_of(attempt.version) as ctx:
        signature = declared.signature(ctx.db, ctx.key)
    types = next((param.type for param in signature.params if param.name == name), signature.returns)
    with attempt.case.context_of() as ctx:
        claim = _TypeHypothesis(ctx, next((param for param in ctx.params if param.name == name), None), types)
        if terms.is_vague(types):
            return [("body", CheckFinding("silent", "the type is too vague, or too foreign, to be checked"))]
        return [
            ("body", weighed(claim.in_body(), "nothing in it speaks for or against the type")),
            ("call sites", weighed(claim.at_calls(), "none shows a type")),
            ("similar code", weighed(claim.in_others(), "none declares this type")),
            ("traces", weighed(claim.in_traces(), "no traced call shows a type")),
        ]


class _TypeHypothesis:
    """The hypothesis that a parameter, or with None the result, has some type."""

    def __init__(self, ctx: FunctionContext, param: nodes.Param | None, types: Union) -> None:
        self._ctx, self._param, self._types = ctx, param, types
        gatherer = inference.gatherer(ctx.db, ctx.key)
        self._own, self._catalog = gatherer.own, gatherer.catalog
        options, self._clues = inference.choice(gatherer, param)
        self._ranked = [option.candidate.types for option in inference.ranked(options)]
        self._shown = ctx.scrub(terms.shown(types))
        # If the body tests the value's type, a use may apply to only some members of the union.
        self._is_tested = any(clue.source.endswith("tested") for clue in self._clues) or any(
            call.name in ("hasattr", "getattr", "callable", "type") for call in ctx.scope.calls
        )

    def alternatives(self) -> list[str]:
        given = [clue.guess.union for clue in self._clues if clue.source == "passed" and _is_sure(clue.guess)]
        return self._spelled([union for union in given if union != (NONE,)][:1]) + self._spelled(self._ranked)

    def in_body(self) -> Iterator[CheckFinding]:
        if self._param is None:
            yield from self._results()
        for clue in self._clues:
            if clue.source == "default":
                yield from self._default(clue)
            elif clue.source == "docstring" and self._is_same(clue.guess.union):
                yield CheckFinding("supports", "", [self._says(clue, "the docstring says {code}")])
            elif self._param and clue.place.key == self._ctx.key and not self._may_fail(clue):
                yield from self._use(clue)

    def at_calls(self) -> Iterator[CheckFinding]:
        for clue in self._clues:
            if clue.source == "passed" and not self._may_fail(clue):
                yield from self._given(
                    clue.guess, self._says(clue, "{caller} passes {code}, which is `{type}`")
                )
            elif clue.source.startswith("result ") and self._catalog.fits(self._types, clue.guess.union):
                yield CheckFinding("agrees", "", [self._says(clue, "{code} takes the result as `{type}`")])

    def in_others(self) -> Iterator[CheckFinding]:
        for clue in (clue for clue in self._clues if _is_sure(clue.guess)):
            theirs = clue.guess.union
            if clue.source == "base":
                evidence = self._says(clue, "the method that it overrides has `{type}` here")
                narrow, wide = (theirs, self._types) if self._param else (self._types, theirs)
                if self._catalog.fits(narrow, wide) is False:
                    yield CheckFinding("refutes", "", [evidence], self._spelled([theirs]))
                elif self._is_same(theirs):
                    yield CheckFinding("supports", "", [evidence])
            elif clue.source.startswith(("similar", "namesake", "overrider", "accessor")) and self._is_same(
                theirs
            ):
                yield CheckFinding(
                    "agrees", "", [self._says(clue, "{caller} declares `{type}` in a like place")]
                )

    def in_traces(self) -> Iterator[CheckFinding]:
        ctx, summary = self._ctx, observed(self._ctx)
        if summary and (seen := seen_types(ctx, summary, self._param)):
            said = f"it was `{ctx.scrub(terms.shown(seen))}` in {counts(summary, summary.accepted)}"
            yield from self._given(Guess(seen), cited(ctx, self._param or ctx.function.name, said))

    def _default(self, clue: Clue) -> Iterator[CheckFinding]:
        """Check the default. A sentinel must fit the type, but is no evidence of what callers pass."""
        text = self._ctx.scope.source[clue.place.start : clue.place.end]
        is_marker = _MARKER.search(f"{text} {terms.shown(clue.guess.union)}")
        for found in self._given(clue.guess, self._says(clue, "the default {code} is `{type}`")):
            yield found._replace(stance="agrees") if is_marker and found.stance == "supports" else found

    def _results(self) -> Iterator[CheckFinding]:
        ctx, own = self._ctx, self._own
        whole = next((clue for clue in self._clues if clue.source in ("gives", "yields", "never")), None)
        if whole is None:
            return
        if whole.source == "never":  # Any type would do, as for a method that subclasses are to fill in.
            yield CheckFinding(
                "supports" if self._types == whole.guess.union else "silent",
                "",
                [self._says(whole, "it never returns")],
            )
            return
        if whole.source == "yields":
            yield from self._given(whole.guess, self._says(whole, "{code} makes it `{type}`"))
            return
        given = [
            (guess, self._says(Clue("", guess, ctx.place(node)), "{code} gives `{type}`"))
            for node, guess in own.returns.items()
        ]
        if own.falls_through:
            given.append((Guess((NONE,)), ctx.evidence(ctx.scope.body[-1], "it can end here with no value")))
        # One known result is no evidence for the others.
        is_known = _is_sure(whole.guess) and not terms.is_vague(whole.guess.union)
        for found in (finding for guess, evidence in given for finding in self._given(guess, evidence)):
            yield (
                found
                if found.stance == "refutes"
                else found._replace(stance="supports" if is_known else "agrees")
            )

    def _given(self, guess: Guess, evidence: Evidence) -> Iterator[CheckFinding]:
        """Check that the type admits a value that is known to occur."""
        known = terms.without(guess.union, terms.UNKNOWN, terms.ANY)
        fits = self._catalog.fits(known, self._types) if known else None
        if fits is False and _is_sure(guess):
            yield CheckFinding("refutes", "the type leaves this out", [evidence], self._admitting(known))
        elif fits and (known != (NONE,) or self._param is None):
            # Every value fits `object`, so that is no support.
            is_telling = _is_sure(guess) and terms.OBJECT not in self._types
            yield CheckFinding("supports" if is_telling else "agrees", "", [evidence])

    def _use(self, clue: Clue) -> Iterator[CheckFinding]:
        """Check that a use of the parameter, or of its items, works for the type."""
        catalog, source = self._catalog, clue.source.removeprefix("item ")
        types = terms.without(catalog.classes(self._types), NONE)
        if source != clue.source:
            bases = [
                catalog.as_base(member, terms.ITERABLE)
                for member in types
                if not catalog.as_base(member, terms.MAPPING)
            ]
            types = terms.without(terms.join_all(base.arg(0) for base in bases if base), NONE)
        if not types or terms.is_vague(types):
            return
        what = f"an item of `{self._shown}`" if source != clue.source else f"`{self._shown}`"
        if needs := _needed(clue._replace(source=source)):
            lacking = [
                member for member in types if all(catalog.has((member,), name) is False for name in needs)
            ]
            evidence = self._says(clue, f"{{code}} needs `{needs[0]}`")
            if lacking and (len(lacking) == len(types) or not self._is_tested):
                able = [union for union in self._ranked if any(catalog.has(union, name) for name in needs)]
                lacks = f"`{terms.shown(tuple(lacking))}`" if len(lacking) < len(types) else what
                leads = self._spelled(able) if source == clue.source else []
                yield CheckFinding("refutes", f"{lacks} has no `{needs[0]}`", [evidence], leads)
            elif not lacking and source == "attribute" and catalog.has(types, needs[0]):
                yield CheckFinding("supports" if source == clue.source else "agrees", "", [evidence])
        clue = clue._replace(guess=clue.guess.giving(tuple(map(_without_private, clue.guess.union))))
        is_demand = source in _DEMANDS and _is_sure(clue.guess)
        is_refused = bool(needs) or (is_demand and catalog.fits((NONE,), clue.guess.union) is False)
        if is_refused and source == clue.source and self._lets_none_through():
            evidence = self._says(clue, "{code} does not work for `None`")
            leads = self._spelled([terms.without(self._types, NONE)], keeps_none=False)
            yield CheckFinding("refutes", "nothing tests for `None` first", [evidence], leads)
        if is_demand:
            evidence = self._says(clue, "{code} takes `{type}`")
            fits = [catalog.fits((member,), clue.guess.union) for member in types]
            if fits.count(False) > (len(types) - 1 if self._is_tested else 0):
                leads = self._spelled(
                    [union for union in self._ranked if catalog.fits(union, clue.guess.union)]
                )
                yield CheckFinding(
                    "refutes", f"{what} does not fit that", [evidence], leads * (source == clue.source)
                )
            elif all(fits):
                is_loose = any(
                    member.kind != "class" or catalog.shape(member).demands for member in clue.guess.union
                )
                yield CheckFinding("agrees" if is_loose else "supports", "", [evidence])
        elif source in ("joined", "scaled", "counted", "compared") and catalog.fits(types, clue.guess.union):
            yield CheckFinding("agrees", "", [self._says(clue, "{code} works for `{type}`")])
        elif clue.source in ("tested", "none") and not self._is_refusal(clue):
            yield from self._handled(clue if clue.source == "tested" else clue._replace(guess=Guess((NONE,))))

    def _handled(self, clue: Clue) -> Iterator[CheckFinding]:
        """Check that the type admits what the body has a branch for."""
        evidence = self._says(clue, "{code} has a branch for `{type}`")
        for member in (member for member in clue.guess.union if member != terms.UNKNOWN):
            # A test may as well pick a subclass out of a wider type as name a base of it.
            if not any(
                self._catalog.fits((own,), (member,)) is not False
                for own in self._catalog.classes(self._types)
            ):
                yield from self._given(Guess((member,)), evidence)
            elif member != NONE:
                yield CheckFinding("agrees", "", [evidence])

    def _lets_none_through(self) -> bool:
        """Whether None can reach the body's uses untested. With a default of None, it is always allowed."""
        if (
            not self._param
            or NONE not in self._types
            or nodes.is_none(self._param.default)
            or self._is_tested
        ):
            return False
        return not any(clue.source in ("none", "truth", "fallback", "compared") for clue in self._clues)

    def _is_refusal(self, clue: Clue) -> bool:
        node = node_at(self._ctx, clue.place)
        statement = node and self._ctx.scope.statement_of(node)
        is_raising = isinstance(statement, nodes.If) and isinstance(statement.body[-1], nodes.Raise)
        return is_raising or isinstance(statement, nodes.Assert)

    def _may_fail(self, clue: Clue) -> bool:
        ctx = FunctionContext(self._ctx.db, clue.place.key)
        return (node := node_at(ctx, clue.place)) is not None and is_meant_to_fail(ctx, node)

    def _is_same(self, other: Union) -> bool:
        ours, theirs = (terms.without(union, NONE) or union for union in (self._types, other))
        return bool(self._catalog.fits(ours, theirs) and self._catalog.fits(theirs, ours))

    def _admitting(self, given: Union) -> list[str]:
        """Types that admit a value which this one excludes: a wider one, their union, or the value's own."""
        fits, both = self._catalog.fits, terms.join(self._types, given)
        wider = [
            union
            for union in self._ranked
            if not terms.is_vague(union) and terms.OBJECT not in union and fits(both, union)
        ]
        bases = [
            self._catalog.as_base(member, terms.SEQUENCE)
            for member in terms.without(both, NONE)
            if member.args
        ]
        if len(bases) > 1 and all(bases) and len(bases) == len(terms.without(both, NONE)):
            items = terms.join_all(base.arg(0) for base in bases if base)
            wider = [terms.union([terms.SEQUENCE.of(items), *([NONE] if NONE in both else [])])]
        others = [
            clue.guess.union
            for clue in self._clues
            if clue.source in ("passed", "default", "tested", "gives")
        ]
        is_needed = given == (NONE,) or any(
            fits((union,), self._types)
            for member in others
            for union in member
            if union not in (NONE, terms.UNKNOWN)
        )
        return self._spelled([*wider[:1], both] if is_needed else [given, *wider[:1], both])

    def _spelled(self, options: Sequence[Union], keeps_none: bool = True) -> list[str]:
        ctx, found = self._ctx, []
        for types in options[:_MOST_LEADS]:
            clue = Clue("passed", Guess(types), ctx.place(ctx.function.name))
            for core in list(propose(self._catalog, ctx.key.path, [clue], self._param is None))[:1]:
                whole = terms.union(
                    [*core, *([NONE] if keeps_none and NONE in (*types, *self._types) else [])]
                )
                found.append(printer.annotate(ctx, self._param.name if self._param else None, whole))
        return [parameter.annotation for parameter in found if parameter]

    def _says(self, clue: Clue, saying: str) -> Evidence:
        key, start, end = clue.place
        ctx = FunctionContext(self._ctx.db, key)
        span = nodes.Node(start, end) if end or not ctx.scope.node else ctx.scope.node.name
        shown = ctx.scrub(terms.shown(terms.without(clue.guess.union, terms.UNKNOWN)))
        message = saying.format(code=ctx.quote(span), type=shown, caller=caller_name(key.name))
        return ctx.evidence(span, message, "static" if key == self._ctx.key else "calls")


def _is_sure(guess: Guess) -> bool:
    return bool(guess.union) and guess.confidence >= _SURE and guess.origin != "guessed"


def _without_private(member: terms.Type) -> terms.Type:
    """Drop type arguments that name a stub's private protocols, such as what `sum` asks of items."""
    is_private = any(
        part.last_name.startswith("_") and not part.is_own for arg in member.args for part in terms.parts(arg)
    )
    return member.bare if is_private else member


def _needed(clue: Clue) -> tuple[str, ...]:
    if clue.source == "attribute":
        return () if clue.detail.startswith("__") else (clue.detail,)
    if clue.source in ("scaled", "counted", "joined") and (name := _OPERATORS.get(clue.detail)):
        return f"__{name}__", f"__r{name}__", f"__i{name}__"
    return _NEEDS.get(clue.source, ())
