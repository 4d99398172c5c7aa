"""How often a borrowed description or precondition is the one that a package's authors wrote.

Each function in turn gets suggestions from the rest of its package, with its own docstring and
contract out of sight. The best suggestion is then compared with what the function has.
"""

import argparse
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from pathlib import Path

from liftls.analyses.specs.extraction import assertion_of
from liftls.rules.questions import needs_contract
from liftls.semantic.context import FunctionContext
from liftls.suggest.contracts.borrowed import borrowed_conditions
from liftls.suggest.docstrings.descriptions import borrowed_descriptions
from liftls.workspace.files import read_source
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Workspace

# The share of their words that two descriptions have in common, in order, to count as close.
CLOSE = 0.7


def functions(package):
    """A view of each function, in a copy of the package that is a project of its own."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        shutil.copytree(
            package, root / package.name, ignore=shutil.ignore_patterns("test", "tests", "__pycache__")
        )
        (root / "pyproject.toml").touch()
        projects = Projects([root], {"select": "missing-example"})
        workspace = Workspace(lambda: projects)
        for path in sorted(root.rglob("*.py")):
            analysis = workspace.analyse(
                str(path), read_source(path).text, projects.of(path.parent).context(path)
            )
            yield from (FunctionContext(workspace.db, key) for key in analysis.functions)


def words(text):
    return re.findall(r"\w+", text.lower())


def descriptions(ctx):
    """For each described parameter: the best suggestion or None, and whether it is exact and close."""
    docstring = ctx.scope.docstring
    for param in ctx.params if docstring else ():
        entry = docstring.entry("parameters", param.name)
        if entry and entry.description and not param.stars:
            best = next(iter(borrowed_descriptions(ctx.db, (ctx.key, param.name))), None)
            given, written = words(best.text if best else ""), words(entry.description)
            yield best, given == written, SequenceMatcher(None, given, written, False).ratio() >= CLOSE


def preconditions(ctx):
    """A suggestion for a function with no precondition counts as wrong."""
    stated = [assertion_of(ctx, clause) for clause in ctx.scope.clauses if clause.role == "precondition"]
    for best in borrowed_conditions(ctx.db, (ctx.key, "precondition"))[:1] if needs_contract(ctx) else ():
        yield best, best.predicate in [assertion.predicate for assertion in stated]


def table(title, rows):
    print(f"\n| {title} | Suggested | Exact | Close |\n| --- | --- | --- | --- |")
    for name, counts in sorted(rows.items(), reverse=True):
        shares = (
            f"{counts[kind] / counts['all']:.0%}" if kind in counts else "" for kind in ("exact", "close")
        )
        print(f"| {name} | {counts['all']:,} | {' | '.join(shares)} |")


def measure(packages):
    tables, hidden = defaultdict(lambda: defaultdict(Counter)), 0
    for package in packages:
        for ctx in functions(package):
            for best, exact, close in descriptions(ctx):
                hidden += 1
                rows = {"Confidence": best.confidence, "Source": best.source} if best else {}
                rows |= {"Package, 0.8 or more": package.name} if best and best.confidence >= 0.8 else {}
                for title, row in rows.items():
                    tables[title][row].update(all=1, exact=exact, close=close)
            for best, exact in preconditions(ctx):
                tables["Precondition's confidence"][best.confidence].update(all=1, exact=exact)
    print(f"{hidden:,} descriptions were hidden.")
    for title, rows in tables.items():
        table(title, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="+", type=Path, help="the folders of installed packages")
    measure(parser.parse_args().packages)
