"""All that a survey keeps of one file. It holds no syntax node, and so can cross processes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from liftls.analyses.sql.text import looks_like_sql
from liftls.db.queries import Database
from liftls.models import library
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import MODULE, Definition, Symbol, all_named, members
from liftls.semantic.symbols import CALL, Ref
from liftls.survey import knowledge
from liftls.survey.model import ImportEdge, SurveyedDefinition, Todo, Unread
from liftls.survey.reading import idioms
from liftls.survey.reading.imports import ImportedName, by_statement, imported_names
from liftls.survey.reading.resolver import PackageLinker, Packages
from liftls.survey.reading.skeletons import Skeleton, skeleton_of
from liftls.survey.reading.uses import DeclarationUses, UseCollector, words_of
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Place, ScopeKind
from liftls.syntax.suppressions import is_silenced
from liftls.workspace.analysed import Analysis

DEAD_CODE = "dead-code"

_TODO = re.compile(
    r"(?:^|#)[#:\s]*((?i:todo|fixme)(?=\s*[:(]|$).*)|\b((?:TODO|FIXME|XXX|HACK)\b(?![-./]\w).*)"
)
_DECISIONS = (
    *(nodes.If, nodes.IfExp, nodes.BoolOp, nodes.MatchCase, nodes.ExceptHandler),
    *(nodes.While, nodes.For, nodes.Loop),
)


class Decoration(NamedTuple):
    """A decorator or a metaclass, which is given the declaration `name` and may register it."""

    name: str
    # Its last name, as it is written.
    decorator: str
    # Its definition, if it is the project's.
    key: Key | None
    # Whether it is a library's own function or class, and not an object that the project has made.
    is_library: bool


@dataclass(slots=True)
class FileSummary:
    path: str
    symbols: dict[str, SurveyedDefinition] = field(default_factory=dict)
    imported_names: list[ImportedName] = field(default_factory=list)
    imports: list[ImportEdge] = field(default_factory=list)
    uses: dict[str, DeclarationUses] = field(default_factory=dict)
    ancestors: dict[Key, tuple[Key | str, ...]] = field(default_factory=dict)
    skeletons: list[Skeleton] = field(default_factory=list)
    exports: list[str] | None = None
    todos: list[Todo] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    # The words in what could not be parsed, any of which may be a use.
    unread_words: set[str] = field(default_factory=set)
    starts: dict[Key, int] = field(default_factory=dict)
    has_main_guard: bool = False
    # Whether it names its author or its licence, as published packages do.
    is_signed: bool = False
    # The declarations that a comment says are not dead, and the variables whose assignment has an effect.
    kept: set[str] = field(default_factory=set)
    decorations: list[Decoration] = field(default_factory=list)
    # The decorators that only wrap a function and register it nowhere.
    wrappers: set[str] = field(default_factory=set)


def summarise(db: Database, file: Analysis, packages: Packages, is_test: bool) -> FileSummary:
    return _Summariser(db, file, packages, is_test).summary()


def failed(path: str, text: str, why: str) -> FileSummary:
    return FileSummary(path, unread=[Unread(path, None, why)], unread_words=set(words_of(text)))


class _Summariser:
    def __init__(self, db: Database, file: Analysis, packages: Packages, is_test: bool) -> None:
        self._db, self._file, self._path, self._is_test = db, file, file.path, is_test
        runs = (here.scope.body for here in all_named(db, file.path, MODULE))
        statements = [statement for run in runs for statement in run]
        has_main_guard = any(map(idioms.is_main_guard, statements))
        is_script = is_test or has_main_guard or any(map(idioms.is_action, statements))
        self._resolver = PackageLinker(db, packages, file.path, is_script)
        self._summary = FileSummary(file.path, has_main_guard=has_main_guard)

    def summary(self) -> FileSummary:
        summary, path = self._summary, self._path
        for unit, lifted in self._file.units:
            line_of = self._lines_from(unit.start)
            summary.unread += [Unread(path, line_of(offset), why) for offset, why in lifted.problems]
            if lifted.problems:
                summary.unread_words.update(words_of(unit.text))
            for offset, comment in lifted.scope.comments if lifted.scope else ():
                if todo := _TODO.search(comment):
                    summary.todos.append(Todo(path, line_of(offset), (todo[1] or todo[2]).strip()))
        for key, here in self._file.outline.definitions.items():
            summary.starts[key] = self._file.outline.units[key].start
            self._add_scope(here)
        summary.imports = by_statement(summary.imported_names, self._resolver)
        summary.ancestors = {
            symbol.key: self._resolver.ancestors(Ref(name, path))
            for name, symbol in summary.symbols.items()
            if symbol.kind == "class"
        }
        summary.is_signed = any(
            members(self._db, Symbol(path, "", name)) for name in ("__author__", "__license__")
        )
        return summary

    def _lines_from(self, start: int) -> Callable[[int], int]:
        return lambda offset: self._file.lines.position(start + offset)[0] + 1

    def _span(self, here: Definition, node: nodes.Node, end: int | None = None) -> tuple[int, int]:
        """A node's first and last line."""
        line_of = self._lines_from(self._summary.starts[here.key])
        return line_of(node.start), line_of((end or node.end) - 1)

    def _uses(self, name: str) -> DeclarationUses:
        return self._summary.uses.get(name) or self._summary.uses.setdefault(name, DeclarationUses())

    def _add_scope(self, here: Definition) -> None:
        """Add a scope to the summary. A nested definition counts as part of the outermost function."""
        scope, top, line_of = here.scope, here, self._lines_from(self._summary.starts[here.key])
        while top.enclosing:
            top = self._file.outline.definitions[top.enclosing]
        collector = UseCollector(self._db, here, self._resolver, line_of)
        name = top.key.name if top.scope.node else top.owner or MODULE
        self._summary.imported_names += imported_names(here, name, line_of, self._resolver)
        if name == MODULE:
            self._add_statements(here, collector)
            return
        collector.header(self._uses(name))
        collector.body(scope.nodes, self._uses(name))
        if top is here and scope.node:
            self._declare(here, scope.node)
            self._summary.decorations += self._decorations(name, scope.node, collector)
        if top.scope.kind is ScopeKind.FUNCTION:
            self._measure(here, name)
        if top is here and (last := scope.node or (scope.body and scope.body[-1])):
            self._extend_classes(name, self._span(here, last)[1])

    def _declare(self, here: Definition, node: nodes.FunctionDef | nodes.ClassDef) -> None:
        summary, scope, name = self._summary, here.scope, here.key.name
        is_function = isinstance(node, nodes.FunctionDef)
        new = SurveyedDefinition(
            Key(self._path, name),
            ("method" if here.owner else "function") if is_function else "class",
            self._span(here, node.name)[0],
            Place(here.key, node.name.start, node.name.end),
            (self._span(here, node),),
            tuple(map(symbols.decorator_name, node.decorators)),
            " ".join(scope.source[node.name.end : node.header_end - 1].split()) if is_function else "",
            complexity=int(is_function),
            is_placeholder=scope.is_placeholder,
        )
        if old := summary.symbols.get(name):
            first = new if old.place.key.variant.startswith("overload") else old
            new = first._replace(spans=old.spans + new.spans, decorators=old.decorators + new.decorators)
        summary.symbols[name] = new
        if is_function and idioms.only_wraps(scope):
            summary.wrappers.add(name)
        if is_silenced([scope], node.name.start, node.name.end, {DEAD_CODE}):
            summary.kept.add(name)
        is_compared = is_function and not (self._is_test or here.key.variant)
        if is_compared and (skeleton := skeleton_of(here.key, scope)):
            summary.skeletons.append(skeleton)

    def _decorations(
        self, name: str, node: nodes.FunctionDef | nodes.ClassDef, collector: UseCollector
    ) -> Iterator[Decoration]:
        decorators = [item.func if isinstance(item, nodes.Call) else item for item in node.decorators]
        if isinstance(node, nodes.ClassDef):
            decorators += [base.value for base in node.bases if base.keyword == "metaclass"]
        for decorator in decorators:
            path = collector.access_path(decorator, is_outside=True)
            own = self._resolver.resolve(path).end if path else None
            key = Key(own.path, own.name) if own and own.path else None
            foreign = symbols.follow_wide(self._db, path) if path and not key else None
            is_library = foreign is not None and foreign.path is None and CALL not in foreign.name
            yield Decoration(name, symbols.decorator_name(decorator), key, is_library)

    def _extend_classes(self, name: str, last_line: int) -> None:
        """Extend the spans of the classes around a member, which is a separate unit, to its last line."""
        while name:
            owner = self._summary.symbols.get(name)
            if owner and owner.kind == "class" and owner.spans[-1][1] < last_line:
                spans = (*owner.spans[:-1], (owner.spans[-1][0], last_line))
                self._summary.symbols[name] = owner._replace(spans=spans)
            name = name.rpartition(".")[0]

    def _measure(self, here: Definition, name: str) -> None:
        """Add a scope's decisions, statements and concerns to the function that it is part of."""
        scope, symbol = here.scope, self._summary.symbols[name]
        if self._is_test or scope.is_placeholder:
            return
        spans = [
            self._span(here, node, getattr(node, "header_end", None))
            for node in scope.nodes
            if isinstance(node, nodes.Stmt) and idioms.is_traced(node)
        ]
        self._summary.symbols[name] = symbol._replace(
            complexity=symbol.complexity + sum(type(node) in _DECISIONS for node in scope.nodes),
            statements=(*symbol.statements, *spans),
            concerns=tuple(sorted({*symbol.concerns, *_concerns(FunctionContext(self._db, here.key))})),
        )

    def _add_statements(self, here: Definition, collector: UseCollector) -> None:
        """Add a module's statements. A use belongs to the assigned variable, or else to the module."""
        scope, summary = here.scope, self._summary
        firsts = [number for number, node in enumerate(scope.nodes) if node not in scope.parents]
        for first, after in zip(firsts, [*firsts[1:], len(scope.nodes)], strict=False):
            statement, parts = scope.nodes[first], scope.nodes[first:after]
            exporting = [node for node in parts if idioms.sets_exports(node)]
            if exporting:
                summary.exports = [*(summary.exports or ()), *idioms.strings_in(exporting)]
            name = self._declare_variable(here, statement, parts)
            if statement not in exporting or not isinstance(getattr(statement, "value", None), nodes.Display):
                collector.body(parts, self._uses(name or MODULE))

    def _declare_variable(
        self, here: Definition, statement: nodes.Node, parts: Sequence[nodes.Node]
    ) -> str | None:
        match statement:
            case nodes.Assign(value=nodes.Expr(), targets=(nodes.Name(id=name) as target,)):
                pass
            case _:
                return None
        summary, span = self._summary, self._span(here, statement)
        if old := summary.symbols.get(name):
            summary.symbols[name] = old._replace(spans=(*old.spans, span))
        else:
            place = Place(here.key, target.start, target.end)
            summary.symbols[name] = SurveyedDefinition(
                Key(self._path, name), "variable", span[0], place, (span,)
            )
        is_excused = is_silenced([here.scope], target.start, target.end, {DEAD_CODE})
        if is_excused or any(map(idioms.has_effect, parts)):
            summary.kept.add(name)
        return name


def _concerns(ctx: FunctionContext) -> Iterator[str]:
    table, scope = knowledge.concerns(), ctx.scope
    for call in scope.calls:
        ref = ctx.resolve(call.func)
        if ref and ref.path:
            continue
        if kind := library.covering(ref.name if ref else "", table):
            yield kind
        elif type(call.func) is nodes.Attribute:
            if kind := table.get(f"*.{call.name}"):
                yield kind
            elif call.name == "execute" and any(looks_like_sql(text.literal_text) for text in scope.strings):
                yield "database"
    if any(nodes.dotted(scope.parents.get(use)) == "os.environ" for use in scope.uses.get("os", ())):
        yield "environment"
