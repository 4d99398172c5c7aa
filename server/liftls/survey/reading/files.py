"""Lift one file and keep what a survey needs of it. The result is small, and may cross processes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from liftls.analyses.sql.text import looks_like_sql
from liftls.models import library
from liftls.semantic import inputs, symbols
from liftls.semantic.index.outline import Outline
from liftls.semantic.inputs import MODULE, Definition, Member, Symbol
from liftls.semantic.star_imports import star_imports
from liftls.semantic.symbols import AccessPath
from liftls.source.lines import Lines
from liftls.survey import knowledge
from liftls.survey.model import Declaration, ImportKind, Todo, Unread
from liftls.survey.reading.answers import Answers
from liftls.survey.reading.shapes import Shape, shape_of
from liftls.survey.reading.uses import Gatherer, Uses, outermost, words_of
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Place, Scope, ScopeKind
from liftls.syntax.lowering import lift_unit
from liftls.syntax.suppressions import is_silenced
from liftls.syntax.units import split

DEAD_CODE = "dead-code"

_TODO = re.compile(
    r"(?:^|#)[#:\s]*((?i:todo|fixme)(?=\s*[:(]|$).*)|\b((?:TODO|FIXME|XXX|HACK)\b(?![-./]\w).*)"
)
_DECISIONS = frozenset(
    {
        nodes.If,
        nodes.While,
        nodes.For,
        nodes.ExceptHandler,
        nodes.MatchCase,
        nodes.IfExp,
        nodes.BoolOp,
        nodes.Loop,
    }
)


class Wanted(NamedTuple):
    """One name of an import statement, before it is looked up."""

    # With its leading dots.
    module: str
    # What a `from` import takes of the module, and the two as one dotted name.
    name: str
    target: str
    # The name that it binds.
    alias: str
    # The symbol in which it stands.
    user: str
    kind: ImportKind
    line: int
    place: Place


@dataclass(slots=True)
class Reading:
    path: str
    symbols: dict[str, Declaration] = field(default_factory=dict)
    wanted: list[Wanted] = field(default_factory=list)
    uses: dict[str, Uses] = field(default_factory=dict)
    shapes: list[Shape] = field(default_factory=list)
    exports: list[str] | None = None
    todos: list[Todo] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    # The words in what could not be parsed, any of which may be a use.
    unread_words: set[str] = field(default_factory=set)
    starts: dict[Key, int] = field(default_factory=dict)
    # Whether it does something when it is run, besides defining names.
    is_script: bool = False
    has_main_guard: bool = False
    # The symbols that a comment says are not dead, and the variables whose assignment does something.
    kept: set[str] = field(default_factory=set)
    # The symbols that are handed to a decorator or a metaclass, with the chain of each such.
    handed: list[tuple[str, str, AccessPath | None]] = field(default_factory=list)
    # The decorators that only wrap a function and register it nowhere.
    wrappers: set[str] = field(default_factory=set)
    # All that name resolution reads of a file.
    members: dict[Symbol, tuple[Member, ...]] = field(default_factory=dict)
    chains: dict[Symbol, AccessPath | None] = field(default_factory=dict)
    bases: dict[Key, tuple[AccessPath | None, ...] | None] = field(default_factory=dict)
    stars: tuple[str, ...] = ()


def read(file: tuple[str, str, bool]) -> Reading:
    """Read a path's text. The flag says that it is a test."""
    path, text, is_test = file
    try:
        return _Reader(path, text, is_test).read()
    except Exception as error:
        return failed(path, text, f"surveying it failed with {error!r}; this is a bug in liftls")


def failed(path: str, text: str, why: str) -> Reading:
    return Reading(path, unread=[Unread(path, None, why)], unread_words=set(words_of(text)))


class _Reader:
    def __init__(self, path: str, text: str, is_test: bool) -> None:
        self._path, self._is_test, self._lines = path, is_test, Lines(text)
        self._outline = outline = Outline(path, [(unit, lift_unit(unit)) for unit in split(text)])
        self._db = Answers(
            {
                inputs.definitions: outline.definitions.get,
                inputs.members: lambda at: outline.members.get(at, ()),
            }
        )
        self._found = Reading(path)

    def read(self) -> Reading:
        found, outline, db = self._found, self._outline, self._db
        for unit, lifted in outline.lifted:
            found.unread += [
                Unread(self._path, self._line(unit.start + at), why) for at, why in lifted.problems
            ]
            if lifted.problems:
                found.unread_words.update(words_of(unit.text))
            for start, text in lifted.scope.comments if lifted.scope else ():
                if todo := _TODO.search(text):
                    found.todos.append(
                        Todo(self._path, self._line(unit.start + start), (todo[1] or todo[2]).strip())
                    )
        for key, here in outline.definitions.items():
            found.starts[key] = outline.units[key].start
            self._scope(here, outline.units[key].start)
            if here.scope.kind is ScopeKind.CLASS:
                found.bases[key] = symbols.class_bases(db, key)
        found.members = outline.members
        found.chains = {slot: symbols.slot_chain(db, slot) for slot in outline.members}
        found.stars = star_imports(db, self._path)
        return found

    def _line(self, offset: int) -> int:
        return self._lines.position(offset)[0] + 1

    def _span(self, start: int, node: nodes.Node) -> tuple[int, int]:
        return self._line(start + node.start), self._line(start + node.end - 1)

    def _uses(self, name: str) -> Uses:
        return self._found.uses.get(name) or self._found.uses.setdefault(name, Uses())

    def _scope(self, here: Definition, start: int) -> None:
        scope, top = here.scope, outermost(self._outline.definitions, here)
        gatherer = Gatherer(self._db, here, start)
        name = top.key.name if top.scope.node else top.owner or MODULE
        self._found.wanted += self._imports(here, start, name)
        if name == MODULE:
            self._statements(here, start, gatherer)
            return
        gatherer.header(self._uses(name))
        gatherer.body(scope.nodes, self._uses(name))
        if top is here and scope.node:
            self._define(here, scope.node, start, gatherer)
        if top.scope.kind is ScopeKind.FUNCTION:
            self._measure(here, name, start)
        if top is here and (last := scope.node or (scope.body and scope.body[-1])):
            self._extend_owners(name, self._span(start, last)[1])

    def _define(
        self, here: Definition, node: nodes.FunctionDef | nodes.ClassDef, start: int, gatherer: Gatherer
    ) -> None:
        found, scope, name = self._found, here.scope, here.key.name
        is_function = isinstance(node, nodes.FunctionDef)
        new = Declaration(
            Key(self._path, name),
            ("method" if here.owner else "function") if is_function else "class",
            self._line(start + node.name.start),
            Place(here.key, node.name.start, node.name.end),
            (self._span(start, node),),
            tuple(map(symbols.decorator_name, node.decorators)),
            " ".join(scope.source[node.name.end : node.header_end - 1].split()) if is_function else "",
            complexity=int(is_function),
            is_placeholder=scope.is_placeholder,
        )
        if old := found.symbols.get(name):
            first = new if old.place.key.variant.startswith("overload") else old
            new = first._replace(spans=old.spans + new.spans, decorators=old.decorators + new.decorators)
        found.symbols[name] = new
        for one in node.decorators:
            called = one.func if isinstance(one, nodes.Call) else one
            found.handed.append((name, symbols.decorator_name(one), gatherer.chain(called, is_outside=True)))
        if isinstance(node, nodes.ClassDef):
            metaclasses = [one.value for one in node.bases if one.keyword == "metaclass"]
            found.handed += [
                (name, symbols.decorator_name(value), gatherer.chain(value, is_outside=True))
                for value in metaclasses
            ]
        elif _only_wraps(scope):
            found.wrappers.add(name)
        if is_silenced([scope], node.name.start, node.name.end, {DEAD_CODE}):
            found.kept.add(name)
        if is_function and not (self._is_test or here.key.variant) and (shape := shape_of(here.key, scope)):
            found.shapes.append(shape)

    def _extend_owners(self, name: str, last: int) -> None:
        """A class's members are units of their own."""
        while name:
            owner = self._found.symbols.get(name)
            if owner and owner.kind == "class" and owner.spans[-1][1] < last:
                spans = (*owner.spans[:-1], (owner.spans[-1][0], last))
                self._found.symbols[name] = owner._replace(spans=spans)
            name = name.rpartition(".")[0]

    def _measure(self, here: Definition, name: str, start: int) -> None:
        """Add a scope's decisions, statements and concerns to the function that it is part of."""
        scope, symbol = here.scope, self._found.symbols[name]
        if self._is_test or scope.is_placeholder:
            return
        rows = [
            (self._line(start + one.start), self._line(start + getattr(one, "header_end", one.end) - 1))
            for one in scope.nodes
            if isinstance(one, nodes.Stmt) and _runs(one)
        ]
        self._found.symbols[name] = symbol._replace(
            complexity=symbol.complexity + sum(type(one) in _DECISIONS for one in scope.nodes),
            statements=(*symbol.statements, *rows),
            concerns=tuple(sorted({*symbol.concerns, *self._concerns(here)})),
        )

    def _concerns(self, here: Definition) -> Iterator[str]:
        table = knowledge.concerns()
        for call in here.scope.calls:
            chain = symbols.chain_of(self._db, here, call.func)
            ref = chain and symbols.follow(self._db, chain)
            called = ref.name if ref and not ref.path else ""
            if kind := library.covering(called, table):
                yield kind
            elif type(call.func) is nodes.Attribute and not (ref and ref.path):
                if kind := table.get(f"*.{call.name}"):
                    yield kind
                elif call.name == "execute" and any(
                    looks_like_sql(one.literal_text) for one in here.scope.strings
                ):
                    yield "database"
        if any(
            nodes.dotted(here.scope.parents.get(one)) == "os.environ" for one in here.scope.uses.get("os", ())
        ):
            yield "environment"

    def _statements(self, here: Definition, start: int, gatherer: Gatherer) -> None:
        """What a variable's value names is the variable's use. All else is the module's own."""
        scope, found = here.scope, self._found
        firsts = [n for n, one in enumerate(scope.nodes) if one not in scope.parents]
        for first, after in zip(firsts, [*firsts[1:], len(scope.nodes)], strict=False):
            statement, parts = scope.nodes[first], scope.nodes[first:after]
            exported = [one for one in parts if _sets_exports(one)]
            if exported:
                found.exports = [*(found.exports or ()), *_strings_in(exported)]
            name = self._variable(here, statement, parts, start)
            if statement not in exported or not isinstance(getattr(statement, "value", None), nodes.Display):
                gatherer.body(parts, self._uses(name or MODULE))
            found.has_main_guard |= isinstance(statement, nodes.If) and _guard(statement.test) == "main"
            found.is_script |= found.has_main_guard or (not exported and _acts(statement))

    def _variable(
        self, here: Definition, statement: nodes.Node, parts: Sequence[nodes.Node], start: int
    ) -> str | None:
        match statement:
            case nodes.Assign(value=nodes.Expr(), targets=(nodes.Name(id=name) as target,)):
                pass
            case _:
                return None
        found, span = self._found, self._span(start, statement)
        if old := found.symbols.get(name):
            found.symbols[name] = old._replace(spans=(*old.spans, span))
        else:
            place = Place(here.key, target.start, target.end)
            found.symbols[name] = Declaration(Key(self._path, name), "variable", span[0], place, (span,))
        if any(map(_has_effect, parts)) or is_silenced([here.scope], target.start, target.end, {DEAD_CODE}):
            found.kept.add(name)
        return name

    def _imports(self, here: Definition, start: int, user: str) -> Iterator[Wanted]:
        for node in here.scope.nodes:
            if type(node) is nodes.Alias:
                is_from = len(node.target) > len(node.module)
                name = node.target.rpartition(".")[2] if is_from else "*" * (node.name == "*")
                line = self._line(start + here.scope.parents[node].start)
                place, target = Place(here.key, node.start, node.end), max(node.target, node.module, key=len)
                yield Wanted(node.module, name, target, node.name, user, self._when(here, node), line, place)
            elif type(node) is nodes.Call and (module := _loaded(node)):
                place = Place(here.key, node.start, node.end)
                yield Wanted(module, "", module, "", user, "dynamic", self._line(start + node.start), place)

    def _when(self, here: Definition, node: nodes.Node) -> ImportKind:
        for outer in here.scope.ancestors(node):
            if type(outer) is nodes.If:
                guard = _guard(outer.test)
                if guard and (node.start < outer.body[-1].end) != guard.startswith("not "):
                    return "main" if guard.endswith("main") else "typing"
        return "function" if here.enclosing or here.scope.kind is ScopeKind.FUNCTION else "top"


def _guard(test: nodes.Expr) -> str | None:
    match test:
        case nodes.UnaryOp(op="not") if (inner := _guard(test.operand)) in ("main", "typing"):
            return f"not {inner}"
        case nodes.BoolOp(op="and"):
            return next(
                (one for one in map(_guard, (test.left, test.right)) if one in ("main", "typing")), None
            )
        case nodes.Compare(operands=operands, ops=("==",)):
            return "main" if any(getattr(one, "value", None) == "__main__" for one in operands) else None
    return "typing" if (nodes.dotted(test) or "").endswith(("TYPE_CHECKING", "MYPY")) else None


def _loaded(call: nodes.Call) -> str:
    first = call.argument(0) if call.name in ("import_module", "__import__") else None
    named = first.value if isinstance(first, nodes.Str) else None
    return named if named and re.fullmatch(r"[\w.]+", named) else ""


def _runs(statement: nodes.Stmt) -> bool:
    """Whether a tracer sees a line for it."""
    match statement:
        case nodes.ExprStmt(value=nodes.Str() | nodes.Constant()) | nodes.Assign(value=None):
            return False
    return not (isinstance(statement, nodes.Keyword) and statement.names)


def _acts(statement: nodes.Node) -> bool:
    match statement:
        case nodes.ExprStmt(value=nodes.Call() | nodes.Await() as value):
            return getattr(value, "name", "") not in knowledge.words("preambles")
    return isinstance(statement, nodes.For | nodes.While | nodes.With | nodes.Raise)


def _has_effect(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Call):
        return nodes.dotted(node.func) not in knowledge.words("makers")
    return isinstance(node, nodes.NamedExpr | nodes.Await)


def _sets_exports(node: nodes.Node) -> bool:
    match node:
        case (
            nodes.Assign(targets=(nodes.Name(id="__all__"),))
            | nodes.AugAssign(target=nodes.Name(id="__all__"))
        ):
            return True
        case nodes.ExprStmt(value=nodes.Call(func=func)):
            return nodes.dotted(func) in ("__all__.append", "__all__.extend")
    return False


def _strings_in(parts: Sequence[nodes.Node]) -> list[str]:
    return [one.value for node in parts for one in nodes.walk(node) if type(one) is nodes.Str and one.value]


def _only_wraps(scope: Scope) -> bool:
    """Whether a decorator returns a function of its own, and keeps neither that nor its argument."""
    inner = {one.node.name.id: one for one in scope.nested if one.node}
    returned = [nodes.dotted(one) for one in scope.returned]
    if not returned or not all(one in inner for one in returned):
        return False
    for name in (*inner, *(one.name for one in scope.params)):
        if any(type(scope.parents.get(use)) is not nodes.Return for use in scope.uses.get(name, ())):
            return False
    decorators = (one for each in inner.values() if each.node for one in each.node.decorators)
    if any(symbols.decorator_name(one) != "wraps" for one in decorators):
        return False
    # A factory's inner function is the decorator itself.
    return all(_only_wraps(one) or _calls_outer(one, scope) for one in inner.values())


def _calls_outer(inner: Scope, outer: Scope) -> bool:
    return any(call.name == one.name for call in inner.calls for one in outer.params)
