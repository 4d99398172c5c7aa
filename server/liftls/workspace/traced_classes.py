"""Gather the stored calls of methods by class, and mine each class's invariants."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from liftls.trace.calls import RecordedCall
from liftls.trace.class_invariants import mine_class
from liftls.trace.store import TracedClass, TraceStore
from liftls.trace.versions import Located


class _Method(NamedTuple):
    name: str
    version: str
    calls: Sequence[RecordedCall]


def traced_classes(
    opened: TraceStore,
    fresh: Mapping[tuple[str, str, str], Sequence[RecordedCall]],
    root: Path,
    functions_of: Callable[[Path], Sequence[Located]],
) -> Iterator[TracedClass]:
    """The classes that have invariants. `fresh` has the calls that were just stored."""

    @cache
    def methods_in(path: str) -> dict[str, list[Located]]:
        found = defaultdict(list)
        for function in functions_of(root / path):
            found[function.name.rpartition(".")[0]].append(function)
        return found

    own: dict[tuple[str, str], list[_Method]] = defaultdict(list)
    # By the type of `self`, since an inherited method may break what a class's own methods keep.
    by_type: dict[str, list[tuple[tuple[str, str], str, list[RecordedCall]]]] = defaultdict(list)
    for key in opened.functions():
        path, name, version = key
        owner, _, method = name.rpartition(".")
        if not owner:
            continue
        if key in fresh:
            calls = fresh[key]
        elif any(here.name == name and here.version.text == version for here in methods_in(path)[owner]):
            calls = opened.calls(*key)[0]
        else:
            continue
        groups = defaultdict(list)
        for call in calls:
            if call.state:
                groups[call.arguments[0].type].append(call)
        for kind, group in groups.items():
            by_type[kind].append(((path, owner), method, group))
        if groups:
            own[path, owner].append(_Method(name, version, calls))
    for (path, owner), methods in sorted(own.items()):
        module = path.removesuffix(".py").removesuffix("/__init__")
        inherited = [
            (method, group)
            for kind, found in by_type.items()
            if kind.endswith(f":{owner}")
            and f"/{module}".endswith(f"/{kind.partition(':')[0].replace('.', '/')}")
            for home, method, group in found
            if home != (path, owner)
        ]
        named = [(method.name.rpartition(".")[2], method.calls) for method in methods]
        code = "".join(function.code for function in methods_in(path)[owner])
        if invariants := mine_class([*named, *inherited], code):
            writers = tuple(method[:2] for method in methods if any(map(_writes, method.calls)))
            yield TracedClass(path, owner, writers, tuple(invariants))


def _writes(call: RecordedCall) -> bool:
    return bool(call.state and call.state.after not in (None, call.state.before))
