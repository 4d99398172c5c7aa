"""What the outcome of a test shows about a value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from liftls.analyses.taint.domain import patterns
from liftls.analyses.taint.domain.splicing import settles_the_host
from liftls.analyses.taint.domain.values import (
    CLEAN,
    EVERYWHERE,
    GAP,
    PATH,
    REDIRECT,
    SSRF,
    TEXT,
    Origin,
    Taint,
    Value,
    Variables,
)
from liftls.flow.narrowing import Definer, Predicate, predicates
from liftls.models.library import words
from liftls.models.schema import Tables
from liftls.plain import replace
from liftls.syntax import nodes

_HOSTS = ("netloc", "hostname", "host")
_LACKED_STARTS = (("//", "not //"), ("/", "relative"))


class Guard(NamedTuple):
    """With `is_wide`, it holds for everything that comes from the same source as `value`."""

    value: Value
    facts: frozenset[str]
    is_wide: bool = False


class Guards:
    """`seen` gives the value that an expression of the test has just had."""

    def __init__(self, tables: Tables, seen: Callable[[nodes.Node], Value], defined: Definer) -> None:
        self._tables, self._seen, self._defined = tables, seen, defined
        # What the project's helpers have shown at each call, if its result is false and if it is true.
        self.outcomes: dict[nodes.Node, tuple[list[Guard], list[Guard]]] = {}

    def guards(self, test: nodes.Expr, holds: bool) -> Iterator[Guard]:
        for predicate in predicates(test, holds, self._defined):
            yield from self._shown_by(predicate)

    def _shown_by(self, predicate: Predicate) -> Iterator[Guard]:
        kind, subject, holds, _, operand, op, alternatives = predicate
        match kind, subject:
            case "any", _:
                yield from common(
                    [[g for part in found for g in self._shown_by(part)] for found in alternatives]
                )
            case "call", nodes.Call() as call:
                yield from self._called(call, holds)
                yield from self.outcomes.get(call, ([], []))[holds]
            case "none", _:  # A match, or what a helper gives for a good value, is true if it is not None.
                yield from self.guards(subject, not holds)
            case "truthy", nodes.Name() if not holds:  # An empty value holds nothing.
                yield from self._about(subject, [EVERYWHERE])
            case "truthy", nodes.Attribute(name=name) if not holds and name in (*_HOSTS, "scheme"):
                yield from self._about(subject, ["no scheme" if name == "scheme" else "no host"], True)
            case "instance", _ if holds and operand:
                types = nodes.names_in(operand)
                if types <= {"int", "float", "bool"} or types == {"str"}:
                    yield from self._about(subject, [TEXT if "str" in types else EVERYWHERE])
            case "order", nodes.Call(name="set", args=(characters,)) if op == ("<=" if holds else ">"):
                if operand and self._is_own(operand):
                    yield from self._about(characters.value, [EVERYWHERE])
            case "member", _ if operand and not holds:
                if isinstance(part := self._seen(subject).constant, str):
                    yield from self._lacking(operand, [part])
            case "member", _ if isinstance(operand, nodes.Attribute) and operand.name == "parents":
                yield from self._contained(operand.value)
            case "member" | "equal" | "identical", _ if operand and holds:
                yield from self._compared(subject, operand, kind == "member")

    def _about(self, node: nodes.Expr, facts: Iterable[str], is_wide: bool = False) -> Iterator[Guard]:
        if known := frozenset(facts):
            yield Guard(self._seen(_checked(node)), known, is_wide)

    def _is_own(self, node: nodes.Expr) -> bool:
        return all(
            taint.origin not in (Origin.REMOTE, Origin.LOCAL) for taint in self._seen(node).everything()
        )

    def _compared(self, subject: nodes.Expr, other: nodes.Expr, is_member: bool) -> Iterator[Guard]:
        """`subject` is equal to `other`, or among its items."""
        part = self._defined(_checked(subject))
        word = getattr(part, "name", "")
        if word in _HOSTS and (self._is_own(other) or getattr(self._defined(other), "name", "") in _HOSTS):
            yield from self._about(subject, [SSRF, REDIRECT], True)
        elif word in ("commonpath", "commonprefix", "parent", "dirname") and self._is_own(other):
            yield from self._contained(subject)
        elif word in ("basename", "secure_filename", "name") and not is_member and not self._is_own(other):
            if any(PATH in taint.harmless_in for taint in self._seen(subject).taints):
                yield from self._about(other, [PATH])
        elif self._is_own(other) and (is_member or not any(self._seen(other).everything())):
            yield from self._about(subject, [EVERYWHERE])

    def _lacking(self, node: nodes.Expr, parts: list[str]) -> Iterator[Guard]:
        if isinstance(node, nodes.Subscript) and isinstance(node.index, nodes.Slice):
            yield from self._about(node.value, [f"no inner {part}" for part in parts])
        else:
            facts = patterns.without(frozenset(part for part in parts if len(part) == 1))
            yield from self._about(node, facts | ({"no .."} if {"..", "../"} & {*parts} else set()))

    def _contained(self, node: nodes.Expr) -> Iterator[Guard]:
        """A prefix says nothing of a path that may still have `..` in it."""
        taints = self._seen(node).made()
        unresolved = [taint for taint in taints if "resolved" not in taint.harmless_in]
        if len(unresolved) < len(taints) and all(taint.origin is not Origin.REMOTE for taint in unresolved):
            yield from self._about(node, [PATH], True)

    def _called(self, call: nodes.Call, holds: bool) -> Iterator[Guard]:
        kind, first = self._seen(call.func).kind, call.argument(0)
        name, receiver = (
            kind.name if kind else "",
            call.func.value if isinstance(call.func, nodes.Attribute) else None,
        )
        validator = self._tables.validators.get(name, call.name)
        if validator and holds and (checked := first or call.argument(None, "url")):
            yield from self._about(checked, validator.codes or [EVERYWHERE])
        elif call.name in words("harmless-tests") and receiver and holds:
            yield from self._about(receiver, [EVERYWHERE])
        elif call.name in ("startswith", "endswith") and receiver and first:
            yield from self._affixed(receiver, call.name, first, holds)
        elif call.name == "is_relative_to" and receiver and holds:
            yield from self._contained(receiver)
        elif call.name in ("isabs", "is_absolute") and not holds and (path := first or receiver):
            yield from self._about(path, ["relative"])
        elif call.name in ("match", "fullmatch", "search") and first:
            yield from self._matched(
                call, receiver if not name.startswith(f"re.{call.name}") else None, holds
            )
        elif (
            call.name in ("any", "all")
            and isinstance(first, nodes.Comprehension)
            and holds == (call.name == "all")
        ):
            yield from self._for_each(first, holds)

    def _affixed(self, receiver: nodes.Expr, method: str, affix: nodes.Expr, holds: bool) -> Iterator[Guard]:
        given = self._seen(affix)
        texts = [item.text or GAP for item in given.items or [given]]
        if method == "endswith":
            is_domain = getattr(self._defined(receiver), "name", "") in _HOSTS and all(
                text[0] == "." for text in texts
            )
            if holds and is_domain:
                yield from self._about(receiver, [SSRF, REDIRECT], True)
            if holds:
                yield from self._about(receiver, [f"ends {texts[0]}"])
        elif not holds:
            yield from self._about(receiver, [fact for start, fact in _LACKED_STARTS if start in texts])
        elif self._is_own(affix):
            yield from self._contained(receiver)
            facts = [SSRF, REDIRECT] if all(map(settles_the_host, texts)) else [f"starts {texts[0]}"]
            yield from self._about(receiver, facts)

    def _matched(self, call: nodes.Call, compiled: nodes.Expr | None, holds: bool) -> Iterator[Guard]:
        pattern, subject = (
            (compiled, call.argument(0)) if compiled else (call.argument(0), call.argument(1, "string"))
        )
        if pattern and subject and self._is_own(pattern):
            text = self._seen(pattern).text
            if holds:  # A pattern that we cannot see is there for a reason, if it has to match in full.
                unseen = [EVERYWHERE] if call.name == "fullmatch" else []
                yield from self._about(subject, patterns.after_match(text, call.name) if text else unseen)
            elif call.name == "search":
                yield from self._about(subject, patterns.after_removal(text))

    def _for_each(self, node: nodes.Comprehension, holds: bool) -> Iterator[Guard]:
        loop, test = node.loops[0], node.value
        source = self._seen(loop.iter)
        if (
            isinstance(test, nodes.Compare)
            and test.ops == (("not in",) if holds else ("in",))
            and self._is_own(loop.iter)
        ):
            parts = [item.text for item in source.items] or list(source.text)
            yield from self._lacking(test.operands[1], parts)
        elif any(EVERYWHERE in guard.facts for guard in self.guards(test, holds)):
            yield from self._about(loop.iter, [EVERYWHERE])


def common(alternatives: list[list[Guard]]) -> list[Guard]:
    """What is known whichever of some lists of guards holds."""
    found = alternatives[0]
    for others in alternatives[1:]:
        pairs = ((a, b) for a in found for b in others if a.value == b.value and a.is_wide == b.is_wide)
        shared = (a._replace(facts=common_facts(a.facts, b.facts)) for a, b in pairs)
        found = [guard for guard in shared if guard.facts]
    return found


def common_facts(a: frozenset[str], b: frozenset[str]) -> frozenset[str]:
    return b if EVERYWHERE in a else a if EVERYWHERE in b else a & b


def sanitised(state: Variables, guard: Guard) -> Variables:
    """The state in which a guard has held."""
    value, facts, is_wide = guard
    taints = [taint for taint in value.everything() if is_wide or (taint.exact and len(value.taints) == 1)]
    if not is_wide and (value.items or value.entries):
        taints = []
    sources = {(taint.origin, taint.source) for taint in taints}
    if not sources and not any(value.everything()):
        return state

    def changed(taint: Taint) -> Taint:
        return (
            taint.knowing(facts)
            if (is_wide or taint.exact) and (taint.origin, taint.source) in sources
            else taint
        )

    # Names for one object stay names for one object.
    news: dict[int, Value] = {}
    after = {
        name: news.get(id(old))
        or news.setdefault(id(old), _guarded(old, guard, changed if sources else None))
        for name, old in state.items()
    }
    for _, source in sources:
        after[f"!{source}"] = Value(marks=state.get(f"!{source}", CLEAN).marks | facts)
    return after


def _guarded(value: Value, guard: Guard, changed: Callable[[Taint], Taint] | None) -> Value:
    if value is guard.value:
        return value.cleaned(guard.facts)
    if any(part is guard.value for part in value.entries.values()):
        value = replace(
            value, entries={key: _guarded(part, guard, changed) for key, part in value.entries.items()}
        )
    return value.changing(changed) if changed else value


def _checked(node: nodes.Expr) -> nodes.Expr:
    """`name.lower()` vouches for `name`, and so do `str(name)` and `name.replace("_", "")`."""
    while isinstance(node, nodes.Call):
        first = node.argument(0)
        drops_harmless = isinstance(first, nodes.Str) and first.value in ("_", "-", ".", " ")
        if isinstance(node.func, nodes.Attribute) and (
            node.name in ("lower", "upper", "strip", "casefold")
            or (drops_harmless and node.name in ("replace", "lstrip"))
        ):
            node = node.func.value
        elif nodes.dotted(node.func) == "str" and first:
            node = first
        else:
            break
    return node
