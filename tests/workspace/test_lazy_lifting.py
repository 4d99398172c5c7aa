"""The units of other files are lifted only when they are read, which must change no result."""

import argparse
import inspect
import pickle
import random
import tarfile

import pytest

from liftls.db.queries import Database
from liftls.semantic import inputs
from liftls.semantic.index.outline import Outline
from liftls.semantic.index.vocabulary import Vocabulary, _words
from liftls.semantic.inputs import Import, Symbol, Word
from liftls.syntax.facts import Key
from liftls.syntax.lowering import Lifted, lift_unit, recovery
from liftls.syntax.units import split
from liftls.workspace import loader
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Workspace
from support import write

ODD = """\
class Shapes:
    @property
    def size(self): return self._size
    @size.setter
    def size(me, newValue: "Size | None"):
        '''Args:
            newValue: The size.
        '''
        me.a, [me.b, *me.c] = me.d = newValue
        me.e += 1
        me.f: int
        other.g = me.h.i = 0
        for me.j in [0 for me.k in newValue]:
            with open(newValue) as me.l:
                del me.m
        try: pass
        except OSError: me.n = 1
        finally: me.o = 1
        match newValue:
            case 1: me.p = 1
        [0 for  # each in turn
            me . r in newValue]
    @Base.__dict__["size"].deleter
    def size(me): ...
    @typing.overload
    async def size(*me): me.q = 1
    def \ufb01le(self): self.\ufb02ag = 1
def outer():
    def inner(): ...
def counts():
    global total
    total = 1
    import os.path, json as codec
    global os
try:
    from .. import a as b, c
    from .d.e import *
except ImportError as missing:
    c = sorted([], key=lambda item: [part for part in item])
if b:
    @overload()
    def guarded(p, q=1, /, r=2, *s, t, u=3, **v): ...
    class Inner(a.B[int], *more, make()): x = y.z = 1
match b:
    case [first, *rest] | {1: first, **rest} | Point(x=first) as whole: pass
@register
class Last: ...
if found := b: pass
"""
USER = 'import tools\n\ndef use(n: int) -> None:\n    """Use."""\n    tools.first(n)\n    tools.second(n)\n'
TOOLS = """\
def first(n):
    raise KeyError(n)
def second(n):
    {}
    raise OSError(n)
def idle(): ...
"""


SOURCES = pytest.mark.parametrize(
    "source", [ODD, *map(inspect.getsource, (argparse, tarfile))], ids=lambda source: source[:9]
)


def lazy_outline(source):
    return Outline("a.py", [(unit, Lifted(unit.kind, unit.text)) for unit in split(source)])


def lifted_texts(outline):
    return [unit.text.strip() for unit, lifted in outline.lifted if lifted.is_done]


@SOURCES
def test_the_module_index_is_that_of_the_lifted_file(source):
    lazy, eager = lazy_outline(source), Outline("a.py", [(unit, lift_unit(unit)) for unit in split(source)])
    assert lazy.imported_names == eager.imported_names
    assert all(":=" in text for text in lifted_texts(lazy))
    for table in ("sources", "headings", "members", "imports"):
        stored = pickle.loads(pickle.dumps(getattr(eager, table)))
        assert list(getattr(lazy, table).items()) == list(stored.items())


@SOURCES
def test_no_definition_that_has_a_word_is_passed_over(source):
    outline, users = lazy_outline(source), {}
    for key, here in outline.definitions.items():
        for use in ("reads", "mentions", "annotates"):
            for text in filter(None, _words(here.scope, use)):
                users.setdefault(Word(use, text), set()).add(key)
    # Each word goes to a fresh file, since an earlier one may have lifted what this one would miss.
    for word in sorted(users)[:: len(users) // 25]:
        unlifted = outline.followed_by([(unit, Lifted(unit.kind, unit.text)) for unit, _ in outline.lifted])
        assert set(Vocabulary(unlifted).definitions_with(word)) == users[word]


def test_after_any_edits_a_vocabulary_equals_a_new_one_and_names_the_answers_that_changed():
    pieces = [
        *("def f(a): return g\n", "def f(b):\n    def inner(): return a.__doc__\n", "def g(): f()\n"),
        *("class A:\n    def f(self): self.a = g\n", "if a:\n    def f(a): ...\n", "a = f\n", "def f(:\n"),
    ]
    words = [Word(use, text) for use in ("reads", "mentions", "defines", "takes") for text in "afg"]
    chance, db, outline = random.Random(1), Database(), Outline("a.py")
    vocabulary, texts = Vocabulary(outline), pieces[:4]
    for _ in range(60):
        before = {word: vocabulary.definitions_with(word) for word in words}
        texts[chance.randrange(4)] = chance.choice(pieces)
        fresh, old = lazy_outline("".join(texts)), outline
        outline = old.followed_by(fresh.lifted)
        changed, expected = vocabulary.update(outline, outline.replace(old, db)), Vocabulary(fresh)
        assert vocabulary.introspecting() == expected.introspecting()
        for word in words:
            assert vocabulary.definitions_with(word) == expected.definitions_with(word)
            assert word in changed or before[word] == expected.definitions_with(word)


def test_a_name_has_imports_only_if_nothing_else_binds_it():
    imports = lazy_outline(ODD).imports
    assert {symbol.name: found for symbol, found in imports.items()} == {
        "os": (Import("os", "os.path"),),
        "b": (Import("..a", ".."),),
        "*": (Import(".d.e", ".d.e"),),
    }
    assert {"json", "os.path", "..c"} <= lazy_outline(ODD).imported_names
    assert Symbol("a.py", "", "c") in lazy_outline(ODD).members


def test_syntax_that_the_host_may_lack_is_indexed():
    outline = lazy_outline("type Pair[T] = tuple[T, T]\ndef first[T](pair: Pair[T]): ...\n")
    assert [symbol.name for symbol in outline.members] == ["Pair", "first"]


def test_names_and_parameters_are_found_without_lifting():
    outline = lazy_outline(TOOLS.format("first(n, 'no idle talk')  # Or idle."))
    vocabulary = Vocabulary(outline)
    assert len(vocabulary.definitions_with(Word("takes", "n"))) == 2
    assert len(vocabulary.definitions_with(Word("defines", "first"))) == 1
    assert not vocabulary.definitions_with(Word("mentions", "first"))
    assert not vocabulary.definitions_with(Word("reads", "idle"))
    assert not vocabulary.definitions_with(Word("annotates", "n"))
    assert not lifted_texts(outline)


def test_a_source_is_stored_without_its_facts():
    outline = lazy_outline(TOOLS.format("pass"))
    stored = pickle.dumps(outline.sources)
    assert all(outline.definitions.values())
    assert pickle.dumps(outline.sources) == stored
    assert pickle.loads(stored) == outline.sources


def opened(root, *names):
    projects = Projects([root], {})
    workspace, results = Workspace(lambda: projects), {}
    for path in (root / name for name in names):
        found = workspace.analyse(str(path), path.read_text(), projects.of(root).context(path))
        results[path.name] = [hole.message for hole in found.reported()], found.problems
        workspace.close(str(path), keeps=True)
    return workspace, results


def test_only_the_definitions_that_are_read_are_lifted(tmp_path):
    path = str(
        write(
            tmp_path, {"tools.py": "import os\nclass Base:\n    def run(self): ...\n" + TOOLS.format("pass")}
        )
        / "tools.py"
    )
    workspace = Workspace(lambda: Projects([tmp_path], {}))
    db, first = workspace.db, Key(path, "first")
    assert inputs.is_loaded(db, path)
    assert [inputs.headings(db, key).kind.value for key in inputs.keys(db, path)[1:3]] == [
        "class",
        "function",
    ]
    assert inputs.imports(db, Symbol(path, "", "os"))
    assert inputs.definition(db, first).scope.calls[0].name == "KeyError"
    assert [text.split("(")[0] for text in lifted_texts(workspace.outlined(path).outline)] == ["def first"]


@pytest.mark.parametrize("line", ["(a): int = 1", "class A(b=1, *c): ...", "a = = 1"])
def test_a_function_that_must_be_skipped_is_so_in_any_order(tmp_path, line):
    write(tmp_path, {"use.py": USER, "tools.py": TOOLS.format(line)})
    first, second = opened(tmp_path, "use.py", "tools.py")[1], opened(tmp_path, "tools.py", "use.py")[1]
    assert first == second
    assert [("KeyError" in message, "OSError" in message) for message in first["use.py"][0]] == [
        (True, False)
    ]
    assert (first["use.py"][1], len(first["tools.py"][1])) == ([], 1)


def test_a_function_on_which_lifting_fails_is_reported_though_its_file_was_indexed(tmp_path, monkeypatch):
    facts_of = recovery.facts_of
    monkeypatch.setattr(
        recovery, "facts_of", lambda kind, text: 1 / 0 if "idle" in text else facts_of(kind, text)
    )
    write(tmp_path, {"use.py": USER, "tools.py": TOOLS.format("pass")})
    (problem,) = opened(tmp_path, "use.py", "tools.py")[1]["tools.py"][1]
    assert problem.message.startswith("Skipped this definition after a ZeroDivisionError")


def test_a_workspace_is_not_full_while_most_of_it_was_read_for_others(tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "_MOST_CHARACTERS", 100)
    write(tmp_path, {"use.py": USER, "tools.py": TOOLS.format("pass") + "TABLE = 1\n" * 50})
    workspace, _ = opened(tmp_path, "use.py")
    assert inputs.definitions(workspace.db, Key(str(tmp_path / "tools.py"), inputs.MODULE))
    assert not workspace.is_full
    assert opened(tmp_path, "use.py", "tools.py")[0].is_full


def test_a_skipped_function_may_renumber_its_namesakes(tmp_path):
    tools = "import use\ndef f():\n    (a): int = 1\n    use.helper(1)\ndef f():\n    use.helper(2)\n"
    write(tmp_path, {"use.py": "def helper(n): ...\n", "tools.py": tools})
    alone = opened(tmp_path, "use.py")[1]["use.py"]
    assert alone == opened(tmp_path, "tools.py", "use.py")[1]["use.py"]
    assert alone[0] and not alone[1]
