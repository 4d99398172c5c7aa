"""Sink hits: the taints that reach a sink, or a call that passes them to one."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from liftls.analyses.taint.domain.arguments import Condition, holds_for
from liftls.analyses.taint.domain.facts import (
    AFTER_BASE,
    CODE,
    HANDLED,
    JSON,
    LOADER,
    MASS_ASSIGNMENT,
    NEARBY,
    NOSQL,
    REDIRECT,
    SHELL,
    SQL,
    SSRF,
    UNSURE,
    XSS,
    html_danger,
    is_harmless,
)
from liftls.analyses.taint.domain.taints import Origin, Taint, Visit
from liftls.analyses.taint.domain.values import CLEAN, Value
from liftls.analyses.taint.shell import quoting
from liftls.analyses.taint.sinks import forms
from liftls.analyses.taint.sinks.forms import STRUCTURED
from liftls.models.library import words
from liftls.models.schema import Sink
from liftls.plain import replace
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_REFERRER = re.compile(r"(?i)referr?er")
_ESCAPED = frozenset(["entity <"])
_TEXT_CODES = (SQL, XSS, NOSQL, MASS_ASSIGNMENT)


class SinkSite(NamedTuple):
    """A sink, by its definition, its text, and its rank among those with that text there."""

    key: Key
    text: str
    rank: int


@dataclass(frozen=True, slots=True)
class SinkHit:
    taint: Taint
    sink: Sink = field(hash=False)
    site: SinkSite
    # "text" once it is plain which part is interpreted; "program" for what names the program to run;
    # "unquotable" for a command in which a layer of POSIX quoting is no protection.
    form: str
    # False while neither the call nor the text shows that this is a sink at all.
    is_certain: bool
    # What the function's callers must pass for the sink to apply.
    conditions: frozenset[Condition] = frozenset()
    # For a call that passes the taint on: the callee, and the hit there.
    via: tuple[Visit, SinkHit] | None = None
    # The literal parts of the text that holds the taint.
    text: str = field(default="", compare=False)
    # Whether the call may run something else, or does not list the sink's arguments. No fill suits it then.
    is_indirect: bool = field(default=False, compare=False)

    @property
    def is_object(self) -> bool:
        """Whether unknown calls have made an object of it, such as an ORM's expression or a response."""
        takes_text = (
            self.sink.code in _TEXT_CODES or self.form in ("program", "option") or self.sink.takes_files
        )
        return self.taint.opaque and takes_text

    @property
    def is_flaw(self) -> bool:
        """Whether it does harm, if its source is untrusted."""
        return self._counts and not (self.is_object or (self.sink.takes_files and self.taint.is_upload))

    @property
    def is_guess(self) -> bool:
        """Whether too much is unknown to report by default. Little is harmless in `eval` or a shell."""
        facts, code = self.taint.harmless_in, self.sink.code
        if code == REDIRECT and _REFERRER.search(self.taint.source):  # The visitor was on that site already.
            return True
        if (JSON in facts and self.sink.has_shared_type) or (HANDLED in facts and self.sink.takes_files):
            return True
        if (code in (SSRF, REDIRECT) and AFTER_BASE in facts) or (
            code in (XSS, REDIRECT) and HANDLED in facts
        ):
            return True
        is_grave = (self.sink.any_input and code in (CODE, LOADER)) or (code == SHELL and self.form == "text")
        return UNSURE in facts and not is_grave

    @property
    def is_remote_flaw(self) -> bool:
        return self.taint.origin is Origin.REMOTE and self.is_flaw

    @property
    def is_spliced_here(self) -> bool:
        """Whether this very definition splices an outside value into SQL or a shell command."""
        is_inherited = self.via is not None and self.via[1].taint.spliced
        return (
            self._counts
            and self.form in ("text", "unquotable")
            and self.sink.code in (SQL, SHELL)
            and (self.taint.spliced and not is_inherited)
        )

    @property
    def _counts(self) -> bool:
        return self.is_certain and self.form not in STRUCTURED

    def without_positions(self) -> SinkHit:
        return replace(self, taint=replace(self.taint, steps=()), via=None, text="", is_indirect=False)


def most_general(hits: Iterable[SinkHit]) -> tuple[SinkHit, ...]:
    """Without the hits that others imply. Those of each part of a large object would otherwise multiply."""
    groups: dict[object, list[SinkHit]] = {}
    for hit in hits:
        taint = hit.taint
        # A request as a whole is harmless, so it implies nothing of its parts.
        part = taint.path[:1] if taint.path and str(taint.path[0])[1:] in words("request-data") else ()
        kind = (
            hit.site,
            # What a value stands in makes a hit wider, and not narrower.
            html_danger(taint.harmless_in | _ESCAPED) if hit.sink.code == XSS else None,
            hit.sink.code,
            hit.form,
            hit.conditions,
            taint.origin,
            taint.name,
            taint.spliced,
            part,
        )
        group = groups.setdefault(kind, [])
        if not any(_implies(other, hit) for other in group):
            group[:] = [*(other for other in group if not _implies(hit, other)), hit]
    return tuple(hit for group in groups.values() for hit in group)


def _implies(general: SinkHit, special: SinkHit) -> bool:
    whole, part = general.taint, special.taint
    covers = (
        whole.path == part.path and part.exact if whole.exact else part.path[: len(whole.path)] == whole.path
    )
    return (
        covers
        and whole.harmless_in <= part.harmless_in
        and whole.opaque <= part.opaque
        and general.is_certain >= special.is_certain
        and (general.is_certain or whole.exact == part.exact)
    )


class SinkUse(NamedTuple):
    """A sink as one node uses it. The fields are those of `SinkHit`."""

    node: nodes.Node
    sink: Sink
    form: str = "text"
    is_certain: bool = True
    conditions: frozenset[Condition] = frozenset()
    via: tuple[Visit, SinkHit] | None = None
    is_indirect: bool = False


class SinkHits:
    """Gathers the hits of one definition."""

    def __init__(self, ctx: FunctionContext) -> None:
        self._ctx = ctx
        self._found: dict[tuple[object, ...], tuple[nodes.Node, SinkHit]] = {}

    def all(self) -> tuple[tuple[nodes.Node, SinkHit], ...]:
        return tuple(self._found.values())

    def add(self, use: SinkUse, value: Value) -> None:
        ctx, (node, sink, form, is_certain, _, via, is_indirect) = self._ctx, use
        if not any(value.everything()):
            return
        if sink.form == "body" and not via and forms.is_other_than_html(ctx, node):
            return
        if sink.code == XSS and ".headers" in value.entries:  # A response's headers are not in its page.
            value = value.with_entry(".headers", CLEAN)
        is_certain = is_certain or forms.shows_it(sink, value)
        if sink.local_shell:
            form = forms.for_platform(ctx, node, form, value)
        found: list[tuple[str, Taint, str]] = []
        if form in STRUCTURED:
            whole = [taint for taint in value.taints if taint.origin is Origin.PARAMETER and taint.exact]
            found += [(form, taint, "") for taint in whole]
            value = replace(value, taints=tuple(taint for taint in value.taints if taint not in whole))
        for part_form, part in forms.interpreted(form, value):
            taints = part.taints if part.parameter else part.made()
            found += [(part_form, quoting.at_sink(taint), part.text) for taint in taints]
        site = via[1].site if via else self._site(node)
        conditions = frozenset(map(self._with_default, use.conditions))
        for part_form, taint, text in found:
            if not is_harmless(taint.harmless_in, sink.code, part_form) and not (
                via and NEARBY in taint.harmless_in
            ):
                identity = node, sink.code, site, part_form, taint, conditions
                if identity not in self._found or (is_certain and self._yields_to(identity, sink)):
                    hit = SinkHit(
                        taint, sink, site, part_form, is_certain, conditions, via, text, is_indirect
                    )
                    self._found[identity] = node, hit

    def _yields_to(self, identity: tuple[object, ...], sink: Sink) -> bool:
        """Of two models for one call, that which takes any input stays."""
        return sink.any_input or not self._found[identity][1].sink.any_input

    def _with_default(self, condition: Condition) -> Condition:
        param = next((param for param in self._ctx.scope.params if param.name == condition.name), None)
        if param and param.stars:
            holds = condition.option.absent
        elif param and param.default and not condition.path:
            holds = holds_for(condition.option, plain_value(self._ctx, param.default))
        else:
            holds = condition.option.unknown
        return condition._replace(by_default=holds == condition.wanted)

    def _site(self, node: nodes.Node) -> SinkSite:
        ctx = self._ctx
        if not isinstance(node, nodes.Call):
            return SinkSite(ctx.key, ctx.text(node), 0)
        namesakes = [call for call in ctx.scope.calls if call.name == node.name]
        return SinkSite(ctx.key, node.name, namesakes.index(node))


def plain_value(ctx: FunctionContext, node: nodes.Expr) -> Value:
    """The constant that an expression is, or the thing that it names, without following any flow."""
    return Value(constant=evaluate(node, ctx.constant), kind=ctx.resolve_wide(node))
