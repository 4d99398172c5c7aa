import asyncio

import pytest
import pytest_lsp
from lsprotocol import types

from liftls.source.lines import Lines
from support import LIFTLS, write

LITERALS = types.ClientCodeActionLiteralOptions(types.ClientCodeActionKindOptions(["quickfix"]))
CAPABILITIES = types.ClientCapabilities(
    workspace=types.WorkspaceClientCapabilities(
        apply_edit=True,
        configuration=True,
        workspace_edit=types.WorkspaceEditClientCapabilities(document_changes=True),
    ),
    text_document=types.TextDocumentClientCapabilities(
        publish_diagnostics=types.PublishDiagnosticsClientCapabilities(related_information=True),
        hover=types.HoverClientCapabilities(content_format=[types.MarkupKind.Markdown]),
        code_action=types.CodeActionClientCapabilities(
            code_action_literal_support=LITERALS,
            is_preferred_support=True,
            data_support=True,
            resolve_support=types.ClientCodeActionResolveOptions(["edit"]),
        ),
    ),
)


class Editor:
    """One buffer, driven through pytest-lsp's client. Positions are UTF-16."""

    def __init__(self, client, root):
        self.client, self.root = client, root
        self.uri = (root / "app.py").as_uri()
        self.text, self.version, self.applied = "", 0, 0

        @client.feature(types.WORKSPACE_APPLY_EDIT)
        def apply_edit(params):
            self.applied += 1
            self.apply(params.edit)
            return types.ApplyWorkspaceEditResult(applied=True)

    @property
    def document(self):
        return types.TextDocumentIdentifier(self.uri)

    async def start(self, capabilities=CAPABILITIES, options=None):
        params = types.InitializeParams(
            capabilities, root_uri=self.root.as_uri(), initialization_options=options
        )
        await self.client.initialize_session(params)

    async def published(self):
        await asyncio.wait_for(self.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS), 30)
        return list(self.client.diagnostics[self.uri])

    async def open(self, text):
        self.text = text
        item = types.TextDocumentItem(self.uri, "python", self.version, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return await self.published()

    async def save(self):
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(self.document))
        return await self.published()

    def range_of(self, part):
        start = self.text.index(part)
        ends = (Lines(self.text).position(at, "utf-16") for at in (start, start + len(part)))
        return types.Range(*(types.Position(*end) for end in ends))

    def edit(self, where, new):
        start, end = (
            Lines(self.text).offset(p.line, p.character, "utf-16") for p in (where.start, where.end)
        )
        self.text, self.version = self.text[:start] + new + self.text[end:], self.version + 1
        identifier = types.VersionedTextDocumentIdentifier(version=self.version, uri=self.uri)
        change = types.TextDocumentContentChangePartial(where, new)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(identifier, [change]))

    async def hover(self, part):
        found = await self.client.text_document_hover_async(
            types.HoverParams(self.document, self.range_of(part).start)
        )
        return found and found.contents.value

    async def actions(self, part, only="quickfix", diagnostics=()):
        context = types.CodeActionContext(list(diagnostics), [only])
        params = types.CodeActionParams(self.document, self.range_of(part), context)
        return await self.client.text_document_code_action_async(params)

    async def run(self, command):
        params = types.ExecuteCommandParams(command.command, command.arguments)
        return await self.client.workspace_execute_command_async(params)

    async def session(self, verb, **argument):
        return await self.run(types.Command(title="", command=f"liftls.session.{verb}", arguments=[argument]))

    def apply(self, workspace_edit):
        (change,) = workspace_edit.document_changes
        assert (change.text_document.uri, change.text_document.version) == (self.uri, self.version)
        for edit in reversed(change.edits):
            self.edit(edit.range, edit.new_text)

    async def take(self, action):
        if action.data:
            action = action if action.edit else await self.client.code_action_resolve_async(action)
            self.apply(action.edit)
        return await self.run(action.command) if action.command else None


async def command(editor, name, **argument):
    return await editor.run(types.Command(title="", command=f"liftls.editor.{name}", arguments=[argument]))


@pytest_lsp.fixture(config=pytest_lsp.ClientServerConfig(server_command=[*LIFTLS, "server"]))
async def client(lsp_client: pytest_lsp.LanguageClient):
    # lsprotocol reads any action that carries a command as a bare Command, which loses its edit.
    converter = lsp_client.protocol._converter
    converter.register_structure_hook_func(
        lambda kind: kind == types.Command | types.CodeAction,
        lambda value, _: converter.structure(value, types.CodeAction),
    )
    yield
    await lsp_client.shutdown_session()


@pytest.fixture
def unstarted(client, tmp_path):
    return Editor(client, write(tmp_path / "my projéct", {}))


@pytest.fixture
async def editor(unstarted):
    await unstarted.start()
    return unstarted
