"""The file of a draft's Hypothesis tests: where it goes, and how it imports the function."""

from __future__ import annotations

import keyword
import os
import re
from pathlib import Path

from liftls.data.clauses import clauses_of
from liftls.errors import LiftlsError, Unfit, sentence
from liftls.semantic.modules import locate
from liftls.session.codegen.properties import Properties
from liftls.session.drafts.drafting import Drafting
from liftls.session.lookup.sources import shown_path
from liftls.workspace.generated import GeneratedFile, with_checksum


def property_file(root: Path, drafting: Drafting, code: str) -> GeneratedFile:
    """The tests of a draft, whose function's file has the text `code`."""
    subject, source = drafting.subject, drafting.subject.opened.source.path
    if not subject.has_source:
        raise LiftlsError("The tests need a function to import; generate its code first.")
    location = locate(str(source), str(root))
    base, steps = Path(location.folder), location.name.split(".")
    name = re.sub(r"\W+", "_", f"{'_'.join(steps[1:] or steps)}_{subject.key.name}").strip("_").lower()
    folder = next((root / name for name in ("tests", "test") if (root / name).is_dir()), source.parent)
    with subject.context_of(subject.version(code)) as ctx:
        properties = Properties(
            ctx, clauses_of(drafting.spec), steps[-1] if _is_name(steps[-1]) else "module"
        )
        try:
            suite = properties.suite()
        except Unfit as error:
            raise LiftlsError(sentence(f"no tests were generated: {error}")) from None
    is_plain, alias = all(map(_is_name, steps)), properties.module
    # pytest puts the folder of the tests on the path, but the project need not be installed.
    way = Path(os.path.relpath(base, folder)).as_posix() if folder != base else None
    modules = {*suite.modules, *(["pathlib", "sys"] if way else []), *([] if is_plain else ["importlib"])}
    libraries = [
        _import("hypothesis", properties.hypothesis),
        _import("hypothesis.strategies", properties.st),
        *([_import("pytest", properties.pytest)] if f"{properties.pytest}." in suite.body else []),
    ]
    own = (
        _import(".".join(steps), alias)
        if is_plain
        else f"{alias} = importlib.import_module({'.'.join(steps)!r})"
    )
    parts = [
        f'"""What the spec of `{subject.key.name}` says, tried on random arguments."""',
        "\n".join(f"import {module}" for module in sorted(modules)),
        "\n".join(libraries),
        f"sys.path.insert(0, str((pathlib.Path(__file__).parent / {way!r}).resolve()))" if way else "",
        own,
    ]
    text = "\n\n".join(filter(None, parts)) + f"\n\n\n{suite.body}\n"
    path = folder / f"test_{name}_spec.py"
    return GeneratedFile(path, shown_path(root, path), with_checksum(text), suite.omitted)


def _is_name(word: str) -> bool:
    return word.isidentifier() and not keyword.iskeyword(word)


def _import(module: str, alias: str) -> str:
    return f"import {module}" if module == alias else f"import {module} as {alias}"
