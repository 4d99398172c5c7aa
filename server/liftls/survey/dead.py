"""Definitions and modules that nothing refers to. Whatever might be a use counts as one."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterator, Mapping
from itertools import islice

from liftls.analysis import library
from liftls.analysis.inputs import MODULE
from liftls.analysis.modules import PACKAGE
from liftls.analysis.roles import is_private_name
from liftls.analysis.standard import is_standard
from liftls.model.facts import Key
from liftls.survey.inventory import Gathered
from liftls.survey.knowledge import words
from liftls.survey.mentions import Mentions
from liftls.survey.model import Dead, Module, Symbol
from liftls.survey.reading.uses import words_of
from liftls.survey.surface import Surface, named_by

_PROTOCOLS = ("typing.Protocol", "typing_extensions.Protocol")


def dead_code(gathered: Gathered, surface: Surface, mentions: Mentions) -> tuple[Dead, ...]:
    """Any use from another module keeps a definition, so that one wrong guess cannot condemn a project."""
    finder = _Finder(gathered, surface, mentions)
    return tuple(one for module in gathered.inventory.sources.values() for one in finder.dead_in(module))


def owner_of(key: Key) -> Key | None:
    owner = key.name.rpartition(".")[0]
    return Key(key.path, owner) if owner else None


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


class _Finder:
    def __init__(self, gathered: Gathered, surface: Surface, mentions: Mentions) -> None:
        self._gathered, self._surface, self._inventory = gathered, surface, gathered.inventory
        # Who has each word as an attribute, and who in a string.
        self._attributes: dict[str, list[Key]] = {}
        self._strings: dict[str, list[Key]] = {}
        self._affixes: set[tuple[str, str]] = set()
        # The modules and classes of which any name may be taken.
        self._searched: set[Key] = set()
        self._anywhere = set(mentions.attributes).union(*self._inventory.outside.values())
        self._lists_subclasses = False
        texts = set[str]()
        for path, reading in gathered.readings.items():
            self._anywhere |= reading.unread_words
            for name, uses in reading.uses.items():
                self._note(Key(path, name))
                texts |= uses.strings
        self._named = {*surface.entered, *named_by(gathered, texts)}
        self._note_loaded(texts | mentions.targets)
        # Whoever loads a class by its name calls its methods too.
        self._searched |= self._named & self._inventory.ancestors.keys()
        self._registered = set(self._handed_over())
        self._offered = self._with_relatives(surface.offered)
        self._searched = self._with_relatives(frozenset(self._searched), and_heirs=True)
        self._owners: dict[str, list[Key]] = {}
        for key, symbol in self._inventory.symbols.items():
            if symbol.kind == "method" and (owner := owner_of(key)):
                self._owners.setdefault(symbol.name, []).append(owner)
        # A mixin's methods may override those of any base of a class that it is mixed into.
        self._foreign: dict[Key, set[str]] = {}
        for cls, ancestors in self._inventory.ancestors.items():
            for one in (cls, *(each for each in ancestors if isinstance(each, Key))):
                self._foreign.setdefault(one, set()).update(
                    each for each in ancestors if isinstance(each, str)
                )

    def _note(self, source: Key) -> None:
        uses, linker = self._gathered.readings[source.path].uses[source.name], self._gathered.linker
        for word in uses.attributes:
            self._attributes.setdefault(word, []).append(source)
        for word in {word for text in uses.strings for word in words_of(text)}:
            self._strings.setdefault(word, []).append(source)
        self._affixes |= uses.affixes
        self._lists_subclasses |= uses.lists_subclasses
        for called, given in uses.passed:
            end = linker.follow(given).end if linker.is_third_party(called) else None
            if end and end.path and not self._inventory.modules[source.path].is_test:
                self._searched.add(Key(end.path, end.name.removesuffix("()")))
        for chain in (*uses.searched, *uses.chains):
            end = linker.follow(chain).end
            # A module that is handed on as a value may have any of its names read.
            if end and end.path and (not end.name or chain in uses.searched):
                self._searched.add(Key(end.path, end.name.removesuffix("()") or MODULE))

    def _note_loaded(self, texts: set[str]) -> None:
        """Whoever names a module that nothing imports, such as settings, may read all that is in it."""
        sources = self._inventory.sources
        for path in sources.keys() - self._gathered.imported:
            if sources[path].name in texts and not self._gathered.readings[path].has_main_guard:
                self._named.add(Key(path, MODULE))
                self._searched.add(Key(path, MODULE))
        for path in {one.path for one in self._searched if one.name == MODULE} | self._surface.loaded:
            starred = (
                (one.target for one in sources[path].imports if "*" in one.names) if path in sources else ()
            )
            self._searched.update(Key(one, MODULE) for one in starred if one)

    def _handed_over(self) -> Iterator[Key]:
        """What a decorator or a metaclass may register."""
        plain = library.words("inert-decorators") | words("plain-decorators") | {"ABCMeta"}
        readings = self._gathered.readings
        for path, reading in readings.items():
            for name, decorator, chain in reading.handed:
                end = self._gathered.linker.follow(chain).end if chain else None
                wraps = end and end.path and end.path in readings and end.name in readings[end.path].wrappers
                if decorator not in plain and not wraps:
                    yield Key(path, name)

    def _with_relatives(self, keys: frozenset[Key], and_heirs: bool = False) -> set[Key]:
        """A class has the methods of its ancestors, and an instance may be one of a subclass."""
        ancestors = self._inventory.ancestors
        found = {
            *keys,
            *(cls for cls, above in ancestors.items() if and_heirs and not keys.isdisjoint(above)),
        }
        return found | {one for key in found for one in ancestors.get(key, ()) if isinstance(one, Key)}

    def dead_in(self, module: Module) -> Iterator[Dead]:
        users = {one.key: self._users(one) for one in module.symbols}
        alive = {
            one.key
            for one in module.symbols
            if self._is_kept(one) or any(user.path != module.path for user in users[one.key])
        }
        if self._is_orphan(module, alive):
            yield Dead(Key(module.path, MODULE), module.lines)
            return
        kept = self._gathered.readings[module.path].kept
        alive |= {Key(module.path, name) for name in (MODULE, *kept)}
        alive |= {one.key for one in module.symbols if "." not in one.key.name and _is_special(one.name)}
        # A member lives only as long as its class, unless it is registered or a comment keeps it.
        alive = {one for one in alive if not owner_of(one) or one in self._registered or one.name in kept}
        alive |= {owner for one in list(alive) if (owner := owner_of(one))}
        self._spread(module, users, alive)
        for one in (one for one in module.symbols if one.key not in alive):
            if (owner := owner_of(one.key)) is None or owner in alive:
                others = {
                    user for user in users[one.key] if not f"{user.name}.".startswith(f"{one.key.name}.")
                }
                yield Dead(one.key, one.lines, tuple(sorted(others)))

    def _spread(self, module: Module, users: Mapping[Key, set[Key]], alive: set[Key]) -> None:
        """Add to `alive` what the live definitions of a module use."""
        pending = [one for one in module.symbols if one.key not in alive]
        waiting: dict[Key | None, list[Symbol]] = {}
        for one in pending:
            for key in (owner_of(one.key), *users[one.key]):
                waiting.setdefault(key, []).append(one)
        while pending:
            one = pending.pop()
            if one.key not in alive and self._rises(one, users[one.key], alive):
                alive.add(one.key)
                pending += waiting.get(one.key, ())

    def _rises(self, symbol: Symbol, users: set[Key], alive: set[Key]) -> bool:
        if (owner := owner_of(symbol.key)) is None:
            return not alive.isdisjoint(users)
        is_used = any(one in alive or one.path != owner.path for one in users)
        return owner in alive and (is_used or self._is_kept(symbol) or self._is_called_for_us(symbol, owner))

    def _users(self, symbol: Symbol) -> set[Key]:
        found = {one.source for one in self._inventory.referrers.get(symbol.key, ())}
        found.update(self._strings.get(symbol.name, ()))
        if owner := owner_of(symbol.key):
            mangled = f"_{owner.name.rpartition('.')[2].lstrip('_')}{symbol.name}"
            found.update(self._attributes.get(symbol.name, ()), self._attributes.get(mangled, ()))
        return found - {symbol.key}

    def _is_orphan(self, module: Module, alive: set[Key]) -> bool:
        """A method's name says nothing of its module, since any object may have one like it."""
        path, whole = module.path, Key(module.path, MODULE)
        stem = os.path.basename(path).removesuffix(".py")
        if path.endswith(PACKAGE) or path in self._gathered.imported or path in self._surface.loaded:
            return False
        if whole in self._named or whole in self._offered or stem in self._anywhere or module.exports:
            return False
        reading = self._gathered.readings[path]
        is_known = not reading.unread and not module.text.startswith("#!") and bool(module.text.strip())
        is_silenced = any(one.name in reading.kept and one.kind != "variable" for one in module.symbols)
        needed = (one for one in alive if not owner_of(one) or one in self._registered)
        return is_known and not is_silenced and not any(needed)

    def _is_kept(self, symbol: Symbol) -> bool:
        """Whether something that we cannot see may use it."""
        key, name = symbol.key, symbol.name
        if key in self._named or key in self._offered or key in self._registered or name in self._anywhere:
            return True
        if any(name.startswith(start) and name.endswith(end) for start, end in self._affixes):
            return True
        if name.startswith(tuple(words("duck-prefixes"))):
            return True
        holder = owner_of(key) or Key(key.path, MODULE)
        if not is_private_name(name) and (holder in self._searched or key.path in self._surface.loaded):
            return True
        if symbol.kind == "variable" and os.path.basename(key.path) in words("settings-files"):
            return True
        if symbol.kind == "class" and self._is_collected(key):
            return True
        is_top = holder.name == MODULE and (key.path not in self._gathered.imported or name != "main")
        return is_top and name in words("entry-names")

    def _is_collected(self, cls: Key) -> bool:
        """Whether having its bases may be enough to put a class to use."""
        for one in self._inventory.ancestors[cls]:
            if isinstance(one, Key):
                hook = Key(one.path, f"{one.name}.__init_subclass__")
                if self._lists_subclasses or one in self._registered or hook in self._inventory.symbols:
                    return True
            elif one.endswith("TestCase") or not (is_standard(one) or one in words("plain-bases")):
                return True
        return False

    def _is_called_for_us(self, symbol: Symbol, owner: Key) -> bool:
        """Whether Python, a base class or the holder of an instance may use a member."""
        name = symbol.name
        if _is_special(name) or name in words("duck-methods") or "override" in symbol.decorators:
            return True
        for base in self._foreign.get(owner, ()):
            if base.startswith("builtins."):
                if hasattr(getattr(builtins, base.removeprefix("builtins."), None), name):
                    return True
            elif base not in _PROTOCOLS and (base not in words("plain-bases") or symbol.kind == "class"):
                return True
        if self._declares(owner, name) or self._is_duck_typed(name):
            return True
        # An instance of any public class of a library may reach its users.
        is_open = self._surface.is_library and not is_private_name(owner.name)
        return not is_private_name(name) and (is_open or self._is_offered(owner, name))

    def _declared(self, cls: Key, name: str) -> Iterator[Symbol]:
        for one in (cls, *self._inventory.ancestors.get(cls, ())):
            if isinstance(one, Key) and (
                found := self._inventory.symbols.get(Key(one.path, f"{one.name}.{name}"))
            ):
                yield found

    def _declares(self, cls: Key, name: str) -> bool:
        """Whether a method is part of a stated interface."""
        for one in self._declared(cls, name):
            bases = self._inventory.ancestors.get(owner_of(one.key) or cls, ())
            if any(each.startswith("abstract") for each in one.decorators) or any(
                b in _PROTOCOLS for b in bases
            ):
                return True
        return False

    def _is_duck_typed(self, name: str) -> bool:
        """Whether unrelated classes have a public method that nothing here calls: someone else must."""
        firsts = (cls for cls in self._owners.get(name, ()) if len(list(self._declared(cls, name))) == 1)
        return not is_private_name(name) and len(list(islice(firsts, 2))) > 1

    def _is_offered(self, cls: Key, name: str) -> bool:
        return any(owner_of(one.key) in self._offered for one in self._declared(cls, name))
