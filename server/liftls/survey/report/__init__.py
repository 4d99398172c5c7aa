"""A survey as a Markdown report."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from liftls.errors import counted
from liftls.survey.metrics.concerns import listed
from liftls.survey.metrics.coverage import callers_of
from liftls.survey.model import Survey
from liftls.survey.plan.records import unanswered
from liftls.survey.records import shown
from liftls.survey.report import structure
from liftls.survey.report.pages import TOP, Page, code, prose, some, table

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
    """The whole report, with paths that start from `base`."""
    page = Page(survey, base)
    blocks = [f"# Survey of {code(survey.inventory.folder.name or os.sep)}"]
    for title, section in (
        ("Summary", _summary),
        ("Key findings", _findings),
        ("Not read", _unread),
        ("Module tree", structure.tree),
        ("Large files and flat folders", structure.sizes),
        ("Public API", structure.api),
        ("Import graph", structure.imports),
        ("Cycles", structure.cycles),
        ("Cohesion and coupling", structure.metrics),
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
    return ("about " if coverage.source == "references" else "") + f"{coverage.share:.0%}"


def _summary(page: Page) -> Iterator[str]:
    survey, inventory = page.survey, page.inventory
    sources, tests = (
        inventory.sources.values(),
        [module for module in inventory.modules.values() if module.is_test],
    )
    kinds = Counter(symbol.kind for module in sources for symbol in module.symbols)
    cycles = Counter[str](cycle.kind for cycle in survey.cycles)
    rows = [
        ("Modules", f"{len(sources):,}, with {counted(sum(module.lines for module in sources), 'line')}"),
        (
            "Test modules in this folder",
            f"{len(tests):,}, with {counted(sum(module.lines for module in tests), 'line')}",
        ),
        ("Classes; functions and methods", f"{kinds['class']:,}; {kinds['function'] + kinds['method']:,}"),
        (
            "Import cycles",
            "{top} as modules load, {function} in functions, {typing} for types".format_map(cycles),
        ),
        (
            "Groups of clones",
            f"{len(survey.clones):,}, worth {counted(sum(clone.lines for clone in survey.clones), 'line')}",
        ),
        (
            "Dead code",
            f"{len(survey.dead):,}, with {counted(sum(dead.lines for dead in survey.dead), 'line')}",
        ),
        ("TODOs", f"{sum(len(module.todos) for module in inventory.modules.values()):,}"),
        ("Test coverage", f"{_share(page)}: {_COVERAGE[survey.coverage.source]}"),
    ]
    yield table("Measure | Result", rows)


def _findings(page: Page) -> Iterator[str]:
    """One line for each kind of finding, with its best task."""
    survey, inventory = page.survey, page.inventory
    counts = {
        "unread": f"{counted(len({file.path for file in inventory.unread}), 'file')} not read in full",
        "cycle": counted(sum(cycle.kind == "top" for cycle in survey.cycles), "import cycle"),
        "tests": f"Tests reach {_share(page)} of the statements",
        "clone": f"{counted(len(survey.clones), 'group')} of clones",
        "function": f"{counted(sum(not item.parts for item in survey.mixed), 'function')} with several jobs",
        "module": f"{counted(sum(task.kind == 'module' for task in survey.roadmap), 'module')} to split",
        "concern": counted(len(survey.concerns), "scattered concern"),
        "dead": f"{counted(sum(dead.lines for dead in survey.dead), 'line')} of dead code",
        "regroup": f"{counted(len(survey.regrouping.moves), 'module')} to regroup",
    }
    lines: dict[str, str] = {}
    for task in sorted(survey.roadmap, key=lambda task: -task.score):
        lines.setdefault(task.kind, f"- **{counts[task.kind]}.** {prose(task.title)} (score {task.score}).")
    if lines:
        yield "\n".join(lines.values())


def _unread(page: Page) -> Iterator[str]:
    if unread := page.inventory.unread:
        yield table(
            "Place | Why", ((page.path(file.path, file.line), prose(file.message)) for file in unread)
        )


def _clones(page: Page) -> Iterator[str]:
    rows = [
        (
            page.subjects(clone.keys),
            clone.lines,
            ", ".join(f"{code(a)} / {code(b)}" for a, b in clone.differences) or "nothing",
        )
        for clone in page.survey.clones
    ]
    if rows:
        yield table("Functions | Lines to save | What differs", rows)


def _concerns(page: Page) -> Iterator[str]:
    rows = [
        (
            _USES.get(concern.name, concern.name) if concern.by == "use" else f"Named {code(concern.name)}",
            len({key.path for key in concern.keys}),
            page.subjects(concern.keys),
        )
        for concern in page.survey.concerns
    ]
    if rows:
        yield table("Concern | Modules | Functions", rows)


def _jobs(page: Page) -> Iterator[str]:
    rows = []
    for mixed in page.survey.mixed:
        parts = [f"({some([code(key.name) for key in part], 4)})" for part in mixed.parts]
        rows.append((page.subject(mixed.key), f"{mixed.reason}: {listed(parts)}" if parts else mixed.reason))
    if rows:
        yield table("Function or module | Why", rows)


def _dead(page: Page) -> Iterator[str]:
    rows = []
    for dead in sorted(page.survey.dead, key=lambda dead: -dead.lines):
        symbol = page.inventory.symbols[dead.key]
        users = (
            f"only dead code: {some([code(key.name) for key in dead.users], 3)}" if dead.users else "nothing"
        )
        rows.append((page.subject(dead.key), symbol.kind, symbol.line, dead.lines, users))
    if rows:
        yield table("What | Kind | At line | Lines | Used by", rows, 100)
    scope = "Only private definitions are judged, so there may be unused public names and modules."
    yield scope if rows else f"None found. {scope}"


def _todos(page: Page) -> Iterator[str]:
    if todos := [todo for module in page.inventory.modules.values() for todo in module.todos]:
        yield table(
            "Place | Comment", ((page.path(todo.path, todo.line), code(todo.text[:200])) for todo in todos)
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
        for key, risk in coverage.gaps[:TOP]
    ]
    if rows:
        yield table("Riskiest gap | Statements reached | Complexity | Callers | Touches | Risk", rows)


def _scorecard(page: Page) -> Iterator[str]:
    rows = [
        (
            prose(task.title),
            task.impact,
            task.effort,
            task.value,
            f"{task.score:.1f}",
            task.risk,
            len(task.tests),
            task.mitigation,
        )
        for task in sorted(page.survey.roadmap, key=lambda task: -task.score)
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
        (step, prose(task.title), some([str(n + 1) for n in task.after], 8), task.risk)
        for step, task in enumerate(page.survey.roadmap, 1)
    ]
    if rows:
        yield table("Step | Task | After steps | Risk", rows)


def _holes(page: Page) -> Iterator[str]:
    folder = shown(str(page.survey.inventory.folder), page.base)
    yield f"{code(f'liftls session open {shlex.quote(folder)}')} holds these, and checks each answer."
    rows = [
        (
            code(hole.identifier),
            hole.description,
            str(hole.constraints["evidence_count"] or ""),
            ", ".join(code(name) for name in hole.texts("depends_on")),
        )
        for hole in unanswered(page.survey, page.base)
    ]
    yield table("Hole | Question | Findings | Depends on", rows)
