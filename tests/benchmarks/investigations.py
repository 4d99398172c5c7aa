"""How often an investigation confirms the type that a package's authors wrote, and how often it refutes it.

One function at a time loses its annotations. Each is then investigated twice: from the suggestions, and
from the authors' own type.
"""

import argparse
import ast
import random
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import annotated

from liftls.investigate.notebook import Asked, Notebook
from liftls.investigate.options import Request
from liftls.investigate.running import investigate


def typed_functions(package):
    for path in sorted(package.rglob("*.py")):
        tree = annotated.parsed(path)
        owners = [
            ("", tree),
            *((f"{node.name}.", node) for node in tree.body if isinstance(node, ast.ClassDef)),
        ]
        for prefix, owner in owners:
            for member in owner.body:
                if (
                    isinstance(member, annotated.FUNCTIONS)
                    and annotated.parameters(member)
                    and not member.decorator_list
                ):
                    yield path, tree, member, prefix + member.name


def outcomes(root, subject, tries):
    notebook = Notebook.about(root, Asked("", subject))
    notebook.write(
        "QUESTION.md", "".join([f"Subject: {subject}\n", *(f"Try: {a} = {b}\n" for a, b in tries)])
    )
    result = investigate(Request(agent=""), root, lambda _: None, lambda _: None)
    shutil.rmtree(root / ".liftls")
    return {outcome.hole: outcome for outcome in result.holes}


def measure(root, path, tree, function, name):
    parameters = annotated.parameters(function)
    nodes = {f"type_{param.arg}": param.annotation for param in parameters} | {
        "return_type": function.returns
    }
    written = {
        hole: ast.unparse(annotation)
        for hole, annotation in nodes.items()
        if annotation and annotated.canonical(annotation) != "Any"
    }
    original, subject = path.read_bytes(), f"{path.relative_to(root).as_posix()}::{name}"
    function.returns = None
    for param in parameters:
        param.annotation = None
    path.write_text(ast.unparse(tree), encoding="utf-8")
    own, given = outcomes(root, subject, ()), outcomes(root, subject, written.items())
    path.write_bytes(original)
    function.returns = nodes["return_type"]
    for param in parameters:
        param.annotation = nodes[f"type_{param.arg}"]
    for hole in written.keys() & own.keys():
        yield "holes"
        if own[hole].hypotheses:
            is_answered = own[hole].answer is not None
            value = (own[hole].answer or own[hole].hypotheses[0]).candidate.value
            is_exact = annotated.canonical(ast.Constant(value)) == annotated.canonical(nodes[hole])
            yield f"{'confirmed' if is_answered else 'not confirmed'}, {'exact' if is_exact else 'different'}"
        if refutation := given[hole].hypotheses[0].refutation:
            print(f"{subject} {hole}: {written[hole]}: {'; '.join(refutation.sentences())}")
            yield "the authors' type refuted"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--functions", type=int, default=10, help="how many to draw from each package")
    given, counts = parser.parse_args(), Counter()
    for package in given.packages:
        with tempfile.TemporaryDirectory() as name:
            (root := Path(name)).joinpath("pyproject.toml").touch()
            found = list(typed_functions(shutil.copytree(package, root / package.name)))
            for sampled in random.Random(0).sample(found, given.functions):
                counts.update(measure(root, *sampled))
    for what, count in sorted(counts.items()):
        print(f"{count:5} {what}")


if __name__ == "__main__":
    main()
