"""Find string literals that are credentials, judged by their use and by their value."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from liftls.db.queries import Database, Firewall, Query, Transient
from liftls.models.library import tables, words
from liftls.semantic import symbols
from liftls.semantic.calls.signatures import passed_arguments
from liftls.semantic.inputs import Definition, definition, definitions, keys
from liftls.source.lines import overwritten
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Scope, ScopeKind

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_HINTS = ("key", "pass", "token", "authorization", "pwd", "secret", "credential")
_PASSWORD = re.compile(
    r"(?:^|_)(?:[a-z]*password|passwd|passphrase|(?<=_)pwd|(?:db|smtp|admin|user|ftp|mail)_pass)$"
)
_KEY = re.compile(
    r"(?:^|_)(?:secret|(?:secret|api|private|access|auth|signing|encryption|master|jwt|hmac|aes)_?key"
    r"|(?:api|auth|access|refresh|bearer|session|bot|oauth|secret)_?token)(?:_hmac|_salt|_value|_string)?$"
)
_MAYBE = re.compile(r"(?:^|_)(?:token|pwd|credentials?|authorization)$")
# `ask_password` or `invalid_token` names a prompt or an error, not the thing itself.
_ABOUT = re.compile(
    r"(?:^|_)(?:ask|prompt|enter|confirm|invalid|wrong|bad|missing|no|has|is|use|show|hide|change|reset|forgot"
    r"|error|err|msg|label|header|field|param|env|conf|attr|key|option|opt|url|expired|fake|dummy|example)_"
)
_FORMATS = {
    "an AWS access key": r"\b(?:AKIA|ASIA)[A-Z2-7]{16}\b",
    "a GitHub token": r"\b(?:gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{60,})",
    "a Slack token": r"\bxox[abprs]-\d{6,}-[A-Za-z0-9-]{10,}",
    "a Stripe key": r"\b[sr]k_live_[A-Za-z0-9]{20,}",
    "a Google API key": r"\bAIza[\w-]{35}",
    "a private key": r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s*[A-Za-z0-9+/]{40}",
}
_ANY_FORMAT = re.compile("|".join(_FORMATS.values()))
# Text that matches a format has one of these, which are far quicker to look for.
_FORMAT_MARKS = (
    "AKIA",
    "ASIA",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "xox",
    "k_live_",
    "AIza",
    "-----BEGIN",
)
_URL_PASSWORD = re.compile(r"^[a-z][\w+.-]*://[^\s:/@]*:([^\s/@]+)@[^\s/]")
_DSN = re.compile(r"(?:^|[\s;'])(?:host|server|dbname|database|driver|data source)=", re.IGNORECASE)
_DSN_PASSWORD = re.compile(r"""(?:^|[\s;])(?:password|pwd)='?([^\s;'"\0{%]{3,})""", re.IGNORECASE)
_DSN_MARKS = ("password=", "pwd=")
_INLINE_PASSWORD = re.compile(r"""--password[= ]([^\s'"{%]{3,})|://[^\s:/@'"]*:([^\s/@'"{%]{3,})@""")
_STAND_IN = re.compile(
    r"^[<\[(].*[>\])]$|\{\w*\}|\{\{.*\}\}|^\d+/\d*[smhd]\b|%(?:\(\w+\))?[sd]|^\$\{?[A-Z_]+\}?$|^([x*#.0?_-])\1*$|xxxx|[-_]xxx$|^phc_|\(\.[*+]|\.\.\.|\*\*\*|example|placeholder|redacted"
    r"|^your[-_]|[-_]here$|^(?:none|null|true|false|todo|n/a|str|string|text|(?:var)?char\(\d+\)|unset|unknown|undefined|required|optional|hidden)$",
    re.IGNORECASE,
)
# An environment variable, a path, a dotted name, a selector, a URL, a flag or a regular expression.
_POINTER = re.compile(
    r"^[A-Z]+(?:_[A-Z]+)+$|^[a-z\d_.-]+(?:/[a-z\d_.-]+){2,}$|^(?:[a-z_]\w*\.){2,}[A-Za-z_]+$|^[a-z]+\.[a-z]+_[a-z_]+$|\w-\w[^\]]*\][+*{]|^[#.][a-z][a-z-]*$|^(?:[./~]+/|/|\w+://|--?[a-z])|\.(?:txt|pem|key|json|env|html)$|\\[wdsS]|^\^|\(\?"
)


class Secret(NamedTuple):
    """A literal that is a credential.

    `reason` completes "This literal ...". `use` is where the value takes on that meaning.
    """

    literal: nodes.Expr
    name: str
    reason: str
    use: nodes.Node | None
    confidence: float


class _Use(NamedTuple):
    name: str
    value: nodes.Expr
    verb: str
    node: nodes.Node


@Transient
def secrets_in(db: Database, key: Key) -> tuple[Secret, ...]:
    here = definition(db, key)
    scope = here.scope
    found: dict[nodes.Node, Secret] = {}
    for use in _uses(db, key):
        for literal, text in _literals(scope, use.value, ()):
            if (confidence := _judge(use.name, text, use.node)) and not _is_caption(scope, use, text):
                shown = use.name.replace("_", " ") if use.verb.endswith(" its") else f"`{use.name}`"
                reason = f"is {use.verb} {shown}"
                found.setdefault(literal, Secret(literal, use.name, reason, use.node, confidence))
    if scope.kind is ScopeKind.STATEMENTS and not here.owner and scope.strings:
        for name, meaning in _secret_globals(db, key.path):
            for _, value in scope.bindings.get(name, ()):
                for literal, text in _literals(scope, value, ()):
                    if confidence := _judge(meaning, text, None):
                        reason = f"is assigned to `{name}`, which is used as `{meaning}`"
                        found.setdefault(literal, Secret(literal, name, reason, None, confidence))
    for string in scope.strings:
        holder = scope.parents.get(string)
        is_prose = isinstance(holder, nodes.ExprStmt) or getattr(holder, "keyword", None) in (
            "description",
            "help",
        )
        if string not in found and not is_prose and (kind := _recognised(string.literal_text)):
            found[string] = Secret(string, kind, f"has the form of {kind}", None, 0.95)
    return tuple(sorted(found.values(), key=lambda secret: secret.literal.start))


def _is_caption(scope: Scope, use: _Use, text: str) -> bool:
    """Whether it is in an example, or is a plain word in a table that is named for labels or translations."""
    keys = (outer.key for outer in scope.ancestors(use.node) if isinstance(outer, nodes.Pair))
    if any(getattr(key, "value", None) in ("example", "examples") for key in keys):
        return True
    if not (isinstance(use.node, nodes.Pair) and text.isalpha()):
        return False
    names = (
        name_of(target) for outer in scope.ancestors(use.node) for target in getattr(outer, "targets", ())
    )
    return any(not words("caption-tables").isdisjoint(words_of(name).split("_")) for name in names)


@Transient
def quotable(db: Database, key: Key) -> str:
    """The unit's text with secrets starred and comments blanked. All quoted code comes from this."""
    scope = definition(db, key).scope
    spans = [(start, start + len(text), " ") for start, text in scope.comments]
    return overwritten(scope.source, spans + [(*span, "*") for span in secret_spans(db, key)])


def secret_spans(db: Database, key: Key) -> list[tuple[int, int]]:
    """What to hide in a unit's text: reported literals, repeats of them, and anything shaped like a key."""
    parts = [part for secret in secrets_in(db, key) for part in nodes.walk(secret.literal)]
    plain = [part for part in parts if isinstance(part, nodes.Str) and part.value is not None]
    spans = [token.inner for string in plain for token in string.tokens]
    return spans + _sensitive(db, key, definition(db, key).scope.source)


def scrubbed(db: Database, key: Key, text: str) -> str:
    """Prose or a value from a definition, with the same things starred."""
    return overwritten(text, [(*span, "*") for span in _sensitive(db, key, text)])


def _sensitive(db: Database, key: Key, text: str) -> list[tuple[int, int]]:
    spans = [found.span() for found in _ANY_FORMAT.finditer(text)] if _has_any(text, _FORMAT_MARKS) else []
    if _has_any(text, ("--password", "://")):
        spans += [found.span(found.lastindex or 0) for found in _INLINE_PASSWORD.finditer(text)]
    if _has_any(text.lower(), _DSN_MARKS):
        spans += [
            match.span(1) for match in _DSN_PASSWORD.finditer(text) if _in_connection_string(text, match)
        ]
    for secret in secrets_in(db, key):
        value = secret.literal.value if isinstance(secret.literal, nodes.Str) else None
        # A plain word may also be a name in the code.
        if value and len(value) >= 6:
            pattern = rf"(?<=['\"]){re.escape(value)}(?=['\"])" if value.isidentifier() else re.escape(value)
            spans += [found.span() for found in re.finditer(pattern, text)]
    return spans


def is_issued_key(secret: Secret) -> bool:
    """Whether it has the form of a service's key. A private key is not one, since anyone can make it."""
    return any(
        _ANY_FORMAT.search(part.literal_text) and "PRIVATE KEY" not in part.literal_text
        for part in nodes.walk(secret.literal)
        if isinstance(part, nodes.Str)
    )


def has_hint(text: str) -> bool:
    """False if a text cannot hold the name of a credential."""
    return _has_any(text.lower(), _HINTS)


def is_secret_name(name: str) -> bool:
    return _strength(name) in ("password", "key")


def _has_any(text: str, marks: tuple[str, ...]) -> bool:
    return any(map(text.__contains__, marks))


def _in_connection_string(text: str, found: re.Match[str]) -> bool:
    """Whether a match of `password=...` is in a connection string, and not a keyword argument."""
    around = re.split(r"""["\n]""", text[: found.start()][-200:])[-1]
    return bool(_DSN.search(f" {around}")) and "," not in around


@Transient
def _uses(db: Database, key: Key) -> tuple[_Use, ...]:
    """The places that give a value the name of a credential."""
    here = definition(db, key)
    scope, passed = here.scope, tuple(use for call in here.scope.calls for use in _passed(db, here, call))
    if not has_hint(scope.source):
        return passed
    header = [part for root in scope.node.decorators for part in nodes.walk(root)] if scope.node else []
    uses = (use for node in (*header, *scope.params, *scope.nodes) for use in _named_values(node))
    return (*(use for use in uses if has_hint(use.name) and _strength(use.name)), *passed)


def _passed(db: Database, here: Definition, call: nodes.Call) -> Iterator[_Use]:
    """The arguments that are credentials by their place: in a library's call, or in one of this file's."""
    known = tables().credentials
    if auth := call.argument(None, "auth", "http_auth", "basic_auth"):
        for value in auth.items[1:] if isinstance(auth, nodes.Display) else ():
            yield _Use("password", value, "passed in `auth` as its", here.scope.parents[auth])
    has_text = any(type(arg.value) is nodes.Str and not arg.keyword for arg in call.args)
    chain = symbols.chain_of(db, here, call.func) if has_text or call.name in known.words else None
    ref = chain and symbols.follow(db, chain)
    name = ref.name if ref and not ref.path else ""
    for model in known.all(name, "" if name in known.by_name else call.name):
        if given := call.argument(model.at, *model.keyword):
            yield _Use(model.meaning, given, f"passed to `{call.name}` as its", here.scope.parents[given])
    callee = _taking_credentials(db, ref) if ref and ref.path and has_text else None
    for name, arg in passed_arguments(db, here, call, callee).items() if callee else ():
        if not arg.keyword and _strength(name) in ("password", "key"):
            yield _Use(name, arg.value, "passed as", arg)


@Query
def _taking_credentials(db: Database, ref: symbols.Ref) -> Key | None:
    """The function that a call of `ref` runs, if one of its parameters is a credential."""
    assert ref.path
    here = definitions(db, Key(ref.path, f"{ref.name}.__init__" if symbols.is_class(db, ref) else ref.name))
    takes_one = here and any(_strength(param.name) in ("password", "key") for param in here.scope.params)
    return here.key if here and takes_one else None


@Query
def _global_uses(db: Database, key: Key) -> frozenset[tuple[str, str]]:
    uses = [use for use in _uses(db, key) if isinstance(use.value, nodes.Name)]
    local = definition(db, key).scope.bindings
    return frozenset(
        (name, use.name) for use in uses if (name := nodes.dotted(use.value)) and name not in local
    )


@Firewall
def _secret_globals(db: Database, path: str) -> tuple[tuple[str, str], ...]:
    return tuple(sorted({use for key in keys(db, path) for use in _global_uses(db, key)}))


def _named_values(node: nodes.Node) -> Iterator[_Use]:
    if type(node) not in _NAMING:
        return
    match node:
        case nodes.Assign(value=nodes.Expr() as value):
            for target in node.targets:
                pairs = [(target, value)]
                if isinstance(target, nodes.Display) and isinstance(value, nodes.Display):
                    pairs = list(zip(target.items, value.items, strict=False))
                yield from (_Use(name_of(item), given, "assigned to", node) for item, given in pairs)
        case nodes.NamedExpr():
            yield _Use(name_of(node.target), node.value, "assigned to", node)
        case nodes.Param(default=nodes.Expr() as value):
            yield _Use(node.name, value, "the default of", node)
        case nodes.Arg(keyword=str(name)):
            yield _Use(name, node.value, "passed as", node)
        case nodes.Pair(key=nodes.Str(value=str(name))):
            yield _Use(name, node.value, "stored under", node)
        case nodes.Compare(operands=(left, right), ops=("==" | "!=",)):
            yield _Use(name_of(left), right, "compared with", node)
            yield _Use(name_of(right), left, "compared with", node)
        case nodes.Call(name="get" | "getenv" | "setdefault", args=(first, second)):
            if isinstance(first.value, nodes.Str):
                yield _Use(first.value.value or "", second.value, "the fallback for", node)
        case nodes.Compare(operands=(left, nodes.Display() as right), ops=("in" | "not in",)):
            yield from (_Use(name_of(left), item, "compared with", node) for item in right.items)
        case nodes.Call(name="compare_digest", args=(first, second)):
            yield _Use(name_of(first.value), second.value, "compared with", node)
            yield _Use(name_of(second.value), first.value, "compared with", node)


_NAMING = frozenset(
    {nodes.Assign, nodes.NamedExpr, nodes.Param, nodes.Arg, nodes.Pair, nodes.Compare, nodes.Call}
)


def name_of(node: nodes.Expr) -> str:
    match node:
        case (
            nodes.Name(id=name)
            | nodes.Attribute(name=name)
            | nodes.Subscript(index=nodes.Str(value=str(name)))
        ):
            return name
        case nodes.Call(name="get", args=(nodes.Arg(value=nodes.Str(value=str(name))), *_)):
            return name
    return ""


def _literals(
    scope: Scope, node: nodes.Expr | None, seen: tuple[str, ...]
) -> Iterator[tuple[nodes.Expr, str]]:
    """The literals that an expression can evaluate to, with their text."""
    match node:
        case nodes.Str(value=str(text)):
            yield node, text
        case nodes.BinOp(op="+"):
            parts = [part for part in nodes.walk(node) if isinstance(part, nodes.Expr)]
            texts = [part.value for part in parts if isinstance(part, nodes.Str) and part.value is not None]
            if len(parts) == 2 * len(texts) - 1:
                yield node, "".join(texts)
        case nodes.BoolOp(op="or", left=first, right=second) | nodes.IfExp(body=first, orelse=second):
            yield from _literals(scope, first, seen)
            yield from _literals(scope, second, seen)
        case nodes.Call(func=nodes.Attribute(name="encode", value=inner)):
            yield from _literals(scope, inner, seen)
        case nodes.Name() if node.id not in seen and len(seen) < 4:
            for binder, value in scope.bindings.get(node.id, ()):
                given = binder.default if isinstance(binder, nodes.Param) else value
                yield from _literals(scope, given, (*seen, node.id))


def words_of(text: str) -> str:
    return "_".join(_WORD.findall(text)).lower()


def _strength(name: str) -> str | None:
    """What a name says about its value."""
    words = words_of(name)
    for strength, pattern in (("password", _PASSWORD), ("key", _KEY), ("maybe", _MAYBE)):
        if (found := pattern.search(words)) and not re.search(r"[\s`]", name):
            return "maybe" if _ABOUT.search(words[: found.start() + 1]) else strength
    return None


def _looks_generated(text: str) -> bool:
    classes = sum(bool(re.search(pattern, text)) for pattern in ("[a-z]", "[A-Z]"))
    return len(text) >= 12 and classes > 0 and len(re.findall(r"\d", text)) >= 2 and len(set(text)) >= 8


def _judge(name: str, text: str, use: nodes.Node | None) -> float:
    """How sure it is that `text`, under this name, is a real credential."""
    strength = _strength(name)
    text = re.sub(r"^(?:Bearer|Token|Basic) ", "", text)
    # A long random key may hold anything, even what looks like a placeholder or a pattern.
    is_long = len(text) >= 32 and len(set(text)) >= 20 and _looks_generated(text)
    if strength == "key" and is_long and not re.search(r"[\s/{]|example|your", text, re.IGNORECASE):
        return 0.95
    if (
        len(text) < 3
        or _STAND_IN.search(text)
        or _POINTER.search(text)
        or not re.search(r"[A-Za-z0-9]", text)
    ):
        return 0
    if re.search(r"\s", text):  # Prose, unless it is meant as a phrase.
        is_phrase = words_of(name).endswith(("passphrase", "secret_key")) and not text.rstrip().endswith(
            (":", ".", "?")
        )
        is_caption = text[0].isupper() and (isinstance(use, nodes.Pair) or "passphrase" in name.lower())
        return 0.7 if is_phrase and strength != "maybe" and not is_caption else 0
    if _looks_generated(text):
        return 0.95
    if strength == "maybe":
        return 0.7 if name.lower() == "pwd" and re.search(r"\d", text) and len(text) >= 8 else 0
    if text.isalpha() and (not text.isascii() or text.lower() in words("password-translations")):
        return 0
    # A value that only spells a credential's name is a label or a lookup key.
    if re.fullmatch(r"[A-Za-z_.:-]+", text) and set(words_of(text).split("_")) <= words("label-words") | set(
        words_of(name).split("_")
    ):
        is_of_account = text.isalpha() and not words("account-words").isdisjoint(words_of(name).split("_"))
        is_whole_value = isinstance(use, nodes.Arg) or is_of_account or words_of(name).endswith("secret_key")
        is_own_name = words_of(text) == "secret_key" or (is_of_account and words_of(text) == words_of(name))
        return 0.7 if is_whole_value and not is_own_name and not text.endswith(":") else 0
    return 0.8 if strength == "password" or len(text) >= 6 or words_of(name).endswith("secret_key") else 0


def _recognised(text: str) -> str | None:
    if len(text) < 12:
        return None
    if (url := _URL_PASSWORD.match(text)) and not _STAND_IN.search(url[1]) and "\0" not in url[1]:
        is_label = url[1].lower() in ("password", "pass", "passwd", "pwd", "pw", "secret", "token")
        return None if is_label else "a URL with a password"
    found = _has_any(text.lower(), _DSN_MARKS) and _DSN_PASSWORD.search(text)
    if found and not _STAND_IN.search(found[1]) and _DSN.search(text):
        return "a connection string with a password"
    if _has_any(text, _FORMAT_MARKS) and _ANY_FORMAT.search(text) and "EXAMPLE" not in text:
        return next(kind for kind, pattern in _FORMATS.items() if re.search(pattern, text))
    return None
