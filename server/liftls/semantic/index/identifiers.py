"""The identifiers in a file's code, found without parsing, each spelled by how it is used.

`name` is used as a value, `name(` is called, `name.` has an attribute taken, and `import name` stands in an
import. `import name.*` is a star import, and `class name` stands among a class's bases. A value that is an
attribute is also `.name`. `def name` is a function or a class, `(name` a parameter, and `name =` may be a
field. `.name =` is assigned on another object than `self`. `name as` gets another name by an import or a
global, and `@name` is a decorator. Comments and prose hold none, but a string that is only a dotted name
does.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache

from liftls.models.library import words
from liftls.semantic.inputs import Introspection
from liftls.syntax.identifiers import canonical
from liftls.syntax.scanner import NAME_CHARACTER

# The attributes through which a function's docstring or annotations, or a module's functions, are read.
REVEALING = ("__doc__", "__annotations__", "__dict__", "__func__", "__wrapped__", "fget")

# A string may lack its end, or else each quote in it would start another search for that.
_STRING = "|".join(
    [
        r'"""(?:[^"\\]++|\\.|"(?!""))*+(?:""")?',
        r"'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?",
        r'"(?:[^"\\\r\n]++|\\.)*+"?',
        r"'(?:[^'\\\r\n]++|\\.)*+'?",
    ]
)
# Its group is what to keep: code, f-strings and strings that are names. Comments and other strings go.
_CODE = re.compile(
    rf"""((?:[^#"']++|(?:(?<=[fF])|(?<=[fF][rR]))(?:{_STRING})|"[\w.:]++"|'[\w.:]++')++)|\#[^\r\n]*|{_STRING}""",
    re.DOTALL,
)
_IMPORT = re.compile(r"\n[ \t]*+((?:from[ \t]+[\w.]+[ \t]+)?import\b(?:[ \t]*\([^)]*|[^\n;]*))")
_BASES = re.compile(r"class\s++\w++\s*+([(\[][^:]*+)")
_DEFINED = re.compile(r"(?:def|class)[ \t]++(\w++)")
_DECORATOR = re.compile(r"@(?:\w++\.)*+(\w++)")
_PARAMETERS = re.compile(r"def[ \t]++\w++[^(]*+(\((?:[^()]++|\([^()]*+\))*+)")
_PARAMETER = re.compile(r"[(,][\s*]*+(\w++)")
_FIELD = re.compile(r"(?:self\.|\n {1,4}+|\n\t)(\w++)(?: *+=[^=]|: )")
_STORED = re.compile(r"\.(?<!\bself\.)(\w++)(?=(?:: [^=\n]{1,200}+|(?:, *+[\w.]++){0,20}+[,)]?) *+=[^=])")
_ASSIGNED_CLASS = re.compile(r"\n_*[A-Z]\w*+ *= *(?:\w++\.)*+(_*[A-Z]\w*+)")
_REVEALING = re.compile(rf"\.({'|'.join(REVEALING)})\b")
_STAR_IMPORT = re.compile(r"\b(\w++)[ \t]++import[ \t]*+\*")
# A format string or a template may take the attribute too.
_IN_TEMPLATE = re.compile(r"\.__doc__ ?\}")
# A string that stands soon after one of these may name an attribute.
_LOOK_UP = re.compile(r"(?:getattr|attrgetter)\((?=(.{0,300}))", re.DOTALL)
_NAME_IN_QUOTES = re.compile(r"""["'](\w++)["']""")
_WORDS_APART = bytes(32 if byte < 128 and not re.match(r"\w", chr(byte)) else byte for byte in range(256))
_TO_SPACES = bytes(32 if byte < 128 and not re.match(r"[\w(.]", chr(byte)) else byte for byte in range(256))

# These words count only where the pattern matches, and not wherever they stand.
_ONLY_AS = {
    "__doc__": re.compile(r"""__doc__(?<=[."']__doc__)(?!\s*=[^=])"""),
    "__dict__": re.compile(r"__dict__(?<!self\.__dict__)"),
    "eval(": re.compile(r"eval\((?<![\w.]eval\()(?<!def eval\()"),
    "help(": re.compile(r"help\((?<![\w.]help\()(?<!def help\()"),
    "getattr(": re.compile(r"""getattr\((?![^,()]*+(?:\([^()]*+\))?[^,()]*+,\s*["']\w+["']\s*[,)])"""),
}
# Idioms that count as words of their own, each with an identifier that it needs.
_IDIOMS = {
    ".annotation": ("annotation", re.compile(r"\.annotation\b")),
    ".annotations": ("annotations", re.compile(r"\.annotations\b")),
    "modules[__name__]": ("modules", re.compile(r"modules\[__name__\]")),
    "sys.modules": ("modules", re.compile(r"(?:getattr|dir|vars|getmembers)\(sys\.modules\[(?!__name__)")),
}
# A wrapper that takes over a function's docstring or annotations does nothing with them.
_COPY = re.compile(
    r"""(__doc__|__annotations__) = (?:[\w.]+\.\1|getattr\([\w.]+, ["']\1["'](?:, \w+)?\))[ \t]*$""", re.M
)


def words_in(text: str) -> set[str]:
    """Every name and word of a text, as Python compares names."""
    # The same as a search for names, in a third of the time.
    parts = set(text.encode(errors="replace").translate(_WORDS_APART).decode().split())
    if wide := [] if text.isascii() else [part for part in parts if not part.isascii()]:
        parts.difference_update(wide)
        parts.update(map(canonical, re.findall(f"{NAME_CHARACTER}+", " ".join(wide))))
    return parts


def identifiers_in(text: str) -> set[str]:
    parts = _IMPORT.split(
        "\n" + canonical(" ".join(_CODE.findall(text))).replace("\r", "\n").replace("\\\n", " ")
    )
    imports = " ".join(parts[1::2])
    code = _COPY.sub("", "\n".join(parts[::2]))
    spaced = _REVEALING.sub(r" \1 ", code).replace("(", "( ").replace(".", ". .")
    found = set(spaced.encode(errors="replace").translate(_TO_SPACES).decode().split())
    attributes = [word for word in found if word[0] == "."]
    found.update([word[1:] for word in attributes if word[1:]])
    found.difference_update([word for word in attributes if word[-1] in "(."])
    found.update(f".{name}" for rest in _LOOK_UP.findall(code) for name in _NAME_IN_QUOTES.findall(rest))
    found -= {word for word, pattern in _ONLY_AS.items() if word in found and not pattern.search(code)}
    found.update(f"import {name}" for name in re.findall(r"\w+", imports))
    # What is imported under another name may be used as a value under that.
    aliases = re.findall(r"\b(\w++)\s++as\s++(\w++)", imports)
    found.update(name for name, _ in aliases)
    renamed = [name for name, alias in aliases if alias != name] + _ASSIGNED_CLASS.findall(code)
    found.update(f"{name} as" for name in renamed)
    found.update(f"def {name}" for name in _DEFINED.findall(code))
    found.update(f"@{name}" for name in _DECORATOR.findall(code))
    found.update(f"({name}" for name in _PARAMETER.findall(" ".join(_PARAMETERS.findall(code))))
    found.update(f"{name} =" for name in _FIELD.findall(code))
    found.update(f".{name} =" for name in stored_attributes(code))
    bases = set(re.findall(r"\w+", " ".join(_BASES.findall(code))))
    found.update(f"class {name}" for name in bases.union(name for name, alias in aliases if alias in bases))
    found.update(f"import {name}.*" for name in _STAR_IMPORT.findall(imports))
    if _IN_TEMPLATE.search(text):
        found.add("__doc__")
    found |= {idiom for idiom, (word, pattern) in _IDIOMS.items() if word in found and pattern.search(code)}
    return found


def stored_attributes(code: str) -> set[str]:
    """Every attribute that is assigned, unless on `self`, and a few more."""
    return set(_STORED.findall(code))


@cache
def introspection_words() -> frozenset[str]:
    kinds = (
        *("annotation-readers", "annotation-scanners", "annotation-hooks", "signature-readers"),
        *("docstring-readers", "docstring-scanners"),
        *("member-reflection", "global-reflection", "module-discovery"),
    )
    return frozenset().union(*map(words, kinds))


@cache
def introspection_names() -> frozenset[str]:
    """A text that has one of `introspection_words` has one of these plain words."""
    return frozenset(re.findall(r"\w+", word)[-1] for word in introspection_words())


def summarised(files: Collection[set[str]]) -> Introspection:
    """`files` has the introspection words of each file."""
    reflective = [file for file in files if file & words("member-reflection")]
    discovering = [file for file in reflective if file & words("module-discovery")]
    return Introspection(*(tuple(sorted(set().union(*group))) for group in (files, reflective, discovering)))
