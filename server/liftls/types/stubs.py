"""The types that libraries declare. `semantic/libraries.py` finds each declaration; this reads it."""

from __future__ import annotations

import ast
from functools import cache, partial
from typing import Any

from liftls.semantic import libraries
from liftls.semantic.libraries import Declaration, Environment, decorator_names, last_name
from liftls.syntax.nodes import Passing
from liftls.types import terms, type_expressions
from liftls.types.terms import UNSEEN, Kind, Member, Parameter, Shape, Signature, Type, Union

_FORMS = {
    "Any", "Optional", "Union", "Literal", "Annotated", "ClassVar", "Final", "Callable", "Self", "NoReturn",
    "Generic", "Protocol", "TypeGuard", "TypeIs", "TypeAlias", "Required", "NotRequired", "ReadOnly",
    "Concatenate", "Unpack", "TypedDict",
}  # fmt: skip
# The names of `typing` that are read as other types.
SYNONYMS = {
    **{name: Type(cls.partition(".")[2], cls.partition(".")[0]) for name, cls in libraries.SYNONYMS.items()},
    "LiteralString": terms.STR,
    "Never": terms.NEVER,
}
# Newer stubs spell out what a number's type also accepts, as `float | int` or through an alias of that.
_FLOAT_INT = Type("FloatInt", "_typeshed", (), "alias")
_IMPLIED = {terms.FLOAT: (terms.INT,), Type("complex"): (terms.FLOAT, terms.INT)}
VARIABLE_MAKERS = ("TypeVar", "ParamSpec", "TypeVarTuple")


def module(name: str) -> Type:
    return Type("", name, (), "module")


@cache
def library_for(root: str | None) -> Library:
    return _library(libraries.environment_for(root))


class Library:
    """`answers` holds what others work out from libraries alone, which stays true for good."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.file_of, self.exports = environment.file_of, environment.exports
        self.converted, self.resolve = cache(self._converted), cache(self._resolve)
        self.meaning, self.shape, self.member = cache(self._meaning), cache(self._shape), cache(self._member)
        self.answers: dict[Any, Any] = {}

    @property
    def state(self) -> str:
        return self.environment.state

    def symbol(self, holder: Type, name: str) -> Type | None:
        """What a module's name, or a class's inner class, stands for."""
        found = self.environment.member(_declaration(holder), name)
        is_kept = found and (not holder.name or isinstance(self.environment.statement(found), ast.ClassDef))
        return self.converted(found) if is_kept else None

    def named(self, dotted: str) -> Type | None:
        return self.converted(self.environment.find(dotted))

    def _resolve(self, home: str, dotted: str) -> Type | None:
        return self.converted(self.environment.resolve(home, dotted))

    def _converted(self, declaration: Declaration | None) -> Type | None:
        if declaration is None:
            return None
        home, name = declaration
        if home == "typing" and (name in _FORMS or name in SYNONYMS):
            return SYNONYMS.get(name) or terms.form(name)
        kind = _kind(name, self.environment.statement(declaration)) if name else "module"
        return Type(name, home, (), kind) if kind else None

    def _statement(self, symbol: Type) -> Any:
        return self.environment.statement(_declaration(symbol))

    def _read(self, home: str, node: ast.expr | None) -> Union:
        return _without_implied(type_expressions.read(node, partial(self.resolve, home))) if node else ()

    def _meaning(self, alias: Type) -> Union:
        """What an alias stands for, or the bound of a variable."""
        value = getattr(self._statement(alias), "value", None)
        if isinstance(value, ast.Call):
            limits = [
                *value.args[1:],
                *(keyword.value for keyword in value.keywords if keyword.arg == "bound"),
            ]
            return terms.union(part for limit in limits for part in self._read(alias.home, limit)) or UNSEEN
        return self._read(alias.home, value) or UNSEEN

    def _shape(self, cls: Type) -> Shape:
        info = self.environment.info(_declaration(cls))
        if not info or not isinstance(info.ast, ast.ClassDef):
            return Shape((terms.UNKNOWN,))
        bases = (base for written in info.ast.bases for base in self._read(cls.home, written))
        return terms.shape_of(bases, info.child_nodes or ())

    def _member(self, symbol: Type) -> Member | None:
        statements = self.environment.statements(_declaration(symbol))
        match statements[0] if statements else None:
            case None:
                return None
            case ast.FunctionDef() | ast.AsyncFunctionDef() as first:
                decorators = decorator_names(first)
                overloads = [function for function in statements if "overload" in decorator_names(function)]
                signatures = tuple(
                    self._signature(symbol.home, function) for function in overloads or [first]
                )
                wrapper = next((name for name in decorators if name.endswith("contextmanager")), "")
                return Member(terms.binding_of(decorators), signatures, wrapper=wrapper)
            case ast.AnnAssign(annotation=declared):
                return Member("value", type=self._read(symbol.home, declared))
            case ast.ClassDef():
                return Member("value", type=(terms.TYPE.of((symbol._replace(kind="class"),)),))
        return Member("value", type=UNSEEN)

    def _signature(self, home: str, node: ast.FunctionDef | ast.AsyncFunctionDef) -> Signature:
        args = node.args
        positional = [(arg, Passing.POSITIONAL_ONLY) for arg in args.posonlyargs]
        positional += [(arg, Passing.EITHER) for arg in args.args]
        required = len(positional) - len(args.defaults)
        listed = [(arg, passing, index >= required) for index, (arg, passing) in enumerate(positional)]
        if args.vararg:
            listed.append((args.vararg, Passing.VAR_POSITIONAL, True))
        for arg, default in zip(args.kwonlyargs, args.kw_defaults, strict=True):
            listed.append((arg, Passing.KEYWORD_ONLY, default is not None))
        if args.kwarg:
            listed.append((args.kwarg, Passing.VAR_KEYWORD, True))
        params = tuple(
            Parameter(arg.arg, passing, self._read(home, arg.annotation), has_default)
            for arg, passing, has_default in listed
        )
        is_coroutine = isinstance(node, ast.AsyncFunctionDef) and ast.Yield not in map(type, ast.walk(node))
        return Signature(params, self._read(home, node.returns), is_coroutine)

    def exists_at_run_time(self, symbol: Type) -> bool:
        """Whether it is public, and more than a stub's invention."""
        is_invented = "type_check_only" in decorator_names(self._statement(symbol)) or (
            symbol.kind in ("alias", "variable") and self.environment.is_stub(symbol.home)
        )
        is_private = symbol.home.startswith("_typeshed") or symbol.last_name.startswith("_")
        return symbol[:2] == ("AnyStr", "typing") or not (is_invented or is_private)


_library = cache(Library)


def _without_implied(types: Union) -> Union:
    named = [terms.FLOAT if member == _FLOAT_INT else member for member in types]
    implied = [narrower for member in named for narrower in _IMPLIED.get(member, ())]
    return terms.union(
        member.of(*map(_without_implied, member.args)) if member.args else member
        for member in named
        if member not in implied
    )


def _declaration(symbol: Type) -> Declaration:
    return Declaration(symbol.home, symbol.name)


def _kind(name: str, statement: object) -> Kind | None:
    match statement:
        case ast.ClassDef() | None:  # A package that is not installed has only what is spelled as a class.
            return "class"
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return "function"
        case ast.Assign(value=ast.Call(func=maker)) if last_name(maker) in VARIABLE_MAKERS:
            return "variable"
        case ast.AnnAssign(annotation=declared):
            return "alias" if last_name(declared) == "TypeAlias" else "value"
        case ast.Assign(value=value):
            is_alias = isinstance(value, ast.Subscript | ast.BinOp | ast.Name | ast.Attribute)
            return "alias" if is_alias and not name.islower() else "value"
    return None
