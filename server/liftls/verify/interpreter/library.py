"""What the interpreter may use of the standard library. None has an outside effect."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import cache
from typing import Any

_FUNCTIONS = {
    "builtins": """abs all any ascii bin bool bytearray bytes chr dict divmod enumerate filter float format
        frozenset hash hex int iter len list map max min next oct ord pow range repr reversed round set slice
        sorted str sum tuple zip dict.fromkeys str.maketrans int.from_bytes bytes.fromhex""",
    "math": """acos asin atan atan2 ceil comb copysign cos degrees dist exp fabs factorial floor fmod fsum gcd
        hypot isclose isfinite isinf isnan isqrt lcm log log10 log1p log2 modf perm pow prod radians
        sin sqrt tan tanh trunc""",
    "re": "compile escape findall finditer fullmatch match search split sub subn",
    "collections": "Counter OrderedDict defaultdict deque",
    "itertools": """accumulate chain chain.from_iterable combinations combinations_with_replacement compress
        count cycle dropwhile filterfalse groupby islice pairwise permutations product repeat starmap
        takewhile zip_longest""",
    "bisect": "bisect bisect_left bisect_right insort insort_left insort_right",
    "heapq": "heapify heappop heappush heappushpop heapreplace merge nlargest nsmallest",
    "functools": "cmp_to_key partial reduce",
    "operator": "add iadd mul eq ge gt itemgetter le lt ne neg not_ sub",
    "statistics": "mean median",
    "textwrap": "dedent",
    "copy": "copy deepcopy",
    "struct": "Struct calcsize pack unpack unpack_from",
    "io": "StringIO",
}
# The interpreter has its own code for these.
_OWN = ("builtins.type", "builtins.object", "builtins.print", "builtins.isinstance", "contextlib.suppress")
_ALIASES = {
    f"typing.{name}": f"builtins.{name.lower()}" for name in ("List", "Dict", "Set", "Tuple", "FrozenSet")
}
_ALIASES |= {
    f"typing.{name}": f"collections.abc.{name}" for name in ("Sequence", "Mapping", "Iterable", "Iterator")
}
_NAMES = frozenset(f"{module}.{name}" for module, names in _FUNCTIONS.items() for name in names.split())
# The third-party `regex` means the same by the patterns that `re` takes, but for a few that `limits` refuses.
_ALIASES |= {f"regex.{name}": f"re.{name}" for name in ("compile", "match", "fullmatch", "search")}
_TYPES = ("bool", "int", "float", "str", "bytes", "list", "tuple", "dict", "set", "frozenset", "object")
DATA_TYPES = frozenset(f"builtins.{name}" for name in _TYPES[:-1])


def canonical(name: str) -> str:
    return _ALIASES.get(name, name)


def is_modelled(name: str) -> bool:
    holder = name.rpartition(".")[0].removeprefix("builtins.")
    return canonical(name) in _NAMES or name in _OWN or holder in _TYPES


@cache
def function_named(name: str) -> Callable[..., Any] | None:
    """By its dotted name, in which `builtins` is left out."""
    full = name if name in _NAMES else f"builtins.{name}"
    return _imported(full) if full in _NAMES else None


def class_named(name: str) -> type | None:
    """A class for `isinstance`."""
    is_known = name.startswith(("builtins.", "collections.", "numbers.")) or name == "types.NoneType"
    found = _imported(name) if is_known else None
    return found if isinstance(found, type) else None


def _imported(name: str) -> Any:
    module, *steps = name.split(".")
    found: Any = importlib.import_module(module)
    for step in steps:
        found = getattr(found, step, None)
    return found
