"""What libraries do with untrusted values, as read from TOML: ours, and the user's own.

A name is dotted, with `()` for the result of a call. `*.name` stands for that method on anything,
and `a.{b,c}` for both `a.b` and `a.c`.
"""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from liftls.errors import suggest

Placeholder = Literal["qmark", "format", "named", "pyformat", "numeric", "dollar"]
FlowCode = Literal[
    "sql-injection", "command-injection", "code-injection", "template-injection", "unsafe-deserialization",
    "path-traversal", "xss", "ssrf", "xxe", "ldap-injection", "xpath-injection", "nosql-injection",
    "open-redirect", "trust-boundary", "mass-assignment", "regex-dos", "permissive-cors",
]  # fmt: skip
MisuseCode = Literal[
    "unverified-tls", "unverified-jwt", "weak-hash", "insecure-random", "insecure-cookie", "debug-enabled",
    "insecure-temp-file", "xss", "unsafe-deserialization", "csrf-disabled", "permissive-cors",
    "unsafe-setting",
]  # fmt: skip
# Besides a rule's code, a sanitiser may give a path that has no `..` left in it.
GuardCode = FlowCode | Literal["resolved"]


def _expanded(name: str) -> Iterator[str]:
    if found := re.search(r"\{([^{}]*)\}", name):
        for part in found[1].split(","):
            yield from _expanded(name[: found.start()] + part.strip() + name[found.end() :])
    elif re.fullmatch(r"(?:\*|\w+)(?:\.\w+|\(\))*", name):
        yield name
    else:
        raise ValueError(f"`{name}` is not a dotted name")


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _pairs(value: object) -> object:
    return list(value.items()) if isinstance(value, dict) else value


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise ValueError(f"it is not a regular expression ({error})") from None


_Many = BeforeValidator(_listed)
Names = Annotated[
    tuple[str, ...],
    _Many,
    AfterValidator(lambda names: tuple(n for written in names for n in _expanded(written))),
]
Pattern = Annotated[str, AfterValidator(_pattern)]


class Model(BaseModel):
    model_config = ConfigDict(
        defer_build=True,
        frozen=True,
        extra="forbid",
        alias_generator=lambda name: name.rstrip("_").replace("_", "-"),
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        known = {field.alias or name for name, field in cls.model_fields.items()}
        spelt = {
            str(key).replace("_", "-").replace("sanitizer", "sanitiser"): item for key, item in value.items()
        }
        if unknown := next((key for key in spelt if key not in known), None):
            raise ValueError(f"there is no field `{unknown}`{suggest(unknown, known)}")
        return spelt


class Option(Model):
    """Holds if an argument, or its entry `key`, is among the constants, names or marks, or matches."""

    at: int | None = None
    keyword: Annotated[tuple[str, ...], _Many] = ()
    key: str | None = None
    is_: Annotated[tuple[Any, ...], _Many] = ()
    matches: Pattern | None = None
    # Whether it holds if the argument is left out, and if its value cannot be told.
    absent: bool = False
    unknown: bool = False


Options = Annotated[tuple[Option, ...], _Many]


def _qualified(names: tuple[str, ...]) -> tuple[str, ...]:
    """Check that a name is dotted or a builtin's, since any other would match nothing."""
    for name in names:
        if "." not in name and not hasattr(builtins, name.removesuffix("()")):
            raise ValueError(f"`{name}` lacks its module, as in `module.{name}`")
    return tuple(name if "." in name else f"builtins.{name}" for name in names)


class Call(Model):
    calls: Annotated[Names, AfterValidator(_qualified)]


class Conditional(Call):
    """A model that applies when all of `when` hold, and none of `unless`."""

    when: Options = ()
    unless: Options = ()


class Source(Call):
    """A taint source: calls or plain values, and whatever is reached through them."""

    remote: bool = True
    # Whether it gives only text, and never a structure that the client has shaped.
    text: bool = False
    # The rules that it counts for, if not all, and what it holds, if not plainly a client's data.
    only: Annotated[tuple[FlowCode, ...], _Many] = ()
    holds: str = ""
    # Whether it counts only for the sinks of the function that reads it.
    is_nearby: bool = False

    @field_validator("calls")
    @classmethod
    def _without_result(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name.removesuffix("()") for name in names)


class Sink(Conditional):
    code: FlowCode
    at: Annotated[tuple[Annotated[int, Field(ge=0)], ...], _Many] = (0,)
    keywords: Annotated[tuple[str, ...], _Many] = ()
    form: Literal[
        "text", "all", "receiver",
        "shell-option", "argv", "varargs", "filter", "body", "upload", "store", "header", "option", "keys"
    ] = "text"  # fmt: skip
    # A name so common that only the text, or an import of one of `modules`, shows it to be a sink.
    ambiguous: bool = False
    resembles: Pattern | None = None
    modules: Names = ()
    # Whether another method may have set the response's type.
    has_shared_type: bool = False
    # What the code of its receiver must look like.
    receivers: Pattern | None = None
    # Whether the result is as untrusted as the argument.
    passes: bool = False
    # The entry that matters, if the argument is a dictionary.
    entry: str | None = None
    # Whether it takes an open file as well as a path.
    takes_files: bool = False
    # For a template that it renders at once: whether values are escaped by default.
    escapes: bool | None = None
    # Whether only the strict profile reports it.
    strict: bool = False
    # For SQL: the keyword under which the call takes bound values, if a fill can add them.
    binds: str | None = None
    # For a command: whether this machine's own shell runs it, which on Windows is `cmd.exe`.
    local_shell: bool = False
    # Whether any input from outside the project counts, such as a public parameter, and not only a client's.
    any_input: bool = False
    # Whether it gives the content of the file that it is given.
    reads: bool = False
    # Whether it gives code for another sink to run. A client's data is reported here, and other input there.
    compiles: bool = False


class Shape(Sink):
    """A sink that `sinks/shapes.py` knows by the shape of the code, and not by a name."""

    name: str
    calls: Names = ()
    # What it does with the value, for evidence; and a finding's harm and action, where its rule's do not fit.
    does: str = ""
    harm: str = ""
    action: str = ""


class Sanitiser(Conditional):
    # With neither codes nor facts, the result is harmless in every sink.
    codes: Annotated[tuple[GuardCode, ...], _Many] = ()
    # Those of `domain/facts.py`, which are enough only in some places.
    facts: Annotated[tuple[str, ...], _Many] = ()
    # Whether it gives a whole page, which does no harm where a view returns it.
    renders: bool = False
    # Whether it raises for what is not harmless, so that its argument is harmless afterwards too.
    validates: bool = False
    # Whether it only adds a layer of POSIX shell quoting: to one word, or to each of a list that it joins.
    quotes: Literal["word", "words"] | None = None

    @property
    def is_total(self) -> bool:
        return not (self.codes or self.facts)


class Validator(Call):
    """A test whose true result shows that its first argument is harmless for these rules."""

    codes: Annotated[tuple[FlowCode, ...], _Many] = ()


class Propagator(Call):
    """A call whose result is the text of its receiver and arguments, reshaped at most."""

    # What an earlier sanitiser or guard no longer vouches for after it.
    undoes: Annotated[tuple[str, ...], _Many] = ()
    facts: Annotated[tuple[str, ...], _Many] = ()
    # What stands between the arguments, if it joins them.
    joins: str | None = None
    returns: str | None = None
    # Whether only its first or its last argument counts.
    first_only: bool = False
    last_only: bool = False
    # If it gives a pair: the rules that the second part cannot harm.
    second: Annotated[tuple[FlowCode, ...], _Many] = ()


class Entry(Model):
    """Functions that a library calls with a client's data. All that is stated must hold of one."""

    decorators: Names = ()
    # Patterns for its name, for the dotted name of one of its class's bases, and for its parameters' names.
    function: Pattern | None = None
    base: Pattern | None = None
    parameters: Pattern | None = None
    # Its file imports one of these.
    modules: Names = ()
    # Patterns for the parameters that the client fills, that are requests, and that are a server's variables.
    inputs: Pattern = ".*"
    requests: Pattern | None = None
    environments: Pattern | None = None
    only_first: bool = False
    only: Annotated[tuple[FlowCode, ...], _Many] = ()
    # Whether the library checks each argument against its annotation.
    is_typed: bool = False
    # Whether its class's route has the pattern, and what becomes of its result.
    is_routed: bool = False
    returns: Literal["html", "chunks", "location"] | None = None
    says: str = "comes from the client"


class Subclass(Model):
    """Classes of libraries that need not be installed, and the base by which our models know them."""

    base: str
    classes: Pattern


class Relay(Call):
    """It runs the function at `at` or `keyword`, with the arguments that follow or those in `arguments`."""

    at: int | None = None
    keyword: Annotated[tuple[str, ...], _Many] = ()
    arguments: str | None = None


class Mark(Conditional):
    """Gives a call's result, or its receiver, a mark that an `Option` can ask for."""

    name: str
    on_receiver: bool = False


class Repair(Model):
    """The value that makes a setting safe, or the first option in a misuse's `when`. None removes it."""

    value: str | None = None
    # As in `Fill`: all that changes, and whether calls that work today may raise.
    caveat: str = "It changes a setting."
    raises: bool = False
    # The packages whose calls it suits, where a method on anything may be the misuse.
    modules: Names = ()
    # Where each package takes the option by position.
    positions: Annotated[tuple[tuple[str, int], ...], BeforeValidator(_pairs)] = ()


class Misuse(Conditional):
    """A call that is unsafe whatever data it gets. `says` follows the call in a message."""

    code: MisuseCode
    says: str
    least_arguments: int = 0
    # Whether its result is as untrusted as its arguments, though the call is otherwise a sanitiser.
    passes: bool = False
    # Whether the default profile reports it only in a file that imports a web framework.
    needs_web: bool = False
    repair: Repair | None = None


class Setting(Model):
    """An unsafe value for a variable, an attribute or a key. With `on`, only of such an object."""

    code: MisuseCode
    names: Names
    is_: Annotated[tuple[Any, ...], _Many]
    on: Names = ()
    # Another setting of the same module that must be true too.
    beside: str | None = None
    says: str
    repair: Repair | None = None
    # For a variable of a settings file, where that has other effects than an application's attribute.
    variable_repair: Repair | None = None


class Credential(Call):
    """An argument that is a password or a key, whatever it is called."""

    at: int | None = None
    keyword: Annotated[tuple[str, ...], _Many] = ()
    meaning: str = "password"


class Driver(Model):
    modules: Names
    placeholder: Placeholder | None = None


class Launcher(Model):
    """A program that runs a script, or another program, which its arguments name."""

    # In lower case, with no folder, version or `.exe`.
    programs: tuple[str, ...]
    # The language of its scripts: that of a POSIX shell, or any other.
    language: Literal["shell", "other"] = "shell"
    # The option whose value is a script, and whether all later words belong to that script.
    script_option: Pattern | None = None
    script_takes_rest: bool = False
    # The option after which all words are mere data, and the options that take a value.
    final_option: Pattern | None = None
    value_options: tuple[str, ...] = ()
    # After its options and this many operands, the rest is data, a command, words that it joins into a
    # script, one script, or a script's file.
    operands: int = 0
    rest: Literal["data", "command", "joined", "script", "file"] = "data"
    # When it parses its standard input. "alone" is when it has no script and no rest.
    stdin: Literal["never", "alone", "always"] = "never"
    # Whether its name and script option show it to be run, even among an unknown program's arguments.
    is_distinctive: bool = False


class Platform(Call):
    """A value, or a call's result, that tells the operating system."""

    windows: str
    linux: str


C = TypeVar("C", bound=Call)


class Table(Generic[C]):
    def __init__(self, entries: tuple[C, ...]) -> None:
        self.by_name: dict[str, list[C]] = {}
        for entry in entries:
            for name in entry.calls:
                self.by_name.setdefault(name, []).append(entry)
        # The last word of each name, which rules most calls out at a glance.
        self.words = frozenset(name.rpartition(".")[2] for name in self.by_name)
        # The names that are methods of objects, by their last word.
        self.methods: dict[str, list[str]] = {}
        for name in self.by_name:
            if name[0] == "*" or "()" in name:
                self.methods.setdefault(name.rpartition(".")[2], []).append(name)

    def all(self, name: str, method: str = "") -> list[C]:
        """The entries for a name, or else those for `method` on anything."""
        return self.by_name.get(name) or self.by_name.get(f"*.{method}", [])

    def get(self, name: str, method: str = "") -> C | None:
        return next(iter(self.all(name, method)), None)


class Models(Model):
    source: tuple[Source, ...] = ()
    sink: tuple[Sink, ...] = ()
    shape: tuple[Shape, ...] = ()
    entry: tuple[Entry, ...] = ()
    subclass: tuple[Subclass, ...] = ()
    sanitiser: tuple[Sanitiser, ...] = ()
    validator: tuple[Validator, ...] = ()
    propagator: tuple[Propagator, ...] = ()
    relay: tuple[Relay, ...] = ()
    mark: tuple[Mark, ...] = ()
    misuse: tuple[Misuse, ...] = ()
    setting: tuple[Setting, ...] = ()
    credential: tuple[Credential, ...] = ()
    driver: tuple[Driver, ...] = ()
    launcher: tuple[Launcher, ...] = ()
    platform: tuple[Platform, ...] = ()

    def __add__(self, other: Models) -> Models:
        return Models.model_construct(
            **{name: getattr(self, name) + getattr(other, name) for name in Models.model_fields}
        )


class Tables:
    """Models by the names that they cover."""

    def __init__(self, models: Models) -> None:
        self.models = models
        self.sources, self.sinks = Table(models.source), Table(models.sink)
        self.sanitisers, self.validators = Table(models.sanitiser), Table(models.validator)
        self.propagators, self.marks = Table(models.propagator), Table(models.mark)
        self.misuses, self.credentials = Table(models.misuse), Table(models.credential)
        self.relays = Table(models.relay)

    @cached_property
    def shapes(self) -> Mapping[str, Shape]:
        return {shape.name: shape for shape in self.models.shape}

    @cached_property
    def settings(self) -> Mapping[str, Setting]:
        return {name: setting for setting in self.models.setting for name in setting.names}

    @cached_property
    def launchers(self) -> Mapping[str, Launcher]:
        return {name: launcher for launcher in self.models.launcher for name in launcher.programs}

    @cached_property
    def platforms(self) -> Mapping[str, Platform]:
        return {name: platform for platform in self.models.platform for name in platform.calls}

    @cached_property
    def names(self) -> frozenset[str]:
        """Every name in the models, with all that it is reached through."""
        found = set()
        for table in vars(self).values():
            for name in table.by_name if isinstance(table, Table) else ():
                found |= {name[: end.start()] for end in re.finditer(r"[.(]|$", name)}
        return frozenset(found - {"*"})
