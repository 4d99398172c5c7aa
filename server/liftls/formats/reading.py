"""Read an IR from any tool, and an exported session."""

from __future__ import annotations

import json
import keyword
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from liftls.data import ir
from liftls.data.session import Draft, Session
from liftls.errors import LiftlsError
from liftls.formats.decoding import mistakes_in
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression

M = TypeVar("M", bound=BaseModel)

EXPORT_VERSION = 1


class Export(Session):
    """A session with all of its drafts."""

    export_version: int = EXPORT_VERSION
    drafts: list[Draft] = []


def is_export(data: object) -> bool:
    return isinstance(data, Mapping) and "current_draft" in data


def read_export(data: Mapping[str, Any]) -> Export:
    """Parse an exported session. Raises `LiftlsError`, naming the field, if it is invalid."""
    _check_version(data.get("export_version"), EXPORT_VERSION, "export")
    export = _validated(Export, data, "session")
    export.drafts = export.drafts or [export.current_draft]
    versions = [draft.version for draft in export.drafts]
    if versions != sorted(set(versions)) or not 0 < versions[0] <= versions[-1] < 2**31:
        raise _invalid("session", "drafts", "their versions must rise from 1 on")
    if export.drafts[-1] != export.current_draft:
        raise _invalid(
            "session",
            "current_draft",
            "it is not the last of `drafts`; to import an edited spec, give its `ir` alone",
        )
    _check_signature(export.current_draft.ir.signature)
    return export


def read_spec(data: object) -> ir.Spec:
    """Parse an IR. Raises `LiftlsError`, naming the field, if it is invalid."""
    if isinstance(data, list) and len(data) == 1:  # What `liftls lift` gives for a file with one function.
        (data,) = data
    if not isinstance(data, Mapping):
        found = f"a list of {len(data)}; import one at a time" if isinstance(data, list) else "not an object"
        raise LiftlsError(f"The IR is not valid: it is {found}.")
    _check_version(data.get("version"), ir.IR_VERSION, "IR")
    try:
        copy = json.loads(json.dumps(data, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise LiftlsError(f"The IR is not valid: it is not JSON data ({error}).") from None
    spec = _validated(ir.Spec, _tidied(copy), "IR")
    if spec.signature.returns == "void":
        spec.signature.returns = "None"
    for parameter in spec.signature.parameters:
        parameter.kind = parameter.kind.lower()
        if stars := parameter.name.count("*", 0, 2):
            parameter.name = parameter.name[stars:]
            parameter.kind = "var_positional" if stars == 1 else "var_keyword"
    _check_signature(spec.signature)
    for effect in spec.effects:
        effect.read_as_exception()
    taken = {str(evidence.id) for evidence in spec.metadata.evidence}
    for number, evidence in enumerate(spec.metadata.evidence, 1):
        if evidence.id == "":
            evidence.id = next(
                name for n in range(len(taken) + 1) if (name := f"e{number}{'_' * n}") not in taken
            )
    return spec


def _tidied(data: dict[str, Any]) -> dict[str, Any]:
    """Spell out the short forms that other tools use, and drop the nulls that stand for "none"."""

    def drop_nulls(record: object, *keys: str) -> None:
        for key in keys if isinstance(record, dict) else ():
            if isinstance(record, dict) and record.get(key, "") is None:
                del record[key]

    def listed(record: object, *keys: str) -> None:
        for key in keys:
            if isinstance(record, dict) and isinstance(record.get(key), str):
                record[key] = [record[key]] if record[key] else []

    if isinstance(data.get("intent"), str):
        data["intent"] = {"summary": data["intent"]}
    listed(data, "effects", "assertions")
    listed(data.get("signature"), "decorators")
    if isinstance(signature := data.get("signature"), dict) and isinstance(signature.get("parameters"), str):
        signature["parameters"] = signature["parameters"].replace(",", " ").split()
    drop_nulls(data, "effects", "assertions", "metadata", "version")
    drop_nulls(data.get("intent"), "summary", "holes")
    drop_nulls(data.get("signature"), "parameters", "decorators", "holes", "is_async")
    drop_nulls(data.get("metadata"), "evidence", "origin", "language")
    evidence = data["metadata"].get("evidence") if isinstance(data.get("metadata"), dict) else None
    for item in evidence if isinstance(evidence, list) else ():
        drop_nulls(item, "id", "analysis")
        if isinstance(item, dict) and isinstance(item.get("message"), dict):  # As SARIF has it.
            item["message"] = item["message"].get("text")
    for holder, key, field in (
        (data, "effects", "description"),
        (data, "assertions", "predicate"),
        (data.get("signature"), "parameters", "name"),
    ):
        if isinstance(holder, dict) and isinstance(holder.get(key), list):
            holder[key] = [{field: item} if isinstance(item, str) else item for item in holder[key]]
            for item in holder[key]:
                if isinstance(item, dict) and "type-hint" in item:
                    item.setdefault("type_hint", item["type-hint"])
                drop_nulls(item, "holes", *(["kind"] if key == "parameters" else []))
                if isinstance(item, dict) and not isinstance(item.get("default"), str | None):
                    item["default"] = repr(item["default"])
    return data


def _check_version(version: object, newest: int, what: str) -> None:
    if isinstance(version, int) and version > newest:
        raise LiftlsError(f"The {what} has version {version}, from a newer liftls; upgrade to import it.")


def _check_signature(signature: ir.Signature) -> None:
    """Check that names are identifiers and defaults are single expressions, since they become code."""

    def is_name(text: str) -> bool:
        return text.isidentifier() and not keyword.iskeyword(text)

    if not all(map(is_name, signature.name.split("."))):
        raise _invalid("IR", "signature.name", f"`{signature.name}` is not a Python name")
    seen = set()
    for index, parameter in enumerate(signature.parameters):
        field = f"signature.parameters[{index}]"
        if not is_name(parameter.name) or parameter.name in seen:
            fault = "is there twice" if parameter.name in seen else "is not a Python name"
            raise _invalid("IR", f"{field}.name", f"`{parameter.name}` {fault}")
        seen.add(parameter.name)
        if parameter.default is not None:
            call = parse_expression(f"f(_={parameter.default})")
            is_whole = isinstance(call, nodes.Call) and len(call.args) == 1 and nodes.dotted(call.func)
            if not is_whole or not parse_expression(parameter.default):
                raise _invalid("IR", f"{field}.default", f"`{parameter.default}` is not a Python expression")


def _validated(model: type[M], data: object, what: str) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise LiftlsError(f"The {what} is not valid: {mistakes_in(error)}.") from None


def _invalid(what: str, field: str, reason: str) -> LiftlsError:
    return LiftlsError(f"The {what} is not valid: `{field}`: {reason}.")
