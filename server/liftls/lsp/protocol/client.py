"""What the client says that it can do."""

from __future__ import annotations

from dataclasses import dataclass

from lsprotocol import types


@dataclass(frozen=True, slots=True)
class Abilities:
    # Whether a code action may be a `CodeAction`, and not just a `Command`.
    takes_literals: bool = False
    shows_preferred: bool = False
    resolves_edits: bool = False
    versions_edits: bool = False
    applies_edits: bool = False
    reads_markdown: bool = False
    shows_related: bool = False
    shows_documents: bool = False
    shows_progress: bool = False
    # Whether it can put a question with buttons to the user.
    asks: bool = False
    has_configuration: bool = False
    watches_files: bool = False
    pulls_diagnostics: bool = False
    resolves_inlays: bool = False
    refreshes_diagnostics: bool = False
    refreshes_lenses: bool = False
    refreshes_inlays: bool = False
    # Whether it has the commands that ask the user for a choice or for text.
    prompts: bool = False
    # Whether its hover already shows a diagnostic's message and related information.
    hovers_diagnostics: bool = False
    # Whether the workspace's code may run. In a client with no such notion, the command is the consent.
    is_trusted: bool = True

    @property
    def only_pulls(self) -> bool:
        """Whether there is no way to tell it that diagnostics have changed."""
        return self.pulls_diagnostics and not self.refreshes_diagnostics


def abilities_of(params: types.InitializeParams) -> Abilities:
    capabilities, options = params.capabilities, params.initialization_options
    # Helix shows documents without saying so.
    is_helix = params.client_info is not None and params.client_info.name == "helix"

    def read(path: str) -> object:
        value: object = capabilities
        for name in path.split("."):
            value = getattr(value, name, None)
        return value

    def lists(path: str, item: object) -> bool:
        value = read(path)
        return isinstance(value, list | tuple) and item in value

    chosen = options.get("client") if isinstance(options, dict) else None
    chosen = chosen if isinstance(chosen, dict) else {}
    refreshes_diagnostics = bool(read("workspace.diagnostics.refresh_support"))
    # Another file or the solver may change a file's holes, and only a push or a refresh can tell of that.
    needs_push = not refreshes_diagnostics and read("text_document.publish_diagnostics") is not None
    formats = read("text_document.hover.content_format")
    known_formats = (
        [kind for kind in formats if isinstance(kind, types.MarkupKind)]
        if isinstance(formats, list | tuple)
        else []
    )
    return Abilities(
        takes_literals=read("text_document.code_action.code_action_literal_support") is not None,
        shows_preferred=bool(read("text_document.code_action.is_preferred_support")),
        resolves_edits=bool(read("text_document.code_action.data_support"))
        and lists("text_document.code_action.resolve_support.properties", "edit"),
        versions_edits=bool(read("workspace.workspace_edit.document_changes")),
        applies_edits=bool(read("workspace.apply_edit")),
        reads_markdown=known_formats[:1] == [types.MarkupKind.Markdown],
        shows_related=bool(
            read("text_document.publish_diagnostics.related_information")
            or read("text_document.diagnostic.related_information")
        ),
        shows_documents=is_helix or bool(read("window.show_document.support")),
        shows_progress=bool(read("window.work_done_progress")),
        asks=read("window.show_message") is not None,
        has_configuration=bool(read("workspace.configuration")),
        watches_files=bool(read("workspace.did_change_watched_files.dynamic_registration")),
        pulls_diagnostics=read("text_document.diagnostic") is not None
        and not (needs_push or chosen.get("push") is True),
        resolves_inlays=lists("text_document.inlay_hint.resolve_support.properties", "textEdits"),
        refreshes_diagnostics=refreshes_diagnostics,
        refreshes_lenses=bool(read("workspace.code_lens.refresh_support")),
        refreshes_inlays=bool(read("workspace.inlay_hint.refresh_support")),
        prompts=chosen.get("prompts") is True,
        hovers_diagnostics=chosen.get("diagnosticsInHover") is True,
        is_trusted=chosen.get("trusted") is not False,
    )
