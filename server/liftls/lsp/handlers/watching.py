"""Keep up with what changes around the documents: settings, folders and files."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import Future
from itertools import count, takewhile

from lsprotocol import types

from liftls.errors import LiftlsError
from liftls.lsp.folders import section
from liftls.lsp.protocol.documents import file_of
from liftls.lsp.state import Server
from liftls.source.roots import MANIFEST, STATE_FOLDER
from liftls.workspace import templates

_WATCHED = (
    "**/*.py",
    *(f"**/*{suffix}" for suffix in templates.SUFFIXES),
    f"**/{MANIFEST}",
    f"**/{STATE_FOLDER}/sessions.db",
    f"**/{STATE_FOLDER}/traces.db",
)
_CODE = (".py", *templates.SUFFIXES)
_POLL_SECONDS = 2
_POLLS_PER_WALK = 15
_OUR_FILES = types.FileOperationRegistrationOptions(
    [
        types.FileOperationFilter(types.FileOperationPattern(glob, kind), "file")
        for glob, kind in (
            ("**/*.{py,pyi}", types.FileOperationPatternKind.File),
            ("**", types.FileOperationPatternKind.Folder),
        )
    ]
)

log = logging.getLogger(__name__)


def register(server: Server) -> None:
    server.feature(types.INITIALIZED)(initialized)
    server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)(did_change_configuration)
    server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)(did_change_folders)
    server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)(did_change_files)
    server.feature(types.WORKSPACE_DID_RENAME_FILES, _OUR_FILES)(did_rename)
    server.feature(types.WORKSPACE_DID_DELETE_FILES, _OUR_FILES)(did_delete)


def initialized(ls: Server, params: types.InitializedParams) -> None:
    _ask_for_settings(ls)
    if ls.abilities.watches_files:
        options = {"watchers": [{"globPattern": pattern} for pattern in _WATCHED]}
        wanted = types.Registration("liftls-files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        ls.client_register_capability(types.RegistrationParams([wanted]))
    ls.start(_poll(ls))


async def _poll(ls: Server) -> None:
    """Many clients watch no files, and none watches above its folders."""
    for turn in takewhile(lambda _: not ls.protocol.is_shut_down, count(1)):
        try:
            ls.recheck()
            await ls.look_again(is_thorough=turn % _POLLS_PER_WALK == 0)
        except Exception:
            log.exception("the disk could not be read again")
        await asyncio.sleep(_POLL_SECONDS)


def _ask_for_settings(ls: Server) -> None:
    scopes = [None, *ls.folders.paths]

    def take(answer: Future[Sequence[object]]) -> None:
        if not answer.cancelled() and not answer.exception():
            ls.folders.configure(dict(zip(scopes, map(section, answer.result() or ()), strict=False)))
            ls.recheck()

    if ls.abilities.has_configuration:
        items = [types.ConfigurationItem(scope_uri=uri, section="liftls") for uri in scopes]
        ls.workspace_configuration(types.ConfigurationParams(items)).add_done_callback(take)


def did_change_configuration(ls: Server, params: types.DidChangeConfigurationParams) -> None:
    is_ours = isinstance(params.settings, dict) and "liftls" in params.settings
    # What is pushed has no scope, so it cannot stand for several folders.
    if ls.abilities.has_configuration and (not is_ours or len(ls.folders.paths) > 1):
        _ask_for_settings(ls)
    elif is_ours:
        ls.folders.configure({None: section(params.settings)})
        ls.recheck()


def did_change_folders(ls: Server, params: types.DidChangeWorkspaceFoldersParams) -> None:
    ls.folders.change(
        [folder.uri for folder in params.event.added], [folder.uri for folder in params.event.removed]
    )
    ls.recheck()
    _ask_for_settings(ls)


def did_change_files(ls: Server, params: types.DidChangeWatchedFilesParams) -> None:
    others = [change for change in params.changes if not ls.document(change.uri)]
    if any(change.uri.endswith(_CODE) for change in others):
        ls.start(ls.look_again(is_thorough=True))
    if not all(change.uri.endswith(_CODE) for change in others):
        ls.sessions_changed()


def did_rename(ls: Server, params: types.RenameFilesParams) -> None:
    _move_sessions(ls, [(file.old_uri, file.new_uri) for file in params.files])


def did_delete(ls: Server, params: types.DeleteFilesParams) -> None:
    _move_sessions(ls, [(file.uri, "") for file in params.files])


def _move_sessions(ls: Server, moves: Sequence[tuple[str, str]]) -> None:
    for old, new in moves:
        try:
            if path := file_of(old):
                ls.sessions().moved(path, file_of(new))
        except LiftlsError as error:
            ls.warn_once(str(error))
    ls.sessions_changed()
