"""What the evaluator's answers cost, and what they may depend on. Its cases are in `semantic/cases/`."""

import pickle
from itertools import permutations

from liftls.semantic.context import FunctionContext
from liftls.suggest.annotations.usage import usage_in
from liftls.syntax.facts import Key
from liftls.types import evaluation, terms
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Workspace


def analysed(root, text, select="missing-example", workspace=None):
    projects, path = Projects([root], {"select": [select]}), root / "main.py"
    path.write_text(text)
    workspace = workspace or Workspace(lambda: projects)
    workspace.analyse(str(path), text, projects.of(root).context(path))
    return workspace


def returned(root, workspace, name):
    ctx = FunctionContext(workspace.db, Key(str(root / "main.py"), name))
    return terms.shown(evaluation.type_of(ctx.db, ctx.key, ctx.scope.returned[-1]))


def test_a_long_chain_is_evaluated_with_each_body_walked_once(tmp_path):
    text = (
        "".join(f"def f{n}():\n    return f{n + 1}()\n" for n in range(300)) + "def f300():\n    return b''\n"
    )
    workspace = analysed(tmp_path, text, "missing-return-type")
    assert {returned(tmp_path, workspace, f"f{n}") for n in range(301)} == {"bytes"}
    assert workspace.db.runs["body_of"] == 301


def test_the_types_on_a_cycle_do_not_depend_on_which_is_asked_first(tmp_path):
    text = (
        "def a(x):\n    return 1 if x else b(x)\n"
        "def b(x):\n    return '' if x else c(x)\n"
        "def c(x):\n    return b'' if x else a(x)\n"
    )
    for order in permutations("abc"):
        workspace = analysed(tmp_path, text)
        assert {returned(tmp_path, workspace, name) for name in order} == {"bytes | int | str"}


def test_adding_a_function_infers_no_other_again(tmp_path):
    text = "".join(f"def f{n}(size):\n    return f{n + 1}(size + 1)\n" for n in range(20))
    workspace = analysed(tmp_path, text, "completeness")
    workspace.db.runs.clear()
    analysed(tmp_path, f"def added(text):\n    return text.upper()\n{text}", "completeness", workspace)
    assert (workspace.db.runs["body_of"], workspace.db.runs["suggested"]) == (1, 1)


def test_no_stored_summary_holds_a_secret(tmp_path):
    text = "def f(store):\n    password = 'k9Xw2LqZ7vTb'\n    return store.get('k9Xw2LqZ7vTb')\n"
    db, key = analysed(tmp_path, text).db, Key(str(tmp_path / "main.py"), "f")
    stored = pickle.dumps((usage_in(db, key), evaluation.body_of(db, key).result))
    assert b"get" in stored
    assert b"k9Xw2LqZ7vTb" not in stored
