"""Where code from outside enters a project: its public API, and what tools and frameworks run."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from liftls.semantic.inputs import MODULE, Symbol
from liftls.semantic.modules import PACKAGE
from liftls.semantic.roles import is_private_name
from liftls.semantic.symbols import AccessPath
from liftls.survey.inventory import Gathered
from liftls.survey.knowledge import words
from liftls.survey.mentions import Mentions
from liftls.survey.model import Module
from liftls.syntax.facts import Key

_SIGNATURES = ("__author__", "__license__")


class Surface(NamedTuple):
    is_library: bool
    api: dict[str, tuple[str, ...]]
    # The definitions and the modules behind `api`.
    offered: frozenset[Key]
    # The programs, and the definitions that a manifest or a deployment file names.
    entry_points: tuple[Key, ...]
    # What is loaded by a convention or by a computed name. Any of its names may be used.
    loaded: frozenset[str]


def surface_of(gathered: Gathered, mentions: Mentions) -> Surface:
    sources = gathered.inventory.sources
    tops = {path: gathered.linker.top_of(path) for path in sources}
    libraries = {top for top in set(tops.values()) if _is_library(gathered, top, mentions)}
    opened = {path for path, one in sources.items() if tops[path] in libraries and _is_public(one.name)}
    opened |= {path for path, one in sources.items() if one.name in mentions.documented}
    api = {path: _names(gathered, one, path in opened) for path, one in sources.items()}
    offered = _behind(gathered, api, opened)
    offered |= {key for key in gathered.inventory.symbols if _is_documented(gathered, key, mentions)}
    entries = {Key(path, MODULE) for path in sources if _is_program(gathered, path)}
    entries.update(named_by(gathered, (one for one in mentions.targets if ":" in one)))
    loaded = {path for path in sources if _is_for_a_tool(gathered, path)} | set(_loaded(gathered))
    api = {path: names for path, names in api.items() if names}
    return Surface(
        bool(libraries),
        api,
        frozenset(offered),
        tuple(sorted(entries)),
        frozenset(loaded),
    )


def _behind(gathered: Gathered, api: dict[str, tuple[str, ...]], opened: set[str]) -> set[Key]:
    """A module that an `__all__` lists is opened too, and its names are added to `api`."""
    sources, found = gathered.inventory.sources, set[Key]()
    pending = [(path, name) for path, names in api.items() for name in names]
    while pending:
        path, name = pending.pop()
        keys, end = gathered.linker.follow(AccessPath("slot", Symbol(path, "", name)))
        found.update(keys, [Key(path, MODULE)])
        if not (end and end.path and end.path in sources):
            continue
        if end.name:
            found.add(Key(end.path, end.name.removesuffix("()")))
        elif end.path not in opened and name in (sources[path].exports or ()):
            opened.add(end.path)
            api[end.path] = _names(gathered, sources[end.path], True)
            pending += [(end.path, one) for one in api[end.path]]
    return found | {Key(path, MODULE) for path in opened}


def _is_public(dotted: str) -> bool:
    return not any(part.startswith("_") for part in dotted.split("."))


def _is_library(gathered: Gathered, top: str, mentions: Mentions) -> bool:
    """A program that gives its package an `__all__` has said what its API is."""
    reading, folder = gathered.readings.get(top), os.path.dirname(top)
    if mentions.has_scripts and reading and reading.exports is not None:
        return False
    is_package = top.endswith(PACKAGE)
    if is_package and os.path.exists(os.path.join(folder, "py.typed")):
        return True

    is_signed = reading is not None and any(Symbol(top, "", name) in reading.members for name in _SIGNATURES)
    is_published = is_signed or mentions.is_for_developers or "site-packages" in top.split(os.sep)
    return mentions.is_library or (is_published and not mentions.has_scripts)


def _is_program(gathered: Gathered, path: str) -> bool:
    reading = gathered.readings.get(path)
    return reading is not None and (reading.has_main_guard or os.path.basename(path) == "__main__.py")


def _is_for_a_tool(gathered: Gathered, path: str) -> bool:
    root = gathered.inventory.root
    *folders, name = os.path.relpath(path, root).split(os.sep)
    is_imported = path in gathered.imported
    return (name in words("tool-files") and not is_imported) or not words("tool-folders").isdisjoint(folders)


def _names(gathered: Gathered, module: Module, is_open: bool) -> tuple[str, ...]:
    """Without `__all__`, a package offers what its `__init__.py` defines or takes from its own modules."""
    if module.exports is not None:
        return module.exports
    top = gathered.readings.get(gathered.linker.top_of(module.path))
    is_package = module.path.endswith(PACKAGE)
    if not (is_open or (is_package and _is_public(module.name) and not (top and top.exports))):
        return ()
    found = _defined(module)
    for wanted in gathered.readings[module.path].wanted if is_package else ():
        if (
            wanted.kind == "top"
            and wanted.name
            and (source := gathered.linker.module(module.path, wanted.module))
        ):
            inner = gathered.inventory.modules.get(source)
            if source.startswith(os.path.dirname(module.path) + os.sep):
                found += (
                    (inner.exports or _defined(inner)) if wanted.name == "*" and inner else [wanted.alias]
                )
    return tuple(dict.fromkeys(name for name in found if not name.startswith(("_", "*"))))


def _defined(module: Module) -> list[str]:
    return [one.name for one in module.symbols if "." not in one.key.name]


def _is_documented(gathered: Gathered, key: Key, mentions: Mentions) -> bool:
    if not mentions.documented or is_private_name(key.name):
        return False
    return not mentions.documented.isdisjoint(
        (key.name, f"{gathered.inventory.modules[key.path].name}.{key.name}")
    )


def named_by(gathered: Gathered, texts: Iterable[str]) -> Iterator[Key]:
    """The modules and definitions behind texts such as `shop.cli:main`, `shop.wsgi.app` and `bin/seed.py`."""
    for text in texts:
        if text.endswith(".py"):
            tail = os.sep + os.path.normpath(text)
            yield from (
                Key(one, MODULE)
                for one in gathered.by_file.get(os.path.basename(tail), ())
                if one.endswith(tail)
            )
            continue
        steps = text.replace(":", ".").split(".")
        size = next((n for n in range(len(steps), 0, -1) if ".".join(steps[:n]) in gathered.by_name), 0)
        for path in gathered.by_name[".".join(steps[:size])] if size and len(steps) > 1 else ():
            if size == len(steps):
                yield Key(path, MODULE)
            else:
                yield from gathered.linker.follow(
                    AccessPath("slot", Symbol(path, "", steps[size]), (*steps[size + 1 :],))
                ).keys


def _loaded(gathered: Gathered) -> Iterator[str]:
    """The modules that nothing imports, in the packages from which some code loads by a computed name."""
    modules, folders = gathered.inventory.modules, set()
    packages = {one.name: os.path.dirname(path) for path, one in modules.items() if path.endswith(PACKAGE)}
    for path, reading in gathered.readings.items():
        if modules[path].is_test or not any(one.loads_modules for one in reading.uses.values()):
            continue
        said = {text for one in reading.uses.values() for text in one.strings}
        named = {
            folder for name, folder in packages.items() if name in said or name.rpartition(".")[2] in said
        }
        bound = (one.target for one in modules[path].imports if one.target and not one.names)
        named |= {os.path.dirname(one) for one in bound if one.endswith(PACKAGE)}
        is_own = path.endswith(PACKAGE) or (not named and "__package__" in modules[path].text)
        folders |= named | ({os.path.dirname(path)} if is_own else set())
    starts = tuple(one + os.sep for one in folders)
    return (path for path in modules if path.startswith(starts) and path not in gathered.imported)
