"""The sections of the report that describe a project as it is."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from liftls.errors import counted
from liftls.semantic.inputs import MODULE
from liftls.survey.metrics.import_graph import EVERY_KIND, import_graph
from liftls.survey.metrics.regrouping import FLAT_FOLDER, LARGE_FILE, flat_folders, large_files
from liftls.survey.model import Cycle
from liftls.survey.records import shown
from liftls.survey.report.diagram import diagram
from liftls.survey.report.pages import TOP, Page, code, fenced, some, table

_TREE_LINES = 150
_CYCLES = {
    "top": "As modules load",
    "function": "Through imports in functions",
    "typing": "Only under `TYPE_CHECKING`",
}


def tree(page: Page) -> Iterator[str]:
    """The module tree. If the files do not fit, only folders are shown, as deep as those fit."""
    lines, files = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for path, module in page.inventory.modules.items():
        *folders, name = page.inventory.relative(path).split("/")
        lines[(*(f"{folder}/" for folder in folders), name)] = module.lines
        for depth in range(len(folders) + 1):
            lines[folder := tuple(f"{folder}/" for folder in folders[:depth])] += module.lines
            files[folder] += 1
    rows = sorted(lines if len(lines) <= _TREE_LINES else files)
    while len(rows) > _TREE_LINES and (deepest := max(map(len, rows))) > 1:
        rows = [row for row in rows if len(row) < deepest]
    top = f"{shown(str(page.inventory.folder), page.base)}/"
    names = ["  " * len(row) + " ".join((row[-1] if row else top).split()) for row in rows]
    width = max(map(len, names), default=0)
    text = [
        f"{name:<{width}} {counted(lines[row], 'line'):>15}"
        + (f" in {counted(files[row], 'module')}" if row in files else "")
        for name, row in zip(names, rows, strict=True)
    ]
    if text:
        yield fenced("text", "\n".join(text))


def sizes(page: Page) -> Iterator[str]:
    modules = page.inventory.modules
    if large := large_files(page.inventory):
        rows = []
        for path in large:
            tops = [symbol for symbol in modules[path].symbols if "." not in symbol.key.name]
            largest = max(tops, key=lambda symbol: symbol.lines, default=None)
            said = f"{code(largest.name)}, {counted(largest.lines, 'line')}" if largest else ""
            rows.append((page.path(path), modules[path].lines, len(tops), said))
        yield table(f"File over {LARGE_FILE} lines | Lines | Definitions | The largest", rows)
    if flat := flat_folders(page.inventory):
        yield table(
            f"Folder with over {FLAT_FOLDER} modules | Modules",
            ((page.path(path), n) for path, n in flat.items()),
        )


def api(page: Page) -> Iterator[str]:
    survey = page.survey
    if survey.is_library:
        yield "This is a library, so each public name of a public module is API."
    if survey.api:
        order = sorted(survey.api, key=lambda path: (page.inventory.modules[path].name.count("."), path))
        rows = (
            (page.path(path), len(survey.api[path]), some([*map(code, survey.api[path])], 12))
            for path in order
        )
        yield table("Module | Names | Which", rows)
    if functions_first := sorted(survey.entry_points, key=lambda key: key.name == MODULE):
        yield f"Entry points: {page.subjects(functions_first, 12)}."


def imports(page: Page) -> Iterator[str]:
    if not (drawn := diagram(page.survey)):
        return
    yield fenced("mermaid", drawn.text)
    legend = (
        "An arrow leads from the importer. A dotted one is an import in a function or under `TYPE_CHECKING`."
    )
    yield " ".join([legend, *drawn.notes])
    graph = import_graph(page.inventory)
    ranked = sorted(
        (path for path in graph if graph.in_degree[path]), key=lambda path: (-graph.in_degree[path], path)
    )
    yield "### Most depended on"
    yield table(
        "Module | Imported by | Imports | Test files that reach it",
        (
            (page.path(path), graph.in_degree[path], graph.out_degree[path], len(page.inventory.tests[path]))
            for path in ranked[:TOP]
        ),
    )
    if steps := page.survey.critical_path:
        yield "### Critical path"
        start = Page(page.survey, Path(os.path.commonpath([path for step in steps for path in step])))
        chain = " → ".join(
            start.paths(step) if len(step) == 1 else f"a cycle ({start.paths(step, 3)})" for step in steps
        )
        within = f" within {page.path(str(start.base))}" if start.base != page.base else ""
        yield f"The longest chain of imports at load time has {counted(len(steps), 'step')}{within}: {chain}."


def cycles(page: Page) -> Iterator[str]:
    if found := page.survey.cycles:
        rows = ((_CYCLES[cycle.kind], page.paths(cycle.paths), _loop(page, cycle)) for cycle in found)
        yield table("Kind | Modules | A shortest loop, with the cheapest import to cut last", rows)
        yield "Only the first kind can fail on import, and only it is scored."


def _loop(page: Page, cycle: Cycle) -> str:
    places = []
    for path, target in zip(cycle.loop, (*cycle.loop[1:], cycle.loop[0]), strict=True):
        found = [
            statement
            for statement in page.inventory.modules[path].imports
            if statement.target == target and statement.kind in EVERY_KIND
        ]
        places.append(
            page.path(path, min(found, key=lambda statement: EVERY_KIND.index(statement.kind)).line)
        )
    return " → ".join(places)


def metrics(page: Page) -> Iterator[str]:
    modules = page.inventory.modules
    measured = {path: metrics for path, metrics in page.survey.metrics.items() if modules[path].symbols}
    if not measured:
        return
    cohesion, coupling = map(mean, zip(*measured.values(), strict=True))
    yield (
        "Cohesion is the share of a module's lines in its largest group of related definitions, and "
        "coupling the share of its references that lead to other modules. "
        f"On average they are {cohesion:.2f} and {coupling:.2f}. The weakest modules, weighted by size:"
    )
    weakness = {path: 1 - metrics.cohesion + metrics.coupling / 2 for path, metrics in measured.items()}
    worst = sorted(measured, key=lambda path: (-weakness[path] * modules[path].lines, path))
    yield table(
        "Module | Lines | Cohesion | Coupling",
        ((page.path(path), modules[path].lines, *measured[path]) for path in worst[:TOP]),
    )
