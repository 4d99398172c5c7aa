"""A password, key or token is written into the source.

Everyone who can read the code or its history has the secret. A literal is reported when it flows
to a credential's name (by assignment, as an argument or default, in a dictionary, or in a
comparison) and could be a real value, or when it has the form of a well-known key. Empty strings,
labels, prompts, placeholders and the names of environment variables are left alone. liftls never
repeats the value in a message or a session.

Example:

    connect(user="app", password="vK3!x9-plum")

Use instead:

    connect(user="app", password=os.environ["DB_PASSWORD"])

The fill reads the value from an environment variable. It is unsafe: set that variable, with a new
secret, since the old one stays in the history.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.analysis.secrets import Secret, secrets_in, words_of
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Need, Replace
from liftls.model.hole import Fill, Hole
from liftls.rules.security.findings import Subjects, high

RULE = high("hardcoded-secret", 798)
EVERY_SCOPE = True


def detect(view: View) -> Iterator[Hole]:
    subjects = Subjects(RULE)
    for secret in secrets_in(view.db, view.key):
        evidence = [view.evidence(secret.literal, f"this literal {secret.reason}")]
        if secret.use and not secret.use.start <= secret.literal.start < secret.use.end:
            evidence.append(
                view.evidence(secret.use, f"it is used as a credential in {view.quote(secret.use)}")
            )
        yield Hole(
            RULE,
            subjects.of(secret.name),
            view.place(secret.literal),
            f"This literal {secret.reason}; read the secret from the environment instead.",
            tuple(evidence),
            tuple(_fills(view, secret)),
            confidence=secret.confidence,
            remediation="Read the value from the environment or a secret store, and replace the exposed one.",
            suggested_assertion="the secret comes from configuration, never from the source",
        )


def _fills(view: View, secret: Secret) -> Iterator[Fill]:
    node, holders = secret.literal, list(view.scope.ancestors(secret.literal))
    strings = [one for one in code.walk(node) if isinstance(one, code.Str)]
    # A key within longer text, or a pattern of `case`, cannot be an expression.
    is_whole = all(one.value is not None for one in strings) and not re.search(
        r"\s", strings[0].literal_text[:12]
    )
    if not is_whole or any(isinstance(one, code.Pattern | code.Field | code.Param) for one in holders):
        return
    if view.is_taken("os") and not view.means("os", "os"):
        return
    target = next((code.dotted(one.targets[0]) for one in holders[:1] if isinstance(one, code.Assign)), None)
    name = (
        words_of((target or "").rpartition(".")[2] if " " in secret.name else secret.name).upper() or "SECRET"
    )
    call = holders[1] if len(holders) > 1 else None
    if isinstance(call, code.Call) and view.called(call) in ("os.getenv", "os.environ.get"):
        node, name = call, getattr(call.args[0].value, "value", None) or name
    if name.isidentifier():
        text = f'os.environ["{name}"]' + ".encode()" * strings[0].is_bytes
        caveat = f"The secret leaves the file, and the code fails unless `{name}` is set."
        yield Fill(
            f"Read it from `{name}`", text, (Replace(node.start, node.end, text, (Need("os"),)),), 0.8, caveat
        )
