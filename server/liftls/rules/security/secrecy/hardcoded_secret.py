"""A password, key or token is written into the source.

Everyone who can read the code or its history has the secret. A literal is reported when it flows to a
credential's name (by assignment, as an argument or default, in a dictionary, or in a comparison) and could
be a real value, or when it has the form of a well-known key. Empty strings, labels, prompts, placeholders
and the names of environment variables are left alone. liftls never repeats the value in a message or a
session. In tests and examples, the default profile reports only the keys of well-known services.

Example:

    connect(user="app", password="vK3!x9-plum")

Use instead:

    connect(user="app", password=os.environ["DB_PASSWORD"])

The fill reads the value from an environment variable. It is unsafe: set that variable, with a new
secret, since the old one stays in the history. Until then the code raises `KeyError`, so bulk fixes
take it only if this rule is selected by name. There is no fill if the variable's name is in use for
something else.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.data.changes import Need, Replace
from liftls.data.hole import Fill, Hole
from liftls.db.queries import Database, Firewall
from liftls.models.library import words
from liftls.rules.security.findings import Subjects, high, is_sample
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definition, keys
from liftls.semantic.secrets import Secret, is_issued_key, secrets_in
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind

RULE = high("hardcoded-secret", 798)
EVERY_SCOPE = True
_READERS = ("os.getenv", "os.environ.get")
_VARIABLE = re.compile(r"""(?:environ(?:\[|\.\w+\()|getenv\()\s*["'](\w+)""")
_NAME_PART = re.compile(r"(?:[A-Z]+(?![a-z])|[A-Z]?[a-z]+)\d*|\d+")


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    subjects = Subjects(RULE)
    for secret in secrets_in(ctx.db, ctx.key):
        evidence = [ctx.evidence(secret.literal, f"this literal {secret.reason}")]
        if secret.use and not secret.use.start <= secret.literal.start < secret.use.end:
            evidence.append(
                ctx.evidence(secret.use, f"it is used as a credential in {ctx.quote(secret.use)}")
            )
        yield Hole(
            RULE,
            subjects.of(secret.name),
            ctx.place(secret.literal),
            f"This literal {secret.reason}; read the secret from the environment instead.",
            tuple(evidence),
            () if ctx.is_sketch else tuple(_fills(ctx, secret)),
            confidence=secret.confidence,
            strict_only=is_sample(ctx) and not is_issued_key(secret),
            remediation="Read the value from the environment or a secret store, and replace the exposed one.",
            suggested_assertion="the secret comes from configuration, never from the source",
        )


def _fills(ctx: FunctionContext, secret: Secret) -> Iterator[Fill]:
    if not (found := _variable(ctx, secret)) or (ctx.is_taken("os") and not ctx.means("os", "os")):
        return
    node, name = found
    # Two secrets must not become one, and the system or the file may use the variable already.
    is_new = node is secret.literal
    is_taken = name in words("system-variables") or name in _variables_in_use(ctx.db, ctx.key.path)
    if (is_new and is_taken) or name in _shared_variables(ctx.db, ctx.key.path):
        return
    is_bytes = any(isinstance(part, nodes.Str) and part.is_bytes for part in nodes.walk(secret.literal))
    text = f'os.environ["{name}"].encode()' if is_bytes else f'os.environ["{name}"]'
    what = "this line" if ctx.scope.kind is ScopeKind.FUNCTION else "importing the module"
    caveat = f"The secret leaves the file, and {what} raises `KeyError` unless `{name}` is set."
    change = Replace(node.start, node.end, text, (Need("os"),))
    yield Fill(f"Read it from `{name}`", text, (change,), 0.8, caveat, raises=True)


def _variable(ctx: FunctionContext, secret: Secret) -> tuple[nodes.Expr, str] | None:
    """What an environment variable can take the place of, and its name."""
    node, holders = secret.literal, list(ctx.scope.ancestors(secret.literal))
    strings = [part for part in nodes.walk(node) if isinstance(part, nodes.Str)]
    # A key within longer text is not the whole value, and the environment holds no binary data.
    text = "".join(string.literal_text for string in strings)
    if re.search(r"\s", text[:12]) or "\0" in text or (strings[0].is_bytes and not text.isascii()):
        return None
    annotations = [holder.annotation for holder in holders if isinstance(holder, nodes.Assign)]
    if not holders or any(annotation and nodes.contains(annotation, node) for annotation in annotations):
        return None
    if any(isinstance(holder, nodes.Pattern | nodes.FormattedValue | nodes.Param) for holder in holders):
        return None
    call = holders[1] if len(holders) > 1 else None
    if isinstance(call, nodes.Call) and ctx.called(call) in _READERS:
        key = call.argument(0, "key")
        name = key.value if isinstance(key, nodes.Str) and key is not node else None
        return (call, name) if name and name.isidentifier() and not strings[0].is_bytes else None
    target = nodes.dotted(holders[0].targets[0]) if isinstance(holders[0], nodes.Assign) else None
    meaning = (target or "").rpartition(".")[2] if " " in secret.name else secret.name
    name = "_".join(_NAME_PART.findall(meaning)).upper() or "SECRET"
    return (node, name) if name.isidentifier() else None


@Firewall
def _shared_variables(db: Database, path: str) -> frozenset[str]:
    """The names that different secrets of a file would get."""
    values: dict[str, set[tuple[str, ...]]] = {}
    for key in keys(db, path):
        for secret in secrets_in(db, key):
            if found := _variable(FunctionContext(db, key), secret):
                parts = (
                    part.literal_text for part in nodes.walk(secret.literal) if isinstance(part, nodes.Str)
                )
                values.setdefault(found[1], set()).add(tuple(parts))
    return frozenset(name for name, texts in values.items() if len(texts) > 1)


@Firewall
def _variables_in_use(db: Database, path: str) -> frozenset[str]:
    sources = (definition(db, key).scope.source for key in keys(db, path))
    return frozenset(name for source in sources for name in _VARIABLE.findall(source))
