"""Where code from outside enters a project: its public API, and what tools and frameworks run."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from liftls.semantic.inputs import MODULE
from liftls.semantic.modules import PACKAGE
from liftls.semantic.roles import is_private_name
from liftls.survey.inventory import SurveyContext
from liftls.survey.knowledge import words
from liftls.survey.model import SurveyedModule
from liftls.survey.reachability.mentions import Mentions
from liftls.syntax.facts import Key


class Surface(NamedTuple):
    is_library: bool
    api: dict[str, tuple[str, ...]]
    # The definitions and the modules behind `api`.
    offered: frozenset[Key]
    # The programs, and the definitions that a manifest or a deployment file names.
    entry_points: tuple[Key, ...]
    # What is loaded by a convention or by a computed name. Any of its names may be used.
    loaded: frozenset[str]


def surface_of(context: SurveyContext, mentions: Mentions) -> Surface:
    sources = context.inventory.sources
    tops = {path: context.top_of(path) for path in sources}
    libraries = {top for top in set(tops.values()) if _is_library(context, top, mentions)}
    opened = {path for path, module in sources.items() if tops[path] in libraries and _is_public(module.name)}
    opened |= {path for path, module in sources.items() if module.name in mentions.documented}
    api = {path: _names(context, module, path in opened) for path, module in sources.items()}
    offered = _behind(context, api, opened)
    offered |= {key for key in context.inventory.symbols if _is_documented(context, key, mentions)}
    entries = {Key(path, MODULE) for path in sources if _is_program(context, path)}
    entries.update(named_by(context, (target for target in mentions.targets if ":" in target)))
    loaded = {path for path in sources if _is_for_a_tool(context, path)} | set(_loaded(context))
    api = {path: names for path, names in api.items() if names}
    return Surface(
        bool(libraries),
        api,
        frozenset(offered),
        tuple(sorted(entries)),
        frozenset(loaded),
    )


def _behind(context: SurveyContext, api: dict[str, tuple[str, ...]], opened: set[str]) -> set[Key]:
    """The definitions behind `api`. A module in an `__all__` is public too, and is added to `api`."""
    sources, found = context.inventory.sources, set[Key]()
    pending = [(path, name) for path, names in api.items() for name in names]
    while pending:
        path, name = pending.pop()
        keys, end = context.resolve(path, name)
        found.update(keys, [Key(path, MODULE)])
        if not (end and end.path and end.path in sources):
            continue
        if end.name:
            found.add(Key(end.path, end.name.removesuffix("()")))
        elif end.path not in opened and name in (sources[path].exports or ()):
            opened.add(end.path)
            api[end.path] = _names(context, sources[end.path], True)
            pending += [(end.path, name) for name in api[end.path]]
    return found | {Key(path, MODULE) for path in opened}


def _is_public(dotted: str) -> bool:
    return not any(part.startswith("_") for part in dotted.split("."))


def _is_library(context: SurveyContext, top: str, mentions: Mentions) -> bool:
    """Whether a top-level package is a library. One with scripts and an `__all__` is a program."""
    summary, folder = context.summaries.get(top), os.path.dirname(top)
    if mentions.has_scripts and summary and summary.exports is not None:
        return False
    is_package = top.endswith(PACKAGE)
    if is_package and os.path.exists(os.path.join(folder, "py.typed")):
        return True

    is_signed = summary is not None and summary.is_signed
    is_published = is_signed or mentions.is_for_developers or "site-packages" in top.split(os.sep)
    return mentions.is_library or (is_published and not mentions.has_scripts)


def _is_program(context: SurveyContext, path: str) -> bool:
    summary = context.summaries.get(path)
    return summary is not None and (summary.has_main_guard or os.path.basename(path) == "__main__.py")


def _is_for_a_tool(context: SurveyContext, path: str) -> bool:
    root = context.inventory.root
    *folders, name = os.path.relpath(path, root).split(os.sep)
    is_imported = path in context.imported
    return (name in words("tool-files") and not is_imported) or not words("tool-folders").isdisjoint(folders)


def _names(context: SurveyContext, module: SurveyedModule, is_open: bool) -> tuple[str, ...]:
    """A module's public names: its `__all__`, or what it defines, plus a package's own re-exports."""
    if module.exports is not None:
        return module.exports
    top = context.summaries.get(context.top_of(module.path))
    is_package = module.path.endswith(PACKAGE)
    if not (is_open or (is_package and _is_public(module.name) and not (top and top.exports))):
        return ()
    found = _defined(module)
    for taken in context.summaries[module.path].imported_names if is_package else ():
        is_own = taken.file and taken.file.startswith(os.path.dirname(module.path) + os.sep)
        if taken.kind == "top" and taken.name and is_own:
            starred = context.inventory.modules.get(taken.file or "") if taken.name == "*" else None
            found += (starred.exports or _defined(starred)) if starred else [taken.alias]
    return tuple(dict.fromkeys(name for name in found if not name.startswith(("_", "*"))))


def _defined(module: SurveyedModule) -> list[str]:
    return [symbol.name for symbol in module.symbols if "." not in symbol.key.name]


def _is_documented(context: SurveyContext, key: Key, mentions: Mentions) -> bool:
    if not mentions.documented or is_private_name(key.name):
        return False
    return not mentions.documented.isdisjoint(
        (key.name, f"{context.inventory.modules[key.path].name}.{key.name}")
    )


def named_by(context: SurveyContext, texts: Iterable[str]) -> Iterator[Key]:
    """The modules and definitions behind texts such as `shop.cli:main`, `shop.wsgi.app` and `bin/seed.py`."""
    for text in texts:
        if text.endswith(".py"):
            tail = os.sep + os.path.normpath(text)
            yield from (
                Key(file, MODULE)
                for file in context.by_file.get(os.path.basename(tail), ())
                if file.endswith(tail)
            )
            continue
        steps = text.replace(":", ".").split(".")
        size = next((n for n in range(len(steps), 0, -1) if ".".join(steps[:n]) in context.by_name), 0)
        for path in context.by_name[".".join(steps[:size])] if size and len(steps) > 1 else ():
            if size == len(steps):
                yield Key(path, MODULE)
            else:
                yield from context.resolve(path, *steps[size:]).keys


def _loaded(context: SurveyContext) -> Iterator[str]:
    """The modules that nothing imports, in the packages from which some code loads by a computed name."""
    modules, folders = context.inventory.modules, set()
    packages = {
        module.name: os.path.dirname(path) for path, module in modules.items() if path.endswith(PACKAGE)
    }
    for path, summary in context.summaries.items():
        if modules[path].is_test or not any(use.loads_modules for use in summary.uses.values()):
            continue
        said = {text for use in summary.uses.values() for text in use.strings}
        named = {
            folder for name, folder in packages.items() if name in said or name.rpartition(".")[2] in said
        }
        bound = (
            statement.target
            for statement in modules[path].imports
            if statement.target and not statement.names
        )
        named |= {os.path.dirname(file) for file in bound if file.endswith(PACKAGE)}
        is_own = path.endswith(PACKAGE) or (not named and "__package__" in modules[path].text)
        folders |= named | ({os.path.dirname(path)} if is_own else set())
    starts = tuple(folder + os.sep for folder in folders)
    return (path for path in modules if path.startswith(starts) and path not in context.imported)
