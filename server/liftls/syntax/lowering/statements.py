"""Lower libcst statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

import libcst as cst

from liftls.syntax import nodes
from liftls.syntax.lowering.cursor import Cursor
from liftls.syntax.lowering.expressions import (
    OPERATORS,
    arguments,
    identifier,
    lower,
    lower_after,
    optional,
    parameters,
)
from liftls.syntax.lowering.patterns import lower_pattern
from liftls.syntax.parser import Unparsable

_WORDS: dict[type, Literal["pass", "break", "continue", "global", "nonlocal"]] = {
    cst.Pass: "pass",
    cst.Break: "break",
    cst.Continue: "continue",
    cst.Global: "global",
    cst.Nonlocal: "nonlocal",
}


def lower_block(at: Cursor, nodes: Sequence[cst.CSTNode]) -> nodes.Block:
    lowered = []
    for line in nodes:
        for node in line.body if type(line) is cst.SimpleStatementLine else (line,):
            handler = _HANDLERS.get(type(node))
            if handler is None:
                raise Unparsable(at.peek(), f"liftls does not know the syntax `{type(node).__name__}`")
            lowered.append(handler(at, node))
    return tuple(lowered)


def lower_class(at: Cursor, node: cst.ClassDef, with_body: bool = True) -> nodes.ClassDef:
    start, decorators = at.peek(), _decorators(at, node.decorators)
    at.take("class")
    name = identifier(at, node.name)
    _type_parameters(at, node.type_parameters)
    bases: tuple[nodes.Arg, ...] = ()
    if at.maybe("("):
        bases = arguments(at, [*node.bases, *node.keywords])
        at.take(")")
    header_end, body = _suite(at, node.body) if with_body else (at.take(":") + 1, ())
    return nodes.ClassDef(start, at.end, header_end, decorators, name, bases, body)


def _suite(at: Cursor, node: cst.BaseSuite) -> tuple[int, nodes.Block]:
    return at.take(":") + 1, lower_block(at, node.body)


def _clause(at: Cursor, word: str, node: cst.Else | cst.Finally | None) -> nodes.Block:
    if node is None:
        return ()
    at.take(word)
    return _suite(at, node.body)[1]


def _opening(at: Cursor, word: str, asynchronous: cst.Asynchronous | None) -> int:
    start = at.take("async" if asynchronous else "")
    at.take(word)
    return start


def _decorators(at: Cursor, nodes: Sequence[cst.Decorator]) -> tuple[nodes.Expr, ...]:
    return tuple([lower_after(at, "@", node.decorator) for node in nodes])


def _type_parameters(at: Cursor, node: cst.TypeParameters | None) -> None:
    if node is None:
        return
    at.take("[")
    for declared in node.params:
        at.take({cst.TypeVarTuple: "*", cst.ParamSpec: "**"}.get(type(declared.param), ""))
        at.take(declared.param.name.value)
        if isinstance(declared.param, cst.TypeVar) and declared.param.bound:
            lower_after(at, ":", declared.param.bound)
        if declared.default:
            at.take("=")
            lower_after(at, declared.star, declared.default)
    at.take("]")


def _function(at: Cursor, node: cst.FunctionDef) -> nodes.Stmt:
    start, decorators = at.peek(), _decorators(at, node.decorators)
    _opening(at, "def", node.asynchronous)
    name = identifier(at, node.name)
    _type_parameters(at, node.type_parameters)
    at.take("(")
    params, params_end = parameters(at, node.params), at.take(")") + 1
    returns = lower_after(at, "->", node.returns.annotation) if node.returns else None
    header_end, body = _suite(at, node.body)
    return nodes.FunctionDef(
        start,
        at.end,
        header_end,
        decorators,
        name,
        params,
        params_end,
        returns,
        body,
        bool(node.asynchronous),
    )


def _if(at: Cursor, node: cst.If, word: str = "if") -> nodes.Stmt:
    start, test = at.take(word), lower(at, node.test)
    header_end, body = _suite(at, node.body)
    orelse = (
        (_if(at, node.orelse, "elif"),)
        if isinstance(node.orelse, cst.If)
        else _clause(at, "else", node.orelse)
    )
    return nodes.If(start, at.end, header_end, test, body, orelse)


def _while(at: Cursor, node: cst.While) -> nodes.Stmt:
    start, test = at.take("while"), lower(at, node.test)
    (header_end, body), orelse = _suite(at, node.body), _clause(at, "else", node.orelse)
    return nodes.While(start, at.end, header_end, test, body, orelse)


def _for(at: Cursor, node: cst.For) -> nodes.Stmt:
    start = _opening(at, "for", node.asynchronous)
    target, source = lower(at, node.target), lower_after(at, "in", node.iter)
    (header_end, body), orelse = _suite(at, node.body), _clause(at, "else", node.orelse)
    return nodes.For(start, at.end, header_end, source, target, body, orelse, bool(node.asynchronous))


def _with(at: Cursor, node: cst.With) -> nodes.Stmt:
    start, items = _opening(at, "with", node.asynchronous), []
    at.take("(" if isinstance(node.lpar, cst.LeftParen) else "")
    for item in node.items:
        first, value = at.peek(), lower(at, item.item)
        target = lower_after(at, "as", item.asname.name) if item.asname else None
        items.append(nodes.WithItem(first, at.end, value, target))
    at.maybe(")")
    header_end, body = _suite(at, node.body)
    return nodes.With(start, at.end, header_end, tuple(items), body, bool(node.asynchronous))


def _try(at: Cursor, node: cst.Try | cst.TryStar) -> nodes.Stmt:
    start, handlers = at.take("try"), []
    header_end, body = _suite(at, node.body)
    for handler in node.handlers:
        first = at.take("except")
        at.maybe("*")
        caught = optional(at, handler.type)
        name = nodes.dotted(lower_after(at, "as", handler.name.name)) if handler.name else None
        colon, block = _suite(at, handler.body)
        handlers.append(nodes.ExceptHandler(first, at.end, colon, caught, name, block))
    orelse, final = _clause(at, "else", node.orelse), _clause(at, "finally", node.finalbody)
    return nodes.Try(start, at.end, header_end, body, tuple(handlers), orelse, final)


def _match(at: Cursor, node: cst.Match) -> nodes.Stmt:
    start, subject, header_end, cases = at.take("match"), lower(at, node.subject), at.take(":") + 1, []
    for case in node.cases:
        first, pattern = at.take("case"), lower_pattern(at, case.pattern)
        guard = lower_after(at, "if", case.guard) if case.guard else None
        colon, block = _suite(at, case.body)
        cases.append(nodes.MatchCase(first, at.end, colon, pattern, guard, block))
    return nodes.Match(start, at.end, header_end, subject, tuple(cases))


def _evaluate(at: Cursor, node: cst.Expr) -> nodes.Stmt:
    start, value = at.peek(), lower(at, node.value)
    return nodes.ExprStmt(start, at.end, value)


def _assign(at: Cursor, node: cst.Assign) -> nodes.Stmt:
    start, targets = at.peek(), []
    for assigned in node.targets:
        targets.append(lower(at, assigned.target))
        at.take("=")
    value = lower(at, node.value)
    return nodes.Assign(start, at.end, value, tuple(targets), None)


def _annotated(at: Cursor, node: cst.AnnAssign) -> nodes.Stmt:
    start, target, annotation = (
        at.peek(),
        lower(at, node.target),
        lower_after(at, ":", node.annotation.annotation),
    )
    value = lower_after(at, "=", node.value) if node.value else None
    return nodes.Assign(start, at.end, value, (target,), annotation)


def _type_alias(at: Cursor, node: cst.TypeAlias) -> nodes.Stmt:
    start, name = at.take("type"), identifier(at, node.name)
    _type_parameters(at, node.type_parameters)
    value = lower_after(at, "=", node.value)
    return nodes.Assign(start, at.end, value, (name,), None)


def _augmented(at: Cursor, node: cst.AugAssign) -> nodes.Stmt:
    op = OPERATORS[type(node.operator).__name__.removesuffix("Assign")]
    start, target, value = at.peek(), lower(at, node.target), lower_after(at, op + "=", node.value)
    return nodes.AugAssign(start, at.end, target, op, value)


def _return(at: Cursor, node: cst.Return) -> nodes.Stmt:
    start, value = at.take("return"), optional(at, node.value)
    return nodes.Return(start, at.end, value)


def _raise(at: Cursor, node: cst.Raise) -> nodes.Stmt:
    start, exception = at.take("raise"), optional(at, node.exc)
    cause = lower_after(at, "from", node.cause.item) if node.cause else None
    return nodes.Raise(start, at.end, exception, cause)


def _assert(at: Cursor, node: cst.Assert) -> nodes.Stmt:
    start, test, message = at.take("assert"), lower(at, node.test), optional(at, node.msg)
    return nodes.Assert(start, at.end, test, message)


def _delete(at: Cursor, node: cst.Del) -> nodes.Stmt:
    start, target = at.take("del"), lower(at, node.target)
    return nodes.Delete(start, at.end, target)


def _keyword(at: Cursor, node: cst.BaseSmallStatement) -> nodes.Stmt:
    word = _WORDS[type(node)]
    start, names = at.take(word), tuple([identifier(at, item.name).id for item in getattr(node, "names", ())])
    return nodes.Keyword(start, at.end, word, names)


def _imported(at: Cursor, node: cst.ImportAlias) -> tuple[int, str, str | None]:
    name = lower(at, node.name)
    alias = nodes.dotted(lower_after(at, "as", node.asname.name)) if node.asname else None
    return name.start, nodes.dotted(name) or "", alias


def _import(at: Cursor, node: cst.Import | cst.LazyImport) -> nodes.Stmt:
    start, aliases = at.take("lazy" if isinstance(node, cst.LazyImport) else ""), []
    at.take("import")
    for imported in node.names:
        first, module, alias = _imported(at, imported)
        package = module.partition(".")[0]
        aliases.append(nodes.Alias(first, at.end, alias or package, module if alias else package, module))
    return nodes.Import(start, at.end, tuple(aliases))


def _import_from(at: Cursor, node: cst.ImportFrom | cst.LazyImportFrom) -> nodes.Stmt:
    start, aliases = at.take("lazy" if isinstance(node, cst.LazyImportFrom) else ""), []
    at.take("from")
    for _ in node.relative:
        at.take(".")
    module = "." * len(node.relative) + (nodes.dotted(optional(at, node.module)) or "")
    at.take("import")
    if isinstance(node.names, cst.ImportStar):
        aliases.append(nodes.Alias(at.take("*"), at.end, "*", module, module))
    else:
        at.take("(" if node.lpar else "")
        for imported in node.names:
            first, name, alias = _imported(at, imported)
            target = f"{module}.{name}" if node.module else module + name
            aliases.append(nodes.Alias(first, at.end, alias or name, target, module))
        if node.rpar:
            at.take(")")
    return nodes.Import(start, at.end, tuple(aliases))


_HANDLERS: dict[type, Callable[[Cursor, Any], nodes.Stmt]] = {
    cst.FunctionDef: _function,
    cst.ClassDef: lower_class,
    cst.If: _if,
    cst.While: _while,
    cst.For: _for,
    cst.With: _with,
    cst.Try: _try,
    cst.TryStar: _try,
    cst.Match: _match,
    cst.Expr: _evaluate,
    cst.Assign: _assign,
    cst.AnnAssign: _annotated,
    cst.TypeAlias: _type_alias,
    cst.AugAssign: _augmented,
    cst.Return: _return,
    cst.Raise: _raise,
    cst.Assert: _assert,
    cst.Del: _delete,
    cst.Import: _import,
    cst.LazyImport: _import,
    cst.ImportFrom: _import_from,
    cst.LazyImportFrom: _import_from,
    **dict.fromkeys(_WORDS, _keyword),
}
