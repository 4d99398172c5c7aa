"""Definitions that code may reach without spelling their names, each with the reason."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator

from liftls.models import library
from liftls.semantic.inputs import MODULE
from liftls.semantic.stdlib import is_standard
from liftls.survey.inventory import SurveyContext
from liftls.survey.knowledge import words
from liftls.survey.model import SurveyedDefinition
from liftls.survey.reachability.mentions import Mentions
from liftls.survey.reachability.surface import Surface, named_by
from liftls.syntax.facts import Key


def exposures(context: SurveyContext, surface: Surface, mentions: Mentions) -> dict[Key, str]:
    analysis = _Exposures(context, surface, mentions)
    return {
        key: reason
        for key, symbol in context.inventory.symbols.items()
        if (reason := analysis.reason(symbol))
    }


def owner_of(key: Key) -> Key | None:
    owner = key.name.rpartition(".")[0]
    return Key(key.path, owner) if owner else None


class _Exposures:
    def __init__(self, context: SurveyContext, surface: Surface, mentions: Mentions) -> None:
        self._context, self._inventory, self._loaded = context, context.inventory, surface.loaded
        uses = [use for summary in context.summaries.values() for use in summary.uses.values()]
        affixes = {affix for use in uses for affix in use.affixes}
        self._starts = tuple({start for start, end in affixes if not end})
        self._affixes = [(start, end) for start, end in affixes if end]
        self._lists_subclasses = any(use.lists_subclasses for use in uses)
        self._registered = dict(self._decorated())
        escaped = {key for use in uses for key in use.escaped}
        # Whoever loads a module or a class by its name may read anything in it.
        escaped.update(named_by(context, mentions.targets.union(*(use.strings for use in uses))))
        unread = set[str]().union(*self._inventory.outside.values())
        unread.update(*(summary.unread_words for summary in context.summaries.values()))
        escaped.update(cls for cls in self._inventory.ancestors if cls.name.rpartition(".")[2] in unread)
        self._escaped = self._with_relatives([*escaped, *self._registered])
        self._escaped.update(self._starred())
        # A mixin's methods may override those of any base of a class that it is mixed into.
        self._foreign: dict[Key, set[str]] = {}
        for cls, ancestors in self._inventory.ancestors.items():
            # A base that is not a surveyed class, such as the result of a call, counts as a library's.
            unknown = (base for base in ancestors if base not in self._inventory.ancestors)
            bases = {base if isinstance(base, str) else "?" for base in unknown}
            for relative in (cls, *(base for base in ancestors if isinstance(base, Key))):
                self._foreign.setdefault(relative, set()).update(bases)

    def _decorated(self) -> Iterator[tuple[Key, str]]:
        """What a decorator or a metaclass may register, and the classes around it."""
        plain = library.words("inert-decorators") | words("plain-decorators") | {"ABCMeta"}
        summaries = self._context.summaries
        wrappers = {Key(path, name) for path, summary in summaries.items() for name in summary.wrappers}
        for path, summary in summaries.items():
            for name, decorator, definition, is_library in summary.decorations:
                is_plain = decorator in ("setter", "getter", "deleter") or (is_library and decorator in plain)
                key = None if is_plain or definition in wrappers else Key(path, name)
                while key:
                    yield key, decorator
                    key = owner_of(key)

    def _with_relatives(self, given: Iterable[Key]) -> set[Key]:
        """Some classes with their subclasses, and with the ancestors of all those."""
        ancestors, keys = self._inventory.ancestors, set(given)
        found = keys | {cls for cls, above in ancestors.items() if not keys.isdisjoint(above)}
        return found | {base for key in found for base in ancestors.get(key, ()) if isinstance(base, Key)}

    def _starred(self) -> list[Key]:
        """The modules that an escaped module imports with `import *`."""
        modules = self._inventory.modules
        paths = {key.path for key in self._escaped if key.name == MODULE} | self._loaded
        imports = (taken for path in paths & modules.keys() for taken in modules[path].imports)
        return [Key(taken.target, MODULE) for taken in imports if taken.target and "*" in taken.names]

    def reason(self, symbol: SurveyedDefinition) -> str | None:
        key, name, owner = symbol.key, symbol.name, owner_of(symbol.key)
        if key in self._registered:
            return f"the decorator `{self._registered[key]}` may hand `{key.name}` to code that calls it"
        if name.startswith("__") and name.endswith("__"):
            return f"Python itself uses `{key.name}`"
        if name.startswith(tuple(words("hook-prefixes"))) or name[0] == name[-1] == "_":
            return f"a library may look for the name `{name}`"
        if name.startswith(self._starts) or any(
            name.startswith(start) and name.endswith(end) for start, end in self._affixes
        ):
            return f"the name `{name}` may be put together from a string"
        if symbol.kind == "class" and self._is_collected(key):
            return f"a base of `{key.name}` may keep a list of its subclasses"
        if owner is None:
            is_open = key.path in self._loaded or Key(key.path, MODULE) in self._escaped
            return f"the module of `{name}` is searched, passed on or loaded by name" if is_open else None
        if any(_may_call(base, name) for base in self._foreign.get(owner, ())):
            return f"a base class from outside the project may call `{key.name}`"
        if owner in self._escaped:
            return f"`{owner.name}` or an instance is passed on to code that may call `{name}`"
        return None

    def _is_collected(self, cls: Key) -> bool:
        """Whether a base may register a class, so that defining it is enough to use it."""
        for base in self._inventory.ancestors[cls]:
            if isinstance(base, Key):
                hook = Key(base.path, f"{base.name}.__init_subclass__")
                is_unread = base not in self._inventory.ancestors
                if (
                    self._lists_subclasses
                    or is_unread
                    or base in self._registered
                    or hook in self._inventory.symbols
                ):
                    return True
            elif base.endswith("TestCase") or not (is_standard(base) or base in words("plain-bases")):
                return True
        return False


def _may_call(base: str, name: str) -> bool:
    if base.startswith("builtins."):
        return hasattr(getattr(builtins, base.removeprefix("builtins."), None), name)
    return base not in words("silent-bases")
