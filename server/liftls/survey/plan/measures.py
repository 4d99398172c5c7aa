"""The three holes that the survey's own measures fill."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.data.plan import is_within
from liftls.data.session import Finding
from liftls.errors import counted
from liftls.survey.model import Cycle
from liftls.survey.plan.fields import Many, Part, Some
from liftls.survey.plan.values import Case, Question, Value, general, quoted


class Inventory(Value):
    # Files that are known not to parse.
    skip: Many[Part] = []

    @classmethod
    def findings(cls, case: Case) -> Iterator[Finding]:
        return cls().failures(case)

    @classmethod
    def suggestions(cls, case: Case) -> Iterator[object]:
        yield {"skip": []}
        if unread := case.ground.inventory.unread:
            yield {"skip": list(dict.fromkeys(case.ground.shown(one.path) for one in unread))}

    def failures(self, case: Case) -> Iterator[Finding]:
        for path, line, message in case.ground.inventory.unread:
            if not any(is_within(case.ground.shown(path), one) for one in self.skip):
                yield case.ground.on_line(path, line, f"it was not read whole: {message.rstrip('.')}")

    def summary(self, case: Case) -> str:
        modules = case.ground.inventory.modules.values()
        lines, tests = sum(one.lines for one in modules), sum(one.is_test for one in modules)
        skipped = f"; {quoted(self.skip)} skipped" * bool(self.skip)
        return (
            f"{counted(len(modules), 'file')} with {counted(lines, 'line')}, {tests} of them tests{skipped}"
        )


class Graph(Value):
    # Each is a set of modules that may import each other.
    accept: list[Some[Part]] = []

    @classmethod
    def findings(cls, case: Case) -> Iterator[Finding]:
        return cls().failures(case)

    @classmethod
    def suggestions(cls, case: Case) -> Iterator[object]:
        yield {"accept": []}
        if cycles := _cycles(case):
            yield {"accept": [list(map(case.ground.shown, one.paths)) for one in cycles]}

    def failures(self, case: Case) -> Iterator[Finding]:
        ground = case.ground
        for cycle in _cycles(case):
            paths = list(map(ground.shown, cycle.paths))
            if any(
                all(any(is_within(path, one) for one in group) for path in paths) for group in self.accept
            ):
                continue
            first, last = cycle.loop[0], cycle.loop[-1]
            imports = ground.inventory.modules[last].imports
            line = next((one.line for one in imports if one.target == first and one.kind == "top"), 1)
            loop = " -> ".join(f"`{ground.shown(one)}`" for one in (*cycle.loop, first))
            yield ground.on_line(last, line, f"this import closes a cycle of {len(paths)} modules: {loop}")

    def summary(self, case: Case) -> str:
        modules = case.ground.inventory.sources.values()
        edges = {(module.path, one.target) for module in modules for one in module.imports if one.target}
        cycles = f"{counted(len(self.accept), 'cycle')} accepted" if self.accept else "no cycle accepted"
        return f"{counted(len(edges), 'import')} between {counted(len(modules), 'module')}, {cycles}"


def _cycles(case: Case) -> list[Cycle]:
    """An import inside a function or for the type checker does not run as modules load."""
    return [one for one in case.ground.survey.cycles if one.kind == "top"]


class Landscape(Value):
    # Modules whose coverage need not be current.
    skip: Many[Part] = []

    @classmethod
    def findings(cls, case: Case) -> Iterator[Finding]:
        return cls().failures(case)

    @classmethod
    def suggestions(cls, case: Case) -> Iterator[object]:
        yield {"skip": []}

    def failures(self, case: Case) -> Iterator[Finding]:
        ground, coverage = case.ground, case.ground.survey.coverage
        advice = "run `coverage run -m pytest` or `liftls trace -- pytest`"
        if coverage.source not in ("coverage", "traces"):
            yield general(f"there is no coverage data; {advice}")
        for path in coverage.stale:
            if not any(is_within(ground.shown(path), one) for one in self.skip):
                again = (
                    "coverage run -m pytest" if coverage.source == "coverage" else "liftls trace -- pytest"
                )
                yield ground.on_line(
                    path, 1, f"it has changed since its coverage was measured; run `{again}`"
                )

    def summary(self, case: Case) -> str:
        coverage = case.ground.survey.coverage
        if coverage.source not in ("coverage", "traces") or coverage.share is None:
            return "no coverage measured"
        source = "`.coverage`" if coverage.source == "coverage" else "the traces"
        return f"tests reach {coverage.share:.0%} of the statements in functions, by {source}"


INVENTORY = Question(
    "H0_codebase_inventory",
    "CodebaseInventory",
    "Was every file read?",
    (),
    Inventory,
    {"skip": ["shop/template.py"]},
)
GRAPH = Question(
    "H0_dependency_graph",
    "DependencyGraph",
    "Is every import cycle gone, or accepted?",
    (INVENTORY.identifier,),
    Graph,
    {"accept": [["shop/orders.py", "shop/pricing.py"]]},
)
LANDSCAPE = Question(
    "H0_test_landscape",
    "TestLandscape",
    "Is it known what the tests cover today?",
    (INVENTORY.identifier,),
    Landscape,
    {"skip": ["shop/__main__.py"]},
)
