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

from liftls.analysis.descriptions import borrowed_descriptions
from liftls.analysis.like_contracts import borrowed_conditions
from liftls.analysis.specs import assertion_of
from liftls.analysis.view import View
from liftls.engine.files import read_source
from liftls.engine.projects import Projects
from liftls.engine.workspace import Workspace
from liftls.rules.questions import needs_contract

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
            yield from (View(workspace.db, key) for key in analysis.functions)


def words(text):
    return re.findall(r"\w+", text.lower())


def descriptions(view):
    """For each described parameter: the best suggestion or None, and whether it is exact and close."""
    docstring = view.scope.docstring
    for param in view.params if docstring else ():
        entry = docstring.entry("parameters", param.name)
        if entry and entry.description and not param.stars:
            best = next(iter(borrowed_descriptions(view.db, (view.key, param.name))), None)
            given, written = words(best.text if best else ""), words(entry.description)
            yield best, given == written, SequenceMatcher(None, given, written, False).ratio() >= CLOSE


def preconditions(view):
    """A suggestion for a function with no precondition counts as wrong."""
    stated = [assertion_of(view, one) for one in view.scope.clauses if one.role == "precondition"]
    for best in borrowed_conditions(view.db, (view.key, "precondition"))[:1] if needs_contract(view) else ():
        yield best, best.predicate in [one.predicate for one in stated]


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
        for view in functions(package):
            for best, exact, close in descriptions(view):
                hidden += 1
                rows = {"Confidence": best.confidence, "Source": best.source} if best else {}
                rows |= {"Package, 0.8 or more": package.name} if best and best.confidence >= 0.8 else {}
                for title, row in rows.items():
                    tables[title][row].update(all=1, exact=exact, close=close)
            for best, exact in preconditions(view):
                tables["Precondition's confidence"][best.confidence].update(all=1, exact=exact)
    print(f"{hidden:,} descriptions were hidden.")
    for title, rows in tables.items():
        table(title, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="+", type=Path, help="the folders of installed packages")
    measure(parser.parse_args().packages)
