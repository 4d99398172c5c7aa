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

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis.secrets import secrets_in
from liftls.analysis.view import View
from liftls.model.hole import Hole, Priority, Rule
from liftls.rules.security.findings import Subjects

RULE = Rule(
    "hardcoded-secret", "security", "security_high", "SecurityAssertion", "assertion", Priority.HIGH,
    severity="error", cwe=798, names_subject=True,
)  # fmt: skip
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
            confidence=secret.confidence,
            remediation="Read the value from the environment or a secret store, and replace the exposed one.",
            suggested_assertion="the secret comes from configuration, never from the source",
        )
