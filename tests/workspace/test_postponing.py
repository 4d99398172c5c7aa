"""Functions of other files are lifted only when they are read, which must change no result."""

import argparse
import inspect
import tarfile

import pytest

from liftls.semantic import inputs
from liftls.semantic.index.outline import Outline
from liftls.semantic.index.vocabulary import Vocabulary
from liftls.syntax.lowering import lift_unit
from liftls.syntax.lowering.lazy import heading_of, postponed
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


@pytest.mark.parametrize(
    "source", [ODD, *map(inspect.getsource, (argparse, tarfile))], ids=lambda one: one[:9]
)
def test_names_and_words_are_those_of_the_lifted_file(source):
    lifted = [(one, lift_unit(one)) for one in split(source)]
    eager = Outline("a.py", lifted)

    def lazy():
        return Outline(
            "a.py", [(u, postponed(u, lambda facts=facts: facts.scope) or facts) for u, facts in lifted]
        )

    late = lazy()
    assert (list(late.definitions), late.members) == (list(eager.definitions), eager.members)
    assert sum(bool(heading_of(one.scope)) for one in late.definitions.values()) >= 3
    whole = Vocabulary({})
    words = set().union(*(whole.enter(key, here) for key, here in eager.definitions.items()))
    # Each word goes to a fresh file, since an earlier one may have entered what this one would miss.
    for word in sorted(words)[:: len(words) // 60 or 1]:
        assert Vocabulary(lazy().definitions).definitions_with(word) == whole.definitions_with(word)


def opened(root, *names):
    projects = Projects([root], {})
    workspace, results = Workspace(lambda: projects), {}
    workspace.expected = set()
    for path in (root / name for name in names):
        found = workspace.analyse(str(path), path.read_text(), projects.of(root).context(path))
        results[path.name] = [one.message for one in found.reported()], found.problems
        workspace.close(str(path), keeps=True)
    return workspace, results


def test_only_the_functions_that_are_read_are_lifted(tmp_path):
    workspace, _ = opened(write(tmp_path, {"use.py": USER, "tools.py": TOOLS.format("pass")}), "use.py")
    others = workspace.outlined(str(tmp_path / "tools.py")).outline.definitions
    assert [key.name for key, one in others.items() if heading_of(one.scope)] == ["idle"]


@pytest.mark.parametrize("line", ["(a): int = 1", "a = = 1"])
def test_a_function_that_must_be_skipped_is_so_in_any_order(tmp_path, line):
    write(tmp_path, {"use.py": USER, "tools.py": TOOLS.format(line)})
    first, second = opened(tmp_path, "use.py", "tools.py")[1], opened(tmp_path, "tools.py", "use.py")[1]
    assert first == second
    assert [("KeyError" in one, "OSError" in one) for one in first["use.py"][0]] == [(True, False)]
    assert (first["use.py"][1], len(first["tools.py"][1])) == ([], 1)


def test_a_workspace_is_not_full_while_most_of_it_was_read_for_others(tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "_MOST_CHARACTERS", 100)
    write(tmp_path, {"use.py": USER, "tools.py": TOOLS.format("pass") + "TABLE = 1\n" * 50})
    workspace, _ = opened(tmp_path, "use.py")
    assert workspace.db.is_probed(inputs.is_loaded, str(tmp_path / "tools.py"))
    assert not workspace.is_full
    assert opened(tmp_path, "use.py", "tools.py")[0].is_full


def test_a_skipped_function_may_renumber_its_namesakes(tmp_path):
    tools = "import use\ndef f():\n    (a): int = 1\n    use.helper(1)\ndef f():\n    use.helper(2)\n"
    write(tmp_path, {"use.py": "def helper(n): ...\n", "tools.py": tools})
    alone = opened(tmp_path, "use.py")[1]["use.py"]
    assert alone == opened(tmp_path, "tools.py", "use.py")[1]["use.py"]
    assert alone[0] and not alone[1]
