"""The rules, one to a file, and the detection of a definition's holes.

A rule is a module in one of the phase packages, or in a package within it. It has a `RULE`, a `detect(ctx)`
that yields holes, and a docstring that is its manual page. It sees only functions unless it sets
`EVERY_SCOPE`.
"""

from __future__ import annotations

import importlib
import logging
import pkgutil
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple, get_args

from liftls.data.hole import Hole, Phase, Rule
from liftls.db.queries import Database, Query, Transient
from liftls.errors import LiftlsError
from liftls.plain import replace
from liftls.rules import imported, installed, ranking
from liftls.rules.caveats import with_caveats
from liftls.semantic import inputs
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context, decisions, definition
from liftls.syntax.facts import Key, Problem, ScopeKind
from liftls.syntax.suppressions import is_silenced

PHASES: tuple[Phase, ...] = get_args(Phase)

log = logging.getLogger(__name__)


class Detector(NamedTuple):
    rule: Rule
    detect: Callable[[FunctionContext], Iterable[Hole]]
    manual: str
    every_scope: bool


class Extensions(NamedTuple):
    """The custom detectors by code, and those that could not be loaded, each with a message."""

    detectors: dict[str, Detector]
    failures: list[tuple[installed.EntryPoint, str]]


class Detected(NamedTuple):
    """A definition's holes, most urgent first, and the rules that failed.

    Those that the profile does not report are all there only if the input `shows_checklist` says so.
    """

    holes: tuple[Hole, ...]
    failures: tuple[tuple[str, Problem], ...]
    # The holes that a session has rejected, which are not among `holes`.
    rejected: tuple[Hole, ...] = ()
    # The other files in which their evidence stands.
    elsewhere: frozenset[str] = frozenset()


@cache
def detectors() -> Mapping[str, Detector]:
    """Each of our own rules by its code, in the order of the phases."""
    found = {}
    for phase in PHASES:
        package = importlib.import_module(f"{__name__}.{phase}")
        modules = [
            importlib.import_module(m.name)
            for m in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        ]
        own = (module for module in modules if hasattr(module, "RULE"))
        for module in sorted(own, key=lambda m: (m.RULE.priority, m.RULE.rank, m.RULE.code)):
            manual = (module.__doc__ or "").strip()
            found[module.RULE.code] = Detector(
                module.RULE, module.detect, manual, hasattr(module, "EVERY_SCOPE")
            )
    return found


@cache
def extensions() -> Extensions:
    found = Extensions({}, [])
    for offer in installed.offers():
        # Imported late, since most projects have no custom detector.
        from liftls.rules import custom

        try:
            if offer.code in (*PHASES, *detectors(), imported.RULE.code, *found.detectors):
                raise LiftlsError("another rule has that name")
            loaded = custom.load(offer)
            found.detectors[offer.code] = Detector(loaded.rule, loaded.detect, loaded.manual, False)
        except LiftlsError as error:
            found.failures.append((offer, f"the detector `{offer.code}` was not loaded: {error}"))
    return found


@cache
def catalogue() -> Mapping[str, Detector]:
    """Every code that a hole can have: our own rules, that of imported findings, and custom ones."""
    other_tools = Detector(imported.RULE, lambda ctx: (), (imported.__doc__ or "").strip(), True)
    return {**detectors(), imported.RULE.code: other_tools, **extensions().detectors}


def selectors() -> set[str]:
    return {*PHASES, *catalogue(), *(offer.code for offer, _ in extensions().failures)}


@Transient
def detect(db: Database, key: Key) -> Detected:
    return _detect(FunctionContext(db, key))


@Query
def sketch(db: Database, key: Key) -> Detected:
    """Gives the same diagnostics as `detect`, without the work of making suggestions."""
    # Joining findings and recognising a rejection take the evidence.
    needs_all = inputs.imported(db, key) or decisions(db, (key.path, key.label)).rejected
    return detect(db, key) if needs_all else _detect(FunctionContext(db, key, is_sketch=True))


def _detect(ctx: FunctionContext) -> Detected:
    db, key = ctx.db, ctx.key
    enabled = context(db, key.path).enabled
    holes, failures = _run_rules(ctx, enabled)
    # Joining comes first, so that the comment on a hole also silences the tools that agree with it.
    if findings := inputs.imported(db, key):
        holes = imported.joined(
            ctx, holes, findings, (detector.rule for detector in detectors().values()), enabled
        )
    if not holes:
        return Detected((), tuple(failures))
    holes = _merged(
        [hole for hole in holes if not _is_silenced(ctx, hole.place.start, hole.place.end, hole.rule)]
    )
    ranked = holes if ctx.is_sketch else [with_caveats(ctx, hole) for hole in ranking.ranked(ctx, holes)]
    found = _identified(sorted(ranked, key=lambda hole: hole.rule.priority))
    elsewhere = frozenset(evidence.place.key.path for hole in found for evidence in hole.evidence) - {
        key.path
    }
    digests = decisions(db, (key.path, key.label)).rejected
    rejected = tuple(hole for hole in found if hole.digest in digests) if digests else ()
    return Detected(
        tuple(hole for hole in found if hole not in rejected), tuple(failures), rejected, elsewhere
    )


def _run_rules(ctx: FunctionContext, enabled: frozenset[str]) -> tuple[list[Hole], list[tuple[str, Problem]]]:
    key, scope = ctx.key, ctx.scope
    is_function = scope.kind is ScopeKind.FUNCTION and not key.variant.startswith("overload")
    holes: list[Hole] = []
    failures = []
    for rule, find, _, every_scope in (*detectors().values(), *extensions().detectors.values()):
        if rule.code not in enabled or not (is_function or every_scope):
            continue
        try:
            holes += [*find(ctx)]
        except Exception as error:
            log.debug("%s failed on %s", rule.code, key.label, exc_info=True)
            cause = type(error).__name__
            message = f"The rule `{rule.code}` failed on `{key.name}` with {cause}; this is a bug in liftls."
            at = scope.node.name.start if scope.node else scope.body[0].start
            failures.append((rule.code, Problem(at, message if rule.code in detectors() else str(error))))
    return holes, failures


def _is_silenced(ctx: FunctionContext, start: int, end: int, rule: Rule) -> bool:
    scopes, here = [ctx.scope], ctx.definition
    while here.enclosing:
        here = definition(ctx.db, here.enclosing)
        scopes.append(here.scope)
    return is_silenced(scopes, start, end, {rule.code, rule.phase})


def _merged(holes: list[Hole]) -> list[Hole]:
    merged: dict[tuple[Key, str, str], Hole] = {}
    for hole in holes:
        first = merged.setdefault(hole.identity, hole)
        if first is not hole:
            evidence = tuple(dict.fromkeys(first.evidence + hole.evidence))
            merged[hole.identity] = replace(first, evidence=evidence)
    return list(merged.values())


def _identified(holes: list[Hole]) -> tuple[Hole, ...]:
    counts = Counter([hole.rule.code for hole in holes])
    named = []
    for hole in holes:
        rule = hole.rule
        with_subject = not rule.is_batched and (rule.names_subject or counts[rule.code] > 1)
        named.append(replace(hole, identifier=hole.full_name if with_subject else rule.identifier))
    return tuple(named)
