"""An untrusted value becomes part of a command that a shell interprets.

A `;` or `$(...)` in the value runs any program. The sinks are `os.system`, `os.popen`, `subprocess`
with `shell=True`, asyncio's shell launcher, and argument lists that name a shell with `-c`. Data
from a web request counts however it arrives, and also as the name of the program. A parameter,
`input()` or `sys.argv` counts when it is spliced into the command, unless the function is private
and every caller passes constants. `shlex.quote`, numeric conversion and an allow-list check make a
value harmless.

Example:

    subprocess.run(f"du -sh {folder}", shell=True)

Use instead:

    subprocess.run(["du", "-sh", folder])

The fill makes an argument list where the command uses nothing of the shell's, and otherwise quotes
each value. Both are unsafe, since a caller may rely on passing several words. Neither keeps a value
that starts with `-` from being read as an option.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.analysis.view import View
from liftls.model.hole import Hole
from liftls.rules.security import shell_fills
from liftls.rules.security.findings import Advice, critical, flow_holes, saying_if_cut

RULE = critical("command-injection", 78)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can change the shell command that {} runs",
    "pass an argument list without a shell",
    "Pass the program and its arguments as a list, without a shell. Where a shell is needed, wrap each "
    "value in `shlex.quote`.",
    "never be interpreted by a shell",
)


def detect(view: View) -> Iterable[Hole]:
    return saying_if_cut(view, flow_holes(view, RULE, _ADVICE, shell_fills.fills))
