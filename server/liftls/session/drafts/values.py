"""Parse a hole's value by the hole's type, into the steps that write it."""

from __future__ import annotations

import builtins
import re
import textwrap
from collections.abc import Callable

from liftls.analyses.specs.conditions import condition
from liftls.analyses.specs.restating import imports_note
from liftls.data.changes import Annotate, Need
from liftls.data.clauses import Topic
from liftls.data.hole import Hole
from liftls.data.session import Step
from liftls.errors import Unfit, suggest
from liftls.semantic.context import FunctionContext
from liftls.session.drafts.answers import FillContext, FillSteps, one_line
from liftls.session.drafts.conditions import (
    read_conditions,
    read_conflict,
    read_invariants,
    read_refinement,
    read_security,
)
from liftls.session.drafts.subjects import FunctionVersion
from liftls.session.questions import Question
from liftls.suggest.annotations import inference
from liftls.syntax.parser import compile_error
from liftls.syntax.scanner import string_spans
from liftls.types import terms
from liftls.types.printer import name_for
from liftls.types.written import annotation, check_exception, importable

_LONGEST = 20_000
_REPAIRS = (
    "SecurityFix",
    "SecurityReview",
    "SecurityAssertion",
    "ResourceManagement",
    "AssertionList",
    "CrashFix",
)
_EXCEPTION = re.compile(r"(?:[Rr]aises?:? +)?`?([^\W\d][\w.]*?)`?(?:\.?$|(:)\s*|,?\s+(?:-+\s+)?)(.*)")
_EXCEPTION_LIKE = re.compile(r"(?<![\w.])(?:\w+\.)*[A-Z]\w*(?:Error|Exception|Warning)\b")


def answer(
    ctx: FunctionContext, version: FunctionVersion, question: Question, value: str, trusted: set[str]
) -> FillSteps:
    """The steps for a value. Raises `Unfit` if it is not of the hole's type."""
    value = re.sub(r"\r\n?", "\n", value)
    if not value.strip():
        raise Unfit("it is empty")
    if len(value) > _LONGEST:
        raise Unfit(f"it is longer than {_LONGEST:,} characters")
    record, found = question.record, question.found
    # A fill is looked up again when it is written, and one copied from other code may be gone by then.
    # The same goes for the solver's, since an editor has its findings only for the saved text.
    repairs = (
        [fill.value for fill in found.fills if not fill.is_borrowed]
        if found and not _is_solved(found)
        else []
    )
    if found and record.type_hint in _REPAIRS and value.strip() in repairs:
        among = len(version.offering(question.code, value.strip()))
        return FillSteps(
            [Step(kind="repair", name=question.code, after=value.strip(), note=found.subject, among=among)],
            False,
        )
    reader = (
        _BY_CODE.get(question.code) or _BY_TYPE.get(record.type_hint) or _BY_KIND.get(record.kind, _remark)
    )
    return reader(FillContext(ctx, version, question, trusted), value)


def _is_solved(hole: Hole) -> bool:
    """Whether the solver proposed its conditions, and did not just add a failing call to them."""
    is_proposal = hole.rule.code == "missing-postcondition"
    return any(
        cited.analysis == "solver" and (is_proposal or not cited.is_borrowed) for cited in hole.evidence
    )


def revised(
    ctx: FunctionContext, version: FunctionVersion, question: Question, value: str, trusted: set[str]
) -> list[Step]:
    """The steps that replace a changed clause in the code with the user's own value."""
    change, asked = question.change, FillContext(ctx, version, question, trusted)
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


def _type(asked: FillContext, value: str) -> FillSteps:
    name = asked.question.subject or asked.question.record.text("parameter")
    if (
        not name
        and asked.question.code != "missing-return-type"
        and not re.search(r"ret|result", asked.question.identifier)
    ):
        words = re.split(r"[\W_]+", asked.question.identifier)
        name = next((param.name for param in asked.ctx.params if param.name in words), "")
        if not name:
            annotation(asked.ctx, None, value, asked.trusted)
            return FillSteps([])
    offered = _offered_imports(asked, name)
    written = annotation(asked.ctx, name or None, value, asked.trusted, offered)
    step = asked.setting("type" if name else "returns", name, written.annotation)
    note = imports_note(need for need in written.needs if need in offered)
    return FillSteps([step.model_copy(update={"note": note})])


def _offered_imports(asked: FillContext, name: str) -> list[Need]:
    """The imports for the names in the hole's suggestions, and for the other types in its evidence."""
    ctx, hole = asked.ctx, asked.question.found
    if not hole:
        return []
    changes = [change for fill in hole.fills for change in fill.changes if isinstance(change, Annotate)]
    param = next((param for param in ctx.params if param.name == name), None)
    options, clues = inference.choice(inference.gatherer(ctx.db, ctx.key), param)
    shown = [*(candidate.types for candidate in options.candidates), *(clue.guess.union for clue in clues)]
    classes = (part.bare for types in shown for part in terms.parts(types) if part.home)
    names = (name_for(ctx.db, (ctx.key.path, cls)) for cls in classes if cls.kind in ("class", "alias"))
    others = [name.need for name in names if name and name.need and name.need.name not in importable()]
    return [*(need for change in changes for need in change.needs), *others]


def _errors(asked: FillContext, value: str) -> FillSteps:
    steps = [_error(asked, line.strip()) for line in value.split("\n") if line.strip()]
    subject = asked.question.subject.rpartition(".")[2]
    return FillSteps(
        steps, not subject or any(step.kind == "raises" and step.name == subject for step in steps)
    )


def _error(asked: FillContext, line: str) -> Step:
    """Parse `Name: when`, `raises Name if ...`, a bare name, or else prose."""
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
        return asked.adding("failure", one_line(line))
    if not is_named:
        name, text = subject, line
    suggested = [
        suggestion.partition(": ")[2]
        for suggestion in asked.question.record.texts("suggestions")
        if suggestion.startswith(f"{name}: ")
    ]
    text = " ".join(text.split()) or next(iter(suggested), "")
    if re.match(r"(?:if|when|unless|on) ", text) and not (found and found[2]):
        text = text[0].upper() + text[1:]
    step = asked.setting("raises", name.rpartition(".")[2], text)
    return step.model_copy(update={"note": name})


def _descriptions(asked: FillContext, value: str) -> FillSteps:
    names = [param.name for param in asked.ctx.params]
    plain = [param.name for param in asked.ctx.params if not param.stars and not param.name.startswith("_")]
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
    steps = [asked.setting("description", name, one_line(given[name])) for name in names if name in given]
    return FillSteps(steps, set(missing) <= set(given))


def _example(asked: FillContext, value: str) -> FillSteps:
    one_line(value)
    lines = textwrap.dedent(value).strip().expandtabs(4).split("\n")
    return FillSteps([asked.setting("example", "", "\n".join(line.rstrip() for line in lines))])


def _body(asked: FillContext, value: str) -> FillSteps:
    # Dedenting would change a multi-line string, so the lines within one are left alone.
    strings, lines = list(string_spans(value)), list(re.finditer(r"(?m)^[ \t]*(?=\S)", value))
    starts = [line for line in lines if not any(a < line.start() < b for a, b in strings)]
    margin = len(starts[0][0]) if starts else 0
    for match in reversed(starts):
        value = value[: match.start()] + match[0][margin:] + value[match.end() :]
    body, head = value.strip(), "async def f():" if asked.ctx.function.is_async else "def f():"
    if fault := compile_error(f"{head}\n" + textwrap.indent(body, " ")):
        raise Unfit(f"it is not a function's body: {fault}")
    if re.fullmatch(r"pass|\.\.\.|raise NotImplementedError.*", body):
        raise Unfit("it is only a placeholder")
    if re.match(rf"(?:async )?def {re.escape(asked.ctx.function.name.id)}\(", body):
        raise Unfit("give the body alone, without the `def` line")
    return FillSteps([Step(kind="body", after=body)], False)


def _effect(asked: FillContext, value: str) -> FillSteps:
    if re.match(r"(?:async )?with .*:$", value.strip()):
        raise Unfit("a `with` statement can only be one of the suggestions; to use another, edit the code")
    return FillSteps([asked.adding("effect", one_line(value))])


def _remark(asked: FillContext, value: str) -> FillSteps:
    """Accept a value for a hole of an unknown type. It is kept in the history, and writes nothing."""
    one_line(value)
    return FillSteps([])


_Reader = Callable[[FillContext, str], FillSteps]
_BY_CODE: dict[str, _Reader] = {
    "missing-precondition": lambda asked, value: read_conditions(asked, value, "precondition"),
    "missing-postcondition": lambda asked, value: read_conditions(asked, value, "postcondition"),
    "missing-invariant": read_invariants,
    "undocumented-parameter": _descriptions,
    "missing-example": _example,
}
_BY_TYPE: dict[str, _Reader] = {
    "TypeAnnotation": _type,
    "SecurityFix": read_security,
    "SecurityAssertion": read_security,
    "SecurityReview": lambda asked, value: FillSteps([asked.adding("requires", one_line(value))]),
    "AssertionList": read_conditions,
    "AssertionRefinement": read_refinement,
    "AssertionConflict": read_conflict,
    "IntentDescription": lambda asked, value: FillSteps([asked.setting("summary", "", one_line(value))]),
    "IntentRationale": lambda asked, value: FillSteps([asked.setting("rationale", "", one_line(value))]),
    "ErrorSpecification": _errors,
    "ResourceManagement": _effect,
    "Implementation": _body,
}
_BY_KIND: dict[str, _Reader] = {"assertion": read_conditions, "effect": _effect}
