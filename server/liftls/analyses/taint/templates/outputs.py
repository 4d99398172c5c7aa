"""The outputs of a template that can harm its page, also in those that it extends, includes and imports."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from liftls.analyses.taint.domain.facts import html_danger
from liftls.analyses.taint.domain.html import Position
from liftls.analyses.taint.domain.values import GAP
from liftls.analyses.taint.templates.parser import Tag, parse, tags_in
from liftls.analyses.taint.templates.terms import (
    EACH,
    ESCAPED,
    Arguments,
    Expression,
    Names,
    Term,
    Terms,
    filtered,
)
from liftls.data.imported import Region
from liftls.db.queries import Database, Query
from liftls.plain import by_identity
from liftls.semantic.inputs import template_text, templates_named
from liftls.source.lines import Lines
from liftls.source.roots import nearness

_QUOTED = re.compile(r"""\s*["']([^"']+)["']""")
_IMPORTED = re.compile(r"(\w+)(?:\s+as\s+(\w+))?")
_MOST_TAGS = 20_000
_DEEPEST = 12
_LONGEST_QUOTE = 72

Steps = tuple[tuple[Region, str], ...]


class Output(NamedTuple):
    """`term.facts` say how it is escaped and where it stands. The last of `steps` is the output itself."""

    term: Term
    steps: Steps


@by_identity
class _Template:
    path: str
    text: str
    body: list[Tag | str]

    def step(self, tag: Tag, says: str) -> tuple[Region, str]:
        lines, shown = Lines(self.text), " ".join(self.text[tag.start : tag.end].split()).replace("`", "'")
        shown = shown if len(shown) <= _LONGEST_QUOTE else shown[: _LONGEST_QUOTE - 3] + "..."
        return Region(
            self.path, *lines.position(tag.start), *lines.position(tag.end), "utf-32"
        ), f"`{shown}` {says}"


class _Frame(NamedTuple):
    template: _Template
    names: dict[str, Terms]
    escapes: bool
    # The tags by which the walk has come here, each with what it does.
    way: tuple[tuple[_Template, Tag, str], ...] = ()

    def into(self, template: _Template, tag: Tag, says: str, names: Names) -> _Frame:
        return _Frame(template, dict(names), self.escapes, (*self.way, (self.template, tag, says)))


def template_file(db: Database, root: str, near: str, name: str) -> str | None:
    """The template of a name. Of several, it is the nearest one in a folder for templates."""
    found = [
        path for path in templates_named(db, (root, name.removeprefix("./").lstrip("/"))) if path != near
    ]
    return max(
        found,
        default=None,
        key=lambda path: (
            "template" in os.path.basename(path[: -len(name)].rstrip(os.sep)),
            nearness(near, path),
        ),
    )


@Query
def _parsed(db: Database, path: str) -> _Template:
    text = template_text(db, path)
    return _Template(path, text, parse(text))


@Query
def file_outputs(db: Database, wanted: tuple[str, str, bool]) -> tuple[Output, ...]:
    """For a template's file, its project's root and whether values are escaped by default."""
    path, root, escapes = wanted

    def load(near: str, name: str) -> _Template | None:
        found = template_file(db, root, near, name)
        return _parsed(db, found) if found else None

    return _Walk(load).run(_parsed(db, path), escapes)


@lru_cache(maxsize=256)
def text_outputs(text: str, escapes: bool) -> tuple[Output, ...]:
    return _Walk(lambda near, name: None).run(_Template("", text, parse(text)), escapes)


class _Walk:
    def __init__(self, load: Callable[[str, str], _Template | None]) -> None:
        self._load, self._position, self._left = load, Position(), _MOST_TAGS
        self._found: dict[Term, Steps] = {}
        self._blocks: dict[str, list[tuple[_Template, Tag]]] = {}
        self._macros: dict[tuple[str, str], tuple[_Template, Tag]] = {}

    def run(self, template: _Template, escapes: bool) -> tuple[Output, ...]:
        self._page(_Frame(template, {}, escapes))
        return tuple(Output(*pair) for pair in self._found.items())

    def _named(self, frame: _Frame, tag: Tag) -> _Template | None:
        name = _QUOTED.match(tag.arguments)
        return self._load(frame.template.path, name[1]) if name and len(frame.way) < _DEEPEST else None

    def _page(self, frame: _Frame) -> None:
        """A block that no ancestor places is walked too, since that ancestor may be in a library."""
        outer, self._blocks = self._blocks, {}
        ancestors: list[_Template] = []
        template: _Template | None = frame.template
        while template and template not in ancestors:
            ancestors.append(template)
            tags, own = list(tags_in(template.body)), frame._replace(template=template)
            for tag in tags:
                if tag.name == "block":
                    self._blocks.setdefault(tag.arguments.partition(" ")[0], []).append((template, tag))
                elif tag.name in ("macro", "import", "from"):
                    self._declare(own, tag)
            template = next((self._named(own, tag) for tag in tags if tag.name == "extends"), None)
        for child in ancestors[:-1]:
            self._body(
                frame._replace(template=child),
                [tag for tag in child.body if isinstance(tag, Tag) and tag.name == "set"],
            )
        self._body(frame._replace(template=ancestors[-1]), ancestors[-1].body)
        self._blocks = outer

    def _declare(self, frame: _Frame, tag: Tag) -> None:
        path = frame.template.path
        if tag.name == "macro":
            self._macros[path, tag.arguments.partition("(")[0].strip()] = frame.template, tag
        elif other := self._named(frame, tag):
            macros = {
                inner.arguments.partition("(")[0].strip(): (other, inner)
                for inner in tags_in(other.body)
                if inner.name == "macro"
            }
            self._macros |= {(other.path, name): macro for name, macro in macros.items()}
            for name, alias in _IMPORTED.findall(re.split(r"""["']""", tag.arguments)[-1]):
                if tag.name == "import":
                    self._macros |= {(path, f"{name}.{inner}"): macro for inner, macro in macros.items()}
                elif name in macros:
                    self._macros[path, alias or name] = macros[name]

    def _body(self, frame: _Frame, body: Sequence[Tag | str]) -> None:
        for part in body:
            if isinstance(part, str):
                self._position = self._position.after(part)
            elif self._left > 0:
                self._left -= 1
                self._tag(frame, part)

    def _tag(self, frame: _Frame, tag: Tag) -> None:
        text, names = tag.arguments, frame.names
        match tag.name:
            case "" | "firstof" | "call":
                self._output(frame, tag)
                self._branches(frame, tag)
            case "if":
                self._branches(frame, tag)
            case "for":
                targets, _, source = text.partition(" in ")
                items = tuple(term.at(EACH) for term in Expression(source, names).value())
                self._branches(
                    frame._replace(names=names | dict.fromkeys(re.findall(r"\w+", targets), items)), tag
                )
            case "with":
                self._branches(frame._replace(names=names | _bound(text, names)), tag)
            case "set":
                names.update(_bound(text, names) or dict.fromkeys(re.findall(r"\w+", text), ()))
            case "autoescape":
                is_off = text.lower() in ("off", "false", "none")
                inner = frame.into(frame.template, tag, "turns escaping off", names) if is_off else frame
                self._branches(inner._replace(escapes=not is_off), tag)
            case "filter" if filtered(text, (Term(""),)) == (Term(""),):
                self._branches(frame, tag)
            case "block":
                self._block(frame, text.partition(" ")[0])
            case "include" if other := self._named(frame, tag):
                given = _bound(text.partition(" with ")[2].removesuffix(" only"), names)
                is_alone = text.endswith((" only", "without context"))
                self._page(
                    frame.into(other, tag, "hands it on", {**({EACH: ()} if is_alone else names), **given})
                )
            case "url" | "static" | "csrf_token" | "trans" | "translate":
                self._position = self._position.after(GAP)

    def _branches(self, frame: _Frame, tag: Tag) -> None:
        """Each starts at the same place in the page, and is taken to end where the first does."""
        start, ends = self._position, []
        for branch in tag.branches:
            self._position = start
            self._body(frame, branch)
            ends.append(self._position)
        self._position = ends[0] if ends else start

    def _block(self, frame: _Frame, name: str) -> None:
        for template, tag in self._blocks.pop(name, ()):
            self._branches(frame._replace(template=template), tag)
            if not any(inner.arguments in ("super()", "block.super") for inner in tags_in(tag.branches[0])):
                break

    def _output(self, frame: _Frame, tag: Tag) -> None:
        expression = Expression(tag.arguments, frame.names)
        for term in (term for _, terms in expression.arguments() for term in terms):
            escaped = ESCAPED if frame.escapes and not term.is_safe else frozenset()
            term = Term(term.variable, term.path, term.facts | escaped | self._position.facts)
            if term not in self._found and (danger := html_danger(term.facts)):
                is_escaped = not term.facts.isdisjoint(ESCAPED)
                says = (
                    f"puts it in {danger}, where escaping is not enough"
                    if is_escaped
                    else "writes it unescaped"
                )
                way = (*frame.way, (frame.template, tag, says))
                self._found[term] = tuple(template.step(step, does) for template, step, does in way)
        for name, given in expression.calls:
            if (macro := self._macros.get((frame.template.path, name))) and len(frame.way) < _DEEPEST:
                self._branches(
                    frame.into(macro[0], tag, "hands it on", _parameters(macro[1], given)), macro[1]
                )
        self._position = self._position.after(GAP)


def _bound(text: str, names: Names) -> dict[str, Terms]:
    """The names of `a=x b=y`, or of Django's `x as a`."""
    value, is_named, name = text.rpartition(" as ")
    given = Expression(f"{name}={value}" if is_named and name.isidentifier() else text, names).arguments()
    return {keyword: terms for keyword, terms in given if keyword}


def _parameters(macro: Tag, given: Arguments) -> Names:
    formals = re.findall(r"[(,]\s*(\w+)", macro.arguments)
    by_position = zip(formals, (terms for keyword, terms in given if not keyword), strict=False)
    return {EACH: (), **dict(by_position), **{keyword: terms for keyword, terms in given if keyword}}
