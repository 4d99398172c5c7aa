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
    """Where the files do not fit, only the folders are shown, as deep as those do."""
    lines, files = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for path, module in page.inventory.modules.items():
        *folders, name = page.inventory.relative(path).split("/")
        lines[(*(f"{one}/" for one in folders), name)] = module.lines
        for depth in range(len(folders) + 1):
            lines[folder := tuple(f"{one}/" for one in folders[:depth])] += module.lines
            files[folder] += 1
    rows = sorted(lines if len(lines) <= _TREE_LINES else files)
    while len(rows) > _TREE_LINES and (deepest := max(map(len, rows))) > 1:
        rows = [one for one in rows if len(one) < deepest]
    top = f"{shown(str(page.inventory.folder), page.base)}/"
    names = ["  " * len(one) + " ".join((one[-1] if one else top).split()) for one in rows]
    width = max(map(len, names), default=0)
    text = [
        f"{name:<{width}} {counted(lines[one], 'line'):>15}"
        + (f" in {counted(files[one], 'module')}" if one in files else "")
        for name, one in zip(names, rows, strict=True)
    ]
    if text:
        yield fenced("text", "\n".join(text))


def sizes(page: Page) -> Iterator[str]:
    modules = page.inventory.modules
    if large := large_files(page.inventory):
        rows = []
        for path in large:
            tops = [one for one in modules[path].symbols if "." not in one.key.name]
            largest = max(tops, key=lambda one: one.lines, default=None)
            said = f"{code(largest.name)}, {counted(largest.lines, 'line')}" if largest else ""
            rows.append((page.path(path), modules[path].lines, len(tops), said))
        yield table(f"File over {LARGE_FILE} lines | Lines | Definitions | The largest", rows)
    if flat := flat_folders(page.inventory):
        yield table(
            f"Folder with over {FLAT_FOLDER} modules | Modules",
            ((page.path(one), n) for one, n in flat.items()),
        )


def api(page: Page) -> Iterator[str]:
    survey = page.survey
    if survey.is_library:
        yield "This is a library, so each public name of a public module is API."
    if survey.api:
        order = sorted(survey.api, key=lambda one: (page.inventory.modules[one].name.count("."), one))
        rows = (
            (page.path(one), len(survey.api[one]), some([*map(code, survey.api[one])], 12)) for one in order
        )
        yield table("Module | Names | Which", rows)
    if functions_first := sorted(survey.entry_points, key=lambda one: one.name == MODULE):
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
        (one for one in graph if graph.in_degree(one)), key=lambda one: (-graph.in_degree(one), one)
    )
    yield "### Most depended on"
    yield table(
        "Module | Imported by | Imports | Test files that reach it",
        (
            (page.path(one), graph.in_degree(one), graph.out_degree(one), len(page.inventory.tests[one]))
            for one in ranked[:TOP]
        ),
    )
    if steps := page.survey.critical_path:
        yield "### Critical path"
        start = Page(page.survey, Path(os.path.commonpath([one for step in steps for one in step])))
        chain = " → ".join(
            start.paths(one) if len(one) == 1 else f"a cycle ({start.paths(one, 3)})" for one in steps
        )
        within = f" within {page.path(str(start.base))}" if start.base != page.base else ""
        yield f"The longest chain of imports at load time has {counted(len(steps), 'step')}{within}: {chain}."


def cycles(page: Page) -> Iterator[str]:
    if found := page.survey.cycles:
        rows = ((_CYCLES[one.kind], page.paths(one.paths), _loop(page, one)) for one in found)
        yield table("Kind | Modules | A shortest loop, with the cheapest import to cut last", rows)
        yield "Only the first kind can fail on import, and only it is scored."


def _loop(page: Page, cycle: Cycle) -> str:
    places = []
    for path, target in zip(cycle.loop, (*cycle.loop[1:], cycle.loop[0]), strict=True):
        found = [
            one
            for one in page.inventory.modules[path].imports
            if one.target == target and one.kind in EVERY_KIND
        ]
        places.append(page.path(path, min(found, key=lambda one: EVERY_KIND.index(one.kind)).line))
    return " → ".join(places)


def metrics(page: Page) -> Iterator[str]:
    modules = page.inventory.modules
    measured = {path: one for path, one in page.survey.metrics.items() if modules[path].symbols}
    if not measured:
        return
    cohesion, coupling = map(mean, zip(*measured.values(), strict=True))
    yield (
        "Cohesion is the share of a module's lines in its largest group of related definitions, and "
        "coupling the share of its references that lead to other modules. "
        f"On average they are {cohesion:.2f} and {coupling:.2f}. The weakest modules, weighted by size:"
    )
    weakness = {path: 1 - one.cohesion + one.coupling / 2 for path, one in measured.items()}
    worst = sorted(measured, key=lambda one: (-weakness[one] * modules[one].lines, one))
    yield table(
        "Module | Lines | Cohesion | Coupling",
        ((page.path(one), modules[one].lines, *measured[one]) for one in worst[:TOP]),
    )
