"""Measure liftls beside its peers, and print the rows of the table in docs/performance.md."""

import argparse
import ast
import subprocess
import time
from contextlib import ExitStack
from statistics import median, quantiles

import corpus
from editing import Editing, planted, saves_in_turn, scratch

SAVES = 60
RUNS = 7
# A function of about 50 lines that much of the project calls.
CALLED = "werkzeug/http.py", "parse_accept_header"
# A central file of each library.
CHANGED = [
    "requests/utils.py",
    "flask/app.py",
    "click/core.py",
    "httpx/_urls.py",
    "rich/console.py",
    "jinja2/filters.py",
    "werkzeug/http.py",
]
# Large projects with many classes, each with a central file.
LARGE = {"django": "django/db/models/query.py", "sqlalchemy": "sqlalchemy/orm/session.py"}
CONTRACT = '''
def total{0}(items: list[int], limit: int) -> int:
    """post: __return__ <= limit * len(items) + {0}"""
    result = 0
    for item in items:
        result += min(item * item, limit)
    return result
'''


def row(work, ours, peer, theirs, unit="ms"):
    scale, digits = {"ms": (1000, 1), "s": (1, 2)}[unit]
    times = [f"{figure * scale:,.{digits}f} {unit}" for figure in (ours, theirs)]
    print(f"| {work} | {times[0]} | {peer}: {times[1]} | {ours / theirs:.2f} |", flush=True)


def alone(stack, server, source):
    folder = stack.enter_context(scratch())
    return stack.enter_context(Editing(server, folder, folder / "subject.py", *planted(source)))


def in_project(stack, server, root, name=CALLED[0]):
    text = (root / name).read_text(encoding="utf-8")
    function = next(node for node in reversed(ast.parse(text).body) if getattr(node, "name", "") == CALLED[1])
    lines, at = text.split("\n"), function.body[-1].lineno - 1
    lines.insert(at, "    pass")
    return stack.enter_context(Editing(server, root, root / name, lines, at))


def timed(folder, program, *arguments):
    started = time.perf_counter()
    done = subprocess.run([corpus.script(program), *arguments], cwd=folder, capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return time.perf_counter() - started


def save():
    for module in ("argparse", "_pydecimal"):
        with ExitStack() as stack:
            editings = [alone(stack, tool, corpus.standard(module)) for tool in ("ruff", "liftls")]
            theirs, ours = saves_in_turn(editings, SAVES)
        row(f"Save, `{module}`, {len(editings[0].lines):,} lines", median(ours), "Ruff", median(theirs))


def called():
    with ExitStack() as stack:
        roots = [corpus.libraries(stack.enter_context(scratch())) for _ in range(2)]
        editings = [in_project(stack, *pair) for pair in zip(("ty", "liftls"), roots, strict=True)]
        editings[1].settle()
        theirs, ours = saves_in_turn(editings, SAVES)
    row("Save of a called function, in the libraries", median(ours), "ty", median(theirs))


def start():
    times = {"liftls": [], "basedpyright": []}
    for server in [*times] * RUNS:
        with ExitStack() as stack:
            times[server].append(alone(stack, server, corpus.standard("argparse")).seconds_to_start)
    row(
        "Start to diagnostics, `argparse`",
        median(times["liftls"]),
        "basedpyright",
        median(times["basedpyright"]),
        "s",
    )


def check():
    bandit, cold, warm, changed = [], [], [], {name: [] for name in CHANGED}
    for _ in range(RUNS):
        with scratch() as folder:
            bandit.append(timed(corpus.libraries(folder), "bandit", "--quiet", "--recursive", "."))
            cold.append(timed(folder, "liftls", "check"))
            warm.append(timed(folder, "liftls", "check"))
            for name, times in changed.items():
                file = folder / name
                file.write_text("\n".join(planted(file.read_text(encoding="utf-8"))[0]), encoding="utf-8")
                times.append(timed(folder, "liftls", "check"))
    by_file = [*map(median, changed.values())]
    for work, seconds in {
        "Cold `check` of the libraries": median(cold),
        "With a warm cache": median(warm),
        "With one file changed, median": median(by_file),
        "With one file changed, slowest": max(by_file),
    }.items():
        row(work, seconds, "Bandit", median(bandit), "s")


def large():
    for name, file in LARGE.items():
        with scratch() as folder:
            bandit = timed(corpus.libraries(folder, [name]), "bandit", "--quiet", "--recursive", ".")
            times = {work: timed(folder, "liftls", "check") for work in ("cold", "warm")}
            with (folder / file).open("a", encoding="utf-8") as source:
                source.write("\n\ndef added(value):\n    return value + 1\n")
            times["one file changed"] = timed(folder, "liftls", "check")
            times["that file alone"] = timed(folder, "liftls", "check", "--no-cache", file)
        for work, seconds in times.items():
            row(f"{name}, {work}", seconds, "Bandit", bandit, "s")


def many_open():
    with ExitStack() as stack:
        root = corpus.libraries(stack.enter_context(scratch()), ["django"])
        files = sorted(file for file in root.rglob("*.py") if file.stat().st_size)
        first = root / "subject.py"
        editing = stack.enter_context(Editing("liftls", root, first, ["def planted():", "    pass", ""], 1))
        for file in files[:: len(files) // 100][:100]:
            editing.open(file, file.read_text(encoding="utf-8"))
        editing.settle()
        print(f"| 100 files of Django open | {editing.memory()} | {editing.cpu_seconds():.0f} s of CPU |")


def requests_while(editing, is_busy):
    """The 95th percentiles of a hover and of an action list, on the names of the file's functions in turn."""
    places = [
        {"line": row, "character": line.index("def ") + 5}
        for row, line in enumerate(editing.lines)
        if line.lstrip().startswith("def ")
    ][:20]
    times = {"hover": [], "codeAction": []}
    while is_busy(len(times["hover"])):
        at = places[len(times["hover"]) % len(places)]
        asked = {"position": at}, {"range": {"start": at, "end": at}, "context": {"diagnostics": []}}
        for (method, own), params in zip(times.items(), asked, strict=True):
            time.sleep(0.03)
            started = time.perf_counter()
            answer = editing.wire.request(
                f"textDocument/{method}", params={"textDocument": editing.document, **params}
            )
            own.append(time.perf_counter() - started)
            assert "error" not in answer, answer
    return [quantiles(own, n=20, method="inclusive")[-1] for own in times.values()]


def busy():
    with ExitStack() as stack:
        root = corpus.copies(stack.enter_context(scratch()), 10)
        editing = in_project(stack, "liftls", root, CALLED[0].replace("/", "0/"))
        found = {"indexing": requests_while(editing, lambda count: count < 60)}
        editing.settle()
        idle = requests_while(editing, lambda count: count < 60)
        editing.open(root / "contracts.py", "".join(map(CONTRACT.format, range(60))))
        time.sleep(1)
        found["verifying"] = requests_while(editing, lambda count: count < 60)
    for state, times in found.items():
        for what, ours, theirs in zip(("Hover", "Action list"), times, idle, strict=True):
            cells = f"{ours * 1000:.0f} ms | idle: {theirs * 1000:.0f} ms | {(ours - theirs) * 1000:+.0f} ms"
            print(f"| {what} while {state}, 95th percentile | {cells} |", flush=True)


def scale_file():
    times = []
    for count in (10, 1):
        with scratch() as folder, ExitStack() as stack:
            (folder / "subject.py").write_text(source := corpus.repeated(corpus.standard("argparse"), count))
            checked, editing = timed(folder, "liftls", "check"), alone(stack, "liftls", source)
            times.append((checked, editing.seconds_to_start, median(*saves_in_turn([editing], SAVES))))
    for work, ours, theirs, unit in zip(("`check`", "Start", "Save"), *times, ("s", "s", "ms"), strict=True):
        row(f"{work}, ten times `argparse` in one file", ours, "once", theirs, unit)


def scale_project():
    times = []
    for count in (10, 1):
        with scratch() as folder:
            times.append(timed(corpus.copies(folder, count), "liftls", "check"))
    row("Cold `check`, ten times the libraries", times[0], "once", times[1], "s")


def memory():
    for count in (1, 10):
        with ExitStack() as stack:
            root = corpus.copies(stack.enter_context(scratch()), count)
            editing = in_project(stack, "liftls", root, CALLED[0].replace("/", "0/"))
            editing.settle()
            print(f"| One file open, of {corpus.lines_in(root):,} lines | {editing.memory()} |")
            for name in (path.replace("/", "0/") for path in CHANGED[:-1]):
                editing.open(root / name, (root / name).read_text(encoding="utf-8"))
            editing.settle()
            print(f"| Seven files open, of {corpus.lines_in(root):,} lines | {editing.memory()} |")
    with ExitStack() as stack:
        editing = alone(stack, "liftls", corpus.standard("argparse"))
        for saves in (100, 2000):
            for _ in range(saves):
                editing.save()
            editing.settle()
            print(f"| `argparse`, after {editing.version:,} saves | {editing.memory()} |")


PARTS = {
    measure.__name__: measure
    for measure in (save, called, start, check, large, busy, scale_file, scale_project, memory, many_open)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(PARTS)}")
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
