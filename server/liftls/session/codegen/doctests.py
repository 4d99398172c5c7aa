"""The literals that the examples in docstrings pass to a function."""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.db.queries import Database
from liftls.semantic import classes, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, keys_in, text_of
from liftls.semantic.secrets import is_secret_name
from liftls.semantic.symbols import AccessPath, Ref
from liftls.session.codegen.literals import rewritten
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.syntax.lowering.contracts import parse_expression

CONSTRUCTORS = ("__init__", "__new__")


def passed_to(ctx: FunctionContext, param: nodes.Param) -> list[str]:
    """Those for a parameter with no stars."""
    if param.stars or is_secret_name(param.name):
        return []
    values = ((line, call.argument(ctx.params.index(param), param.name)) for line, call in _calls_of(ctx))
    return [text for line, value in values if value and (text := _literal(ctx, line, value))]


def collected_by(ctx: FunctionContext, param: nodes.Param) -> list[tuple[str, str]]:
    """Those that `*args` or `**kwargs` collects, each after its keyword, which is empty for the former."""
    found, named = [], {other.name for other in ctx.params if not other.stars}
    for line, call in () if is_secret_name(param.name) else _calls_of(ctx):
        if param.stars == "*":
            args = [arg for arg in call.args[ctx.params.index(param) :] if not (arg.keyword or arg.star)]
        else:
            args = [arg for arg in call.args if arg.keyword and arg.keyword not in named]
        for arg in args:
            if not is_secret_name(arg.keyword or "") and (text := _literal(ctx, line, arg.value)):
                found.append((arg.keyword or "", text))
    return list(dict.fromkeys(found))


def _literal(ctx: FunctionContext, line: str, value: nodes.Expr) -> str | None:
    text = rewritten(line[value.start : value.end])
    return text if text and ctx.scrub(text) == text else None


def _calls_of(ctx: FunctionContext) -> list[tuple[str, nodes.Call]]:
    """Those in a function's docstring, or for a constructor anywhere in its class and the subclasses."""
    db, owner, name = ctx.db, ctx.definition.owner, ctx.function.name.id
    if is_secret_name(name):
        return []
    if owner and name in CONSTRUCTORS:
        if is_secret_name(owner.rpartition(".")[2]):
            return []
        cls = Ref(owner, ctx.key.path)
        family = [cls, *(heir for heir in classes.subclasses(db, cls) if _inherits(ctx, heir))]
        return [
            (line, call)
            for home in family
            for key in keys_in(db, (home.path or "", home.name))
            for line, call in _calls(db, key)
            if call.name == home.name.rpartition(".")[2] or _named(db, key.path, call.name) in family
        ]
    return [(line, call) for line, call in _calls(db, ctx.key) if call.name == name]


def _inherits(constructor: FunctionContext, heir: Ref) -> bool:
    """Whether a subclass takes the same arguments: it has no constructor of its own, or one with `*args`."""
    key = classes.method_of(constructor.db, heir, constructor.function.name.id)
    params = FunctionContext(constructor.db, key).params if key else ()
    return key == constructor.key or any(first.stars for first in params[:1])


def _named(db: Database, path: str, name: str) -> Ref | None:
    return symbols.follow_wide(db, AccessPath("slot", Symbol(path, "", name))) if name else None


def _calls(db: Database, key: Key) -> Iterator[tuple[str, nodes.Call]]:
    """Each call in the examples of a definition, with the line that its offsets count in."""
    for line in re.findall(r">>> (.*)", text_of(db, key)):
        node = parse_expression(line := re.sub(r"^\w+ = ", "", line.strip()))
        yield from (
            (line, call) for call in (nodes.walk(node) if node else ()) if isinstance(call, nodes.Call)
        )
