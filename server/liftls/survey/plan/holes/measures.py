"""H0: the three holes on the survey itself: unread files, import cycles and coverage data."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.data.plan import is_within
from liftls.data.session import Finding
from liftls.errors import counted
from liftls.survey.model import Cycle
from liftls.survey.plan.fields import Many, Part, Some
from liftls.survey.plan.values import HoleContext, HoleValue, PlanQuestion, general, quoted


class Inventory(HoleValue):
    # Files that are known not to parse.
    skip: Many[Part] = []

    @classmethod
    def findings(cls, case: HoleContext) -> Iterator[Finding]:
        return cls().failures(case)

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        yield {"skip": []}
        if unread := case.codebase.inventory.unread:
            yield {"skip": list(dict.fromkeys(case.codebase.shown(file.path) for file in unread))}

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        for path, line, message in case.codebase.inventory.unread:
            if not any(is_within(case.codebase.shown(path), part) for part in self.skip):
                yield case.codebase.on_line(path, line, f"it was not read whole: {message.rstrip('.')}")

    def summary(self, case: HoleContext) -> str:
        modules = case.codebase.inventory.modules.values()
        lines, tests = sum(module.lines for module in modules), sum(module.is_test for module in modules)
        skipped = f"; {quoted(self.skip)} skipped" if self.skip else ""
        return (
            f"{counted(len(modules), 'file')} with {counted(lines, 'line')}, {tests} of them tests{skipped}"
        )


class Graph(HoleValue):
    # Each is a set of modules that may import each other.
    accept: list[Some[Part]] = []

    @classmethod
    def findings(cls, case: HoleContext) -> Iterator[Finding]:
        return cls().failures(case)

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        yield {"accept": []}
        if cycles := _cycles(case):
            yield {"accept": [list(map(case.codebase.shown, cycle.paths)) for cycle in cycles]}

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        codebase = case.codebase
        for cycle in _cycles(case):
            paths = list(map(codebase.shown, cycle.paths))
            if any(
                all(any(is_within(path, part) for part in group) for path in paths) for group in self.accept
            ):
                continue
            first, last = cycle.loop[0], cycle.loop[-1]
            imports = codebase.inventory.modules[last].imports
            line = next(
                (
                    statement.line
                    for statement in imports
                    if statement.target == first and statement.kind == "top"
                ),
                1,
            )
            loop = " -> ".join(f"`{codebase.shown(step)}`" for step in (*cycle.loop, first))
            yield codebase.on_line(last, line, f"this import closes a cycle of {len(paths)} modules: {loop}")

    def summary(self, case: HoleContext) -> str:
        modules = case.codebase.inventory.sources.values()
        edges = {
            (module.path, statement.target)
            for module in modules
            for statement in module.imports
            if statement.target
        }
        cycles = f"{counted(len(self.accept), 'cycle')} accepted" if self.accept else "no cycle accepted"
        return f"{counted(len(edges), 'import')} between {counted(len(modules), 'module')}, {cycles}"


def _cycles(case: HoleContext) -> list[Cycle]:
    """The cycles of imports that run as modules load."""
    return [cycle for cycle in case.codebase.survey.cycles if cycle.kind == "top"]


class Landscape(HoleValue):
    # Modules whose coverage need not be current.
    skip: Many[Part] = []

    @classmethod
    def findings(cls, case: HoleContext) -> Iterator[Finding]:
        return cls().failures(case)

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        yield {"skip": []}

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        codebase, coverage = case.codebase, case.codebase.survey.coverage
        advice = "run `coverage run -m pytest` or `liftls trace -- pytest`"
        if coverage.source not in ("coverage", "traces"):
            yield general(f"there is no coverage data; {advice}")
        for path in coverage.stale:
            if not any(is_within(codebase.shown(path), part) for part in self.skip):
                again = (
                    "coverage run -m pytest" if coverage.source == "coverage" else "liftls trace -- pytest"
                )
                yield codebase.on_line(
                    path, 1, f"it has changed since its coverage was measured; run `{again}`"
                )

    def summary(self, case: HoleContext) -> str:
        coverage = case.codebase.survey.coverage
        if coverage.source not in ("coverage", "traces") or coverage.share is None:
            return "no coverage measured"
        source = "`.coverage`" if coverage.source == "coverage" else "the traces"
        return f"tests reach {coverage.share:.0%} of the statements in functions, by {source}"


INVENTORY = PlanQuestion(
    "H0_codebase_inventory",
    "CodebaseInventory",
    "Was every file read?",
    (),
    Inventory,
    {"skip": ["shop/template.py"]},
)
GRAPH = PlanQuestion(
    "H0_dependency_graph",
    "DependencyGraph",
    "Is every import cycle gone, or accepted?",
    (INVENTORY.identifier,),
    Graph,
    {"accept": [["shop/orders.py", "shop/pricing.py"]]},
)
LANDSCAPE = PlanQuestion(
    "H0_test_landscape",
    "TestLandscape",
    "Is it known what the tests cover today?",
    (INVENTORY.identifier,),
    Landscape,
    {"skip": ["shop/__main__.py"]},
)
