"""Index lowered code by scope: who binds and uses each name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from liftls.source.lines import line_start, next_line
from liftls.syntax import nodes
from liftls.syntax.facts import Binding, Comment, Docstring, Scope, ScopeKind
from liftls.syntax.lowering.contracts import comments_within, read_clauses, read_invariants
from liftls.syntax.lowering.docstrings import read_docstring

_NO_NAMES = frozenset[str]()
_NOT_PROSE = re.compile(
    r"!|-\*-|(?:liftls|type|noqa|pylint|pyright|ruff|fmt|pragma|mypy|isort|nosec|region|endregion)\b(?::|$)"
    r"|(?:TODO|FIXME|XXX|Copyright|SPDX|Licensed)\b|[\W_]*$|[-=*#]{3}"
)


def build_scope(
    source: str,
    node: nodes.FunctionDef | nodes.ClassDef | None,
    body: nodes.Block,
    comments: tuple[Comment, ...],
) -> Scope:
    index = _Index()
    if node:
        index.header(node)
    index.visit(body)
    first = body[0].value if body and isinstance(body[0], nodes.ExprStmt) else None
    docstring = None
    if isinstance(first, nodes.Str) and not set(first.tokens[0].prefix) & set("bft"):
        docstring = read_docstring(source, first)
    function = node if isinstance(node, nodes.FunctionDef) else None
    clauses = read_clauses(source, function, docstring, index.nodes) if function else ()
    if isinstance(node, nodes.ClassDef):
        clauses = read_invariants(source, node, docstring)
    in_conditions = comments_within(source, docstring, clauses)
    return Scope(
        kind=ScopeKind.FUNCTION if function else ScopeKind.CLASS if node else ScopeKind.STATEMENTS,
        source=source,
        node=node,
        body=body,
        nested=tuple([build_scope(source, inner, inner.body, comments) for inner in index.nested]),
        nodes=tuple(index.nodes),
        bindings=index.bindings,
        uses=index.uses,
        outer_names=frozenset(index.outer_names) or _NO_NAMES,
        calls=tuple([part for part in index.nodes if type(part) is nodes.Call]),
        strings=(*index.header_strings, *[part for part in index.nodes if type(part) is nodes.Str]),
        is_generator=index.yields,
        is_placeholder=bool(function) and _is_placeholder(body[1:] if docstring else body),
        docstring=docstring,
        leading_comment=_leading_comment(source, node, docstring, comments) if function and node else "",
        clauses=clauses,
        comments=tuple(sorted([*comments, *in_conditions])) if in_conditions else comments,
    )


def header_nodes(scope: Scope) -> Iterator[tuple[nodes.Node, nodes.Node | None]]:
    """The nodes of a definition that run outside it, each with its parent."""
    node = scope.node
    roots: list[nodes.Node | None] = [*node.decorators] if node else []
    if isinstance(node, nodes.FunctionDef):
        roots += [node.returns, *node.params]
    elif node:
        roots += node.bases
    pending: list[tuple[nodes.Node, nodes.Node | None]] = [(root, None) for root in roots if root]
    while pending:
        yield (pair := pending.pop())
        pending += [(child, pair[0]) for child in nodes.children(pair[0])]


class _Index:
    """Names bound by comprehensions and lambdas count as the scope's own, which errs toward silence."""

    def __init__(self) -> None:
        self.nodes: list[nodes.Node] = []
        self.bindings: dict[str, list[Binding]] = {}
        self.uses: dict[str, list[nodes.Name]] = {}
        self.outer_names: set[str] = set()
        self.nested: list[nodes.FunctionDef | nodes.ClassDef] = []
        self.header_strings: list[nodes.Str] = []
        self.yields = False
        self._targets: set[nodes.Node] = set()

    def header(self, node: nodes.FunctionDef | nodes.ClassDef) -> None:
        """Defaults and decorators run outside the scope, so only their strings are kept."""
        params = node.params if isinstance(node, nodes.FunctionDef) else ()
        for param in params:
            self._bind(param.name, param, None)
        for root in (*node.decorators, *params):
            for part in nodes.walk(root):
                if type(part) is nodes.Str:
                    self.header_strings.append(part)

    def visit(self, body: nodes.Block) -> None:
        pending: list[nodes.Node] = [*reversed(body)]
        while pending:
            self.nodes.append(node := pending.pop())
            if type(node) is nodes.Name:
                if node not in self._targets:
                    self.uses.setdefault(node.id, []).append(node)
            elif type(node) is nodes.Attribute or type(node) is nodes.Arg:
                pending.append(node.value)
            elif type(node) is nodes.FunctionDef or type(node) is nodes.ClassDef:
                self._bind(node.name.id, node, None)
                self.nested.append(node)
            else:
                if type(node) in _BINDERS:
                    self._note_bindings(node)
                pending += nodes.children(node)[::-1]

    def _note_bindings(self, node: nodes.Node) -> None:
        match node:
            case nodes.Assign():
                for target in node.targets:
                    self._target(target, node, node.value)
            case nodes.NamedExpr() | nodes.WithItem() if node.target:
                self._target(node.target, node, node.value)
            case nodes.AugAssign() | nodes.For() | nodes.Loop() | nodes.Delete():
                self._target(node.target, node, None)
            case nodes.Alias() | nodes.Param() | nodes.ExceptHandler() if node.name:
                self._bind(node.name, node, None)
            case nodes.Pattern() if node.name and node.kind != "keyword":
                self._bind(node.name, node, None)
            case nodes.Keyword():
                self.outer_names.update(node.names)
            case nodes.Yield():
                self.yields = True

    def _target(self, target: nodes.Expr, node: nodes.Node, value: nodes.Expr | None) -> None:
        match target:
            case nodes.Name():
                self._targets.add(target)
                self._bind(target.id, node, value)
            case nodes.Attribute(value=nodes.Name(id=holder)):
                self._bind(f"{holder}.{target.name}", node, value)
            case nodes.Starred():
                self._target(target.value, node, None)
            case nodes.Display():
                for item in target.items:
                    self._target(item, node, None)

    def _bind(self, name: str, node: nodes.Node, value: nodes.Expr | None) -> None:
        self.bindings.setdefault(name, []).append(Binding(node, value))


_BINDERS = frozenset(
    {nodes.Assign, nodes.NamedExpr, nodes.WithItem, nodes.AugAssign, nodes.For, nodes.Loop, nodes.Delete}
    | {nodes.Alias, nodes.Param, nodes.ExceptHandler, nodes.Pattern, nodes.Keyword, nodes.Yield}
)


def _is_placeholder(body: nodes.Block) -> bool:
    return all(map(_does_nothing, body))


def _does_nothing(statement: nodes.Stmt) -> bool:
    match statement:
        case nodes.Keyword(word="pass") | nodes.ExprStmt(value=nodes.Constant()):
            return True
    return nodes.is_unimplemented(statement)


def _leading_comment(
    source: str, node: nodes.Compound, docstring: Docstring | None, comments: Sequence[Comment]
) -> str:
    """The comment lines directly above a definition, or else those that open its body.

    A docstring with no summary leaves that job to a comment below it.
    """
    if not comments:
        return ""
    own_lines = {
        line_start(source, comment.start): comment
        for comment in comments
        if comment.start < node.end and not source[line_start(source, comment.start) : comment.start].strip()
    }
    ends = {next_line(source, start): start for start in own_lines}
    block: list[Comment] = []
    offset = line_start(source, node.start)
    while offset in ends:
        offset = ends[offset]
        block.insert(0, own_lines[offset])
    if not block:
        offset = next_line(source, node.header_end)
        if docstring and not docstring.summary and offset not in own_lines:
            offset = next_line(source, docstring.node.end)
        while offset in own_lines:
            block.append(own_lines[offset])
            offset = next_line(source, offset)
    texts = [comment.text[1:].strip() for comment in block]
    return " ".join(text for text in texts if not _NOT_PROSE.match(text))
