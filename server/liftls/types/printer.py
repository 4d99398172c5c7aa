"""Write a type as a file would: with the names that it has, in its style, for its oldest Python."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from liftls.analyses.introspection.readers import Reader, reader_of
from liftls.data.changes import Annotate, Need
from liftls.db.queries import Database, FileFact, Query
from liftls.semantic import modules, stdlib, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import (
    MODULE,
    Symbol,
    Word,
    all_named,
    context,
    definition,
    definitions_with,
    imported_names,
    is_loaded,
    members,
)
from liftls.syntax import nodes
from liftls.types import declared, terms
from liftls.types.stubs import SYNONYMS, module
from liftls.types.terms import NONE, Type, Union

_TYPING = ("typing", "typing_extensions", "collections")
_OLD_NAMES = {
    symbol: name for name, symbol in SYNONYMS.items() if name not in ("Text", "LiteralString", "Never")
}
# Classes of other modules may be generic in their stubs only.
_GENERIC_AT_RUN_TIME = ("builtins", "typing", "collections", "re", "contextlib", "queue")
_GENERIC_BUILTINS = ("list", "dict", "set", "frozenset", "tuple", "type")


class Name(NamedTuple):
    text: str
    need: Need | None = None


class Imported(NamedTuple):
    """One name that a file's top level imports. It is certain if no `if` or `try` is around it."""

    name: str
    target: str
    module: str
    is_certain: bool


@FileFact
def top_imports(db: Database, path: str) -> tuple[Imported, ...]:
    scopes = [here.scope for here in all_named(db, path, MODULE)]
    return tuple(
        Imported(node.name, node.target, node.module, scope.parents[node] in scope.body)
        for scope in scopes
        for node in scope.nodes
        if type(node) is nodes.Alias and node.name != "*"
    )


@Query
def annotates_with(db: Database, wanted: tuple[str, str]) -> bool:
    """Whether a word, or `|`, stands in some signature of a file."""
    return bool(definitions_with(db, (wanted[0], Word("annotates", wanted[1]))))


@Query
def name_for(db: Database, wanted: tuple[str, Type]) -> Name | None:
    """How a file can name a class, alias, variable or special form. None if it cannot."""
    path, symbol = wanted
    head, dot, rest = symbol.name.partition(".")
    if dot:
        is_inner = not symbol.is_own or symbols.is_class(db, symbols.Ref(head, symbol.home))
        outer = name_for(db, (path, symbol._replace(name=head))) if is_inner else None
        return outer and outer._replace(text=f"{outer.text}.{rest}")
    old = _OLD_NAMES.get(symbol)
    if old and annotates_with(db, (path, old)) and (found := next(_at_hand(db, path, symbol, old), None)):
        return Name(found)
    is_free = not members(db, Symbol(path, "", head))
    is_free = is_free and declared.symbol(db, (path, head)) in (None, symbol)  # A star import may bind it.
    if symbol.home == "builtins" and not head.startswith("_") and symbol.kind == "class":
        return Name(head) if is_free and head not in ("function", "ellipsis") else None
    if found := next(_at_hand(db, path, symbol, head), None):
        return Name(found)
    need = _own_import(db, path, symbol) if symbol.is_own else _library_import(db, path, symbol)
    if need and declared.has_blind_star(db, path):
        need = need._replace(is_deferred=True)
    return Name(head, need) if need and is_free else None


def _at_hand(db: Database, path: str, symbol: Type, name: str) -> Iterator[str]:
    """The ways to reach a symbol through what a file has already."""
    library, listed = declared.library_of(db, path), top_imports(db, path)
    for local in (name, *(imported.name for imported in listed if imported.target.endswith(f".{name}"))):
        if declared.symbol(db, (path, local)) == symbol:
            yield local
    if not symbol.is_own and not library.exists_at_run_time(symbol):
        return
    packages = {symbol.home.lstrip("_").partition(".")[0]}
    if symbol.home in ("typing", "builtins"):
        packages.update(_TYPING)
    if name != symbol.name:
        packages.add("typing")
    ways = []
    for local, source, spelled, holder in _modules_at_hand(
        db, (path, None if symbol.is_own else frozenset(packages))
    ):
        is_there = declared.step(db, library, holder, name) == symbol
        if is_there and (holder.is_own or _is_offered(db, path, holder.home, name)):
            ways.append((not annotates_with(db, (path, local)), source, f"{spelled}.{name}"))
    # `collections.abc` comes before `typing`, unless the file's signatures say otherwise.
    yield from (text for _, _, text in sorted(ways, key=lambda way: way[:2]))


@Query
def _modules_at_hand(
    db: Database, wanted: tuple[str, frozenset[str] | None]
) -> list[tuple[str, str, str, Type]]:
    """Those that a file imports from some packages, or with None from the project.

    Each comes with the name that is bound, the module in the statement, and how the file spells it.
    """
    (path, packages), found = wanted, []
    for local, target, source, _ in top_imports(db, path):
        is_wanted = source.partition(".")[0] in packages if packages else not stdlib.is_standard(target)
        # `import a.b` binds `a`.
        spelled, target = (source, source) if local == target != source else (local, target)
        holder = declared.imported(db, (path, target)) if is_wanted and not local[:1].isupper() else None
        if holder and holder.kind == "module" and (packages or holder.is_own):
            found.append((local, source, spelled, holder))
    return found


def _is_offered(db: Database, path: str, home: str, name: str) -> bool:
    """Whether a library's module has a name for others to import, in the project's oldest Python."""
    if not declared.library_of(db, path).exports(home, name):
        return False
    version = context(db, path).settings.library_version
    return not stdlib.is_standard(home) or stdlib.member(f"{home}.{name}", version) is not None


def _library_import(db: Database, path: str, symbol: Type) -> Need | None:
    library, listed = declared.library_of(db, path), top_imports(db, path)
    if not library.exists_at_run_time(symbol) or symbol.kind == "variable":
        return None
    steps = symbol.home.lstrip("_").split(".")
    homes = [".".join(steps[:n]) for n in range(1, len(steps) + 1) if not steps[n - 1].startswith("_")]
    if symbol.home == "typing":
        uses_abc = any(imported.module == "collections.abc" for imported in listed)
        is_old = not uses_abc and any(
            imported.module == "typing" and imported.name in (*SYNONYMS, "Iterable", "Iterator", "Callable")
            for imported in listed
        )
        homes = ["typing"] if is_old else ["collections.abc", "typing"]
        if any(imported.module == "typing_extensions" for imported in listed):
            homes.append("typing_extensions")
    for home in homes:
        if library.symbol(module(home), symbol.name) == symbol and _is_offered(db, path, home, symbol.name):
            is_running = any(imported.is_certain and imported.module == home for imported in listed)
            return Need(home, symbol.name, not (stdlib.is_standard(home) or is_running))
    return None


def _own_import(db: Database, path: str, symbol: Type) -> Need | None:
    """Only a module that the file loads anyway, and that does not lead back to it, is imported for real."""
    if (
        symbol.home == path
        or symbol.kind == "variable"
        or (context(db, symbol.home).is_test > context(db, path).is_test)
    ):
        return None
    if imported := _sources_at_hand(db, path).get(symbol.home):
        is_there = imported.is_certain and not _is_conditional(db, symbol)
        return Need(imported.module, symbol.name, not is_there or _leads_to(db, (symbol.home, path)))
    for text in _spellings(db, path, symbol.home):
        if declared.imported(db, (path, f"{text.removesuffix('.')}.{symbol.name}")) == symbol:
            return Need(text, symbol.name, True)
    return None


@Query
def _sources_at_hand(db: Database, path: str) -> dict[str, Imported]:
    """For each of the project's files from which this one imports names: the first such import."""
    found: dict[str, Imported] = {}
    for imported in top_imports(db, path):
        source = (
            declared.imported(db, (path, imported.module))
            if imported.target != imported.module != ""
            else None
        )
        if source and source.is_own:
            found.setdefault(source.home, imported)
    return found


def _spellings(db: Database, path: str, home: str) -> list[str]:
    """The ways in which a file might name another in an import, the most fitting first."""
    listed = top_imports(db, path)
    folder, steps = os.path.dirname(path), os.path.splitext(home)[0].removesuffix(os.sep + "__init__")
    relative = os.path.relpath(steps, folder).split(os.sep)
    spellings = ["." * (relative.count("..") + 1) + ".".join(step for step in relative if step.strip("."))]
    absolute = [text.removesuffix(".") for text in reversed(modules.spellings(home, ""))]
    top = modules.top_package(db, path)
    is_inside = top is not None and top == modules.top_package(db, home)
    # Only the file's other imports show where a namespace package starts.
    roots = {imported.module.partition(".")[0] for imported in listed}
    usual = [text for text in absolute if text.partition(".")[0] in roots]
    if top and is_inside:
        absolute = [os.path.relpath(steps, os.path.dirname(top)).replace(os.sep, ".")]
    is_relative = is_inside and any(imported.module.startswith(".") for imported in listed)
    texts = (*(spellings if is_relative else ()), *usual, *absolute)
    return [text for text in texts if all(step.isidentifier() for step in text.split(".") if step)]


@Query
def _is_conditional(db: Database, symbol: Type) -> bool:
    """Whether a module binds a name under an `if` or the like, or deletes it."""
    scopes = [here.scope for here in all_named(db, symbol.home, MODULE)]
    return any(
        not isinstance(statement := scope.statement_of(binding.node), nodes.Assign)
        or statement not in scope.body
        for scope in scopes
        for binding in scope.bindings.get(symbol.name, ())
    )


@Query
def _leads_to(db: Database, pair: tuple[str, str]) -> bool:
    """Whether importing one file may import another. In doubt, it may."""
    seen, pending = {pair[0]}, [pair[0]]
    while pending and pair[1] not in seen and len(seen) < 30:
        path = pending.pop()
        for imported in top_imports(db, path) if is_loaded(db, path) else [None]:
            if imported is None:
                return True
            for target in {imported.module, imported.target}:
                found = modules.imported(db, (path, target))
                if found and (file := modules.deepest(db, *found)) not in seen:
                    seen.add(file)
                    pending.append(file)
    return bool(pending) or pair[1] in seen


def is_spellable(db: Database, path: str, types: Union) -> bool:
    for part in types:
        is_named = (
            part.kind == "literal"
            or not part.home
            or (part.kind not in ("function", "module") and name_for(db, (path, part.bare)))
        )
        if not is_named or (part.args and not all(is_spellable(db, path, arg) for arg in part.args)):
            return False
    return True


def annotate(ctx: FunctionContext, parameter: str | None, types: Union) -> Annotate | None:
    """The change that writes a type, or None if one of its names cannot be had here."""
    writer = _Writer(ctx)
    text = writer.union(types)
    roots = {name.text.partition(".")[0] for name in writer.used if name}
    if None in writer.used or any(_is_hidden(ctx, root) for root in roots):
        return None
    needs = {name.need for name in writer.used if name and name.need}
    if len({need.name for need in needs}) < len(needs):
        return None
    is_late = writer.is_late or any(need.is_deferred for need in needs)
    if is_late and (reader := _reader(ctx)) and reader.is_known:
        return None
    is_postponed = writer.is_postponed
    own = sorted(
        root for root in roots if members(ctx.db, Symbol(ctx.key.path, "", root)) and not is_postponed
    )
    return Annotate(parameter, text, tuple(sorted(needs)), tuple(own), is_late and not is_postponed)


def _reader(ctx: FunctionContext) -> Reader | None:
    return reader_of(ctx.db, (ctx.key, "annotation"))


def _is_hidden(ctx: FunctionContext, name: str) -> bool:
    """Whether the class or function around a signature gives a name of the module another meaning."""
    here = ctx.definition
    in_class = here.owner and any(
        how != "attribute" for how, _ in members(ctx.db, Symbol(ctx.key.path, here.owner, name))
    )
    return bool(
        in_class or (here.enclosing and symbols.binder_of(ctx.db, definition(ctx.db, here.enclosing), name))
    )


@Query
def _avoids_bars(db: Database, path: str) -> bool:
    is_old = any(annotates_with(db, (path, word)) for word in ("Optional", "Union"))
    return is_old and not annotates_with(db, (path, "|"))


class _Writer:
    def __init__(self, ctx: FunctionContext) -> None:
        self._db, self._path = ctx.db, ctx.key.path
        self.is_postponed = "__future__.annotations" in imported_names(ctx.db, self._path)
        is_old, version = _avoids_bars(ctx.db, self._path), ctx.settings.target_version
        # Whatever reads a postponed annotation evaluates it.
        self._has_bars = not is_old and (version >= (3, 10) or (self.is_postponed and not _reader(ctx)))
        self._has_generics = version >= (3, 9)
        self.used: list[Name | None] = []
        # Whether evaluating it with the `def` could fail.
        self.is_late = False

    def union(self, types: Union) -> str:
        literals = ", ".join(member.name for member in types if member.kind == "literal")
        parts = sorted(self._type(member) for member in types if member.kind != "literal" and member != NONE)
        parts += [f"{self._name(terms.form('Literal'))}[{literals}]"] if literals else []
        members = [*parts, "None"] if NONE in types else parts
        if self._has_bars or len(members) == 1:
            # An alias may be a string, and what a stub calls a class may be a function.
            self.is_late |= len(types) > 1 and any(
                member.kind == "alias"
                or not (member.is_own or member.home in ("", *_GENERIC_AT_RUN_TIME, "pathlib"))
                for member in types
                if member.kind != "literal"
            )
            return " | ".join(members)
        if len(parts) == 1:
            return f"{self._name(terms.form('Optional'))}[{parts[0]}]"
        return f"{self._name(terms.form('Union'))}[{', '.join(members)}]"

    def _type(self, member: Type) -> str:
        inside = ", ".join(map(self.union, member.args))
        if not member.home:
            return f"[{inside}]" if member.is_a(terms.PARAMETERS) else member.name
        is_generic = (
            member.name in _GENERIC_BUILTINS
            if member.home == "builtins"
            else member.home in _GENERIC_AT_RUN_TIME
        )
        self.is_late |= bool(member.args) and not (self._has_generics and (member.is_own or is_generic))
        return self._name(member.bare) + (f"[{inside}]" if inside else "")

    def _name(self, symbol: Type) -> str:
        self.used.append(found := name_for(self._db, (self._path, symbol)))
        # A module of the project may be only half loaded, and a class mangles names that start with `__`.
        self.is_late |= bool(found and symbol.is_own and found.text.count(".") > symbol.name.count("."))
        self.is_late |= symbol.last_name.startswith("__")
        return found.text if found else ""
