"""Seeded random programs with classes, aliasing and recursion, and CPython's own opinion of them.

A program's clauses are picked by running it: some that held in every run, and some that seldom failed. The
latter tend to fail only when two names share an object, which is where an unsound proof would be.
"""

import copy
import inspect
import random
import re
import sys
from dataclasses import dataclass, field
from functools import cache, wraps
from types import ModuleType, SimpleNamespace

from liftls.verify.proofs import wording
from liftls.verify.proofs.proving import Prover
from liftls.verify.smt.solver import Solver
from liftls.verify.symbolic.domain import Contracts
from liftls.verify.symbolic.exploring import Explorer
from liftls.verify.trials.running import Trials
from liftls.workspace import solving
from support import analyse

EFFORT = 100_000
VALID_INPUTS = "each `Node` meets its invariants when it is passed in or returned"
NUMBERS = [0, 0, 1, 1, 2, 3, -1, -2, 5]
# Each optional field of `Node`, with the ways in which the constructor may set it.
FIELDS = {
    "xs": ["self.xs = ys", "self.xs = ys", "self.xs: list[int] = list(ys)", "self.xs: list[int] = []"],
    "table": ["self.table: dict[int, int] = {}", "self.table: dict[int, int] = {0: k}"],
    "link": ["self.link: Node | None = None", "self.link: Node | None = self"],
    "cell": ["self.cell = Cell(k)", "self.cell: Cell = Cell(0, 1)"],
    "pair": ["self.pair = Pair(k, 0)", "self.pair: Pair = Pair(1, y=k)"],
}
RECORDS = {
    "cell": "@dataclass{}\nclass Cell:\n    v: int\n    w: int = 0\n",
    "pair": "class Pair(NamedTuple):\n    x: int\n    y: int\n",
}
# A form is left out of a program that lacks one of the optional words in it.
OPTIONAL = {*FIELDS, "Sub", "size", "step", "helper", "ys", "other", "k"}
# A capital stands for an expression: an Int, a Bool, a List or an Object. `@` stands for a statement.
FORMS = {
    "I": """
        (I + I); (I - I); (I + 1); abs(I); max(I, I); min(I, I); (I if B else I); len(L); O.size; O.size;
        O.step(I); helper(O, I); O.table.get(I, 0); len(O.table); (O.link or O).n; sum(O.pair)
    """,
    "B": """
        (I < I); (I == I); (I >= 0); (O is O); (O is not O); (O.link is None); (O.link is O); (I in L);
        (O.xs is L); (I in O.table); isinstance(O, Sub); (O.cell == O.cell); (O.cell is O.cell);
        (O.pair == O.pair); (O == O); bool(L)
    """,
}
LEAVES = {
    "I": "O.n; O.n; O.m; k; k; 0; 1; 2; O.cell.v; O.pair.x; len(O.xs); len(ys)",
    "B": "(O.n > 0); (k > 0); (self is other)",
    "L": "O.xs; O.xs; ys; ys; [O.n]",
    "O": "self; self; other",
}
SIMPLE = """\
O.n = I
O.n += 1
O.n -= 1
O.m = I
O.m += abs(I)
O.n, O.m = O.m, O.n
r = I
r = I
r += O.n
O.xs.append(I)
O.xs.append(1)
ys.append(I)
O.xs = L
O.xs = list(L)
O.xs += [I]
O.xs.clear()
if ys:|    ys[0] = I
if self.xs:|    r = self.xs.pop()
zs = L|zs.append(I)
O.table[I] = I
O.table.pop(I, 0)
O.table = O.table
O.link = O
O.link = None
O.link = O.link
if self.link is not None:|    self.link.n = I
if self.link:|    self.link.xs.append(I)
if self.link:|    r = self.link.step(I)
alias = O if B else O|alias.n += 1
alias = Node(I, L)|alias.n += 1|r = alias.n
alias = Node(I, L)|alias.xs.append(I)
alias = Node(I, L)|O.link = alias|alias.m = I
O.cell.v = I
O.cell.v += 1
O.cell = O.cell
O.cell = Cell(I)
O.cell = replace(O.cell, w=I)
O.pair = Pair(I, I)
O.pair = O.pair._replace(x=I)
r, O.m = O.pair
O.step(I)
r = O.step(I)
r = O.step(1)
r = helper(O, I)
helper(O, 1)""".splitlines()
COMPOUND = """\
if B:|    @|else:|    @
if B:|    @|    return I
for i in range(k):|    @
for i in range(2):|    @
for v in list(L):|    O.n += 1|    @
for i, v in enumerate(L):|    @|    if i > 3:|        break
j = 0|while j < k:|    j += 1|    @
for each in (self, other):|    each.n += 1|    @
at = self|for i in range(k):|    at.n += 1|    at = at.link or at
try:|    @|    r = L[I]|    @|except IndexError:|    @
try:|    r = O.table[I]|except KeyError:|    @|finally:|    @
try:|    @|    if B:|        raise ValueError|    @|except ValueError:|    r = I""".splitlines()
CLAUSES = """
    _ >= 0; _ > 0; _ == 0; _ == I; _ == I; _ >= I; _ <= I; _ == ~O.n; _ >= ~O.n; _ == ~O.m; _ != I;
    self.n == ~self.n; other.n == ~other.n; O.n == ~O.n + 1; self.n >= ~self.n; other.n >= ~other.n;
    self.n <= ~self.n + 1; self.m == ~self.m; other.m == ~other.m; O.n == I; O.m == I; O.n >= 0; O.m >= 0;
    self.xs == ~self.xs; other.xs == ~other.xs; ys == ~ys; len(ys) == len(~ys); len(ys) <= len(~ys) + 1;
    len(self.xs) == len(~self.xs) + 1; len(self.xs) >= len(~self.xs); len(other.xs) == len(~other.xs);
    len(O.xs) > 0; O.xs is not ys; all(v >= 0 for v in O.xs); len(self.table) >= len(~self.table);
    len(other.table) == len(~other.table); k in O.table; O.link is None; O.link is not O; O.link is O;
    self.link is None or self.link.n == self.n; not (self.link and ~self.link) or self.link.n == ~self.link.n;
    self.cell.v == ~self.cell.v; other.cell.v == ~other.cell.v; self.cell == ~self.cell; O.cell.v == I;
    self.pair == ~self.pair; other.pair.x == ~other.pair.x; O.size >= 0; self.size == ~self.size
"""
INVARIANTS = """
    self.m >= 0; self.m >= 0; self.n >= 0; self.m <= abs(self.n); len(self.xs) >= self.m; self.cell.w >= 0;
    self.link is None or self.link.m >= 0; all(v >= 0 for v in self.xs); self.pair.x >= 0
"""
PRECONDITIONS = "k >= 0; k > 0; self is not other; self.n > 0; len(ys) > 0; self.xs is not ys; self.link"
PARAMETERS = {"other": "other: Node", "k": "k: int", "ys": "ys: list[int]"}
HEADER = """\
from __future__ import annotations
from dataclasses import dataclass, replace
from typing import NamedTuple
"""


def words(text):
    return set(re.findall(r"\w+", text))


def indented(lines):
    return [f"    {line}" for line in lines]


def docstring(lines):
    return ['"""', *lines, '"""'] if lines else []


class Writer:
    """Writes random code that uses only the optional words in `known`."""

    def __init__(self, chance, known):
        self._chance, self._known = chance, known

    def pick(self, forms):
        forms = [form.strip() for form in forms.split(";")] if isinstance(forms, str) else forms
        return self._chance.choice([form for form in forms if words(form) & OPTIONAL <= self._known])

    def filled(self, form, depth=1):
        def expression(found):
            is_leaf = not depth or found[0] not in FORMS or self._chance.random() < 0.6
            return self.filled(self.pick((LEAVES if is_leaf else FORMS)[found[0]]), 0)

        return re.sub(r"\b[IBLO]\b", expression, form)

    def statement(self, may_nest=True):
        for line in self.pick(COMPOUND if may_nest and self._chance.random() < 0.3 else SIMPLE).split("|"):
            if line.endswith("@"):
                yield from indented(self.statement(False))
            else:
                yield self.filled(line)

    def body(self, length, may_nest=True):
        lines = [line for _ in range(length) for line in self.statement(may_nest)]
        return ["r = 0", *lines, self.filled(self.pick("return r; return I; return r + I"))]

    def clause(self):
        text = self.filled(self.pick(CLAUSES), 0)
        return re.sub(r"\b_\b", "__return__", text).replace("~", "__old__.")


@dataclass
class Definition:
    parameters: list[str]
    body: list[str]
    contract: list[str] = field(default_factory=list)
    decorators: tuple[str, ...] = ()

    def lines(self, name):
        header = ", ".join(PARAMETERS.get(parameter, parameter) for parameter in self.parameters)
        result = "None" if name == "__init__" else "int"
        body = indented([*docstring(self.contract), *self.body])
        return [*self.decorators, f"def {name}({header}) -> {result}:", *body, ""]


class Program:
    """A module with a class `Node`. `target` names the function to verify."""

    def __init__(self, seed):
        self._chance = chance = random.Random(seed)
        self._fields = set(chance.sample([*FIELDS, "xs", "link"], chance.choice((1, 1, 2))))
        self._options = chance.choice(["", "", "(eq=False)", "(order=True)", "(slots=True)"])
        self._known = self._fields | ({"Sub"} if chance.random() < 0.35 else set())
        self._invariants = [f"inv: {self._writer().pick(INVARIANTS)}"] if chance.random() < 0.35 else []
        stores = [chance.choice(FIELDS[name]) for name in sorted(self._fields)]
        stores += [chance.choice(["self.n = k", "self.n: int = abs(k)"]), "self.m: int = 0"]
        self._definitions = {"Node.__init__": Definition(["self", "k", "ys"], stores)}
        if "link" in self._fields:
            self._definitions["Node.attach"] = Definition(
                ["self", "other"], ["self.link = other", "return 0"]
            )
        self._add_callees()
        self._add_target()

    def _writer(self, *parameters):
        return Writer(self._chance, self._known | set(parameters))

    def _add_callees(self):
        chance, definitions = self._chance, self._definitions
        owners = ["Node", "Sub"] if "Sub" in self._known else ["Node"]
        if chance.random() < 0.3:
            for owner in owners:
                body = [self._writer().filled("return I")]
                definitions[f"{owner}.size"] = Definition(["self"], body, decorators=("@property",))
            self._known.add("size")
        if chance.random() < 0.6:
            for owner in owners:
                body = self._writer("k").body(1, chance.random() < 0.3)
                if owner == "Sub" and chance.random() < 0.4:
                    body[0] = "r = super().step(k)"
                definitions[f"{owner}.step"] = Definition(["self", "k"], body)
            self._add_contract("Node.step")
            self._known.add("step")
        if chance.random() < 0.25:
            definitions["helper"] = Definition(["self: Node", "k"], self._writer("k").body(1, False))
            self._add_contract("helper")
            self._known.add("helper")

    def _add_contract(self, name):
        """So few runs are made that the clause is often false."""
        if self._chance.random() < 0.7:
            self._definitions[name].contract += self._clauses(name, self._writer("k"), 5, 1, 0)

    def _add_target(self):
        chance = self._chance
        others = [name for name in ("Node.step", "Sub.step") if name in self._definitions]
        if self._definitions.get("Node.step", Definition([], [])).contract and chance.random() < 0.1:
            self.target = chance.choice(others)
            return
        if self._invariants and chance.random() < 0.1:
            self.target = "Node.__init__"
            return
        self.target = chance.choice(["Node.f", "Node.f", "f"])
        names = [name for name, share in (("other", 0.75), ("k", 1), ("ys", 0.3)) if chance.random() < share]
        writer = self._writer(*names)
        body = writer.body(chance.choice((1, 2, 2)))
        if "step" in self._known and chance.random() < 0.5:
            body = writer.body(chance.randrange(2))
            body.insert(chance.choice((1, -1)), writer.filled("r += O.step(I)", 0))
        if chance.random() < 0.2:
            callee = "O.f(" if "." in self.target else "f(O, "
            passed = ", ".join({"other": "O", "k": "k - 1", "ys": "L"}[name] for name in names)
            call = writer.filled(f"r = {callee}{passed}){writer.pick(['', ' + 1', ' + I'])}", 0)
            start, end = writer.body(chance.randrange(2), False), writer.body(chance.randrange(2), False)
            body = ["if k <= 0:", writer.filled("    return I", 0), *start[:-1], call, *end[1:]]
        contract = [f"pre: {writer.pick(PRECONDITIONS)}"] if chance.random() < 0.3 else []
        receiver = "self" if "." in self.target else "self: Node"
        self._definitions[self.target] = Definition([receiver, *names], body, contract)
        # A clause must not change anything.
        reader = Writer(chance, (self._known | set(names)) - {"step", "helper"})
        contract += self._clauses(self.target, reader, 25, 1, 2) or ["post: __return__ >= 0"]

    def _clauses(self, name, writer, runs, always, seldom):
        """Some clauses that held in all of a few runs, and those that failed in the fewest."""
        candidates = list(dict.fromkeys(writer.clause() for _ in range(20)))
        calls = [call for call in Oracle(self.source).sample(name, runs) if call.has_returned]
        failures = {text: sum(not call.holds(text) for call in calls) for text in candidates}
        held = [text for text in candidates if not failures[text]]
        failed = sorted((text for text in candidates if failures[text]), key=failures.get)
        return [f"post: {text}" for text in (*held[:always], *failed[:seldom])]

    @property
    def source(self):
        def inside(owner):
            for name, definition in self._definitions.items():
                if name.rpartition(".")[0] == owner:
                    yield from definition.lines(name.rpartition(".")[2])

        lines = [HEADER, *(RECORDS[name].format(self._options) for name in RECORDS if name in self._fields)]
        lines += ["class Node:", *indented([*docstring(self._invariants), *inside("Node")])]
        if "Sub" in self._known:
            lines += ["class Sub(Node):", *indented([*inside("Sub")] or ["pass"])]
        lines += [re.sub(r"\bself\b", "node", line) for line in inside("")]
        return "\n".join(line.rstrip(" ") for line in lines)


@cache
def compiled(clause):
    return compile(clause, "clause", "eval")


def stated(role, *documented):
    return [text for holder in documented for text in re.findall(rf"{role}: (.*)", holder.__doc__ or "")]


@dataclass
class Call:
    """A call that CPython made. `scope` has all that its clauses can name."""

    scope: dict
    shown: str = ""
    is_admitted: bool = True
    has_returned: bool = False
    # The assumptions that are false of this call, in the words of a verdict.
    denied: set[str] = field(default_factory=set)

    def holds(self, clause):
        try:
            return bool(eval(compiled(clause), self.scope))
        except Exception:
            return False

    def breaks(self, clause):
        return self.is_admitted and not (self.has_returned and self.holds(clause))


class Oracle:
    """Runs one of our own sample modules, and watches each call of a function in it."""

    def __init__(self, source):
        # `dataclass` looks for a class's module.
        sys.modules["generated_sample"] = module = ModuleType("generated_sample")
        self._names = vars(module)
        exec(compile(source, "sample", "exec", dont_inherit=True), self._names)
        del sys.modules["generated_sample"]
        self._classes = [self._names[name] for name in ("Node", "Sub") if name in self._names]
        self._invariants = stated("inv", module.Node)
        self._stack, self._last, self._is_watching = list[Call](), None, False
        for holder in (module, *self._classes):
            for name in {"__init__", "step", "helper", "f"} & vars(holder).keys():
                is_override = holder is not module and holder is not module.Node
                bases = [vars(module.Node)[name]] if is_override else []
                setattr(holder, name, self._watched(vars(holder)[name], bases))

    def _watched(self, function, bases):
        names = list(inspect.signature(function).parameters)
        required, promised = stated("pre", function, *bases), stated("post", function, *bases)
        kept = self._invariants if "." in function.__qualname__ else []
        is_constructor = function.__name__ == "__init__"
        contracts = {
            f"`{owner.__qualname__}` keeps to its contract and annotations" for owner in (function, *bases)
        }

        @wraps(function)
        def watched(*values, **named):
            is_outermost = not self._stack
            if not self._is_watching or not (is_outermost or promised or kept):
                return function(*values, **named)
            given = dict(zip(names, values, strict=False)) | named
            call = Call(self._names | given)
            call.is_admitted = all(
                map(call.holds, required + ([] if is_constructor or is_outermost else kept))
            )
            if is_outermost:
                self._last, call.denied = call, set(self._denied_on_entry(given, is_constructor))
            if is_outermost or promised:
                call.scope["__old__"] = SimpleNamespace(**copy.deepcopy(given))
            self._stack.append(call)
            try:
                call.scope["__return__"] = function(*values, **named)
                call.has_returned = True
                return call.scope["__return__"]
            finally:
                self._stack.pop()
                if not is_outermost and any(map(call.breaks, promised + kept)):
                    self._stack[0].denied |= contracts

        return watched

    def _denied_on_entry(self, given, is_constructor):
        nodes = [] if is_constructor else [value for value in given.values() if type(value) in self._classes]
        for node in nodes:
            if (link := getattr(node, "link", None)) and link not in nodes:
                nodes.append(link)
            if not all(map(Call({"self": node}).holds, self._invariants)):
                yield VALID_INPUTS
            if "ys" in given and getattr(node, "xs", None) is given["ys"]:
                for cls in self._classes:
                    yield f"`{cls.__name__}.xs` is not `ys`"

    def run(self, setup, call):
        """Run some statements, and then watch a call. None if the statements raise."""
        scope, self._last = dict(self._names), None
        try:
            exec("\n".join(setup), scope)
            self._is_watching = True
            exec(call, scope)
        except Exception:
            pass
        finally:
            self._is_watching = False
        if self._last:
            self._last.shown = "; ".join((*setup, call))
        return self._last

    def sample(self, target, count):
        """Calls that meet the preconditions, on objects that constructors and methods have made."""
        chance = random.Random(1)
        calls = (self.run(*self._script(target, chance)) for _ in range(count))
        return [call for call in calls if call and call.is_admitted]

    def _script(self, target, chance):
        def argument(name):
            if name == "ys":
                return chance.choice(["p", "q", "[]", *(["a.xs", "b.xs"] if has_lists else [])])
            return str(chance.choice(NUMBERS)) if name == "k" else chance.choice("abbc")

        def call(name, receiver):
            function = getattr(self._names["Node"], name, None) or self._names[name]
            code = inspect.unwrap(function).__code__
            passed = ", ".join(map(argument, code.co_varnames[1 : code.co_argcount]))
            return f"{name}({receiver}, {passed})" if name in self._names else f"{receiver}.{name}({passed})"

        owner, _, name = target.rpartition(".")
        has_lists = "xs" in inspect.unwrap(self._names["Node"].__init__).__code__.co_names
        setup = [f"{variable} = {chance.choices(NUMBERS, k=chance.randrange(3))}" for variable in "pq"]
        for variable in "abc":
            is_exact = variable == "a" and owner and name != "f"
            cls = owner if is_exact else chance.choice(self._classes).__name__
            setup.append(f"{variable} = {cls}({argument('k')}, {chance.choice(['p', 'q', '[]', '[1]'])})")
        methods = [method for method in ("attach", "step", "f") if hasattr(self._names["Node"], method)]
        for method in chance.choices(methods, k=chance.randrange(4)) if methods else ():
            setup.append(call(method, chance.choice("aabc")))
        return setup, f"Node({argument('k')}, p)" if name == "__init__" else call(name, "a")

    def replayed(self, verdict):
        """The call of a counterexample, if it breaks the clause."""
        call = self.run(verdict.counterexample.setup, verdict.counterexample.call)
        return call if call and VALID_INPUTS not in call.denied and call.breaks(verdict.clause) else None


class BriefTrials(Trials):
    """Samples far less than usual, which would take most of the time."""

    def sample(self, count, steps, is_extreme=False):
        return super().sample(count // 10, min(steps // 10, 1000), is_extreme)


def explored(job, prefers_contracts):
    """The clauses that symbolic execution alone proves if it trusts every contract, and what it assumed."""
    goals = job.function.postconditions
    while goals:
        contracts = Contracts(goals, job.function.result, lambda callee: True, prefers_contracts)
        found = Explorer(job, Solver(EFFORT), goals, contracts=contracts, gives_up=True).explore()
        if not found.is_complete or found.stops or ("induction" in found.granted and found.has_other_result):
            break
        left = tuple(goal for number, goal in enumerate(goals) if number not in found.doubts)
        if left == goals or "induction" not in found.granted:
            return [(goal.text, wording.assumptions(found)) for goal in left]
        goals = left
    return []


def compare(seed, counts):
    """Each way in which the solver and CPython disagree about one program."""
    program = Program(seed)
    source, oracle = program.source, Oracle(program.source)
    workspace, analysis = analyse(source, select="conflicting-spec")
    job = solving.job_for(workspace.db, analysis.function(program.target))
    # Trials refute most false clauses before any proof is tried, which would hide an unsound one.
    proofs = explored(job, prefers_contracts=bool(seed % 2))
    counts["explored"] += len(proofs)
    witnesses = []
    for verdict in Prover(BriefTrials(job), EFFORT, mends=False).verdicts():
        counts[verdict.status] += 1
        if verdict.status == "proved":
            proofs.append((verdict.clause, verdict.assumptions))
        elif verdict.status == "contradictory":
            proofs.append(("False", (VALID_INPUTS,)))
        elif verdict.status == "refuted" and (call := oracle.replayed(verdict)):
            witnesses.append(call)
        elif verdict.status == "refuted":
            yield f"seed {seed}: {verdict.reason} does not break `{verdict.clause}`\n{source}"
    calls = witnesses + oracle.sample(program.target, 60) if proofs else []
    for clause, assumptions in dict.fromkeys(proofs):
        fair = [call for call in calls if call.denied.isdisjoint(assumptions)]
        counts["inputs"] += len(fair)
        if wrong := next((call for call in fair if call.breaks(clause)), None):
            yield f"seed {seed}: `{wrong.shown}` breaks `{clause}`, proved with {assumptions}\n{source}"
