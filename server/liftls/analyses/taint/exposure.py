"""Whether input from outside a project reaches a sink that takes any, such as `eval` or `pickle.load`.

Such input is a public parameter or field, a command-line argument, a row, or what comes over the network.
A function whose evident purpose is to run code, or to unpickle, does what its caller has asked for.
"""

from __future__ import annotations

import os
import re

from liftls.analyses.taint.domain.facts import CODE, HANDLED, PATH, TEMPLATE, XSS, is_harmless
from liftls.analyses.taint.domain.taints import Origin, Taint
from liftls.analyses.taint.provenance import (
    Hop,
    evidence_for,
    field_of,
    given_for,
    value_at,
    ways_to,
)
from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.analyses.taint.sources.parameters import CONTENT
from liftls.data.hole import Evidence
from liftls.db.queries import Database
from liftls.models.library import words
from liftls.semantic import fields, modules, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, context, definition, exists, is_loaded, members, name_parts
from liftls.semantic.roles import is_private_name
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind

_DEFINES = re.compile(r"(?:^|\s)(?:def|class|lambda|import)\s")


def exposure(ctx: FunctionContext, node: nodes.Node, hit: SinkHit) -> tuple[Evidence, ...] | None:
    """The evidence that comes before a hit's own steps. None if no outside input is seen to reach it."""
    db, code = ctx.db, hit.sink.code
    if context(db, ctx.key.path).is_test or _is_meant(ctx, node, hit):
        return None

    def is_harmful(taint: Taint) -> bool:
        is_guess = HANDLED in taint.harmless_in
        # A template's file is a program by nature.
        is_text = not is_guess and not taint.harmless_in >= CONTENT if code in (XSS, TEMPLATE) else True
        return is_text and not is_harmless(taint.harmless_in, code)

    for way in ways_to(db, [Hop(ctx.key, hit.taint)], is_harmful):
        _, taint, _ = way[0]
        if taint.origin is Origin.REMOTE:
            return None  # The search for clients' data reports it.
        entry = None if taint.origin in (Origin.LOCAL, Origin.STORED) else _entry(db, way[0])
        if entry and code == XSS and not field_of(db, way[0]) and any(given_for(db, way[0])):
            continue  # Helpers that build markup are everywhere, and their callers tell what they get.
        if entry or taint.origin in (Origin.LOCAL, Origin.STORED):
            if any(_is_asked_for(db, hop, code) for hop in way if hop is way[0] or _is_public(db, hop.key)):
                return None
            steps = list(evidence_for(db, way))
            return (entry, *steps[1:]) if entry else tuple(steps)
    return None


def _is_meant(ctx: FunctionContext, node: nodes.Node, hit: SinkHit) -> bool:
    code = hit.sink.code
    if code == CODE:  # The program writes code of its own.
        return bool(_DEFINES.search(hit.text))
    if code == XSS:  # A value alone is taken to be markup already.
        return not (hit.taint.spliced and "<" in hit.text)
    # An archive's members are looked at first.
    return code == PATH and any(
        type(loop) is nodes.For
        and loop.end <= node.start
        and any(type(inner) is nodes.Raise for inner in nodes.walk(loop))
        for loop in ctx.scope.nodes
    )


def _is_asked_for(db: Database, hop: Hop, code: str) -> bool:
    """Whether the names of a function, its module or its input say that it does what the sink does."""
    key, taint, _ = hop
    around = (*name_parts(key.name), *name_parts(modules.last_name(key.path)))
    if code == CODE and not words("agent-words").isdisjoint(around):  # Its caller is a language model.
        return False
    if code == TEMPLATE:  # A class such as `PromptTemplate` need not mean to run code.
        around = name_parts(key.name.rpartition(".")[2])
    around += ("cache",) if "cache" in modules.module_name(db, key.path) else ()
    own = name_parts(taint.path[-1] if taint.path and isinstance(taint.path[-1], str) else taint.name)
    is_named = not words(f"{code}-inputs").isdisjoint(
        (*own, *name_parts(taint.name)) if taint.origin is Origin.LOCAL else own[-1:]
    )
    return is_named or not words(f"{code}-purposes").isdisjoint(around)


def _is_public(db: Database, key: Key) -> bool:
    here = definition(db, key)
    is_special = key.name.endswith("__") and not key.name.endswith(("__init__", "__call__"))
    is_hidden = here.enclosing or is_special or any(map(is_private_name, key.name.split(".")))
    return here.scope.kind is ScopeKind.FUNCTION and not is_hidden


def _entry(db: Database, hop: Hop) -> Evidence | None:
    """Where a taint comes into the project, if it does so as a parameter or a declared field."""
    key, taint, _ = hop
    ctx = FunctionContext(db, key)
    if slot := field_of(db, hop):
        declared = fields.fields(db, Ref(slot.namespace, slot.path)) or ()
        field = next((field for field in declared if field.name == slot.name and field.parameter), None)
        if (
            not (field and field.body and field.statement)
            or is_private_name(slot.name)
            or is_private_name(slot.namespace)
        ):
            return None
        says = f"`{slot.name}` is a public field of `{slot.namespace}`"
        return FunctionContext(db, field.body).evidence(field.statement.targets[0], says, "taint")
    param = next((param for param in ctx.params if param.name == taint.name), None)
    if not (param and _is_public(db, key)) or _only_gets_own_values(db, hop):
        return None
    if symbols.has_decorator(ctx.definition, "simple_tag"):  # A template's author chooses its arguments.
        return None
    is_command = symbols.has_decorator(ctx.definition, "command")
    says = "comes from the command line" if is_command else f"is a parameter of the public `{key.name}`"
    return ctx.evidence(param, f"`{param.name}` {says}", "taint")


def _only_gets_own_values(db: Database, hop: Hop) -> bool:
    """Whether a function serves its own project, which gives it nothing from outside."""
    name = hop.key.name.partition(".")[0]
    package = os.path.join(os.path.dirname(hop.key.path), modules.PACKAGE)
    if exists(db, package) and is_loaded(db, package) and members(db, Symbol(package, "", name)):
        return False
    given = [(node, value_at(db, key, node)) for key, node, _ in given_for(db, hop)]
    # A field that we know nothing about may hold anything.
    return bool(given) and not any(
        value.made() or (type(node) is nodes.Attribute and not value.text) for node, value in given
    )
