"""Decide whether the values spliced into a query can be bound, and how each must be sent."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from liftls.analyses.sharing import is_used_elsewhere
from liftls.analyses.sql import syntax, values
from liftls.analyses.sql.drivers import Dialect, dialects
from liftls.analyses.sql.syntax import SqlPosition
from liftls.analyses.sql.template import Unclear, always_runs, operands_of, text_of
from liftls.data.changes import Atom, Bound, Char, Operand, ParameterizeQuery, Slot
from liftls.models.library import words
from liftls.models.schema import Placeholder, Sink
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import fresh
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind

_STYLES: dict[Placeholder, str] = {
    "qmark": r"\?",
    "format": r"(?<!%)%s",
    "pyformat": r"%\(\w+\)s",
    "named": r"(?<![:\w]):[A-Za-z_]\w*",
    "numeric": r"(?<![:\w]):\d+",
    "dollar": r"\$\d+",
}
# How a value `$` outside quotes is sent without raising. SQLite takes text for a number only beside a column
# with numeric affinity, which a query does not show.
_COERCED = "int($) if {text}.isdecimal() else $"
_PARSED = 'int($) if {text}.strip(" +-").isdecimal() else $ if {text}.strip(" +-.0123456789eE") else float($)'
# The `pieces` and the `form` of a `Bound`.
_Value = tuple[tuple[str | nodes.Expr, ...], tuple[str, ...]]


class Risk(Enum):
    """How a call that works today may fail once its values are bound."""

    # A value outside quotes is converted with `int`.
    CONVERTED = auto()
    # A value outside quotes is converted if it is all digits, and else left to the column's type.
    COERCED = auto()
    # A value outside quotes is converted if it spells a number, and else sent as it is.
    PARSED = auto()
    # The driver or the server may refuse the value's type.
    TYPED = auto()


class Plan(NamedTuple):
    change: ParameterizeQuery
    risks: frozenset[Risk]
    # Whether the code leaves no doubt about the placeholder style.
    is_sure: bool


def plans(ctx: FunctionContext, call: nodes.Call, sink: Sink, is_remote: bool) -> list[Plan]:
    """One plan for each placeholder style that may apply; none where binding cannot be right.

    `is_remote` says that a client's text reaches the query, whatever its variables are declared as.
    """
    try:
        query = _Query(ctx, call, sink, is_remote)
    except Unclear:
        return []
    found = []
    for dialect in query.dialects:
        with suppress(Unclear):
            found.append(_Binder(query, dialect).plan())
    return found


class _Query:
    """A call's query, as far as it reads the same for every driver."""

    def __init__(self, ctx: FunctionContext, call: nodes.Call, sink: Sink, is_remote: bool) -> None:
        self.ctx, self.call, self.sink, self.is_remote = ctx, call, sink, is_remote
        first = call.args[0] if call.args else None
        if sink.binds is None or not first or first.value is not call.argument(0, *sink.keywords):
            raise Unclear
        self.argument, self.operands = first, operands_of(ctx, first.value)
        holders = [outer for operand in self.operands for outer in ctx.scope.ancestors(operand.node)]
        if any(arg.star for arg in call.args) or any(_is_shared(ctx, node, call) for node in holders):
            raise Unclear
        is_marked = any(
            isinstance(node, nodes.Call) and ctx.called(node) in words("sql-text")
            for node in (*holders, first.value)
        )
        self.collector, self.existing = _collector(ctx, call, self.operands), _existing(call, sink)
        self.atoms = [atom for operand in self.operands for atom in operand.atoms]
        self.text = text_of(self.atoms)
        self.bare = syntax.masked(self.text)
        in_use = [style for style, pattern in _STYLES.items() if re.search(pattern, self.bare)]
        if len(in_use) != (self.existing is not None) or re.search(r"\?\d", self.bare):
            raise Unclear
        marks = re.findall(_STYLES[in_use[0]], self.bare) if in_use else []
        if isinstance(self.existing, nodes.Display) and len(marks) != len(self.existing.items):
            raise Unclear
        self.dialects = dialects(ctx, call, is_marked, in_use[0] if in_use else None)


def _is_shared(ctx: FunctionContext, node: nodes.Node, call: nodes.Call) -> bool:
    """Whether it assigns the text to a global that other code may run as well."""
    if (
        ctx.scope.kind is ScopeKind.FUNCTION
        or not isinstance(node, nodes.Assign)
        or nodes.contains(node, call)
    ):
        return False
    return any(is_used_elsewhere(ctx, name) for name in nodes.names_in(node.targets[0]))


class _Binder:
    """Plans the change for one dialect. Each step raises `Unclear` where a result could differ."""

    def __init__(self, query: _Query, dialect: Dialect) -> None:
        self._query, self._ctx, self._dialect = query, query.ctx, dialect
        self._risks: set[Risk] = set()
        self._reads_percent = dialect.style in ("format", "pyformat")
        # Django's `raw` passes an empty tuple where it is given no values.
        self._is_escaped = self._reads_percent and (query.existing is not None or query.call.name == "raw")
        pairs = query.existing.pairs if isinstance(query.existing, nodes.Dict) else ()
        self._taken = {pair.key.value for pair in pairs if isinstance(pair.key, nodes.Str)}

    def plan(self) -> Plan:
        query, style = self._query, self._dialect.style
        bound = tuple(self._bound())
        moved = [atom for each in bound for atom in each.atoms if isinstance(atom, Slot)]
        gone = {atom for each in bound for atom in each.atoms}
        if not bound or not values.keeps_order(query.operands, moved, query.existing):
            raise Unclear
        doubles_percent = self._check_rest([atom for atom in query.atoms if atom not in gone])
        if query.collector and (query.existing or style not in ("qmark", "format") or doubles_percent):
            raise Unclear
        if query.existing and (
            (style in ("named", "pyformat")) != isinstance(query.existing, nodes.Dict)
            or style in ("numeric", "dollar")
        ):
            raise Unclear
        change = ParameterizeQuery(
            query.call, query.argument, tuple(query.operands), bound, query.existing, style,
            query.sink.binds or None, query.collector, doubles_percent,
        )  # fmt: skip
        return Plan(change, frozenset(self._risks), len(query.dialects) == 1)

    def _check_rest(self, kept: Sequence[Atom]) -> bool:
        """Check the text that stays, constants included, and say if its `%` must be doubled."""
        expanded, is_new = "", self._reads_percent and not self._is_escaped
        for atom in kept:
            if isinstance(atom, Char):
                expanded += atom.char
                continue
            texts = ["0"] if values.is_numeral(self._ctx, atom) else values.constants(self._ctx, atom.value)
            if texts is None and (is_new or self._query.existing) and not syntax.is_table_name(expanded):
                raise Unclear
            for text in texts or ():
                bare = syntax.masked(text)
                has_marks = any(re.search(pattern, bare) for pattern in _STYLES.values())
                if has_marks or re.search(r";|--", text) or (self._reads_percent and "%" in text):
                    raise Unclear
            expanded += texts[0] if texts else "\0"
        if not syntax.takes_values(syntax.masked(expanded)):
            raise Unclear
        if self._is_escaped and not self._query.existing and "%" in expanded.replace("%%", ""):
            raise Unclear
        doubles_percent = is_new and "%" in expanded
        if doubles_percent and self._dialect.names and not self._dialect.is_surely("sql-undoubling-drivers"):
            raise Unclear
        return doubles_percent

    def _bound(self) -> Iterator[Bound]:
        query, ctx = self._query, self._ctx
        for token in syntax.tokens(query.text):
            stretch = query.atoms[token.start() : token.end()]
            slots = [atom for atom in stretch if isinstance(atom, Slot)]
            if all(_is_fixed(ctx, slot) for slot in slots):
                continue
            is_bare = token[0] == "\0"
            for slot in slots:
                is_movable = slot.is_plain and values.is_stable(ctx, slot.value, query.call)
                if not is_movable or values.may_be_sql(ctx, slot.value, is_bare, set()):
                    raise Unclear
                if values.is_given_sql(ctx, slot.value):
                    raise Unclear
            # A name or a number would run into a following `::type`, and a typed parameter would take it on.
            if query.text[token.end() :].startswith(":") and self._dialect.style in (
                "named",
                "numeric",
                "dollar",
            ):
                raise Unclear
            position = syntax.position_of(query.bare, *token.span(), not is_bare)
            pieces, form = self._number(slots[0], position) if is_bare else self._string(stretch, position)
            ahead = len(re.findall(_STYLES[self._dialect.style], query.bare[: token.start()]))
            yield Bound(tuple(stretch), pieces, _name(slots[0].value, self._taken), ahead, form)

    def _string(self, stretch: Sequence[Atom], position: SqlPosition) -> _Value:
        """What to send for a quoted literal: the text that stood between the quotes."""
        text, dialect = text_of(stretch), self._dialect
        slots = [atom for atom in stretch if isinstance(atom, Slot)]
        if text[0] == '"':  # A name, except where the database falls back to a string.
            is_name = any(re.search("col|field|attr", self._ctx.text(slot.value), re.I) for slot in slots)
            if is_name or not dialect.is_surely("sql-double-quoting-drivers"):
                raise Unclear
        elif text[0] != "'":
            raise Unclear
        if re.search(r"[\\\r\n]", text) or (self._is_escaped and "%" in text.replace("%%", "")):
            raise Unclear
        pieces = tuple(self._pieces(stretch[1:-1], text[0]))
        is_typed = dialect.may_be("sql-typed-drivers") and position is not SqlPosition.TEXT
        if is_typed or (position is SqlPosition.UNTYPED and not dialect.is_surely("sql-untyped-drivers")):
            self._risks.add(Risk.TYPED)
        value = slots[0].value
        if len(pieces) == 1 and (is_typed or self._type(slots[0]) == "str"):
            return pieces, ("", "")
        if len(slots) == 1 and self._is_lone_operand(slots[0]):
            template = "".join(p.replace("%", "%%") if isinstance(p, str) else "%s" for p in pieces)
            is_primary = isinstance(value, nodes.Name | nodes.Attribute | nodes.Subscript | nodes.Call)
            left = f"{json.dumps(template, ensure_ascii=False)} % "
            return (value,), (left, "") if is_primary else (f"{left}(", ")")
        return ("", *pieces), ("", "")

    def _number(self, slot: Slot, position: SqlPosition) -> _Value:
        """What to send for a value outside quotes, which the database read as a number."""
        ctx, value = self._ctx, slot.value
        kind = self._type(slot)
        if isinstance(value, nodes.Call) and ctx.called(value) == "builtins.str" and len(value.args) == 1:
            value = value.args[0].value
            kind = values.type_of(ctx, value)
        if kind in ("int", "float") and (self._query.is_remote or values.is_given_text(ctx, value)):
            kind = ""
        is_typed = self._dialect.may_be("sql-typed-drivers")
        if is_typed and position is not SqlPosition.COUNT:
            self._risks.add(Risk.TYPED)
        if kind == "int" or (kind == "float" and self._dialect.is_surely("sql-floating-drivers")):
            return (value,), ("", "")
        if kind not in ("", "str") or any(map(ctx.is_taken, ("int", "float", "str"))):
            raise Unclear
        is_repeatable = isinstance(value, nodes.Name | nodes.Attribute | nodes.Subscript | nodes.Call)
        if (
            position is SqlPosition.COLUMN
            and not is_typed
            and is_repeatable
            and not values.has_effects(value)
        ):
            is_coerced = self._dialect.is_surely("sql-coercing-drivers")
            self._risks.add(Risk.COERCED if is_coerced else Risk.PARSED)
            form = (_COERCED if is_coerced else _PARSED).format(text="$" if kind else "str($)")
            return (value,), tuple(form.split("$"))
        self._risks.add(Risk.CONVERTED)
        # By way of text, a fraction raises where it would be cut off.
        return (value,), ("int(", ")") if kind else ("int(str(", "))")

    def _type(self, slot: Slot) -> str:
        """The class of a spliced value, if known. An operand of `+` must be text."""
        return "str" if slot.token is None else values.type_of(self._ctx, slot.value)

    def _is_lone_operand(self, slot: Slot) -> bool:
        """Whether it is all that follows a `%`, and so may be a tuple of one."""
        parent = self._ctx.scope.parents[slot.value]
        return isinstance(parent, nodes.BinOp) and parent.op == "%" and self._type(slot) != "str"

    def _pieces(self, atoms: Sequence[Atom], quote: str) -> Iterator[str | nodes.Expr]:
        for is_text, run in groupby(atoms, lambda atom: isinstance(atom, Char)):
            if is_text:
                text = text_of(list(run)).replace(quote * 2, quote)
                yield text.replace("%%", "%") if self._is_escaped else text
            else:
                yield from (atom.value for atom in run if isinstance(atom, Slot))


def _is_fixed(ctx: FunctionContext, slot: Slot) -> bool:
    """Whether a spliced value is the program's own, or a number, and can stay in the text."""
    is_constant = values.constants(ctx, slot.value) is not None
    return is_constant or values.is_numeral(ctx, slot) or values.is_configured(ctx, slot.value)


def _collector(ctx: FunctionContext, call: nodes.Call, operands: Sequence[Operand]) -> str | None:
    """A name for the list of values, if some of the text is added only on some paths."""
    statements = {operand: ctx.scope.statement_of(operand.node) for operand in operands}
    # Text that is appended in a loop grows with each round.
    start = statements[operands[0]]
    loops = [loop for loop in ctx.scope.loops_around(call) if not nodes.contains(loop, start)]
    sometimes = {
        statement
        for statement in statements.values()
        if not always_runs(ctx, statement, call)
        or (isinstance(statement, nodes.AugAssign) and any(nodes.contains(loop, statement) for loop in loops))
    }
    for statement in sometimes:
        text = text_of(
            [atom for operand in operands if statements[operand] is statement for atom in operand.atoms]
        )
        if text.count("'") % 2 or text.count('"') % 2:
            raise Unclear
    if sometimes and (nodes.contains(call, operands[0].node) or nodes.contains(call, operands[-1].node)):
        raise Unclear
    taken = {name for name in ("params", "params_2") if ctx.is_taken(name)}
    return fresh("params", {*taken, *ctx.scope.bindings, *ctx.scope.uses}) if sometimes else None


def _existing(call: nodes.Call, sink: Sink) -> nodes.Display | nodes.Dict | None:
    given = (
        call.argument(None, sink.binds)
        if sink.binds
        else call.argument(1, "parameters", "params", "vars", "args")
    )
    if call.argument(2) or (not sink.binds and len(call.args) > 1 + (given is not None)):
        raise Unclear
    if given is None or (
        isinstance(given, nodes.Dict) and all(isinstance(p.key, nodes.Str) for p in given.pairs)
    ):
        return given
    if (
        isinstance(given, nodes.Display)
        and given.items
        and not any(isinstance(i, nodes.Starred) for i in given.items)
    ):
        return given
    raise Unclear


def _name(value: nodes.Expr, taken: set[str | None]) -> str:
    found = (
        getattr(part, "id", None) or getattr(part, "name", None)
        for part in nodes.walk(value)
        if not isinstance(part, nodes.Call)
    )
    base = next(
        (name for name in found if name and name.isascii() and not hasattr(str, name) and name != "str"),
        "value",
    )
    name = fresh(base, taken)
    taken.add(name)
    return name
