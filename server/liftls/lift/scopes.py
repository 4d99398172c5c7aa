"""Index lowered code by scope: who binds and uses each name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from liftls.lift.contracts import comments_within, read_clauses
from liftls.lift.docstrings import read_docstring
from liftls.model import code
from liftls.model.facts import Binding, Comment, Docstring, Scope, ScopeKind
from liftls.syntax.lines import line_start, next_line

_NO_NAMES = frozenset[str]()
_NOT_PROSE = re.compile(
    r"!|-\*-|(?:liftls|type|noqa|pylint|pyright|ruff|fmt|pragma|mypy|isort|nosec|region|endregion)\b(?::|$)"
    r"|(?:TODO|FIXME|XXX|Copyright|SPDX|Licensed)\b|[\W_]*$|[-=*#]{3}"
)


def build_scope(
    source: str,
    node: code.FunctionDef | code.ClassDef | None,
    body: code.Block,
    comments: tuple[Comment, ...],
) -> Scope:
    index = _Index()
    if node:
        index.header(node)
    for statement in body:
        index.visit(statement)
    first = body[0].value if body and isinstance(body[0], code.Evaluate) else None
    docstring = None
    if isinstance(first, code.Str) and not set(first.tokens[0].prefix) & set("bft"):
        docstring = read_docstring(source, first)
    function = node if isinstance(node, code.FunctionDef) else None
    clauses = read_clauses(source, function, docstring, index.nodes) if function else ()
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
        calls=tuple([one for one in index.nodes if type(one) is code.Call]),
        strings=(*index.header_strings, *[one for one in index.nodes if type(one) is code.Str]),
        is_generator=index.yields,
        is_placeholder=bool(function) and _is_placeholder(body[1:] if docstring else body),
        docstring=docstring,
        leading_comment=_leading_comment(source, node, docstring, comments) if function and node else "",
        clauses=clauses,
        comments=tuple(sorted([*comments, *in_conditions])) if in_conditions else comments,
    )


def header_nodes(scope: Scope) -> Iterator[tuple[code.Node, code.Node | None]]:
    """The nodes of a definition that run outside it, each with its parent."""
    node = scope.node
    roots: list[code.Node | None] = [*node.decorators] if node else []
    if isinstance(node, code.FunctionDef):
        roots += [node.returns, *node.params]
    elif node:
        roots += node.bases
    pending: list[tuple[code.Node, code.Node | None]] = [(root, None) for root in roots if root]
    while pending:
        yield (pair := pending.pop())
        pending += [(child, pair[0]) for child in code.children(pair[0])]


class _Index:
    """Names bound by comprehensions and lambdas count as the scope's own, which errs toward silence."""

    def __init__(self) -> None:
        self.nodes: list[code.Node] = []
        self.bindings: dict[str, list[Binding]] = {}
        self.uses: dict[str, list[code.Name]] = {}
        self.outer_names: set[str] = set()
        self.nested: list[code.FunctionDef | code.ClassDef] = []
        self.header_strings: list[code.Str] = []
        self.yields = False
        self._targets: set[code.Node] = set()

    def header(self, node: code.FunctionDef | code.ClassDef) -> None:
        """Defaults and decorators run outside the scope, so only their strings are kept."""
        params = node.params if isinstance(node, code.FunctionDef) else ()
        for param in params:
            self._bind(param.name, param, None)
        for root in (*node.decorators, *params):
            for part in code.walk(root):
                if type(part) is code.Str:
                    self.header_strings.append(part)

    def visit(self, node: code.Node) -> None:
        self.nodes.append(node)
        if type(node) is code.Name:
            if node not in self._targets:
                self.uses.setdefault(node.id, []).append(node)
            return
        if isinstance(node, code.FunctionDef | code.ClassDef):
            self._bind(node.name.id, node, None)
            self.nested.append(node)
            return
        if type(node) in _BINDERS:
            self._note_bindings(node)
        for child in code.children(node):
            self.visit(child)

    def _note_bindings(self, node: code.Node) -> None:
        match node:
            case code.Assign():
                for target in node.targets:
                    self._target(target, node, node.value)
            case code.Walrus() | code.WithItem() if node.target:
                self._target(node.target, node, node.value)
            case code.AugAssign() | code.For() | code.Loop() | code.Delete():
                self._target(node.target, node, None)
            case code.Alias() | code.Param() | code.Handler() if node.name:
                self._bind(node.name, node, None)
            case code.Pattern() if node.name and node.kind != "keyword":
                self._bind(node.name, node, None)
            case code.Keyword():
                self.outer_names.update(node.names)
            case code.Yield():
                self.yields = True

    def _target(self, target: code.Expr, node: code.Node, value: code.Expr | None) -> None:
        match target:
            case code.Name():
                self._targets.add(target)
                self._bind(target.id, node, value)
            case code.Attr(value=code.Name(id=holder)):
                self._bind(f"{holder}.{target.name}", node, value)
            case code.Starred():
                self._target(target.value, node, None)
            case code.Display():
                for item in target.items:
                    self._target(item, node, None)

    def _bind(self, name: str, node: code.Node, value: code.Expr | None) -> None:
        self.bindings.setdefault(name, []).append(Binding(node, value))


_BINDERS = frozenset(
    {code.Assign, code.Walrus, code.WithItem, code.AugAssign, code.For, code.Loop, code.Delete}
    | {code.Alias, code.Param, code.Handler, code.Pattern, code.Keyword, code.Yield}
)


def _is_placeholder(body: code.Block) -> bool:
    return all(map(_does_nothing, body))


def _does_nothing(statement: code.Stmt) -> bool:
    match statement:
        case code.Keyword(word="pass") | code.Evaluate(value=code.Const()):
            return True
    return code.is_unimplemented(statement)


def _leading_comment(
    source: str, node: code.Compound, docstring: Docstring | None, comments: Sequence[Comment]
) -> str:
    """The comment lines directly above a definition, or else those that open its body.

    A docstring with no summary leaves that job to a comment below it.
    """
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
