"""From a request to its result: find the question, then take the loop that suits it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from liftls.errors import LiftlsError
from liftls.investigate.agent.command import chosen_agent
from liftls.investigate.agent.rounds import QuestionLoop
from liftls.investigate.holes import HoleLoop, hole_in, questions_of, session_for, without_session
from liftls.investigate.notebook import FINDINGS, LOG, QUESTION, Asked, Notebook, is_subject
from liftls.investigate.options import Options, Request, Result
from liftls.investigate.sessions import InvestigatedSessions
from liftls.session.lookup.sources import shown_path
from liftls.workspace.files import check_python
from liftls.workspace.project.projects import Projects


def investigate(
    request: Request,
    folder: Path,
    tell: Callable[[str], None],
    ask: Callable[[str], bool | None],
    projects: Projects | None = None,
    texts: Mapping[Path, str] | None = None,
) -> Result:
    """Run an investigation. `tell` is called at each step; `texts` are an editor's unsaved files.

    A `KeyboardInterrupt` ends it with the status `interrupted`, once it has a question.

    Raises:
        LiftlsError: If the request or the files cannot be used.
    """
    agent = chosen_agent(request.agent, request.model, request.timeout, folder)
    sessions = InvestigatedSessions(folder, projects, texts)
    notebook, sources = _notebook(request, folder, sessions), sessions.sources
    for name in (LOG, FINDINGS):  # A file that cannot be used should not cost a round first.
        notebook.read(name)
    if not (asked := notebook.asked()).text:
        where = shown_path(folder, notebook.folder / QUESTION)
        return Result("template", f"Write your question into {where}, and run this again.", notebook.folder)
    if request.asked and not asked.subject and _words(asked.text) != _words(request.asked):
        tell(f"{shown_path(folder, notebook.folder / QUESTION)} has been edited; its question stands.")
    options = Options(agent, request.max_iterations, request.pause, tell, ask)
    loop = (
        HoleLoop(notebook, sessions, options) if asked.subject else QuestionLoop(notebook, sources, options)
    )
    try:
        return loop.run()
    except KeyboardInterrupt:
        return loop.ended("interrupted", "It was interrupted; run it again to go on.")


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _notebook(request: Request, folder: Path, sessions: InvestigatedSessions) -> Notebook:
    text, hole = (request.asked or "").strip(), request.hole
    root = sessions.sources.projects.of(folder).root
    if "\0" in text:
        raise LiftlsError("The question holds a null character.")
    if not text:
        latest = Notebook.latest(root)
        if hole is None:
            return latest or Notebook.template(root)
        text = str(root / subject) if latest and (subject := latest.asked().subject) else ""
    file, _, name = text.rpartition("::") if is_subject(text) else (text, "", "")
    if text and os.path.isdir(folder / text) and (hole or not text.isalnum()):
        raise LiftlsError(
            f"{text} is a folder; name a function, or check a project's holes with `session verify`."
        )
    is_file = os.path.isfile(folder / file)
    # Words before a path make a question, such as "Who calls shop.py::total".
    if is_file or (is_subject(text) and " " not in file) or _is_path(file, hole):
        return _about_code(Path(os.path.abspath(folder / file)), name, hole, sessions)
    if hole:
        raise LiftlsError("`--hole` needs a function; name one as FILE::NAME.")
    return Notebook.about(root, Asked(text))


def _is_path(text: str, hole: str | None) -> bool:
    return text.endswith((".py", ".pyi")) and (bool(hole) or " " not in text)


def _about_code(path: Path, name: str, hole: str | None, sessions: InvestigatedSessions) -> Notebook:
    """The notebook for a function or a hole. Both are looked up first, so a typo leaves no files behind."""
    check_python(path)
    sources = sessions.sources
    root = sources.projects.of(path.parent).root
    if not name:
        opened = sources.read(path)
        if not hole:
            raise LiftlsError(
                f"Name a function, as {path.name}::NAME, or one of the file's holes with `--hole`."
            )
        name = hole_in(opened, hole).place.key.label
    if hole and (loose := without_session(sources.read(path), name, hole)):
        return Notebook.about(root, Asked("", shown_path(root, path), loose.full_name))
    sources.named(root, path, name)
    if hole:
        (question, *others) = questions_of(
            sessions.drafting(session_for(sessions, f"{path}::{name}", hole)), hole
        )
        hole = hole if others else question.full_name
    return Notebook.about(root, Asked("", f"{shown_path(root, path)}::{name}", hole))
