"""An untrusted value becomes part of a command that a shell interprets.

A `;` or `$(...)` in the value runs any program. The sinks are `os.system`, `os.popen`, `subprocess`
with `shell=True`, asyncio's shell launcher, and argument lists that name a shell with `-c`. Data
from a web request counts however it arrives, and also as the name of the program. A parameter,
`input()` or `sys.argv` counts when it is spliced into the command, unless the function is private
and every caller passes constants. Numeric conversion and an allow-list check make a value harmless.

`shlex.quote` and an argument list protect a value from one POSIX shell. The finding stays where the
command is [read twice](security.md#commands-that-are-read-twice), as behind `ssh`, `eval`, `sh -c` or
`python -c`, and in code for Windows. There is no fill in those places.

Example:

    subprocess.run(f"du -sh {folder}", shell=True)

Use instead:

    subprocess.run(["du", "-sh", folder])

The first fill quotes each value. The second makes an argument list, where the command uses nothing
of the shell's. Both are unsafe, since a caller may rely on passing several words. After the second,
a missing program raises `OSError`, so bulk fixes take it only if it is the sole fill and this rule is
selected by name. Neither keeps a value that starts with `-` from being read as an option.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.data.hole import Hole
from liftls.rules.security.fills import shell_fills
from liftls.rules.security.findings import Advice, critical
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext

RULE = critical("command-injection", 78)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can change the shell command that {} runs",
    "pass an argument list without a shell",
    "Pass the program and its arguments as a list, without a shell. Where a shell is needed, wrap each "
    "value in `shlex.quote`.",
    "never be interpreted by a shell",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE, shell_fills.fills, other_action=_action)


def _action(hits: list[SinkHit]) -> str | None:
    if not any(map(shell_fills.is_read_again, hits)):
        return None
    return "check it against a fixed list, since quoting fails where a command is read twice or on Windows"
