"""What the client says that it can do."""

from __future__ import annotations

from dataclasses import dataclass

from lsprotocol import types


@dataclass(frozen=True, slots=True)
class Abilities:
    resolves_edits: bool = False
    versions_edits: bool = False
    reads_markdown: bool = False
    shows_related: bool = False
    has_configuration: bool = False
    applies_edits: bool = False


def abilities_of(capabilities: types.ClientCapabilities) -> Abilities:
    def read(path: str) -> object:
        value: object = capabilities
        for name in path.split("."):
            value = getattr(value, name, None)
        return value

    def lists(path: str, item: object) -> bool:
        value = read(path)
        return isinstance(value, list | tuple) and item in value

    return Abilities(
        resolves_edits=bool(read("text_document.code_action.data_support"))
        and lists("text_document.code_action.resolve_support.properties", "edit"),
        versions_edits=bool(read("workspace.workspace_edit.document_changes")),
        reads_markdown=lists("text_document.hover.content_format", types.MarkupKind.Markdown),
        shows_related=bool(read("text_document.publish_diagnostics.related_information")),
        applies_edits=bool(read("workspace.apply_edit")),
        has_configuration=bool(read("workspace.configuration")),
    )
