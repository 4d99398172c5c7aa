"""What the outcome of a test shows about a value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from liftls.analyses.taint import patterns
from liftls.analyses.taint.splicing import settles_the_host
from liftls.analyses.taint.values import EVERYWHERE, GAP, PATH, REDIRECT, SSRF, TEXT, Origin, Value
from liftls.models.library import words
from liftls.models.schema import Tables
from liftls.syntax import nodes

_HOSTS = ("netloc", "hostname", "host")


class Assurance(NamedTuple):
    """With `is_wide`, it holds for everything that comes from the same source as `value`."""

    value: Value
    facts: frozenset[str]
    is_wide: bool = False


class Guards:
    """`seen` gives the value that an expression of the test has just had."""

    def __init__(
        self, tables: Tables, seen: Callable[[nodes.Node], Value], defined: Callable[[nodes.Expr], nodes.Expr]
    ) -> None:
        self._tables, self._seen, self._defined = tables, seen, defined

    def assurances(self, test: nodes.Expr, holds: bool) -> Iterator[Assurance]:
        match test:
            case nodes.Compare(
                operands=(inner, nodes.Constant(value=None | True | False as other)), ops=(op,)
            ):
                if isinstance(inner, nodes.Name) and self._defined(inner) is inner and op in ("is", "is not"):
                    yield from self._about(inner, [EVERYWHERE] * (holds == (op == "is")))
                elif op in ("is", "==", "is not", "!="):
                    yield from self.assurances(inner, (holds == (op in ("is", "=="))) == bool(other))
            case nodes.Compare(operands=(left, right), ops=(op,)):
                yield from self._compared(left, op, right, holds)
            case nodes.UnaryOp(op="not"):
                yield from self.assurances(test.operand, not holds)
            case nodes.BoolOp() if holds == (test.op == "and"):
                yield from (*self.assurances(test.left, holds), *self.assurances(test.right, holds))
            case nodes.NamedExpr():
                yield from self.assurances(test.value, holds)
            case nodes.Name() if (earlier := self._defined(test)) is not test:
                yield from self.assurances(earlier, holds)
            case nodes.Name() if not holds:  # An empty value holds nothing.
                yield from self._about(test, [EVERYWHERE])
            case nodes.Attribute() if not holds and test.name in (*_HOSTS, "scheme"):
                yield from self._about(test, ["no scheme" if test.name == "scheme" else "no host"], True)
            case nodes.Call():
                yield from self._called(test, holds)

    def outcomes(self, test: nodes.Expr, holds: bool) -> Iterator[tuple[nodes.Call, bool]]:
        """The calls whose results a test's outcome shows."""
        match self._defined(test):
            case nodes.UnaryOp(op="not", operand=inner):
                yield from self.outcomes(inner, not holds)
            case nodes.BoolOp(op=op, left=left, right=right) if holds == (op == "and"):
                yield from (*self.outcomes(left, holds), *self.outcomes(right, holds))
            case nodes.Await(value=inner) | nodes.NamedExpr(value=inner):
                yield from self.outcomes(inner, holds)
            case nodes.Call() as call:
                yield call, holds

    def _about(self, node: nodes.Expr, facts: Iterable[str], is_wide: bool = False) -> Iterator[Assurance]:
        if known := frozenset(facts):
            yield Assurance(self._seen(_checked(node)), known, is_wide)

    def _is_own(self, node: nodes.Expr) -> bool:
        return all(one.origin not in (Origin.REMOTE, Origin.LOCAL) for one in self._seen(node).everything())

    def _compared(self, left: nodes.Expr, op: str, right: nodes.Expr, holds: bool) -> Iterator[Assurance]:
        is_in, is_equal = op == ("in" if holds else "not in"), op == ("==" if holds else "!=")
        if op == ("not in" if holds else "in") and isinstance(part := self._seen(left).constant, str):
            yield from self._lacking(right, [part])
        elif is_in and isinstance(right, nodes.Attribute) and right.name == "parents":
            yield from self._contained(right.value)
        elif (
            op == ("<=" if holds else ">")
            and isinstance(left, nodes.Call)
            and left.name == "set"
            and left.args
        ):
            yield from self._about(left.args[0].value, [EVERYWHERE] * self._is_own(right))
        for one, other in [(left, right)] * (is_in or is_equal) + [(right, left)] * is_equal:
            part = self._defined(_checked(one))
            word = getattr(part, "name", "")
            if word in _HOSTS and (
                self._is_own(other) or getattr(self._defined(other), "name", "") in _HOSTS
            ):
                yield from self._about(one, [SSRF, REDIRECT], True)
            elif word in ("commonpath", "commonprefix", "parent", "dirname") and self._is_own(other):
                yield from self._contained(one)
            elif word in ("basename", "secure_filename", "name") and is_equal and not self._is_own(other):
                yield from self._about(
                    other, [PATH] * any(PATH in t.harmless_in for t in self._seen(one).taints)
                )
            elif self._is_own(other) and (is_in or not any(self._seen(other).everything())):
                yield from self._about(one, [EVERYWHERE])

    def _lacking(self, node: nodes.Expr, parts: list[str]) -> Iterator[Assurance]:
        if isinstance(node, nodes.Subscript) and isinstance(node.index, nodes.Slice):
            yield from self._about(node.value, [f"no inner {one}" for one in parts])
        else:
            facts = patterns.without(frozenset(one for one in parts if len(one) == 1))
            yield from self._about(node, facts | ({"no .."} if {"..", "../"} & {*parts} else set()))

    def _contained(self, node: nodes.Expr) -> Iterator[Assurance]:
        """A prefix says nothing of a path that may still have `..` in it."""
        if all(
            "resolved" in one.harmless_in for one in self._seen(node).made() if one.origin is Origin.REMOTE
        ):
            yield from self._about(
                node, [PATH] * any("resolved" in t.harmless_in for t in self._seen(node).made()), True
            )

    def _called(self, call: nodes.Call, holds: bool) -> Iterator[Assurance]:
        kind, first = self._seen(call.func).kind, call.argument(0)
        name, holder = (
            kind.name if kind else "",
            call.func.value if isinstance(call.func, nodes.Attribute) else None,
        )
        validator = self._tables.validators.get(name, call.name)
        if validator and holds and (checked := first or call.argument(None, "url")):
            yield from self._about(checked, validator.codes or [EVERYWHERE])
        elif call.name in words("harmless-tests") and holder and holds:
            yield from self._about(holder, [EVERYWHERE])
        elif call.name == "isinstance" and len(call.args) == 2 and first and holds:
            types = nodes.names_in(call.args[1])
            yield from self._about(
                first, [EVERYWHERE] * (types <= {"int", "float", "bool"}) + [TEXT] * (types == {"str"})
            )
        elif call.name in ("startswith", "endswith") and holder and first:
            yield from self._affixed(holder, call.name, first, holds)
        elif call.name == "is_relative_to" and holder and holds:
            yield from self._contained(holder)
        elif call.name in ("isabs", "is_absolute") and not holds and (path := first or holder):
            yield from self._about(path, ["relative"])
        elif call.name in ("match", "fullmatch", "search") and first:
            yield from self._matched(call, holder if not name.startswith(f"re.{call.name}") else None, holds)
        elif (
            call.name in ("any", "all")
            and isinstance(first, nodes.Comprehension)
            and holds == (call.name == "all")
        ):
            yield from self._for_each(first, holds)
        elif call.name == "bool" and first:
            yield from self.assurances(first, holds)

    def _affixed(
        self, holder: nodes.Expr, method: str, affix: nodes.Expr, holds: bool
    ) -> Iterator[Assurance]:
        given = self._seen(affix)
        texts = [one.text or GAP for one in given.items or [given]]
        if method == "endswith":
            is_domain = getattr(self._defined(holder), "name", "") in _HOSTS and all(
                one[0] == "." for one in texts
            )
            yield from self._about(holder, [SSRF, REDIRECT] * (holds and is_domain), True)
            yield from self._about(holder, [f"ends {texts[0]}"] * holds)
        elif not holds:
            yield from self._about(holder, ["not //"] * ("//" in texts) + ["relative"] * ("/" in texts))
        elif self._is_own(affix):
            yield from self._contained(holder)
            facts = [SSRF, REDIRECT] if all(map(settles_the_host, texts)) else [f"starts {texts[0]}"]
            yield from self._about(holder, facts)

    def _matched(self, call: nodes.Call, compiled: nodes.Expr | None, holds: bool) -> Iterator[Assurance]:
        pattern, subject = (
            (compiled, call.argument(0)) if compiled else (call.argument(0), call.argument(1, "string"))
        )
        if pattern and subject and self._is_own(pattern):
            text = self._seen(pattern).text
            if holds:  # A pattern that we cannot see is there for a reason, if it has to match in full.
                unseen = [EVERYWHERE] * (call.name == "fullmatch")
                yield from self._about(subject, patterns.after_match(text, call.name) if text else unseen)
            elif call.name == "search":
                yield from self._about(subject, patterns.after_removal(text))

    def _for_each(self, node: nodes.Comprehension, holds: bool) -> Iterator[Assurance]:
        loop, test = node.loops[0], node.value
        source = self._seen(loop.iter)
        if (
            isinstance(test, nodes.Compare)
            and test.ops == (("not in",) if holds else ("in",))
            and self._is_own(loop.iter)
        ):
            parts = [one.text for one in source.items] or list(source.text)
            yield from self._lacking(test.operands[1], parts)
        elif any(EVERYWHERE in one.facts for one in self.assurances(test, holds)) or (
            holds and isinstance(test, nodes.BoolOp) and self._either_vouches(test)
        ):
            yield from self._about(loop.iter, [EVERYWHERE])

    def _either_vouches(self, test: nodes.Expr) -> bool:
        if isinstance(test, nodes.BoolOp) and test.op == "or":
            return self._either_vouches(test.left) and self._either_vouches(test.right)
        return any(EVERYWHERE in one.facts for one in self.assurances(test, True))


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
