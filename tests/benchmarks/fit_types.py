"""Fit the ranking of inferred types on published packages, and write `suggest/annotations/fitted.json`.

Each package is seen stripped, and as if never typed or only in part; some also with our own confident
fills put back. The inference builds on its own guesses, so one fit improves the next: run it twice after a
change to the features. No package that `type_recovery.py` measures is among these.
"""

import argparse
import ast
import gc
import json
import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import annotated
import network

from liftls.data.hole import CONFIDENT
from liftls.semantic.roles import role
from liftls.suggest.annotations import inference, name_heuristics, ranking
from liftls.types import stubs, terms
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Workspace

# Each requirement, with its package where the name differs.
CORPUS = """
    alembic==1.20.1 anyio==4.16.0 arrow==1.4.0 astral==3.2 babel==2.19.0 black==26.12.0 build==1.6.1
    cachecontrol==0.15.0 cattrs==26.2.1 cleo==2.1.0 coverage==7.18.0 filelock==4.7.0 flake8==7.5.0
    h11==0.16.0 h2==4.4.1 hpack==4.2.0 humanize==4.17.0 isort==9.0.2 limits==5.8.0
    markdown-it-py==4.4.0:markdown_it marshmallow==4.4.0 mkdocs==1.6.1 nox==2026.10.20 pendulum==3.3.0
    pika==1.5.2 platformdirs==4.16.0 pluggy==1.7.0 pre-commit==4.7.0:pre_commit
    prompt-toolkit==3.0.53:prompt_toolkit
    pyjwt==2.15.1:jwt pytest==9.2.0:_pytest python-dotenv==1.2.4:dotenv semver==3.2.2 starlette==1.11.2
    structlog==26.1.0 tenacity==9.2.1 tomlkit==0.15.3 tornado==6.6.2 twine==7.0.0 urllib3==2.8.1
    uvicorn==0.58.0 watchdog==7.1.1 websockets==17.4 wsproto==1.3.2
""".split()  # noqa: SIM905
MODEL = Path(ranking.__file__).with_name("fitted.json")
# So that no package outweighs the others.
MOST_EXAMPLES = 600
# A habit is one only if this many packages have the name, and two agree on the type.
LEAST_PACKAGES = 3
# Authors often write these for what could have been said better.
VAGUE, VAGUE_WEIGHT = ("Any", "object"), 0.3


def name_of(entry):
    return entry.partition(":")[2] or entry.partition("==")[0]


def habits_of(package):
    """For each key, the share of each type that is made of well-known names; the rest count as None."""
    library, counts = stubs.library_for(None), defaultdict(Counter)
    for path in package.rglob("*.py"):
        for function in annotated.functions(annotated.parsed(path)):
            names, args = [param.arg for param in annotated.parameters(function)], function.args
            stars = {param.arg: mark for param, mark in ((args.vararg, "*"), (args.kwarg, "**")) if param}
            for name, text in annotated.annotations(function).items():
                is_result = name == annotated.RESULT
                spot = (None, 0) if is_result else (stars.get(name, "") + name, names.index(name))
                for what, key in name_heuristics.habit_keys(function.name, *spot):
                    # Whether a parameter may be None goes with its place, but not with its name.
                    said = (
                        text if is_result or what == "position" else re.sub(r"^None \| | \| None$", "", text)
                    )
                    counts[key][
                        said if said != "Any" and name_heuristics.commonly(library, said) else None
                    ] += 1
    return {
        key: {text: n / counter.total() for text, n in counter.items()} for key, counter in counts.items()
    }


def pooled(tables):
    votes = defaultdict(list)
    for table in tables:
        for key, shares in table.items():
            votes[key].append(shares)
    habits = {}
    for key, ballots in sorted(votes.items()):
        texts = Counter(text for ballot in ballots for text in ballot if text)
        shares = {
            text: sum(ballot.get(text, 0) for ballot in ballots) / (len(ballots) + 0.5) for text in texts
        }
        kept = [
            (text, round(share, 2))
            for text, share in sorted(shares.items())
            if texts[text] > 1 and share > 0.15
        ]
        if kept and len(ballots) >= LEAST_PACKAGES:
            habits[key] = sorted(kept, key=lambda pair: -pair[1])[:3]
    return habits


def examples_in(package, change):
    """The examples of a changed copy, and the confident fills by file, function and name."""
    examples, fills = [], {}
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder) / package.name
        annotated.copy(package, target, change)
        projects = Projects([Path(folder)], {"select": ["missing-example"], "target-version": "3.12"})
        workspace = Workspace(lambda: projects)
        for path in sorted(target.rglob("*.py")):
            if len(examples) >= MOST_EXAMPLES:
                break
            text, relative = path.read_text(encoding="utf-8"), path.relative_to(target)
            analysis = workspace.analyse(str(path), text, projects.of(path.parent).context(path))
            places = {node.lineno: n for n, node in enumerate(annotated.functions(ast.parse(text)))}
            truths = [
                annotated.annotations(node)
                for node in annotated.functions(annotated.parsed(package / relative))
            ]
            for key in (
                candidate for candidate in analysis.functions if not role(workspace.db, candidate).is_test
            ):
                place = places[analysis.lines.position(analysis.name_span(key)[0])[0] + 1]
                gatherer = inference.gatherer(workspace.db, key)
                # The same network ranks the first round, of which it sees a sample.
                first = inference.first_gatherer(workspace.db, key) if place % 3 == 0 else None
                untyped = [param for param in gatherer.ctx.params if not param.annotation]
                for param in untyped if gatherer.ctx.function.returns else [*untyped, None]:
                    name = param.name if param else annotated.RESULT
                    choice = inference.choice(gatherer, param)[0]
                    if truth := truths[place].get(name):
                        label = f"{package.name}/{relative}:{key.name}:{name}"
                        examples.append(example(choice, truth, label))
                        if first:
                            examples.append(example(inference.choice(first, param)[0], truth, label))
                    best = inference.ranked(choice)[:1]
                    if best and best[0].probability >= CONFIDENT:
                        fills[relative, place, name] = terms.shown(best[0].candidate.types)
    return examples, fills


def example(choice, truth, label):
    texts = [
        annotated.canonical(ast.Constant(terms.shown(candidate.types))) for candidate in choice.candidates
    ]
    features = [tuple(map(sys.intern, sorted(chain(*candidate.features)))) for candidate in choice.candidates]
    right = texts.index(truth) if truth in texts else None
    return network.Example(
        tuple(sorted(chain(*choice.setting))),
        features,
        right,
        VAGUE_WEIGHT if truth in VAGUE else 1,
        (label, truth, texts),
    )


def refill(fills, tree, relative):
    annotated.strip(tree)
    for place, function in enumerate(annotated.functions(tree)):
        slots = [(param, "annotation", param.arg) for param in annotated.parameters(function)]
        for node, field, name in [*slots, (function, "returns", annotated.RESULT)]:
            if text := fills.get((relative, place, name)):
                setattr(node, field, ast.Constant(text))


def untype(share, tree, relative):
    """What a package's `__init__.py` imports is there for others."""
    (annotated.strip if relative.name == "__init__.py" else annotated.untype)(tree, share)


def collect(task):
    """`habits` must come from the other packages, as they do for a user's."""
    number, package, habits = task
    gc.disable()
    model = ranking.Fitted(**json.loads(MODEL.read_bytes()))._replace(habits=habits)
    ranking.fitted = lambda: model
    name_heuristics.habitual.cache_clear()
    examples, fills = examples_in(package, lambda tree, _: annotated.strip(tree))
    examples += examples_in(package, partial(untype, 0.6 if number % 3 == 0 else 1))[0]
    if number % 3 == 1:
        examples += examples_in(package, partial(refill, fills))[0]
    gc.collect()
    return examples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the packages are downloaded and kept")
    folder = parser.parse_args().folder.resolve()
    annotated.download([pin.partition(":")[0] for pin in CORPUS], folder)
    packages = [folder / name_of(pin) for pin in CORPUS]
    sys.setrecursionlimit(10_000)
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        tables = list(pool.map(habits_of, packages))
        tasks = [(n, package, pooled(tables[:n] + tables[n + 1 :])) for n, package in enumerate(packages)]
        examples = [example for found in pool.map(collect, tasks) for example in found]
    write(*network.fit(examples), pooled(tables))
    print(f"Fitted on {len(examples)} annotations from {len(packages)} packages.")


def write(rows, output, habits):
    """One entry to a line, so that a change can be read."""

    def table(entries):
        lines = (
            f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in entries.items()
        )
        return "{\n" + ",\n".join(lines) + "\n}"

    MODEL.write_text(f'{{"output":{json.dumps(output)},\n"rows":{table(rows)},\n"habits":{table(habits)}}}\n')


if __name__ == "__main__":
    main()
