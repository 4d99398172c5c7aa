"""How much of each function the tests run, and where a missing test matters most."""

from __future__ import annotations

import math
import os
import sqlite3
from collections.abc import Container, Mapping
from pathlib import Path

from liftls.errors import LiftlsError
from liftls.semantic.inputs import MODULE, TestData
from liftls.survey.inventory import SurveyContext
from liftls.survey.metrics.coupling import outermost
from liftls.survey.model import Coverage, Inventory, SurveyedDefinition, SurveyedModule, Unread
from liftls.syntax.facts import Key
from liftls.trace import coverage, store
from liftls.trace.versions import functions_in
from liftls.workspace.files import read_source

_MOST_GAPS = 20

Counts = dict[Key, tuple[int, int]]


def coverage_of(
    context: SurveyContext, data: TestData, dead: Container[Key]
) -> tuple[Coverage, list[Unread]]:
    """The coverage from the best available data, and the data files that could not be used."""
    inventory, faults = context.inventory, list[Unread]()
    found: Coverage | None = None
    for source, read in ((data.coverage, _from_lines), (data.traces, _from_traces)):
        try:
            found = found or (read(inventory, source[0]) if source else None)
        except (OSError, sqlite3.Error, LiftlsError, TypeError, ValueError) as error:
            assert source
            faults.append(Unread(str(source[0]), None, f"this test data was skipped: {error}"))
    found = found or _from_references(context)
    return found._replace(gaps=_gaps(inventory, found.functions, dead)), faults


def _functions(module: SurveyedModule) -> list[SurveyedDefinition]:
    return [symbol for symbol in module.symbols if symbol.statements]


def _from_lines(inventory: Inventory, data: Path) -> Coverage | None:
    """Coverage from coverage.py's data, or None if that has none of the modules."""
    ran = {path: coverage.lines_run(data, Path(path)) for path in inventory.sources}
    if all(lines is None for lines in ran.values()):
        return None
    written, counts, stale = data.stat().st_mtime_ns, Counts(), []
    for path, module in inventory.sources.items():
        if os.stat(path).st_mtime_ns > written or read_source(Path(path)).text != module.text:
            stale.append(path)
            continue
        lines = ran[path] or set()
        for function in _functions(module):
            hits = sum(not lines.isdisjoint(range(first, last + 1)) for first, last in function.statements)
            counts[function.key] = hits, len(function.statements)
    return Coverage("coverage", counts, tuple(stale), ())


def _from_traces(inventory: Inventory, data: Path) -> Coverage | None:
    """Coverage from traces. They show only that a function was called, so it counts whole or not at all."""
    with store.open_store(data, wait=2) as opened:
        stored = opened.functions()
    versions: dict[str, dict[str, set[str]]] = {}
    for relative, name, version in stored:
        versions.setdefault(str(inventory.root / relative), {}).setdefault(name, set()).add(version)
    if versions.keys().isdisjoint(inventory.sources):
        return None
    counts, stale = Counts(), []
    for path, module in inventory.sources.items():
        known = versions.get(path, {})
        traced = (
            [function for function in functions_in(module.text) if function.name in known] if known else []
        )
        called = {function.name for function in traced if function.version.text in known[function.name]}
        if any(function.name not in called for function in traced):
            stale.append(path)
        else:
            counts |= {
                function.key: _whole(function, function.key.name in called) for function in _functions(module)
            }
    return Coverage("traces", counts, tuple(stale), ())


def _whole(function: SurveyedDefinition, is_run: bool) -> tuple[int, int]:
    return len(function.statements) * is_run, len(function.statements)


def _from_references(context: SurveyContext) -> Coverage:
    """Estimate coverage as what the tests refer to, transitively. A method needs its class and its name."""
    inventory = context.inventory
    tests = [path for path, module in inventory.modules.items() if module.is_test]
    said = set[str]().union(*(inventory.outside[test] for test in context.outside_tests))
    pending = [Key(path, name) for path in tests for name in context.summaries[path].uses]
    pending += [key for key in inventory.symbols if key.name in said and inventory.tests[key.path]]
    for path in inventory.sources:
        if inventory.tests[path] and (uses := context.summaries[path].uses.get(MODULE)):
            pending += [key for key in uses.references if key in inventory.symbols]
    named: dict[Key, list[Key]] = {}
    for reference in inventory.references:
        named.setdefault(reference.source, []).append(reference.target)
    reached, members = set[Key](), [symbol for symbol in inventory.symbols.values() if "." in symbol.key.name]
    while pending:
        while pending:
            if (key := pending.pop()) not in reached:
                reached.add(key)
                uses = context.summaries[key.path].uses.get(key.name)
                said |= uses.attributes if uses else set()
                pending += named.get(key, ())
        members = [member for member in members if member.key not in reached]
        pending = [
            member.key
            for member in members
            if outermost(member.key) in reached and (member.name in said or member.name.endswith("__"))
        ]
    functions = (function for module in inventory.sources.values() for function in _functions(module))
    counts = {function.key: _whole(function, function.key in reached) for function in functions}
    return Coverage("references" if tests or context.outside_tests else "none", counts, (), ())


def _gaps(
    inventory: Inventory, counts: Mapping[Key, tuple[int, int]], dead: Container[Key]
) -> tuple[tuple[Key, float], ...]:
    risks = []
    for key, (ran, total) in counts.items():
        if ran < total and not any(candidate in dead for candidate in (key, outermost(key))):
            symbol = inventory.symbols[key]
            reach = 1 + math.log2(1 + callers_of(inventory, key))
            risks.append(
                (
                    key,
                    round((1 - ran / total) * symbol.complexity * reach * (1 + len(symbol.concerns) / 2), 1),
                )
            )
    return tuple(sorted(risks, key=lambda pair: (-pair[1], pair[0]))[:_MOST_GAPS])


def callers_of(inventory: Inventory, key: Key) -> int:
    sources = (reference.source for reference in inventory.referrers.get(key, ()))
    return sum(source.name != MODULE and source.path in inventory.sources for source in sources)
