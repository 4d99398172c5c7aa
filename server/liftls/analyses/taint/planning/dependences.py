"""What may flow into what within one definition, whatever the order of its statements.

This is much cheaper than tracking values, and errs toward an edge. It decides what is worth tracking.
A vertex is one of these:

| Vertex | Stands for |
| --- | --- |
| `x`, `self.x`, `config.x` | A variable, a field of the receiver, or a name that other code assigns |
| `x!` | What is written into the object that `x` holds |
| A node | A call of the project's code, a splice of text, or a lambda's result |
| `SOURCE`, `REQUEST`, `INPUT` | A client's data that enters here, a request as a whole, and a user's input |
| `STORE`, `LISTING` | What is read from a store or an archive; the names of files, which harm only a page |
| `RAISED`, `CAUGHT` | The text of the exceptions raised here; that, with what callees raise |
| `RESULT`, `RELAYED` | What is returned, and what is passed to a `partial` or to a function in a variable |
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from liftls.analyses.taint import lookup
from liftls.db.queries import Database
from liftls.semantic.calls.sites import CallSite, bind
from liftls.syntax import nodes
from liftls.syntax.facts import Key

SOURCE, REQUEST, INPUT, RESULT, RELAYED = "<source>", "<request>", "<input>", "<result>", "<relayed>"
STORE, LISTING, RAISED, CAUGHT, OPERAND = "<store>", "<listing>", "<raised>", "<caught>", "<operand>"
# The goals of a visit, besides `RESULT`, `RELAYED`, `RAISED` and `OPERAND`. The flows that begin in the
# definition; the sinks that its parameters reach; and those of them that run SQL or a command.
FLOWS, SINKS, TEXT_SINKS = "<flows>", "<sinks>", "<text sinks>"
# What it assigns that others can read; the same but for sources; and what it checks and changes of its
# arguments, which `RESULT` includes.
VARIABLES, CONSTANTS, EFFECTS = "<variables>", "<constants>", "<effects>"
WRITTEN = "!"
# A call with more targets gives what a call of unknown code does. The sinks of all its targets still count.
MOST_TARGETS = 8

Vertex = str | nodes.Node
Vertices = Set[Vertex]

_NOTHING: Vertices = frozenset()


class SinkInputs(NamedTuple):
    node: nodes.Node
    # Whether it runs SQL or a command, for which a spliced parameter counts too.
    runs_text: bool
    interpreted: Vertices
    # With its options and its receiver.
    operands: Vertices
    # False if only what a caller passes could show that it is a sink. That caller then reports the flow.
    is_evident: bool = True
    # Whether any input from outside the project counts.
    takes_any: bool = False
    is_page: bool = False


class Variable(NamedTuple):
    """A vertex of a definition's graph that has a name."""

    key: Key
    name: str


class Argument(NamedTuple):
    """What a callee's parameter or captured variable gets. `variable` holds the very object."""

    parameter: Variable
    inputs: Vertices
    variable: str | None
    is_receiver: bool = False


class Dependences:
    """The graph of one definition."""

    def __init__(self) -> None:
        self.inputs: dict[Vertex, set[Vertex]] = defaultdict(set)
        # The sites of the project's code, and the inputs of the expressions that they are given.
        self.calls: dict[nodes.Node, list[CallSite]] = {}
        self.operands: dict[nodes.Expr | None, tuple[Vertices, str | None]] = {}
        # The calls that are given each variable's object, and the variables whose objects are written here.
        self.passed: dict[str, list[nodes.Node]] = defaultdict(list)
        self.written: set[str] = set()
        # The calls that may have given each variable's object, and may have kept it too.
        self.sharing: dict[str, list[nodes.Node]] = defaultdict(list)
        # The expression behind each name that other code may assign, or the definition that relays values.
        self.reads: dict[str, nodes.Expr | Key] = {}
        self.captured: dict[Key, list[str]] = {}
        self.sinks: list[SinkInputs] = []
        # The inputs of tests, and of calls that are unsafe with some options.
        self.checks: list[Vertices] = []
        self.options: set[Vertex] = set()
        self.splices: set[nodes.Node] = set()
        self.relayed: list[nodes.Expr] = []
        self.has_source = False
        # The inputs of each expression, and the nodes that may raise with some of those in the message.
        self.expressions: dict[nodes.Node, Vertices] = {}
        self.raising: list[nodes.Node] = []
        self._outputs: dict[Vertex, list[Vertex]] = {}
        # By the identity of a site in `calls`, since hashing one is slow.
        self._arguments: dict[int, tuple[Argument, ...]] = {}

    @property
    def outputs(self) -> dict[Vertex, list[Vertex]]:
        if not self._outputs:
            for vertex, inputs in self.inputs.items():
                for source in inputs:
                    self._outputs.setdefault(source, []).append(vertex)
        return self._outputs

    def summarised(self, call: nodes.Node) -> Sequence[CallSite]:
        """The sites whose results and effects are followed."""
        return sites if len(sites := self.calls[call]) <= MOST_TARGETS else ()

    def arguments(self, db: Database, site: CallSite) -> Sequence[Argument]:
        known = self._arguments.get(id(site))
        return tuple(self._bind(db, site)) if known is None else known

    def bind_all(self, db: Database) -> None:
        self._arguments = {
            id(site): tuple(self._bind(db, site)) for sites in self.calls.values() for site in sites
        }

    def _bind(self, db: Database, site: CallSite) -> Iterator[Argument]:
        callee = lookup.definition_of(site)
        for name in self.captured.get(callee, ()):
            yield Argument(Variable(callee, name), {name}, name)
        binding, everything = bind(db, site), self.inputs.get(site.node, _NOTHING)
        for number, (formal, actual) in enumerate(binding.pairs):
            is_receiver = site.is_bound and not number
            if is_receiver and not actual.value:
                is_filled = lookup.method_name(site) == "__post_init__"
                yield Argument(
                    Variable(callee, formal.name), everything if is_filled else _NOTHING, None, True
                )
            else:
                known = None if actual.home else self.operands.get(actual.value)
                yield Argument(Variable(callee, formal.name), *(known or (everything, None)), is_receiver)
        if binding.unpacked:
            for name in lookup.parameter_names(db, site)[site.is_bound :]:
                yield Argument(Variable(callee, name), everything, None)
