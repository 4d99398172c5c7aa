"""Turn findings into scored tasks, and put those in an order in which they can be done."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

import networkx as nx

from liftls.data.hole import Evidence
from liftls.errors import counted
from liftls.semantic.inputs import MODULE
from liftls.survey.metrics.coupling import lines_of
from liftls.survey.metrics.import_graph import import_graph
from liftls.survey.metrics.regrouping import large_files
from liftls.survey.model import Risk, Survey, Task, TaskKind
from liftls.syntax.facts import Key, Place

# The value of fixing one finding of each kind, from 1 to 10.
VALUES: dict[TaskKind, int] = {
    "unread": 9, "cycle": 9, "clone": 7, "tests": 6, "function": 6,
    "concern": 5, "module": 5, "dead": 5, "regroup": 4,
}  # fmt: skip
# Tasks on the same module are done in this order.
_ORDER: tuple[TaskKind, ...] = get_args(TaskKind)
_MOST_GAPS = 5
_WELL_TESTED = 0.8
_BARELY_TESTED = 0.5
_WIDE = 6


def score(impact: int, value: int, effort: int) -> float:
    """Impact times value minus effort, which lies between -9 and 99, scaled to between 1 and 10."""
    return round(1 + (impact * value - effort + 9) / 12, 1)


def _scale(share: float) -> int:
    return max(1, min(10, round(1 + 9 * share)))


def roadmap(survey: Survey) -> tuple[Task, ...]:
    """Order the tasks: each waits for those of earlier kinds on its modules, and the best goes first."""
    tasks = list(_Scorer(survey).tasks())
    waits: nx.DiGraph[int] = nx.DiGraph()
    waits.add_nodes_from(range(len(tasks)))
    on_module: dict[str, list[int]] = {}
    for n, task in sorted(enumerate(tasks), key=lambda pair: _ORDER.index(pair[1].kind)):
        for path in task.paths:
            earlier = [index for index in on_module.get(path, ()) if tasks[index].kind != task.kind]
            # Those of the latest kind wait for the rest.
            waits.add_edges_from(
                (index, n) for index in earlier if tasks[index].kind == tasks[earlier[-1]].kind
            )
            on_module.setdefault(path, []).append(n)
    # A task is as urgent as the best one that waits for it.
    urgency: dict[int, float] = {}
    for n in reversed(list(nx.topological_sort(waits))):
        urgency[n] = max([tasks[n].score, *(urgency[later] for later in waits.successors(n))])
    order = list(nx.lexicographical_topological_sort(waits, key=lambda n: (-urgency[n], -tasks[n].score, n)))
    position = {n: at for at, n in enumerate(order)}
    return tuple(
        tasks[n]._replace(after=tuple(sorted(map(position.__getitem__, waits.predecessors(n)))))
        for n in order
    )


class _Scorer:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._inventory = survey, survey.inventory
        self._graph = import_graph(survey.inventory)
        self._lines = sum(module.lines for module in self._inventory.sources.values())
        self._counts: dict[str, list[tuple[int, int]]] = {}
        for key, counts in survey.coverage.functions.items():
            self._counts.setdefault(key.path, []).append(counts)

    def tasks(self) -> Iterator[Task]:
        for find in (
            self._unread,
            self._dead,
            self._gaps,
            self._cycles,
            self._copies,
            self._jobs,
            self._moves,
        ):
            yield from find()

    def _task(self, kind: TaskKind, title: str, evidence: Iterable[Evidence], lines: int) -> Task:
        """Score a task that changes `lines` lines."""
        evidence = tuple(evidence)
        paths = tuple(dict.fromkeys(cited.place.key.path for cited in evidence))
        reached = set(paths).union(*(self._graph.predecessors(path) for path in paths if path in self._graph))
        reach = math.log1p(len(reached)) / math.log1p(max(len(self._graph), 1))
        impact = _scale((reach + math.log1p(lines) / math.log1p(max(self._lines, lines, 1))) / 2)
        work = lines / 10 if kind == "dead" else lines
        effort = max(1, min(10, round(math.log2(1 + work / 10) + math.log2(len(paths) or 1))))
        tests = tuple(sorted({test for path in paths for test in self._inventory.tests.get(path, ())}))
        risk, mitigation = self._risk(kind, paths, impact, tests)
        value = VALUES[kind]
        return Task(
            kind,
            title,
            paths,
            evidence,
            impact,
            effort,
            value,
            score(impact, value, effort),
            risk,
            tests,
            mitigation,
        )

    def _risk(
        self, kind: TaskKind, paths: Sequence[str], impact: int, tests: Sequence[str]
    ) -> tuple[Risk, str]:
        if kind in ("tests", "unread"):
            return "low", "No working code changes."
        if kind == "dead":
            return "low", "Search other repositories for the names, then delete them in one commit."
        counts = [count for path in paths for count in self._counts.get(path, ())]
        share = sum(ran for ran, _ in counts) / max(sum(total for _, total in counts), 1)
        is_public = kind in ("module", "regroup", "concern") and any(
            path in self._survey.api for path in paths
        )
        points = (share < _WELL_TESTED) + (share < _BARELY_TESTED) + (impact >= _WIDE) + is_public
        steps = ["Write characterization tests first."] if share < _WELL_TESTED or not tests else []
        if tests:
            steps.append(f"Run the {counted(len(tests), 'affected test file')} after each step.")
        if is_public:
            steps.append("Keep the old names importable for a release.")
        return "high" if points >= 3 else "medium" if points else "low", " ".join(steps)

    def _name(self, key: Key) -> str:
        path = self._inventory.relative(key.path)
        return _code(path if key.name == MODULE else f"{path}::{key.name}")

    def _cite(self, key: Key, message: str) -> Evidence:
        symbol = self._inventory.symbols.get(key)
        return Evidence("static", symbol.place if symbol else Place(key, 0, 0), message)

    def _unread(self) -> Iterator[Task]:
        for path in dict.fromkeys(
            file.path for file in self._inventory.unread if file.path in self._inventory.modules
        ):
            whole = Key(path, MODULE)
            evidence = [
                self._cite(whole, file.message) for file in self._inventory.unread if file.path == path
            ]
            yield self._task("unread", f"Make {self._name(whole)} parse", evidence, len(evidence))

    def _dead(self) -> Iterator[Task]:
        by_path: dict[str, list[tuple[Key, int]]] = {}
        for dead in self._survey.dead:
            by_path.setdefault(dead.key.path, []).append((dead.key, dead.lines))
        for path, found in by_path.items():
            what = self._name(found[0][0])
            if len(found) > 1:
                what = f"{len(found)} dead definitions from {self._name(Key(path, MODULE))}"
            evidence = [self._cite(key, f"no live code refers to {self._name(key)}") for key, _ in found]
            yield self._task("dead", f"Remove {what}", evidence, sum(lines for _, lines in found))

    def _gaps(self) -> Iterator[Task]:
        coverage = self._survey.coverage
        for key, _ in coverage.gaps[:_MOST_GAPS]:
            ran, total = coverage.functions[key]
            said = f"tests reach {ran} of its {counted(total, 'statement')}"
            yield self._task("tests", f"Test {self._name(key)}", [self._cite(key, said)], total - ran)

    def _cycles(self) -> Iterator[Task]:
        for cycle in (cycle for cycle in self._survey.cycles if cycle.kind == "top"):
            evidence = [
                Evidence("static", statement.place, f"it imports {_code(statement.module)}")
                for path in cycle.paths
                for statement in self._inventory.modules[path].imports
                if statement.kind == "top" and statement.target in cycle.paths and statement.target != path
            ]
            importer, imported = (self._name(Key(cycle.loop[at], MODULE)) for at in (-1, 0))
            title = (
                f"Break the cycle of {len(cycle.paths)} modules, first where {importer} imports {imported}"
            )
            yield self._task("cycle", title, evidence, 10 * len(evidence))

    def _copies(self) -> Iterator[Task]:
        for clone in self._survey.clones:
            first, *others = map(self._name, clone.keys)
            evidence = [self._cite(key, f"it is one of {len(clone.keys)} copies") for key in clone.keys]
            rest = others[0] if len(others) == 1 else f"its {len(others)} clones"
            yield self._task("clone", f"Merge {first} with {rest}", evidence, clone.lines)
        for concern in self._survey.concerns:
            evidence = [self._cite(key, f"it deals with {_code(concern.name)}") for key in concern.keys]
            count = len({key.path for key in concern.keys})
            title = f"Gather the {_code(concern.name)} logic of {count} modules in one"
            yield self._task(
                "concern",
                title,
                evidence,
                sum(len(self._inventory.symbols[key].statements) for key in concern.keys),
            )

    def _jobs(self) -> Iterator[Task]:
        for mixed in self._survey.mixed:
            moved = [key for part in mixed.parts[1:] for key in part] or [mixed.key]
            kind: TaskKind = "module" if mixed.parts else "function"
            evidence = [self._cite(mixed.key, mixed.reason)]
            yield self._task(
                kind, f"Split {self._name(mixed.key)}", evidence, lines_of(self._inventory, moved)
            )
        done = {mixed.key for mixed in self._survey.mixed} | {dead.key for dead in self._survey.dead}
        for path in large_files(self._inventory):
            if (whole := Key(path, MODULE)) not in done:
                lines = self._inventory.modules[path].lines
                evidence = [self._cite(whole, f"it has {lines:,} lines")]
                yield self._task("module", f"Split the large {self._name(whole)}", evidence, lines // 2)

    def _moves(self) -> Iterator[Task]:
        by_folder: dict[str, list[str]] = {}
        for path, folder in self._survey.regrouping.moves.items():
            by_folder.setdefault(folder, []).append(path)
        for folder, paths in by_folder.items():
            home = _code(self._inventory.relative(folder) + "/")
            evidence = [self._cite(Key(path, MODULE), f"its imports tie it to {home}") for path in paths]
            imports = sum(self._graph.in_degree[path] for path in paths)
            yield self._task("regroup", f"Move {counted(len(paths), 'module')} to {home}", evidence, imports)


def _code(text: str) -> str:
    return "`" + text.replace("`", "'") + "`"
