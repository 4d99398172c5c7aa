"""An untrusted value becomes part of a command that a shell interprets.

A `;` or `$(...)` in the value runs any program. The sinks are `os.system`, `os.popen`, `subprocess`
with `shell=True`, asyncio's shell launcher, and argument lists that name a shell with `-c`. Data
from a web request counts however it arrives. A parameter, `input()` or `sys.argv` counts when it
is spliced into the command, unless the function is private and every caller passes constants.
`shlex.quote`, numeric conversion and an allow-list check make a value harmless.

Example:

    subprocess.run(f"du -sh {folder}", shell=True)

Use instead:

    subprocess.run(["du", "-sh", "--", folder])

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis.view import View
from liftls.model.hole import Hole, Priority, Rule
from liftls.rules.questions import listed
from liftls.rules.security.findings import flaws

RULE = Rule(
    "command-injection", "security", "security_critical", "SecurityFix", "assertion", Priority.CRITICAL,
    severity="error", cwe=78, names_subject=True,
)  # fmt: skip
EVERY_SCOPE = True


def detect(view: View) -> Iterator[Hole]:
    for flaw in flaws(view, RULE):
        yield Hole(
            RULE,
            flaw.subject,
            view.place(flaw.call),
            f"{listed(flaw.sources)} can change the shell command that {view.quote(flaw.call.func)} runs; "
            "pass an argument list without a shell.",
            flaw.evidence,
            confidence=flaw.confidence,
            remediation="Pass the program and its arguments as a list, without a shell. "
            "Where a shell is needed, wrap each value in `shlex.quote`.",
        )
