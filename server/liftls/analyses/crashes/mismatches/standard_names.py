"""Whether the standard library has a name, on any platform and in any version that its stubs cover."""

from __future__ import annotations

import re
import sys
import sysconfig
from pathlib import Path

from liftls.semantic.context import FunctionContext
from liftls.semantic.libraries import Declaration, environment_of
from liftls.semantic.stdlib import is_standard


def module_lacks(ctx: FunctionContext, module: str, name: str) -> bool:
    """Neither the stubs nor the source of a standard module may bind it."""
    loaded = sys.modules.get(module)
    if name[0] == "_" or not is_standard(module) or hasattr(loaded, name) or module in ("sys", "builtins"):
        return False
    environment = environment_of(ctx.db, ctx.key.path)
    # A module that the newest Python has dropped has no stub, and only its source tells.
    is_read = any(file.is_file() for file in _files_of(ctx, module))
    if not is_read or "__getattr__" in environment.names(module):
        return False
    if environment.file_of(module) and environment.member(Declaration(module), name):
        return False
    texts = [_text(file) for file in _files_of(ctx, module)]
    if loaded is None and any("import *" in text for text in texts[-2:]):
        return False
    binding = re.compile(rf"(?:^[ \t]*|def |class |import |as |, ){name}\b(?:[(:,]| =|$)", re.MULTILINE)
    return not any(map(binding.search, texts))


def is_mentioned(ctx: FunctionContext, modules: set[str], name: str) -> bool:
    files = (file for module in modules for file in _files_of(ctx, module))
    return any(re.search(rf"\b{name}\b", _text(file)) for file in files)


def _files_of(ctx: FunctionContext, module: str) -> list[Path]:
    """A standard module's stub, and where this interpreter may have its source."""
    source = Path(sysconfig.get_path("stdlib"), *module.split("."))
    stub = environment_of(ctx.db, ctx.key.path).file_of(module)
    return [*filter(None, [stub]), source.with_suffix(".py"), source / "__init__.py"]


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
