"""What the outcome of a test shows about a value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from liftls.analyses.taint import lookup
from liftls.analyses.taint.checks import ends_with_separator, weak_checks
from liftls.analyses.taint.domain import markup, patterns
from liftls.analyses.taint.domain.facts import (
    EVERYWHERE,
    HANDLED,
    LOADER,
    NO_OPTION,
    NOT_IN_KEYS,
    PATH,
    REBASED,
    REDIRECT,
    SAFE_SCHEME,
    SQL,
    SSRF,
    TEXT,
    UNSURE,
)
from liftls.analyses.taint.domain.guarded import Guard, common
from liftls.analyses.taint.domain.splicing import settles_the_host
from liftls.analyses.taint.domain.taints import Origin
from liftls.analyses.taint.domain.values import DICT, GAP, Value
from liftls.analyses.taint.sources.declarations import word_of
from liftls.flow.narrowing import Predicate, predicates
from liftls.models.library import words
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definitions, name_parts
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Scope

# What a longer check rules out is seldom within the few facts that we know.
_MOST_STATEMENTS_JUDGED = 7
_HOSTS = ("netloc", "hostname", "host")
_LACKED_STARTS = (("//", "not //"), ("/", "relative"), ("-", NO_OPTION))


class Guards:
    """`seen` gives the value that an expression of the test has just had."""

    def __init__(self, ctx: FunctionContext, seen: Callable[[nodes.Node], Value]) -> None:
        self.ctx, self._tables, self._seen = ctx, lookup.tables_for(ctx), seen
        self._defined, self._weak = partial(_defined, ctx.scope), weak_checks(ctx.db, ctx.key)
        # What the project's helpers have shown at each call, if its result is false and if it is true.
        self.outcomes: dict[nodes.Node, tuple[list[Guard], list[Guard]]] = {}

    def guards(self, test: nodes.Expr, holds: bool) -> Iterator[Guard]:
        for predicate in predicates(test, holds, self._defined):
            yield from self._shown_by(predicate)

    def not_raised(self, call: nodes.Call) -> Iterator[Guard]:
        if (weak := self._weak.get(call)) and weak.kind == "address":
            yield from self._about(weak.subject, [weak.fact], True)
        elif type(self.ctx.scope.parents.get(call)) is nodes.ExprStmt:
            yield from self._unseen(call)

    def verdict(self, call: nodes.Call) -> Iterator[Guard]:
        """For `ok, reason = validate(name)`, whose `ok` we do not follow."""
        parent = self.ctx.scope.parents.get(call)
        if isinstance(parent, nodes.Assign) and isinstance(parent.targets[0], nodes.Display):
            yield from self._unseen(call)

    def _unseen(self, call: nodes.Call) -> Iterator[Guard]:
        """A check that we cannot see, or cannot follow, may be right. So a flow past it is only a guess."""
        kind = self._seen(call.func).kind
        is_known = kind and not kind.path and kind.name.partition(".")[0] in self._tables.names
        if not (is_known or words("checking-words").isdisjoint(name_parts(call.name))):
            yield from (guard for arg in call.args for guard in self._about(arg.value, [UNSURE], True))

    def _is_long(self, call: nodes.Call) -> bool:
        kind = self._seen(call.func).kind
        if not (kind and kind.path and (here := definitions(self.ctx.db, Key(kind.path, kind.name)))):
            return isinstance(call.func, nodes.Attribute)
        statements = [node for node in here.scope.nodes if isinstance(node, nodes.Stmt)]
        return len(statements) - bool(here.scope.docstring) > _MOST_STATEMENTS_JUDGED

    def _shown_by(self, predicate: Predicate) -> Iterator[Guard]:
        kind, subject, holds, _, operand, op, alternatives = predicate
        if (weak := self._weak.get(predicate.test)) and weak.holds == holds and kind != "none":
            yield from self._about(weak.subject, [weak.fact], True)
        match kind, subject:
            case "any", _:
                yield from common(
                    [[g for part in found for g in self._shown_by(part)] for found in alternatives]
                )
            case "call", nodes.Call() as call:
                yield from self._called(call, holds)
                if holds and call.name in words("digest-comparisons"):
                    yield from self._signed(*(arg.value for arg in call.args))
                yield from self.outcomes.get(call, ([], []))[holds]
                yield from (
                    self._unseen(call) if holds and (call not in self.outcomes or self._is_long(call)) else ()
                )
            case "none", _:  # A match, or what a helper gives for a good value, is true if it is not None.
                yield from self.guards(subject, not holds)
            case "truthy", nodes.Name() if not holds:  # An empty value holds nothing.
                yield from self._about(subject, [EVERYWHERE])
            case "truthy", nodes.Attribute(name=name) if not holds and name in (*_HOSTS, "scheme"):
                yield from self._about(subject, ["no scheme" if name == "scheme" else "no host"], True)
            case "truthy", nodes.Attribute(name="is_private" | "is_global" as name) if holds == (
                name == "is_global"
            ):
                yield from self._about(subject, [SSRF], True)
            case "truthy", nodes.Comprehension(loops=(nodes.Loop(tests=(test,)) as loop,)) if not holds:
                yield from self._for_each(loop, test, False)
            case "truthy", nodes.BinOp(op="-") if not holds:
                yield from self._subset(subject.left, subject.right)
            case "instance", _ if holds and operand:
                types = nodes.names_in(operand)
                if types <= {"int", "float", "bool"} or types == {"str"}:
                    yield from self._about(subject, [TEXT if "str" in types else EVERYWHERE])
                elif markup.renders_itself(self.ctx.db, self._seen(operand).kind):
                    yield from self._about(subject, [HANDLED])
            case "order", _ if operand and op == ("<=" if holds else ">"):
                yield from self._subset(subject, operand)
            case "member", _ if operand and not holds:
                if isinstance(part := self._seen(subject).constant, str):
                    yield from self._lacking(operand, [part])
            case "member", _ if isinstance(operand, nodes.Attribute) and operand.name == "parents":
                yield from self._contained(operand.value)
            case "member" | "equal" | "identical", _ if operand and holds:
                yield from self._compared(subject, operand, kind == "member")
                yield from self._signed(subject, operand)

    def _signed(self, *sides: nodes.Expr) -> Iterator[Guard]:
        """What a matching signature covers was written by the holder of the key, who may pickle it."""
        for call in (node for side in sides for node in nodes.walk(self._defined(side))):
            if isinstance(call, nodes.Call):
                parts = name_parts(nodes.dotted(call.func) or "")
                for arg in () if words("signing-words").isdisjoint(parts) else call.args:
                    yield from self._about(arg.value, [LOADER], True)

    def _about(self, node: nodes.Expr, facts: Iterable[str], is_wide: bool = False) -> Iterator[Guard]:
        if known := frozenset(facts):
            yield Guard(self._seen(_checked(node)), known, is_wide)

    def _is_own(self, node: nodes.Expr) -> bool:
        return all(
            taint.origin not in (Origin.REMOTE, Origin.LOCAL) or {SQL, PATH} <= taint.harmless_in
            for taint in self._seen(node).everything()
        )

    def _subset(self, items: nodes.Expr, allowed: nodes.Expr) -> Iterator[Guard]:
        items = self._defined(items)
        if (
            isinstance(items, nodes.Call)
            and items.name in ("set", "frozenset", "keys")
            and self._is_own(allowed)
        ):
            yield from self.of_items(
                items if items.name == "keys" else items.argument(0) or items, [EVERYWHERE]
            )

    def of_items(self, source: nodes.Expr, facts: Iterable[str]) -> Iterator[Guard]:
        """What is known once each item of a loop has some facts. Of a dictionary, those are the keys."""
        is_view = isinstance(source, nodes.Call) and source.name in ("keys", "items") and not source.args
        whole = getattr(getattr(source, "func", None), "value", source) if is_view else source
        uses = (
            self.ctx.scope.parents.get(use) for use in self.ctx.scope.uses.get(nodes.dotted(whole) or "", ())
        )
        is_mapping = (
            is_view
            or self._seen(whole).kind == DICT
            or any(
                word_of(use) in ("keys", "items", "values", "get")
                or (
                    type(use) is nodes.Subscript
                    and type(use.index) is not nodes.Constant
                    and type(use.index) is not nodes.Slice
                )
                for use in uses
            )
        )
        if not is_mapping:
            yield from self._about(whole, facts)
        elif EVERYWHERE in facts:
            yield from self._about(whole, [NOT_IN_KEYS])

    def _compared(self, subject: nodes.Expr, other: nodes.Expr, is_member: bool) -> Iterator[Guard]:
        """`subject` is equal to `other`, or among its items."""
        part, given = self._defined(_checked(subject)), self._seen(other)
        word, allowed = getattr(part, "name", ""), [item.constant for item in given.items or [given]]
        if word in _HOSTS and "" in allowed:
            yield from self._about(subject, ["no host"], True)
        elif word in _HOSTS and (self._is_own(other) or getattr(self._defined(other), "name", "") in _HOSTS):
            yield from self._on_host(subject)
        elif word == "scheme" and self._is_own(other):
            yield from self._about(subject, ["no scheme"] if allowed == [""] else [SAFE_SCHEME], True)
            yield from self._about(subject, [EVERYWHERE])
        elif word in ("commonpath", "commonprefix", "parent", "dirname") and self._is_own(other):
            if word != "commonprefix" or ends_with_separator(self.ctx, other):
                yield from self._contained(subject)
        elif word in ("basename", "secure_filename", "name") and not is_member and not self._is_own(other):
            if any(PATH in taint.harmless_in for taint in self._seen(subject).taints):
                yield from self._about(other, [PATH])
        elif self._is_own(other) and (is_member or not any(self._seen(other).everything())):
            yield from self._about(subject, [EVERYWHERE])

    def _on_host(self, host: nodes.Expr) -> Iterator[Guard]:
        """The host of a URL that was joined to a base says nothing of the URL as it came."""
        is_rebased = any(REBASED in taint.harmless_in for taint in self._seen(host).taints)
        yield from self._about(host, ["rebased host"] if is_rebased else [SSRF, REDIRECT], True)

    def _lacking(self, node: nodes.Expr, parts: list[str]) -> Iterator[Guard]:
        if isinstance(node, nodes.Subscript) and isinstance(node.index, nodes.Slice):
            yield from self._about(node.value, [f"no inner {part}" for part in parts])
        else:
            facts = patterns.without(frozenset(part for part in parts if len(part) == 1))
            yield from self._about(node, facts | ({"no .."} if {"..", "../"} & {*parts} else set()))
        if ".." in parts and (whole := _split_path(self._defined(node))):
            yield from self._about(whole, ["no .."])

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
        elif call.name in ("issubset", "issuperset") and receiver and first and holds:
            whole = (
                (receiver, first)
                if call.name == "issubset"
                else (nodes.Call(0, 0, nodes.Name(0, 0, "set"), call.args), receiver)
            )
            yield from self._subset(*whole)
        elif call.name in ("any", "all") and isinstance(first, nodes.Comprehension):
            if holds == (call.name == "all"):
                yield from self._for_each(first.loops[0], first.value, holds)
            elif self._is_own(first.loops[0].iter):  # It has passed for one of the program's own values.
                yield from self.guards(first.value, holds)

    def _affixed(self, receiver: nodes.Expr, method: str, affix: nodes.Expr, holds: bool) -> Iterator[Guard]:
        given = self._seen(affix)
        texts = [item.text or GAP for item in given.items or [given]]
        if method == "endswith":
            is_domain = getattr(self._defined(receiver), "name", "") in _HOSTS and all(
                text[0] == "." for text in texts
            )
            if holds and is_domain:
                yield from self._on_host(receiver)
            if holds:
                yield from self._about(receiver, [f"ends {texts[0]}"])
        elif not holds:
            yield from self._about(receiver, [fact for start, fact in _LACKED_STARTS if start in texts])
        elif self._is_own(affix):
            if ends_with_separator(self.ctx, affix) or all(text.endswith("/") for text in texts):
                yield from self._contained(receiver)
            facts = [SSRF, REDIRECT] if all(map(settles_the_host, texts)) else [f"starts {texts[0]}"]
            facts += [SAFE_SCHEME] if all(text.startswith(("http", "/")) for text in texts) else []
            facts += [NO_OPTION] if all(text[0] not in ("-", GAP) for text in texts) else []
            yield from self._about(receiver, facts)

    def _matched(self, call: nodes.Call, compiled: nodes.Expr | None, holds: bool) -> Iterator[Guard]:
        pattern, subject = (
            (compiled, call.argument(0)) if compiled else (call.argument(0), call.argument(1, "string"))
        )
        if pattern and subject and self._is_own(pattern):
            text = patterns.with_flags(
                self._seen(pattern).text, None if compiled else call.argument(2, "flags")
            )
            if holds:  # A pattern that we cannot see is there for a reason, if it has to match in full.
                unseen = [EVERYWHERE] if call.name == "fullmatch" else [UNSURE]
                yield from self._about(subject, patterns.after_match(text, call.name) if text else unseen)
            elif call.name == "search":
                yield from self._about(subject, patterns.after_removal(text))

    def _for_each(self, loop: nodes.Loop, test: nodes.Expr, holds: bool) -> Iterator[Guard]:
        source = self._seen(loop.iter)
        if (
            isinstance(test, nodes.Compare)
            and test.ops == (("not in",) if holds else ("in",))
            and self._is_own(loop.iter)
        ):
            parts = [item.text for item in source.items] or list(source.text)
            yield from self._lacking(test.operands[1], parts)
        elif facts := {fact for guard in self.guards(test, holds) for fact in guard.facts}:
            yield from self.of_items(loop.iter, facts)


def _split_path(node: nodes.Expr) -> nodes.Expr | None:
    """The path of `Path(path).parts` or `path.split("/")`."""
    match node:
        case nodes.Attribute(name="parts", value=nodes.Call() as call):
            return call.argument(0)
        case (
            nodes.Attribute(name="parts", value=path)
            | nodes.Call(func=nodes.Attribute(name="split", value=path))
        ):
            return path
    return None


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


def _defined(scope: Scope, node: nodes.Expr) -> nodes.Expr:
    """The expression behind a variable that is assigned once."""
    bindings = scope.bindings.get(node.id, []) if isinstance(node, nodes.Name) else []
    value = bindings[0].value if len(bindings) == 1 else None
    return value if value and value.end <= node.start and not isinstance(value, nodes.Name) else node
