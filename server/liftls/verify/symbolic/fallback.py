"""Built-in functions and methods with no symbolic model: an unknown result, and their possible effect."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from liftls.data.jobs import OPAQUE, Shape
from liftls.verify.interpreter.machine import CallArguments, Raised, Routine, Unsupported, Value
from liftls.verify.linking.changes import MUTATING_METHODS
from liftls.verify.smt.terms import term
from liftls.verify.symbolic import sequences, unknowns
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.sharing import reachable
from liftls.verify.symbolic.values import Box, Opaque, Ref, Seq, listed, sample

_STR, _INT, _BOOL = Shape("str"), Shape("int"), Shape("bool")
_GROUPS = (
    (_STR, "bin hex oct ascii format format_map decode expandtabs translate re.escape textwrap.dedent"),
    (_STR, "strip lstrip rstrip replace zfill center ljust rjust re.sub sub"),
    (Shape("bytes"), "encode to_bytes bytes bytes.fromhex"),
    (_INT, "bit_length bit_count find rfind count index rindex int int.from_bytes hash"),
    (_INT, "math.comb math.factorial math.gcd math.lcm math.perm"),
    (_BOOL, "startswith endswith isascii isprintable is_integer math.isclose"),
    (Shape("list", (_STR,)), "split rsplit splitlines"),
)
_RESULTS = {name: shape for shape, names in _GROUPS for name in names.split()}
_ON_BYTES = ("lower", "upper", "partition", "rpartition", "isdigit", "match", "fullmatch", "search")
# Their results are new, and hold nothing of their arguments that can change.
_PURE_MODULES = ("math.", "re.", "itertools.", "struct.", "statistics.", "operator.", "collections.Counter")
_PURE = (
    *_RESULTS,
    "float",
    "round",
    "pow",
    "divmod",
    "findall",
    "unpack",
    "unpack_from",
    "finditer",
    "symmetric_difference",
    *_ON_BYTES,
)


def result_of(path: Path, name: str, holder: Value, arguments: CallArguments) -> Value:
    """For a function, or a method of `holder`. Raises `Unsupported` if its effects cannot be bounded."""
    values = [holder, *arguments.values, *arguments.named.values()]
    kind = getattr(holder.items if isinstance(holder, Box) else holder, "kind", "")
    is_mutating = name in MUTATING_METHODS and isinstance(holder, Box) and not arguments.values[1:]
    is_known = is_mutating or name in _PURE or name.startswith(_PURE_MODULES)
    if arguments.key or not is_known or not all(map(_is_data, values[1:])):
        raise Unsupported(f"`{name}`" if holder is None else f"the method `{name}`")
    path.grant("returns", f"`{name}`")
    path.heap.objects.may_raise()
    if unknown := [part for part in reachable(values[1:]) if isinstance(part, Opaque)]:
        path.heap.objects.operation(*unknown)
        path.heap.objects.move_on()
    if is_mutating:
        parts = (OPAQUE,) * (2 if kind == "dict" else 1)
        holder.change(path, unknowns.unknown(path, Shape(kind, parts), f"what `{name}` leaves"))
    elif name in _RESULTS and not any(
        getattr(value, "kind", "") == "bytes" for value in values[name == "decode" :]
    ):
        found = unknowns.unknown(path, _RESULTS[name])
        return Box(path, found) if getattr(found, "kind", "") == "list" else found
    return Opaque(path.fresh("Int"), f"the result of `{name}`")


def packed(path: Path, size: int) -> Seq:
    """What `struct.pack` gives."""
    path.grant("returns", "`pack`")
    path.heap.objects.may_raise()
    found: Seq = unknowns.unknown(path, Shape("bytes"))
    return replace(found, length=term(size))


def on_heap(path: Path, name: str, heap: Box, pushed: Sequence[Value]) -> Value:
    """`heappush` or `heappop`. It keeps only how many items there are, and where they come from."""
    if len(pushed) != name.endswith("push"):
        raise Raised(TypeError)
    path.grant("returns", f"`{name}`")
    path.heap.objects.may_raise()
    if not pushed and path.branch(heap.items.length.eq(0)):
        raise Raised(IndexError)
    old, origin = sequences.joined(heap.items, listed("list", pushed)), path.function("Int")
    path.axiom(lambda index: (old.length > 0).implies(origin(index).below(old.length)))
    heap.change(path, Seq("list", old.length - (0 if pushed else 1), lambda index: old.get(origin(index))))
    return None if pushed else sequences.at(path, old, term(0))


def _is_data(value: Value) -> bool:
    """Whether reading a value runs no code of the project, and uses up no iterator."""
    parts: Sequence[Value] = reachable([value])
    for part in parts:
        items = part.items if isinstance(part, Box) else part
        if isinstance(part, Ref | Routine) or getattr(items, "kind", "") == "iterator":
            return False
        is_nested = isinstance(items, Seq) and items.known is None and items.kind not in ("str", "bytes")
        if is_nested and not _is_data(sample(items)):
            return False
    return True
