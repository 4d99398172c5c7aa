"""Strip typed packages, let liftls and pyrefly put the annotations back, and compare with the originals.

An annotation counts only if it means exactly what the author wrote. Those that were `Any` or `object`
are left out. The originals are out of the tools' reach.
"""

import argparse
import ast
import json
import subprocess
import sys
import tempfile
import venv
from collections import Counter
from pathlib import Path

import annotated

MEASURED = ["click==8.5.1", "packaging==26.4", "itsdangerous==2.2.0", "httpx==0.29.0"]
TYPES = ["--select", "missing-parameter-type,missing-return-type"]
LIFTLS = [sys.executable, "-m", "liftls"]
TOOLS = {
    "liftls fix --unsafe": [*LIFTLS, "fix", "--unsafe", *TYPES],
    "liftls fix": [*LIFTLS, "fix", *TYPES],
    "pyrefly infer": [str(Path(sys.executable).with_name("pyrefly")), "infer"],
}
BANDS = (0.9, 0.8, 0.7, 0.5, 0.3, 0)


def slots(package):
    """Each annotation, by file, the function's place in it, and name."""
    return {
        (path.relative_to(package), place, name): text
        for path in package.rglob("*.py")
        for place, function in enumerate(annotated.functions(annotated.parsed(path)))
        for name, text in annotated.annotations(function).items()
    }


def run_on_stripped(package, command, then):
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder) / package.name
        annotated.copy(package, target, lambda tree, _: annotated.strip(tree))
        (Path(folder) / "pyrefly.toml").touch()
        # Both tools take this for the project's environment, so neither finds an installed original.
        venv.create(Path(folder) / ".venv")
        output = subprocess.run(
            [*command, package.name], cwd=folder, capture_output=True, text=True, check=False
        )
        return then(target, output.stdout)


def recovered(target, _):
    command = [sys.executable, "-c", f"import {target.name}"]
    return slots(target), not subprocess.run(
        command, cwd=target.parent, capture_output=True, check=False
    ).returncode


def offered(target, output):
    """The best fill of each hole, with its confidence."""
    found, lines = {}, {}
    for hole in (hole for hole in json.loads(output)["holes"] if hole["fills"]):
        path, best = target.parent / hole["path"], hole["fills"][0]
        if path not in lines:
            lines[path] = [function.lineno for function in annotated.functions(annotated.parsed(path))]
        name = (
            annotated.RESULT
            if hole["code"] == "missing-return-type"
            else hole["identifier"].removeprefix("type_")
        )
        slot = path.relative_to(target), lines[path].index(hole["line"]), name
        found[slot] = annotated.canonical(ast.Constant(best["value"])), best["confidence"]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requirements", nargs="*", default=MEASURED, help="each named like its package")
    requirements = parser.parse_args().requirements
    counts, broken = Counter(), {tool: [] for tool in TOOLS}
    with tempfile.TemporaryDirectory() as folder:
        annotated.download(requirements, Path(folder))
        for package in (Path(folder) / requirement.partition("==")[0] for requirement in requirements):
            truth = {slot: text for slot, text in slots(package).items() if text not in ("Any", "object")}
            counts["slots"] += len(truth)
            for tool, command in TOOLS.items():
                found, imports = run_on_stripped(package, command, recovered)
                counts.update((tool, text == truth[slot]) for slot, text in found.items() if slot in truth)
                broken[tool] += [] if imports else [package.name]
            for slot, (text, confidence) in run_on_stripped(
                package, [*LIFTLS, "check", "--format", "json", *TYPES], offered
            ).items():
                if slot in truth:
                    counts[next(band for band in BANDS if confidence >= band), text == truth[slot]] += 1
    print(f"{counts['slots']} annotations")
    for row in (*TOOLS, *BANDS):
        right, given = counts[row, True], counts[row, True] + counts[row, False]
        label = row if row in TOOLS else f"best fill from {row}"
        ending = (
            f"  recall {right / counts['slots']:.3f}  broke {broken[row] or 'nothing'}"
            if row in TOOLS
            else ""
        )
        print(f"{label:22}{given:5} filled  precision {right / max(1, given):.3f}{ending}")


if __name__ == "__main__":
    main()
