"""Seeded random functions with contracts, and CPython's own opinion of them."""

import copy
import math
import random
import re

from liftls.verify.proofs.proving import verdicts
from liftls.verify.smt.solver import Solver
from liftls.verify.symbolic.exploring import Explorer
from liftls.verify.trials.running import Trials
from liftls.workspace import solving
from support import analyse

VALUES = {
    "int": [0, 1, -1, 2, -2, 3, -3, 5, 7, -8, 13, 100, True, False, 2**53 + 1, -(10**400)],
    "float": [
        0.0,
        -0.0,
        1.0,
        -1.5,
        0.1,
        0.5,
        2.5,
        3,
        -2,
        0,
        1e16,
        1e308,
        -1e308,
        5e-324,
        -1e-20,
        math.inf,
        -math.inf,
        math.nan,
    ],
    "str": ["", "a", "b", "ab", " a ", "a,b", "ß", "Aa", "1", "aab", ",", "\U0010ffff"],
}
PARAMETERS = {
    "a": "int",
    "b": "int",
    "x": "float",
    "y": "float",
    "s": "str",
    "xs": "list[int]",
    "o": "int | None",
}
# A capital stands for an expression of that type: Int, Float, Bool, Str or List.
FORMS = {
    "I": """
        (I + I); (I - I); (I * 2); (I * I); (I // I); (I % I); (I // -3); (I % 4); (-I); abs(I); min(I, I);
        max(I, I); len(L); len(S); L[I]; L[-1]; sum(L); max(L); min(L, default=I); (I if B else I);
        (I or I); (I and I); int(F); round(F); (B + B); (I & 6); (I | I); (I >> 1); S.count(S); S.find(S);
        L.count(I); L.index(I); (o or I); len(set(L)); math.floor(F); ord(S[0]); sum(1 for v in L if v > I);
        half(I); {0: I, 1: I}.get(I, I); len(S.split(','))
    """,
    "F": """
        (F + F); (F - F); (F * F); (F / F); (F * 2); (F / 2); (I / I); (F + I); abs(F); (-F); min(F, F);
        max(F, F); float(I); (F if B else F); round(F, 1); math.sqrt(F); (F % 2.0); (F // 2.0); (F ** 2);
        sum([F, F])
    """,
    "B": """
        (I < I); (I <= I); (I == I); (I != I); (I < I <= I); (F < F); (F <= F); (F == F); (F >= I); (not B);
        (B and B); (B or B); (I in L); (S in S); (S == S); (S < S); (L == L); S.startswith(S);
        all(v > I for v in L); any(v == I for v in L); bool(L); (o is None); isinstance(I, bool);
        isinstance(F, float); S.isalpha(); math.isfinite(F)
    """,
    "S": """
        (S + S); S[I]; S[I:]; S[:I]; S[::-1]; S.strip(); S.upper(); S.replace('a', S); (S if B else S);
        (S * 2); (S or S); str(I % 50); '-'.join([S, S]); S.removeprefix(S); S.rjust(3)
    """,
    "L": """
        (L + L); L[I:]; L[:I]; L[I:I]; L[::-1]; L[::2]; sorted(L); [I, I]; [abs(v) + I for v in L];
        [v for v in L if v > I]; list(range(I % 5)); list(L); (L if B else L);
        [v * w for v, w in zip(L, L)]; list(reversed(L))
    """,
}
LEAVES = {
    "I": "a b a b 0 1 2 -1",
    "F": "x y x 0.0 1.0 0.5",
    "B": "True (a>b) (a>0)",
    "S": "s s 'a' ''",
    "L": "xs xs [1,2]",
}
STATEMENTS = """\
a = I
b += I
x = F
s = S
xs = L
xs.append(I)
xs += L
xs[I] = I
b = xs.pop()
zs = xs|zs.append(I)
if B:|    @|else:|    @
if B:|    return R
for v2 in L:|    b += v2|    @
for v2 in range(I % 6):|    @|    if B:|        break
for v2 in range(len(xs)):|    if B:|        continue|    @|else:|    @
n = 0|while n < a % 5:|    n += 1|    b = I
n = 0|for v2 in xs:|    n += x|x = n
n = None|for v2 in xs:|    n = v2|b = n or 0
n = 0|for v2 in xs:|    n = s|b = 0 if n else 1
try:|    @|except (IndexError, ZeroDivisionError):|    @
try:|    return R|except ArithmeticError:|    @|finally:|    @""".splitlines()
CLAUSES = {
    "I": ["_ >= 0", "_ <= abs(a)", "_ != b", "_ <= len(xs)", "_ >= a", "_ <= 6", "_ == b", "_ > -9"],
    "F": ["_ >= 0", "not _ < 0", "_ <= x", "_ == _", "not _ > 1", "_ >= y", "_ < math.inf", "_ != 0"],
    "B": ["_", "not _", "_ or a <= 0", "not _ or xs", "_ in (True, False)"],
    "S": ["len(_) <= len(s)", "len(_) >= len(s)", "_ != s", "s in _", "_ in s", "'a' not in _", "_"],
    "L": [
        "len(_) <= len(xs)",
        "len(_) >= len(xs)",
        "all(v >= 0 for v in _)",
        "all(v in xs for v in _)",
        "_ == xs",
    ],
}
PRECONDITIONS = [
    "a > 0",
    "0 < b < 9",
    "len(xs) > 1",
    "0 < x <= 10",
    "1 <= y <= 2",
    "s",
    "all(v > 0 for v in xs)",
    "abs(a) < 9",
]
PRELUDE = "import math\n\ndef half(n: int) -> int:\n    return -(-n // 2) if n < 0 else n // 2\n\n"


def function(seed):
    """The source of a module with a function `f`."""
    chance = random.Random(seed)
    kind = chance.choice("IIFFBSL")

    def expression(of, depth):
        if depth == 0 or chance.random() < 0.25:
            return chance.choice(LEAVES[of].split())
        return filled(chance.choice(FORMS[of].split(";")).strip(), depth - 1)

    def filled(form, depth):
        return re.sub(r"\b[IFBSLR]\b", lambda found: expression(found[0].replace("R", kind), depth), form)

    def statement(margin, depth):
        for line in chance.choice(STATEMENTS if depth else STATEMENTS[:9]).split("|"):
            yield from (
                statement(margin + line[:-1], depth - 1) if line.endswith("@") else [margin + filled(line, 1)]
            )

    body = [line for _ in range(chance.choice((0, 1, 1, 2))) for line in statement("    ", 1)]
    body.append(f"    return {expression(kind, 2)}")
    lines = [f"post: {clause.replace('_', '__return__')}" for clause in CLAUSES[kind]]
    used = set(re.findall(r"\w+", " ".join([*body, *lines])))
    fitting = [pre for pre in PRECONDITIONS if set(re.findall(r"\w+", pre)) & PARAMETERS.keys() <= used]
    lines[:0] = [f"pre: {pre}" for pre in fitting if chance.random() < 0.6]
    header = ", ".join(f"{name}: {annotation}" for name, annotation in PARAMETERS.items() if name in used)
    docstring = "".join(f"    {line}\n" for line in ['"""', *lines, '"""'])
    return f"{PRELUDE}def f({header}):\n{docstring}" + "\n".join(body) + "\n"


def drawn(annotation, chance):
    if annotation == list[int]:
        return [drawn(int, chance) for _ in range(chance.randrange(5))]
    if annotation == int | None:
        return chance.choice([None, drawn(int, chance)])
    return chance.choice(VALUES[annotation.__name__])


class Oracle:
    """Runs one of our own sample modules."""

    def __init__(self, source):
        self.names = {}
        exec(compile(source, "sample", "exec", dont_inherit=True), self.names)
        self.function = self.names["f"]
        self._required = [
            compile(text, "pre", "eval") for text in re.findall(r"pre: (.*)", self.function.__doc__)
        ]

    def inputs(self, count):
        chance, types = random.Random(1), self.function.__annotations__
        return [{name: drawn(kind, chance) for name, kind in types.items()} for _ in range(count)]

    def admits(self, arguments):
        return all(eval(test, self.names | arguments) for test in self._required)

    def breaks(self, clause, arguments):
        arguments = copy.deepcopy(arguments)
        if not self.admits(arguments):
            return False
        try:
            result = self.function(**arguments)
        except Exception:
            return True
        return not eval(clause, self.names | arguments | {"__return__": result})

    def replays(self, verdict):
        arguments = {}
        for name, text in verdict.counterexample.arguments:
            arguments[name] = eval(text, dict(arguments))
        return self.breaks(verdict.clause, arguments)


def compare(seed, counts):
    """Each way in which the solver and CPython disagree about one function."""
    source = function(seed)
    workspace, analysis = analyse(source, select="conflicting-spec")
    job, oracle = solving.job_for(workspace.db, analysis.function("f")), Oracle(source)
    inputs = [arguments for arguments in oracle.inputs(400) if oracle.admits(arguments)]
    # Trials refute most false clauses before any proof is tried, which would hide an unsound one.
    found = Explorer(job, Solver(2_000_000), job.function.postconditions).explore()
    is_sure = found.is_complete and not found.stops
    for number, verdict in enumerate(verdicts(Trials(job))):
        counts[verdict.status] += 1
        if verdict.status == "refuted" and not oracle.replays(verdict):
            yield f"seed {seed}: {verdict.reason} does not break `{verdict.clause}`\n{source}"
        if verdict.status in ("proved", "contradictory") or (is_sure and number not in found.doubts):
            counts["inputs"] += len(inputs)
            wrong = [
                arguments
                for arguments in inputs
                if verdict.status == "contradictory" or oracle.breaks(verdict.clause, arguments)
            ]
            if wrong or verdict.status == "refuted":
                yield f"seed {seed}: {wrong[:1] or verdict.reason} breaks `{verdict.clause}`\n{source}"
