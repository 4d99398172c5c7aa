"""Seeded random functions are run many times, and what happens is compared with what the graph says."""

import contextlib
import random
import sys
from collections import defaultdict

import pytest

from liftls.flow.conditions import path_conditions
from liftls.flow.reachability import is_reachable, may_be_unbound
from liftls.flow.use_def import reaching
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from support import analyse

UNBOUND = "unbound"


class Writer:
    """Each value is the number of the line that binds it, and each use and test names its own line."""

    def __init__(self, seed):
        self.random, self.lines = random.Random(seed), ["import sys", "def sample(a):"]
        self.line(1, "flip(#) and (b := #)")
        self.suite(1, 3, (), 4)

    def line(self, depth, text):
        text = text.replace("#", str(len(self.lines) + 1)).replace("$", self.random.choice("ab"))
        self.lines.append("    " * depth + text)

    def suite(self, depth, room, jumps, size=2):
        for _ in range(self.random.randint(size // 2, size)):
            if room and self.random.random() < 0.55:
                self.compound(depth, room - 1, jumps)
            else:
                simple = [
                    "$ = #",
                    "$ = risk(#)",
                    "$, c = risk(#), 0",
                    "flip(#) and ($ := #)",
                    "assert flip(#)",
                ]
                self.line(depth, self.random.choice([*simple, "del $", "c = [$ for $ in items(#)]"]))
            if self.random.random() < 0.7:
                self.line(depth, "see(mark(#), $)")
        if depth > 1 and self.random.random() < 0.3:
            self.line(depth, self.random.choice(["return", "raise KeyError", "sys.exit()", *jumps, *jumps]))

    def compound(self, depth, room, jumps):
        def clause(header, inner_jumps=jumps):
            self.line(depth, header)
            self.suite(depth + 1, room, inner_jumps)

        kind, choice = self.random.choice(["if", "loop", "try", "try", "with", "match"]), self.random.choice
        test = choice(["flip(#)", "not flip(#)", "flip(#) and ($ := risk(#))", "flip(#) or flip(-#)"])
        if kind in ("if", "loop"):
            headers = [f"if {test}:"] if kind == "if" else [f"while {test}:", "for $ in items(#):"]
            clause(choice(headers), jumps if kind == "if" else ("break", "continue"))
            if choice([True, False]):
                clause("else:")
        elif kind == "with":
            clause(
                choice(["with manager(#) as $:", "with suppress(KeyError):", "with manager(#), manager(#):"])
            )
        elif kind == "match":
            self.line(depth, "match pick():")
            for pattern in ["0", "[0, _] if flip(#)", *choice([[], ["_"]])]:
                self.line(depth + 1, f"case {pattern}:")
                self.suite(depth + 2, room, jumps)
        else:
            clause("try:")
            handlers = choice([[], ["except KeyError as $:"], ["except KeyError:", "except:"]])
            for header in handlers:
                clause(header)
            if handlers and choice([True, False]):
                clause("else:")
            if not handlers or choice([True, False]):
                clause("finally:")


class Runs:
    """For each line with a use, the bindings that it saw, and the outcomes that each test last had."""

    def __init__(self, source, count):
        self.random, self.seen = random.Random(0), defaultdict(set)
        self.outcomes = defaultdict(lambda: defaultdict(set))
        names = {name: getattr(self, name) for name in ("risk", "flip", "items", "manager", "mark", "see")}
        names |= {
            "suppress": contextlib.suppress,
            "pick": lambda: self.random.choice([0, [0, 1], 2]),
            "sys": sys,
        }
        exec(compile(source, "sample", "exec"), names)
        for _ in range(count):
            self.latest, self.marked = {}, None
            with contextlib.suppress(KeyError, ValueError, NameError, AssertionError, SystemExit):
                names["sample"](2)
            self.mark(None)

    def risk(self, line):
        if self.random.random() < 0.15:
            raise self.random.choice([KeyError, KeyError, ValueError])
        return line

    def flip(self, line):
        self.latest[self.risk(line)] = self.random.random() < 0.5
        return self.latest[line]

    def items(self, line):
        while self.flip(line):
            yield line

    @contextlib.contextmanager
    def manager(self, line):
        yield self.risk(line)
        self.risk(line)

    def mark(self, line):
        if self.marked:
            self.seen[self.marked].add(UNBOUND)
        self.marked = line
        for test, outcome in self.latest.items():
            self.outcomes[line][test].add(outcome)
        return line

    def see(self, line, value):
        self.marked = None
        self.seen[line].add("handler" if isinstance(value, KeyError) else value)
        self.risk(line)


def claims(source):
    """For each use: its line, whether it is reached, what it may see, and the plain tests on its way."""
    workspace, analysis = analyse(source, select=["dead-code"])
    ctx = FunctionContext(workspace.db, analysis.functions[0])

    def line_of(node):
        return ctx.scope.source.count("\n", 0, node.start) + 2

    for call in (call for call in ctx.scope.calls if call.name == "see"):
        use = call.args[1].value
        bindings = {
            "handler" if isinstance(binder, nodes.ExceptHandler) else line_of(binder)
            for binder, _ in reaching(ctx, use)
        }
        # A name that is never bound is a global.
        if may_be_unbound(ctx, use) or use.id not in ctx.scope.bindings:
            bindings.add(UNBOUND)
        conditions = path_conditions(ctx, call)
        tests = {line_of(test): outcome for test, outcome in conditions if isinstance(test, nodes.Call)}
        yield line_of(call), is_reachable(ctx, call), bindings, tests


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("first", range(0, 120, 40))
def test_the_graph_allows_all_that_happens_and_most_of_what_it_allows_happens(first):
    claimed = confirmed = conditions = dead = 0
    for seed in range(first, first + 40):
        source = "\n".join(Writer(seed).lines) + "\n"
        runs = Runs(source, 300)
        for line, is_reached, bindings, tests in claims(source):
            where = f"seed {seed}, line {line}:\n{source}"
            assert is_reached or not runs.seen[line], where
            assert runs.seen[line] <= bindings, where
            dead += not is_reached
            if runs.seen[line]:
                assert {test: runs.outcomes[line][test] for test in tests} == {
                    test: {outcome} for test, outcome in tests.items()
                }, where
                claimed, confirmed = claimed + len(bindings), confirmed + len(runs.seen[line])
                conditions += len(tests)
    # The rest lie on paths that are rare, or that an unbound name cuts short.
    assert confirmed > 0.6 * claimed
    assert conditions > 50
    assert dead > 0
