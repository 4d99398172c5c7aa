"""A survey as a Markdown report."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from liftls.analysis.inputs import MODULE
from liftls.model.errors import counted
from liftls.survey.concerns import listed
from liftls.survey.diagram import diagram
from liftls.survey.graph import EVERY_KIND, import_graph
from liftls.survey.model import Cycle, Survey
from liftls.survey.pages import Page, code, fenced, prose, some, table
from liftls.survey.plan.records import unanswered
from liftls.survey.records import shown
from liftls.survey.regrouping import FLAT_FOLDER, LARGE_FILE, flat_folders, large_files
from liftls.survey.testing import callers_of

_TREE_LINES = 150
_TOP = 10
_CYCLES = {
    "top": "As modules load",
    "function": "Through imports in functions",
    "typing": "Only under `TYPE_CHECKING`",
}
_USES = {
    "database": "Database access",
    "network": "Network access",
    "process": "Starting processes",
    "environment": "Environment variables",
}
_COVERAGE = {
    "coverage": "measured by coverage.py",
    "traces": "measured by `liftls trace`, which counts a called function whole",
    "references": "estimated from what the tests name; run `coverage run -m pytest` to measure it",
    "none": "no tests were found",
}


def markdown(survey: Survey, base: Path) -> str:
    """Paths start from `base`."""
    page = Page(survey, base)
    blocks = [f"# Survey of {code(survey.inventory.folder.name or os.sep)}"]
    for title, section in (
        ("Summary", _summary),
        ("Key findings", _findings),
        ("Not read", _unread),
        ("Module tree", _tree),
        ("Large files and flat folders", _sizes),
        ("Public API", _api),
        ("Import graph", _imports),
        ("Cycles", _cycles),
        ("Cohesion and coupling", _bonds),
        ("Clones", _clones),
        ("Scattered concerns", _concerns),
        ("Several jobs", _jobs),
        ("Dead code", _dead),
        ("TODOs", _todos),
        ("Test coverage", _coverage),
        ("Scorecard", _scorecard),
        ("Proposed regrouping", _regrouping),
        ("Roadmap", _roadmap),
        ("Holes", _holes),
    ):
        if (body := list(section(page))) or section is not _unread:
            blocks += [f"## {title}", *(body or ["None found."])]
    return "\n\n".join(blocks) + "\n"


def _share(page: Page) -> str:
    coverage = page.survey.coverage
    if coverage.share is None:
        return "an unknown share"
    return "about " * (coverage.source == "references") + f"{coverage.share:.0%}"


def _summary(page: Page) -> Iterator[str]:
    survey, inventory = page.survey, page.inventory
    sources, tests = inventory.sources.values(), [one for one in inventory.modules.values() if one.is_test]
    kinds = Counter(symbol.kind for one in sources for symbol in one.symbols)
    cycles = Counter[str](one.kind for one in survey.cycles)
    rows = [
        ("Modules", f"{len(sources):,}, with {counted(sum(one.lines for one in sources), 'line')}"),
        (
            "Test modules in this folder",
            f"{len(tests):,}, with {counted(sum(one.lines for one in tests), 'line')}",
        ),
        ("Classes; functions and methods", f"{kinds['class']:,}; {kinds['function'] + kinds['method']:,}"),
        (
            "Import cycles",
            "{top} as modules load, {function} in functions, {typing} for types".format_map(cycles),
        ),
        (
            "Groups of clones",
            f"{len(survey.clones):,}, worth {counted(sum(one.lines for one in survey.clones), 'line')}",
        ),
        ("Dead code", f"{len(survey.dead):,}, with {counted(sum(one.lines for one in survey.dead), 'line')}"),
        ("TODOs", f"{sum(len(one.todos) for one in inventory.modules.values()):,}"),
        ("Test coverage", f"{_share(page)}: {_COVERAGE[survey.coverage.source]}"),
    ]
    yield table("Measure | Result", rows)


def _findings(page: Page) -> Iterator[str]:
    """One line for each kind of finding, with its best task."""
    survey, inventory = page.survey, page.inventory
    counts = {
        "unread": f"{counted(len({one.path for one in inventory.unread}), 'file')} not read in full",
        "cycle": counted(sum(one.kind == "top" for one in survey.cycles), "import cycle"),
        "tests": f"Tests reach {_share(page)} of the statements",
        "clone": f"{counted(len(survey.clones), 'group')} of clones",
        "function": f"{counted(sum(not one.parts for one in survey.mixed), 'function')} with several jobs",
        "module": f"{counted(sum(one.kind == 'module' for one in survey.roadmap), 'module')} to split",
        "concern": counted(len(survey.concerns), "scattered concern"),
        "dead": f"{counted(sum(one.lines for one in survey.dead), 'line')} of dead code",
        "regroup": f"{counted(len(survey.regrouping.moves), 'module')} to regroup",
    }
    lines: dict[str, str] = {}
    for task in sorted(survey.roadmap, key=lambda one: -one.score):
        lines.setdefault(task.kind, f"- **{counts[task.kind]}.** {prose(task.title)} (score {task.score}).")
    if lines:
        yield "\n".join(lines.values())


def _unread(page: Page) -> Iterator[str]:
    if unread := page.inventory.unread:
        yield table("Place | Why", ((page.path(one.path, one.line), prose(one.message)) for one in unread))


def _tree(page: Page) -> Iterator[str]:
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
        + f" in {counted(files[one], 'module')}" * (one in files)
        for name, one in zip(names, rows, strict=True)
    ]
    if text:
        yield fenced("text", "\n".join(text))


def _sizes(page: Page) -> Iterator[str]:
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


def _api(page: Page) -> Iterator[str]:
    survey = page.survey
    if survey.is_library:
        yield "This is a library, so each public name of a public module is API and never dead code."
    if survey.api:
        order = sorted(survey.api, key=lambda one: (page.inventory.modules[one].name.count("."), one))
        rows = (
            (page.path(one), len(survey.api[one]), some([*map(code, survey.api[one])], 12)) for one in order
        )
        yield table("Module | Names | Which", rows)
    if functions_first := sorted(survey.entry_points, key=lambda one: one.name == MODULE):
        yield f"Entry points: {page.subjects(functions_first, 12)}."


def _imports(page: Page) -> Iterator[str]:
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
            for one in ranked[:_TOP]
        ),
    )
    if steps := page.survey.critical_path:
        yield "### Critical path"
        start = Page(page.survey, Path(os.path.commonpath([one for step in steps for one in step])))
        chain = " → ".join(
            start.paths(one) if len(one) == 1 else f"a cycle ({start.paths(one, 3)})" for one in steps
        )
        within = f" within {page.path(str(start.base))}" * (start.base != page.base)
        yield f"The longest chain of imports at load time has {counted(len(steps), 'step')}{within}: {chain}."


def _cycles(page: Page) -> Iterator[str]:
    if cycles := page.survey.cycles:
        rows = ((_CYCLES[one.kind], page.paths(one.paths), _loop(page, one)) for one in cycles)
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


def _bonds(page: Page) -> Iterator[str]:
    modules = page.inventory.modules
    bonds = {path: one for path, one in page.survey.bonds.items() if modules[path].symbols}
    if not bonds:
        return
    cohesion, coupling = map(mean, zip(*bonds.values(), strict=True))
    yield (
        "Cohesion is the share of a module's lines in its largest group of related definitions, and "
        "coupling the share of its references that lead to other modules. "
        f"On average they are {cohesion:.2f} and {coupling:.2f}. The weakest modules, weighted by size:"
    )
    worst = sorted(
        bonds, key=lambda one: ((bonds[one].cohesion - 1 - bonds[one].coupling / 2) * modules[one].lines, one)
    )
    yield table(
        "Module | Lines | Cohesion | Coupling",
        ((page.path(one), modules[one].lines, *bonds[one]) for one in worst[:_TOP]),
    )


def _clones(page: Page) -> Iterator[str]:
    rows = [
        (
            page.subjects(one.keys),
            one.lines,
            ", ".join(f"{code(a)} / {code(b)}" for a, b in one.differences) or "nothing",
        )
        for one in page.survey.clones
    ]
    if rows:
        yield table("Functions | Lines to save | What differs", rows)


def _concerns(page: Page) -> Iterator[str]:
    rows = [
        (
            _USES.get(one.name, one.name) if one.by == "use" else f"Named {code(one.name)}",
            len({key.path for key in one.keys}),
            page.subjects(one.keys),
        )
        for one in page.survey.concerns
    ]
    if rows:
        yield table("Concern | Modules | Functions", rows)


def _jobs(page: Page) -> Iterator[str]:
    rows = []
    for one in page.survey.mixed:
        parts = [f"({some([code(key.name) for key in part], 4)})" for part in one.parts]
        rows.append((page.subject(one.key), f"{one.reason}: {listed(parts)}" if parts else one.reason))
    if rows:
        yield table("Function or module | Why", rows)


def _dead(page: Page) -> Iterator[str]:
    rows = []
    for one in sorted(page.survey.dead, key=lambda one: -one.lines):
        symbol = page.inventory.symbols.get(one.key)
        users = (
            f"only dead code: {some([code(key.name) for key in one.users], 3)}" if one.users else "nothing"
        )
        rows.append(
            (
                page.subject(one.key),
                symbol.kind if symbol else "module",
                symbol.line if symbol else "",
                one.lines,
                users,
            )
        )
    if rows:
        yield table("What | Kind | At line | Lines | Used by", rows, 100)


def _todos(page: Page) -> Iterator[str]:
    if todos := [one for module in page.inventory.modules.values() for one in module.todos]:
        yield table(
            "Place | Comment", ((page.path(one.path, one.line), code(one.text[:200])) for one in todos)
        )


def _coverage(page: Page) -> Iterator[str]:
    coverage, symbols = page.survey.coverage, page.inventory.symbols
    yield f"Of the statements in functions, tests reach {_share(page)}: {_COVERAGE[coverage.source]}."
    if coverage.stale:
        yield f"Left out, since they have changed since then: {page.paths(coverage.stale)}."
    rows = [
        (
            page.subject(key),
            "{} of {}".format(*coverage.functions[key]),
            symbols[key].complexity,
            callers_of(page.inventory, key),
            ", ".join(symbols[key].concerns),
            f"{risk:.1f}",
        )
        for key, risk in coverage.gaps[:_TOP]
    ]
    if rows:
        yield table("Riskiest gap | Statements reached | Complexity | Callers | Touches | Risk", rows)


def _scorecard(page: Page) -> Iterator[str]:
    rows = [
        (
            prose(one.title),
            one.impact,
            one.effort,
            one.value,
            f"{one.score:.1f}",
            one.risk,
            len(one.tests),
            one.mitigation,
        )
        for one in sorted(page.survey.roadmap, key=lambda one: -one.score)
    ]
    if rows:
        yield table("Task | Impact | Effort | Value | Score | Risk | Test files affected | Mitigation", rows)
        yield (
            "The score is impact times value minus effort, scaled to between 1 and 10: "
            "`1 + (impact * value - effort + 9) / 12`. Impact grows with the modules that a task reaches "
            "and the lines that it changes, and effort with its lines and files. Value depends on its kind."
        )


def _regrouping(page: Page) -> Iterator[str]:
    moves, before, after = page.survey.regrouping
    by_folder: dict[str, list[str]] = {}
    for path, folder in moves.items():
        by_folder.setdefault(folder, []).append(path)
    if moves:
        yield table(
            "Folder | Takes",
            ((page.path(folder), page.paths(paths, 20)) for folder, paths in sorted(by_folder.items())),
        )
    else:
        yield "No move of modules would make the folders fit the imports better."
    titles = ("Folders", "Modules in the largest", "Share of imports within a folder", "Modularity")
    yield table("Measure | Before | After", zip(titles, before, after, strict=True))


def _roadmap(page: Page) -> Iterator[str]:
    rows = [
        (step, prose(one.title), some([str(n + 1) for n in one.after], 8), one.risk)
        for step, one in enumerate(page.survey.roadmap, 1)
    ]
    if rows:
        yield table("Step | Task | After steps | Risk", rows)


def _holes(page: Page) -> Iterator[str]:
    folder = shown(str(page.survey.inventory.folder), page.base)
    yield f"{code(f'liftls session open {shlex.quote(folder)}')} holds these, and checks each answer."
    rows = [
        (
            code(one.identifier),
            one.description,
            str(one.constraints["evidence_count"] or ""),
            ", ".join(code(name) for name in one.texts("depends_on")),
        )
        for one in unanswered(page.survey, page.base)
    ]
    yield table("Hole | Question | Findings | Depends on", rows)
