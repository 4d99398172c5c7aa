"""Check a value against its hole's type, and say what it writes."""

from __future__ import annotations

import builtins
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from liftls.analyses.specs.conditions import condition, is_prose, mentions_result
from liftls.analyses.specs.contracts import may_give_message
from liftls.analyses.specs.extraction import assertion_of
from liftls.analyses.specs.restating import imports_note
from liftls.analyses.sql.text import looks_like_sql
from liftls.data.changes import Annotate, Need
from liftls.data.clauses import ClauseKind, Topic, clause_of, topic_of
from liftls.data.hole import Hole
from liftls.data.session import Step
from liftls.errors import Unfit, suggest
from liftls.rules import without_source
from liftls.rules.quality.inconsistency import DROP
from liftls.rules.quality.weak_invariant import weakness
from liftls.semantic.context import FunctionContext
from liftls.session.drafts.subjects import Version
from liftls.session.questions import Question
from liftls.source.lines import overwritten
from liftls.suggest.annotations import inference
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression
from liftls.syntax.parser import compile_error
from liftls.syntax.scanner import string_spans
from liftls.types import terms
from liftls.types.printer import name_for
from liftls.types.written import annotation, check_exception, importable

_LONGEST = 20_000
_REPAIRS = ("SecurityFix", "SecurityReview", "SecurityAssertion", "ResourceManagement", "AssertionList")
_EXCEPTION = re.compile(r"(?:[Rr]aises?:? +)?`?([^\W\d][\w.]*?)`?(?:\.?$|(:)\s*|,?\s+(?:-+\s+)?)(.*)")
_EXCEPTION_LIKE = re.compile(r"(?<![\w.])(?:\w+\.)*[A-Z]\w*(?:Error|Exception|Warning)\b")


class Answer(NamedTuple):
    """`settles` closes the hole even if its rule would go on asking."""

    steps: list[Step]
    settles: bool = True


@dataclass(frozen=True, slots=True)
class _FillContext:
    ctx: FunctionContext
    version: Version
    question: Question
    trusted: set[str]

    def setting(self, kind: ClauseKind, name: str, text: str | None) -> Step:
        return Step(kind=kind, name=name, before=self.version.clauses.get(Topic(kind, name)), after=text)

    def adding(self, kind: ClauseKind, text: str) -> Step:
        # One requirement may answer several imported findings.
        if topic_of(kind, "", text) in self.version.clauses and self.question.code != "imported-finding":
            raise Unfit(f"the function already states `{text}`")
        return Step(kind=kind, after=text)


def answer(
    ctx: FunctionContext, version: Version, question: Question, value: str, trusted: set[str]
) -> Answer:
    """Raises `Unfit` if the value is not of the hole's type."""
    value = re.sub(r"\r\n?", "\n", value)
    if not value.strip():
        raise Unfit("it is empty")
    if len(value) > _LONGEST:
        raise Unfit(f"it is longer than {_LONGEST:,} characters")
    record, found = question.record, question.found
    # A fill is looked up again when it is written, and one copied from other code may be gone by then.
    # The same goes for the solver's, since an editor has its findings only for the saved text.
    repairs = (
        [one.value for one in found.fills if not one.is_borrowed] if found and not _is_solved(found) else []
    )
    if found and record.type_hint in _REPAIRS and value.strip() in repairs:
        among = len(version.offering(question.code, value.strip()))
        return Answer(
            [Step(kind="repair", name=question.code, after=value.strip(), note=found.subject, among=among)],
            False,
        )
    reader = (
        _BY_CODE.get(question.code) or _BY_TYPE.get(record.type_hint) or _BY_KIND.get(record.kind, _remark)
    )
    return reader(_FillContext(ctx, version, question, trusted), value)


def _is_solved(hole: Hole) -> bool:
    """Whether the solver proposed its conditions, and did not just add a failing call to them."""
    is_proposal = hole.rule.code == "missing-postcondition"
    return any(one.analysis == "solver" and (is_proposal or not one.is_borrowed) for one in hole.evidence)


def revised(
    ctx: FunctionContext, version: Version, question: Question, value: str, trusted: set[str]
) -> list[Step]:
    """Steps that put a value of the user's own in the place of what the code has for a changed clause."""
    change, asked = question.change, _FillContext(ctx, version, question, trusted)
    assert change
    if not value.strip():
        raise Unfit("it is empty")
    if change.kind in ("parameters", "effect"):
        raise Unfit("this change can only be accepted or rejected")
    if change.kind in ("type", "returns"):
        value = annotation(ctx, change.name or None, value, trusted).annotation
    elif change.kind in ("precondition", "postcondition", "invariant"):
        value = condition(ctx, value, change.kind).text
    return [asked.setting(change.kind, change.name, value).model_copy(update={"before": change.after})]


def _line(text: str) -> str:
    if not re.search(r"\w", text):
        raise Unfit("it has no words in it")
    return " ".join(text.split())


def _type(asked: _FillContext, value: str) -> Answer:
    name = asked.question.subject or asked.question.record.text("parameter")
    if (
        not name
        and asked.question.code != "missing-return-type"
        and not re.search(r"ret|result", asked.question.identifier)
    ):
        words = re.split(r"[\W_]+", asked.question.identifier)
        name = next((one.name for one in asked.ctx.params if one.name in words), "")
        if not name:
            annotation(asked.ctx, None, value, asked.trusted)
            return Answer([])
    offered = _offered_imports(asked, name)
    written = annotation(asked.ctx, name or None, value, asked.trusted, offered)
    step = asked.setting("type" if name else "returns", name, written.annotation)
    note = imports_note(one for one in written.needs if one in offered)
    return Answer([step.model_copy(update={"note": note})])


def _offered_imports(asked: _FillContext, name: str) -> list[Need]:
    """For the names in the hole's suggestions, and then for those of the other types that the code shows."""
    ctx, hole = asked.ctx, asked.question.found
    if not hole:
        return []
    changes = [one for fill in hole.fills for one in fill.changes if isinstance(one, Annotate)]
    param = next((one for one in ctx.params if one.name == name), None)
    options, clues = inference.choice(inference.gatherer(ctx.db, ctx.key), param)
    shown = [*(one.types for one in options.candidates), *(one.guess.union for one in clues)]
    classes = (one.bare for types in shown for one in terms.parts(types) if one.home)
    names = (name_for(ctx.db, (ctx.key.path, one)) for one in classes if one.kind in ("class", "alias"))
    others = [one.need for one in names if one and one.need and one.need.name not in importable()]
    return [*(need for one in changes for need in one.needs), *others]


def _conditions(asked: _FillContext, value: str, role: ClauseKind | None = None) -> Answer:
    """One condition to a line. Without a `role`, one that speaks of the result is a postcondition."""
    steps = []
    for text in _items(value):
        if is_prose(text) or (
            text in asked.question.record.texts("suggestions") and not parse_expression(text)
        ):
            steps.append(asked.adding("ensures" if role == "postcondition" else "requires", _line(text)))
        else:
            kind = role or ("postcondition" if mentions_result(asked.ctx, text) else "precondition")
            stated = condition(asked.ctx, text, kind)
            if not stated.names or isinstance(stated.node, nodes.Lambda):
                raise Unfit(f"`{text}` does not depend on the arguments, so it checks nothing")
            steps.append(asked.adding(kind, stated.text))
    # Where the code shows a flaw, a check that is written closes the hole only by ruling the flaw out.
    is_shown = asked.question.found is not None and not asked.question.is_checklist
    return Answer(steps, not is_shown or all(one.kind in ("requires", "ensures") for one in steps))


def _items(value: str) -> list[str]:
    joined = " ".join(line.strip() for line in value.strip().split("\n"))
    rows = [line.strip() for line in value.split("\n") if line.strip()]
    if len(rows) > 1 and not all(parse_expression(row) or is_prose(row) for row in rows):
        rows = [joined]
    items = []
    for row in rows:
        masked = overwritten(row, [(start, end, "_") for start, end in string_spans(row)])
        parts = [row[one.start() : one.end()].strip() for one in re.finditer(r"[^;]*[^;\s]", masked)]
        for part in parts if parts and all(map(parse_expression, parts)) else [row]:
            node = parse_expression(part)
            is_list = isinstance(node, nodes.Display) and node.kind != "set" and node.items
            items += (
                [part[one.start : one.end] for one in nodes.items_of(node)] if node and is_list else [part]
            )
    return items


def _security(asked: _FillContext, value: str) -> Answer:
    if looks_like_sql(value) and not value.rstrip().endswith(".") and asked.question.found:
        raise Unfit("a query can only be one of the suggestions; to run another, edit the code")
    if not parse_expression(value.strip()) and len(value.split()) > 3 and not re.search(r"[<>=]", value):
        return Answer([asked.adding("requires", _line(value))])
    return _conditions(asked, value)


def _refinement(asked: _FillContext, value: str) -> Answer:
    ctx, clauses = asked.ctx, asked.version.clauses
    weak: dict[Topic, str] = {}
    messages = set()
    for clause in filter(weakness, ctx.scope.clauses):
        if found := clause_of(assertion_of(ctx, clause)):
            weak[found[0]] = found[1]
            if may_give_message(ctx, clause):
                messages.add(found[0])
    weak |= without_source.always_true(clauses)
    weak = {topic: text for topic, text in weak.items() if topic not in messages}
    if topic := asked.question.weak:
        weak = {topic: clauses.get(topic, topic.name)}
        if value.strip().startswith(DROP):
            return _dropping(asked, [topic], value)
    if not weak:
        return _conditions(asked, value)
    (first, text), *_ = weak.items()
    if first.kind == "invariant":
        new = condition(ctx, value, "invariant").text
        steps = [Step(kind="invariant", before=text, after=new)]
    else:
        steps = [*_conditions(asked, value, first.kind).steps, Step(kind=first.kind, before=text)]
    added = [one.difference for one in steps if one.difference]
    if without_source.always_true(
        {topic_of(one.kind, "", one.after): one.after for one in added if one.after}
    ):
        raise Unfit("it is always true as well")
    return Answer(steps, len(weak) == 1)


def _conflict(asked: _FillContext, value: str) -> Answer:
    return _dropping(asked, asked.question.conflict or _droppable(asked), value)


def _dropping(asked: _FillContext, topics: Sequence[Topic], value: str) -> Answer:
    text = value.strip().removeprefix(DROP)
    for topic in topics:
        if value.strip().startswith(DROP) and topic == topic_of(topic.kind, "", text):
            return Answer([Step(kind=topic.kind, before=text)], False)
    raise Unfit(
        "say which condition goes: "
        + " or ".join(f"`{one}`" for one in asked.question.record.texts("suggestions"))
    )


def _droppable(asked: _FillContext) -> list[Topic]:
    """The conditions that a rule's hole offers to drop."""
    offered = asked.question.record.texts("suggestions")
    return [topic for topic, text in asked.version.clauses.items() if DROP + text in offered]


def _errors(asked: _FillContext, value: str) -> Answer:
    steps = [_error(asked, line.strip()) for line in value.split("\n") if line.strip()]
    subject = asked.question.subject.rpartition(".")[2]
    return Answer(steps, not subject or any(one.kind == "raises" and one.name == subject for one in steps))


def _error(asked: _FillContext, line: str) -> Step:
    """`Name: when`, `raises Name if ...`, a bare name, or else words."""
    subject, found = asked.question.subject, _EXCEPTION.fullmatch(line)
    name, text = (found[1], found[3]) if found else ("", line)
    is_class = isinstance(getattr(builtins, name, None), type) or asked.ctx.is_taken(name.partition(".")[0])
    is_named = found and (
        found[2]
        or not text
        or _EXCEPTION_LIKE.fullmatch(name)
        or "." in name
        or re.fullmatch(r"(?:[A-Z][a-z]+){2,}", name)
        or (is_class and name[0].isupper())
        or re.match(r"[Rr]aises?:? +[A-Z]", line)
    )
    if name.lower() in ("never", "none", "nothing") and not text:
        is_named, line = None, "Raises nothing."
        if subject:
            raise Unfit(f"the code can raise `{subject}`; say when")
    for other in [name] if is_named else _EXCEPTION_LIKE.findall(line):
        if other.rpartition(".")[2] != subject.rpartition(".")[2]:
            check_exception(asked.ctx, other)
    if not is_named and not subject:
        return asked.adding("failure", _line(line))
    if not is_named:
        name, text = subject, line
    suggested = [
        one.partition(": ")[2]
        for one in asked.question.record.texts("suggestions")
        if one.startswith(f"{name}: ")
    ]
    text = " ".join(text.split()) or next(iter(suggested), "")
    if re.match(r"(?:if|when|unless|on) ", text) and not (found and found[2]):
        text = text[0].upper() + text[1:]
    step = asked.setting("raises", name.rpartition(".")[2], text)
    return step.model_copy(update={"note": name})


def _descriptions(asked: _FillContext, value: str) -> Answer:
    names = [one.name for one in asked.ctx.params]
    plain = [one.name for one in asked.ctx.params if not one.stars and not one.name.startswith("_")]
    missing = [name for name in plain if Topic("description", name) not in asked.version.clauses]
    given: dict[str, str] = {}
    known = "|".join(map(re.escape, names))
    for line in re.split(rf"\n|;\s*(?=(?:{known}):)", value):
        if found := re.match(r"\s*\**(\w+)\s*:(?!//)(.*)", line):
            if found[1] not in names:
                raise Unfit(f"`{found[1]}` is not a parameter{suggest(found[1], names)}")
            given[found[1]] = found[2]
        elif given:
            given[next(reversed(given))] += f" {line}"
        elif len(missing or plain) == 1:
            given[(missing or plain)[0]] = line
        elif line.strip():
            raise Unfit(f"write one `name: description` to a line, for {', '.join(missing or plain)}")
    steps = [asked.setting("description", name, _line(given[name])) for name in names if name in given]
    return Answer(steps, set(missing) <= set(given))


def _example(asked: _FillContext, value: str) -> Answer:
    _line(value)
    lines = textwrap.dedent(value).strip().expandtabs(4).split("\n")
    return Answer([asked.setting("example", "", "\n".join(line.rstrip() for line in lines))])


def _body(asked: _FillContext, value: str) -> Answer:
    # Dedenting would change a multi-line string, so the lines within one are left alone.
    strings, lines = list(string_spans(value)), list(re.finditer(r"(?m)^[ \t]*(?=\S)", value))
    starts = [one for one in lines if not any(a < one.start() < b for a, b in strings)]
    margin = len(starts[0][0]) if starts else 0
    for one in reversed(starts):
        value = value[: one.start()] + one[0][margin:] + value[one.end() :]
    body, head = value.strip(), "async def f():" if asked.ctx.function.is_async else "def f():"
    if fault := compile_error(f"{head}\n" + textwrap.indent(body, " ")):
        raise Unfit(f"it is not a function's body: {fault}")
    if re.fullmatch(r"pass|\.\.\.|raise NotImplementedError.*", body):
        raise Unfit("it is only a placeholder")
    if re.match(rf"(?:async )?def {re.escape(asked.ctx.function.name.id)}\(", body):
        raise Unfit("give the body alone, without the `def` line")
    return Answer([Step(kind="body", after=body)], False)


def _effect(asked: _FillContext, value: str) -> Answer:
    if re.match(r"(?:async )?with .*:$", value.strip()):
        raise Unfit("a `with` statement can only be one of the suggestions; to use another, edit the code")
    return Answer([asked.adding("effect", _line(value))])


def _remark(asked: _FillContext, value: str) -> Answer:
    """A hole of a type that we do not know: its answer is kept in the history, and writes nothing."""
    _line(value)
    return Answer([])


_Reader = Callable[[_FillContext, str], Answer]
_BY_CODE: dict[str, _Reader] = {
    "missing-precondition": lambda asked, value: _conditions(asked, value, "precondition"),
    "missing-postcondition": lambda asked, value: _conditions(asked, value, "postcondition"),
    "undocumented-parameter": _descriptions,
    "missing-example": _example,
}
_BY_TYPE: dict[str, _Reader] = {
    "TypeAnnotation": _type,
    "SecurityFix": _security,
    "SecurityAssertion": _security,
    "SecurityReview": lambda asked, value: Answer([asked.adding("requires", _line(value))]),
    "AssertionList": _conditions,
    "AssertionRefinement": _refinement,
    "AssertionConflict": _conflict,
    "IntentDescription": lambda asked, value: Answer([asked.setting("summary", "", _line(value))]),
    "IntentRationale": lambda asked, value: Answer([asked.setting("rationale", "", _line(value))]),
    "ErrorSpecification": _errors,
    "ResourceManagement": _effect,
    "Implementation": _body,
}
_BY_KIND: dict[str, _Reader] = {"assertion": _conditions, "effect": _effect}
