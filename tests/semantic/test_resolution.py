"""Findings that rest on the order of classes, on binding arguments, and on star imports."""

from support import analyse, ask, write

HANDLER = 'from flask import request\n\ndef view():\n    {}(request.args["q"])\n'
DIAMOND = """\
class A:
    def run(self, text): ...
class B(A): ...
class C(A):
    def run(self, code):
        eval(code)
class D(B, C): ...
"""


def codes(source, select):
    return [hole.rule.code for hole in analyse(source, select=select)[1].reported()]


def test_a_method_in_a_diamond_is_the_one_that_python_runs():
    assert codes(DIAMOND + HANDLER.format("D().run"), "security") == ["code-injection"]
    assert codes(DIAMOND + HANDLER.format("B().run"), "security") == []


def test_a_receiver_that_is_passed_by_hand_does_not_shift_the_arguments():
    source = "class Auth:\n    def add(self, user, password): ...\n    def guest(self):\n        {}\n"
    assert codes(source.format('Auth.add(self, "vK3!x9-plum", "")'), "security") == []
    assert codes(source.format('Auth.add(self, "", "vK3!x9-plum")'), "security") == ["hardcoded-secret"]
    assert codes(source.format('self.add("", "vK3!x9-plum")'), "security") == ["hardcoded-secret"]


def test_the_last_star_import_of_a_name_wins(tmp_path):
    files = {"safe.py": "def run(text): ...\n", "unsafe.py": "def run(text):\n    eval(text)\n"}
    files["a.py"] = "from safe import *\nfrom unsafe import *\n" + HANDLER.format("run")
    files["b.py"] = "from unsafe import *\nfrom safe import *\n" + HANDLER.format("run")
    holes = ask(write(tmp_path, files), "check", "--select", "security")["holes"]
    assert {hole["path"] for hole in holes} == {"a.py", "unsafe.py"}


def test_a_name_is_found_through_any_number_of_star_imports_that_form_cycles(tmp_path):
    files = {f"m{n}.py": f"from m{n + 1} import *\nfrom m0 import *\n" for n in range(30)}
    files["m30.py"] = "def run(text):\n    eval(text)\n"
    files["app.py"] = "from m0 import *\n" + HANDLER.format("run")
    holes = ask(write(tmp_path, files), "check", "app.py", "--select", "security")["holes"]
    assert [hole["code"] for hole in holes] == ["code-injection"]


def test_a_name_is_found_through_any_number_of_imports_and_aliases(tmp_path):
    files = {f"m{n}.py": f"from m{n + 1} import run\n" for n in range(30)}
    aliases = "".join(f"a{n + 1} = a{n}\n" for n in range(30))
    files["m30.py"] = f"def a0(text):\n    eval(text)\n{aliases}run = a30\n"
    files["app.py"] = "from m0 import run\n" + HANDLER.format("run")
    holes = ask(write(tmp_path, files), "check", "app.py", "--select", "security")["holes"]
    assert [hole["code"] for hole in holes] == ["code-injection"]
