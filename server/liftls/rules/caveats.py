"""What a fill's changes may do to the program, whichever rule proposes them."""

from __future__ import annotations

from liftls.analyses.introspection.readers import Part, Reader, reader_of
from liftls.data import changes
from liftls.data.changes import Change, Need
from liftls.data.hole import Fill, Hole
from liftls.plain import replace
from liftls.semantic import stdlib
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import imported_names
from liftls.semantic.shadowing import is_shadowed
from liftls.semantic.star_imports import star_sources
from liftls.syntax import nodes

_OF_DOCSTRING = (changes.Document, changes.Describe, changes.AddLine, changes.Erase)
_CHECKS = (changes.AddCheck, changes.AddDecorator)
_EFFECTS: dict[Part, str] = {
    "annotation": "its annotations at run time, and then convert values, or refuse them or the function",
    "docstring": "its docstring at run time, and then show or parse the new text",
}


def with_caveats(ctx: FunctionContext, hole: Hole) -> Hole:
    """The hole without the fills that would do harm, and with all that the others may change."""
    if not hole.fills:
        return hole
    fills = (_with_caveat(ctx, fill) for fill in hole.fills if not _misses_import(ctx, fill))
    return replace(hole, fills=tuple(filter(None, fills)))


def _misses_import(ctx: FunctionContext, fill: Fill) -> bool:
    """Whether one of the project's modules stands in for a library that the fill imports, or the reverse."""
    for change in fill.changes:
        for need in getattr(change, "needs", ()):
            # Only annotations import from the project.
            is_library = stdlib.is_standard(need.module) or not isinstance(change, changes.Annotate)
            wanted = ctx.key.path, need.module.partition(".")[0]
            if is_library and (is_shadowed(ctx.db, wanted) or _hides_starred(ctx, need)):
                return True
    return False


def _hides_starred(ctx: FunctionContext, need: Need) -> bool:
    """Whether the import would rebind a name that `import *` takes from one of the project's modules."""
    name = need.name or need.module.partition(".")[0]
    return any(
        source.is_own
        and f"{need.module}.{need.name}".rstrip(".") not in imported_names(ctx.db, source.module)
        for source in star_sources(ctx.db, ctx.key.path, name, is_builtin=False)
    )


def _part_of(change: Change) -> Part | None:
    if isinstance(change, changes.Annotate):
        return "annotation"
    return "docstring" if isinstance(change, _OF_DOCSTRING) else None


def _with_caveat(ctx: FunctionContext, fill: Fill) -> Fill | None:
    if any(isinstance(change, _CHECKS) for change in fill.changes):
        fill = replace(fill, raises=True)
    parts = dict.fromkeys(filter(None, map(_part_of, fill.changes)))
    for part in parts if isinstance(ctx.scope.node, nodes.FunctionDef) else ():
        if not (reader := reader_of(ctx.db, (ctx.key, part))):
            continue
        rest = tuple(change for change in fill.changes if _part_of(change) != part)
        if reader.is_known and fill.raises and rest:  # A guard can do without its Raises entry.
            fill = replace(fill, changes=rest)
        elif reader.parses:
            return None
        else:
            fill = _read_by(reader, part, fill)
    if "annotation" in parts and ctx.settings.target_version < (3, 0):
        caveat = (
            f"The project declares Python 2, to which an annotation is a syntax error. {fill.caveat or ''}"
        )
        return replace(fill, caveat=caveat.strip(), is_manual=True)
    if fill.safe and any(getattr(change, "needs", ()) for change in fill.changes):
        return replace(fill, caveat="It imports a name, which `import *` from this module then binds too.")
    return fill


def _read_by(reader: Reader, part: Part, fill: Fill) -> Fill:
    # A reader cannot find a name that only type checkers import.
    is_unbound = any(need.is_deferred for change in fill.changes for need in getattr(change, "needs", ()))
    caveat = f"{reader.name} may read {_EFFECTS[part]}. {fill.caveat or ''}".strip()
    return replace(fill, caveat=caveat, is_manual=fill.is_manual or reader.is_known or is_unbound)
