"""Decide whether a call is a sink, and which of its values it interprets."""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.analyses.sql.text import looks_like_sql
from liftls.analyses.taint import lookup
from liftls.analyses.taint.domain.arguments import Arguments, Condition
from liftls.analyses.taint.domain.facts import NOT_FIRST, SQL, TEXT
from liftls.analyses.taint.domain.taints import Origin, Taint, is_attribute
from liftls.analyses.taint.domain.values import CLEAN, DICT, END_OF_OPTIONS, GAP, LIST, TUPLE, Value, sequence
from liftls.analyses.taint.shell import quoting
from liftls.analyses.taint.shell.commands import is_for_windows, uses_in_script
from liftls.analyses.taint.shell.platforms import is_on_windows
from liftls.models.library import driver_of, words
from liftls.models.schema import Option, Sink
from liftls.plain import replace
from liftls.semantic.calls.sites import CallSite
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import imported_names
from liftls.syntax import nodes

_NOT_HTML = re.compile(r"(?:text/(?!html|xml)|application/(?!xhtml|xml)|image/(?!svg))[\w.+-]+(?:;.*)?")
_SETS_TYPE = re.compile(r"(?i)(?:content|mime|media).?type")
_SHELL_OPTION = Option.model_construct(keyword=("shell",), is_=(True,))
_RUNS_SCRIPT = ("$where", "$function", "$accumulator", "$expr", "$regex")
# The forms that look into a value. A helper that is given such a value leaves that to its caller.
STRUCTURED = ("first", "string", "windows", "argv", "filter", "body", "keys")


def given_to(sink: Sink, given: Arguments) -> Iterator[tuple[str, Value, frozenset[Condition]]]:
    """The values that a sink takes, each with the form in which it reads it, and on what conditions."""
    if sink.form == "shell-option":
        flag = given.value(None, "shell")
        is_computed = "shell" in given.named and flag.constant is UNKNOWN and not flag.parameter
        for form, is_on in (("first", True), ("argv", False)):
            wishes = [] if is_computed else [(_SHELL_OPTION, is_on)]
            if (conditions := given.conditions(sink, *wishes)) is not None:
                yield from ((form, value, conditions) for value in _arguments(sink, given))
    elif (conditions := given.conditions(sink)) is not None:
        yield from ((form, value, conditions) for form, value in _read(sink, given))


def _arguments(sink: Sink, given: Arguments) -> list[Value]:
    return [*map(given.value, sink.at), *(given.value(None, keyword) for keyword in sink.keywords)]


def _read(sink: Sink, given: Arguments) -> Iterator[tuple[str, Value]]:
    if sink.form == "receiver":
        yield "text", given.receiver
    elif sink.form == "all":
        yield from (("text", argument) for argument in given.values())
    elif sink.form == "varargs":
        yield "argv", sequence([part.value for part in given.positional[min(sink.at, default=0) :]])
    elif sink.entry:
        yield from (
            ("text", given.value(None, keyword).entries.get(sink.entry, CLEAN)) for keyword in sink.keywords
        )
    elif sink.form != "store":
        form = "text" if sink.form in ("upload", "header") else sink.form
        yield from ((form, value) for value in _arguments(sink, given))


def for_platform(ctx: FunctionContext, node: nodes.Node, form: str, value: Value) -> str:
    """The form in which this machine's own shell reads a command."""
    if form not in ("first", "text"):
        return form
    flag = node.argument(None, "shell") if isinstance(node, nodes.Call) else None
    if isinstance(flag, nodes.Call) and flag.name == "isinstance":
        return "string"
    is_for_cmd = bool(value.items) and is_for_windows(value.items[0].text)
    was_quoted_there = any(quoting.QUOTED_ON_WINDOWS in taint.harmless_in for taint in value.everything())
    return "windows" if is_for_cmd or was_quoted_there or is_on_windows(ctx, node) else form


def interpreted(form: str, value: Value) -> Iterator[tuple[str, Value]]:
    """The parts of a value that are interpreted, each as "text", as "unquotable" or as a "program"."""
    match form:
        case "first":  # With a list, a POSIX shell runs only the first item.
            yield "text", value.items[0] if value.items else value
        case "string":  # With `shell=isinstance(command, str)`, no shell reads a list.
            if not value.items and value.kind not in (LIST, TUPLE):
                yield "text", value
        case "windows":  # There, the items are joined into one command.
            joined = value.flat().changing(lambda taint: replace(taint, spliced=True))
            yield from interpreted("unquotable", joined if len(value.items) > 1 else value)
        case "unquotable":
            yield form, value.changing(quoting.unquoted)
        case "argv":
            yield from _launched(value)
            yield from (("option", item) for item in _options(value))
            program = value.items[0] if value.items else value
            if program.text[:1] in ("", GAP) and not re.match(rf"{GAP}[/\\]", program.text):
                yield "program", program if value.items else program.changing(_if_first)
        case "keys":
            keys = value if value.parameter else Value(value.taints).any_element(with_entries=False)
            yield "text", keys
        case "filter":
            yield from _operators(value)
        case "body":
            body = value.items[0] if value.kind == TUPLE and value.items else value
            if body.kind not in (DICT, LIST):  # Those are sent as JSON.
                yield "text", body.changing(lambda taint: taint if _may_be_text(taint) else None)
        case _:
            yield form, value


def takes_value(word: str) -> bool:
    """Whether a word of a command is an option that is taken to have the next word as its value."""
    return word[:1] == "-" and "=" not in word and not word.startswith("--no-") and word not in words("flags")


def _options(argv: Value) -> Iterator[Value]:
    """The arguments that a program would read as options, if it has options that run code or write files."""
    texts = [item.text for item in argv.items]
    if not texts or texts[0].rpartition("/")[2] not in words("option-programs"):
        return
    for before, item in zip(texts, argv.items[1:], strict=False):
        if before in ("--", "--end-of-options"):
            return
        if not takes_value(before):
            yield item
    if END_OF_OPTIONS not in argv.marks and texts[-1] != "--":
        yield Value(argv.taints)


def _if_first(taint: Taint) -> Taint | None:
    return None if NOT_FIRST in taint.harmless_in else taint


def _may_be_text(taint: Taint) -> bool:
    is_whole_json = taint.exact and all(map(is_attribute, taint.path)) and TEXT not in taint.harmless_in
    return taint.origin is not Origin.REMOTE or not is_whole_json


def _launched(argv: Value) -> Iterator[tuple[str, Value]]:
    """What the programs of an argument list run as a script, or as a further program."""
    if not argv.items:  # It is split as a shell would, or on Windows passed as it is.
        if any(use.readings > 1 for use in uses_in_script(argv.text)):
            yield "text", argv
        return
    for use, item in quoting.in_arguments(argv):
        if use.readings:
            yield "text" if use.readings == 1 else "unquotable", item
        elif use.is_program and item.text in ("", GAP) and argv.is_whole:
            yield "program", item


def _operators(value: Value) -> Iterator[tuple[str, Value]]:
    """In a MongoDB filter, text is mere data, except where it is run as a script."""
    yield "operand", Value(value.taints)
    for key, part in (*value.entries.items(), *enumerate(value.items)):
        if key in _RUNS_SCRIPT:
            yield "text", part
        elif key != "$eq":
            yield from _operators(part)


def shows_it(sink: Sink, value: Value) -> bool:
    """Whether the value itself shows that an ambiguous call is this sink."""
    if sink.code == SQL:
        return looks_like_sql(value.flat().text)
    if sink.form == "filter":
        return value.kind == DICT
    if sink.form == "upload":
        return any(taint.spliced for taint in value.taints)
    return bool(sink.resembles and re.search(sink.resembles, value.text))


def is_plainly(ctx: FunctionContext, node: nodes.Node, sink: Sink, name: str, given: Arguments) -> bool:
    """Whether the call itself shows that it is this sink."""
    if not sink.ambiguous:
        return True
    if sink.code == SQL:
        return isinstance(node, nodes.Call) and is_on_database(ctx, node, name)
    if sink.form == "upload":
        remote = (taint for taint in given.receiver.taints if taint.origin is Origin.REMOTE)
        return any(taint.exact or taint.is_upload for taint in remote)
    is_text = bool(given.receiver.text) or any(TEXT in taint.harmless_in for taint in given.receiver.taints)
    used = {dotted.partition(".")[0] for dotted in (name, *imported_names(ctx.db, ctx.key.path))}
    return not is_text and not name.startswith("re.") and not used.isdisjoint(sink.modules)


def may_show_itself(ctx: FunctionContext, site: CallSite, sink: Sink) -> bool:
    """Whether a definition's own code may show that an ambiguous call is this sink, whatever it is passed."""
    call, parameters = site.node, {param.name for param in ctx.scope.params}
    if isinstance(call, nodes.Call) and is_plainly(ctx, call, sink, site.library_name, Arguments(CLEAN)):
        return True
    if lookup.method_name(site) == "execute":  # Hardly anything but a database has that.
        return True
    if sink.resembles:
        return any(re.search(sink.resembles, text.literal_text) for text in ctx.scope.strings)
    given = [actual.value for actual in site.actuals if not actual.keyword or actual.keyword in sink.keywords]
    first = nodes.dotted(given[0]) if given else None
    return not (first in parameters and len(ctx.scope.bindings[first]) == 1)


def is_on_database(ctx: FunctionContext, call: nodes.Call, name: str = "") -> bool:
    """Whether a call's receiver shows that its text is SQL, whatever that text is."""
    if not isinstance(call.func, nodes.Attribute) or call.name not in ("execute", "raw"):
        return False
    receiver = call.func.value
    word = (
        receiver.name
        if isinstance(receiver, nodes.Call)
        else (nodes.dotted(receiver) or "").rpartition(".")[2]
    )
    sources = (value for _, value in ctx.scope.bindings.get(nodes.dotted(receiver) or "", ()))
    if any(isinstance(source, nodes.Call) and source.name == "cursor" for source in sources):
        return True
    if call.name == "raw":
        return word == "objects"
    return bool(driver_of(name or ctx.called(call))) or word.lstrip("_").lower() in words("database-handles")


def is_other_than_html(ctx: FunctionContext, node: nodes.Node) -> bool:
    """Whether a response is given a type that browsers do not run scripts in."""
    scope = ctx.scope
    for text in (
        string
        for string in scope.strings
        if _NOT_HTML.fullmatch(string.value or "") and string in scope.parents
    ):
        statement = next((outer for outer in scope.ancestors(text) if isinstance(outer, nodes.Stmt)), None)
        is_setter = isinstance(statement, nodes.ExprStmt) or (
            isinstance(statement, nodes.Assign) and not isinstance(statement.targets[0], nodes.Name)
        )
        is_setter = is_setter and bool(statement and _SETS_TYPE.search(ctx.text(statement)))
        if (
            statement
            and not isinstance(statement, nodes.Compound)
            and (is_setter or nodes.contains(statement, node))
        ):
            return True
    return False
