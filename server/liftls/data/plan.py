"""What a project's sessions tell the rules. Paths start at the project's root."""

from __future__ import annotations

from typing import NamedTuple


def is_within(path: str, part: str) -> bool:
    """Whether a file is `part`, or lies in it. A part may be a module that will become a package."""
    return part in (path, ".") or path.startswith(part.removesuffix(".py") + "/") or path == f"{part}.py"


class Layering(NamedTuple):
    """Layers from the top down. A file belongs to the layer that names it most specifically."""

    layers: tuple[tuple[str, tuple[str, ...]], ...]
    # Pairs of layers, and pairs of files or folders, each with the importer first.
    forbidden: tuple[tuple[str, str], ...] = ()
    allowed: tuple[tuple[str, str], ...] = ()
    covers_type_checking: bool = False

    def layer_of(self, path: str) -> str | None:
        found = [(len(part), name) for name, parts in self.layers for part in parts if is_within(path, part)]
        return max(found)[1] if found else None

    def breach(self, importer: str, imported: str) -> str | None:
        """Why one file may not import another."""
        own, other = self.layer_of(importer), self.layer_of(imported)
        if (
            not own
            or not other
            or any(is_within(importer, a) and is_within(imported, b) for a, b in self.allowed)
        ):
            return None
        names = [name for name, _ in self.layers]
        if names.index(other) < names.index(own):
            return f"the layer `{own}` may not import `{other}`, which is above it"
        return f"the layer `{own}` may not import `{other}`" if (own, other) in self.forbidden else None


class Directives(NamedTuple):
    layerings: tuple[Layering, ...] = ()
    # The file and the qualified name of what is to be removed. A whole module has no name.
    doomed: tuple[tuple[str, str], ...] = ()
