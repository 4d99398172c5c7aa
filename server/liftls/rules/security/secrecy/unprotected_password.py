"""A user's password is stored as it is, or under a fast hash.

Whoever gets a copy of the table then has the passwords, or can try billions of guesses in a second. It
reports a client's text that is written to the password column of a table of users, and SHA-2, SHA-3 or
BLAKE2 of a password. MD5 and SHA-1 are reported as [`weak-hash`](#weak-hash).

Example:

    User.objects.create(name=name, password=request.POST["password"])

Use instead:

    User.objects.create(name=name, password=make_password(request.POST["password"]))

There is no fill, since the code that checks passwords has to change too.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.analyses.taint.provenance import evidence_for
from liftls.analyses.taint.stores.reads import text_fields
from liftls.analyses.taint.stores.second_order import from_client
from liftls.analyses.taint.stores.writes import Write, writes_in
from liftls.analyses.taint.trails import told
from liftls.data.hole import Hole
from liftls.models.library import words
from liftls.rules.security.findings import Advice, Subjects, medium, plain_hole
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, members, name_parts
from liftls.semantic.secrets import name_of
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

RULE = medium("unprotected-password", 256, 916)
EVERY_SCOPE = True
_ADVICE = Advice(
    "",
    "hash it with scrypt, bcrypt or Argon2",
    "Store only the result of a slow password hash with a salt.",
    "a password must be stored only under a slow, salted hash",
)
_PASSWORD = re.compile(r"(?i)(?:\w+_)?(?:password|passwd|pwd)\d?")
_HINT = re.compile(r"(?i)passw|pwd")
# A protocol or a key derivation says which digest is used.
_OTHER_USE = re.compile(
    r"(?i)key|token|sign|scram|nonce|digest_|challenge|crypt|cache|derive|seed|pwned|scramble"
)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    if not _HINT.search(ctx.scope.source):
        return
    subjects, db = Subjects(RULE), ctx.db
    for call in ctx.scope.calls:
        if (
            call.name in words("fast-digests")
            and ctx.called(call).startswith("hashlib.")
            and _hashes_password(ctx, call)
        ):
            says = f"{ctx.quote(call.func)} is fast, so a password can be guessed from its result"
            yield plain_hole(ctx, RULE, _ADVICE, subjects.of(call.name), call, says)
    for write in writes_in(db, ctx.key):
        if (
            write.field
            and _PASSWORD.fullmatch(write.field)
            and _is_kept_as_it_is(ctx, write)
            and (way := from_client(db, ctx.key, write, write.field))
        ):
            says = f"`{write.field}` of `{write.store.name}` gets the password as the client sent it"
            steps = (*evidence_for(db, way), *told(db, ctx.key, way[-1].taint.steps[len(way) > 1 :]))
            yield plain_hole(ctx, RULE, _ADVICE, subjects.of(write.store.name), write.node, says, steps)


def _hashes_password(ctx: FunctionContext, call: nodes.Call) -> bool:
    names = [
        name_of(node) for arg in call.args for node in nodes.walk(arg.value) if isinstance(node, nodes.Expr)
    ]
    around = f"{ctx.key.name} {ctx.text(ctx.scope.statement_of(call))}"
    return (
        any(map(_PASSWORD.fullmatch, names))
        and not _OTHER_USE.search(around)
        and not ctx.scope.loops_around(call)
    )


def _is_kept_as_it_is(ctx: FunctionContext, write: Write) -> bool:
    """A model may hash what it is given, and so may a later call."""
    store = write.store
    if words("account-tables").isdisjoint(name_parts(store.name)[-1:]) or any(
        call.name in ("set_password", "hash_password")
        for call in ctx.scope.calls
        if call.start > write.node.end
    ):
        return False
    if not store.path:
        return True
    bases = [base for base in symbols.mro_wide(ctx.db, Ref(store.name, store.path)) if base.path]
    found = (
        member
        for name, path in bases
        for member in members(ctx.db, Symbol(path or "", name, write.field or ""))
    )
    has_constructor = any(members(ctx.db, Symbol(path or "", name, "__init__")) for name, path in bases)
    return (
        write.field in text_fields(ctx.db, Ref(store.name, store.path))
        and not has_constructor
        and all(member.how == "assignment" or member.key.name.endswith("set_password") for member in found)
    )
