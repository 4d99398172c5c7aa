"""Fills keep the way in which a file was saved."""

import sqlite3
from functools import cache

import pytest

from liftls import rules
from liftls.workspace import fills
from support import analyse, take_fills

SOURCE = '''\
import sqlite3


def find(db: sqlite3.Connection, name, limit=10):
    """Find people.

    Args:
        db: The connection.
        name: Who to look for.
    """
    if limit < 0:
        raise KeyError(limit)
    log = open("log", "a")  # é😀
    log.write(name.strip())
    rows = db.execute(f"SELECT id FROM t WHERE name = '{name}'").fetchall()
    return f"{len(rows) / limit} each"
'''
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace("    ", "\t"),
    "two spaces": lambda text: text.replace("    ", "  "),
    "no final newline": str.rstrip,
    "form feed": lambda text: text.replace("\n\n\n", "\n\f\n\n"),
    "form feeds before code": lambda text: text.replace("def ", "\fdef ").replace(
        "    if limit < 0", "\f    if limit < 0"
    ),
    "mixed endings": lambda text: text.replace("\n", "\r\n").replace("sqlite3\r\n\r\n", "sqlite3\n\n", 1),
    "a lone backslash": lambda text: text.replace("\n\n\n", "\n\n\\\n"),
    "names in other scripts": lambda text: text.replace("find", "खोजें").replace("db", "डेटाबेस"),
    "type parameters": lambda text: text.replace("find(", "find[T: str = str, *Ts, **P]("),
    "a type statement": lambda text: text.replace("def ", "type Rows[T] = list[T]\ndef "),
    "quotes in a field": lambda text: text.replace(" each", ' {"each" + f"{"!"}"}'),
    "a template string": lambda text: text.replace("strip())", 'strip(), t"{1!r:>3}")'),
    "except with no brackets": lambda text: text.replace(
        "def ", "try: pass\nexcept OSError, KeyError: pass\ndef "
    ),
    "a big table": lambda text: text.replace("def ", f"TABLE = {dict.fromkeys(range(3000), 'x')}\ndef "),
}


def holes(text):
    _, analysis = analyse(text)
    assert not analysis.problems
    return [(hole.rule.code, len(hole.fills)) for hole in analysis.reported()]


@cache
def fixed(text):
    return fills.fix(*analyse(text, select=list(rules.detectors())), unsafe=True)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_fixing_commutes_with_the_form_of_the_file(form):
    clean = fixed(SOURCE)
    assert len({hole.rule.code for hole in clean.applied}) == 7
    assert form(SOURCE) != SOURCE
    assert holes(form(SOURCE)) == holes(SOURCE)
    assert fixed(form(SOURCE)).text == form(clean.text)


def test_a_second_run_changes_nothing():
    assert fixed(fixed(SOURCE).text).applied == []


@pytest.mark.parametrize(
    "query",
    [
        """f"SELECT id FROM t WHERE name = '{value}' AND '{{}}' LIKE '%'\"""",
        """"SELECT id FROM t WHERE name LIKE '%%%s%%'" % value""",
        """"SELECT id FROM t WHERE '{{' < '}}' AND name = '{0}' AND name = '{0}'".format(value)""",
        """"SELECT id FROM t WHERE name LIKE '" + value + "%'\"""",
        '''f"""SELECT id FROM t -- isn't it?\n WHERE name || ''' """'''s' = '{value}''s' \"\"\"""",
    ],
)
def test_a_parameterised_query_gives_the_same_rows_and_keeps_quotes_as_data(query):
    source = f"import sqlite3\ndef find(db, value):\n    return db.execute({query}).fetchall()\n"
    db = sqlite3.connect(":memory:")
    db.executescript("CREATE TABLE t(id, name); INSERT INTO t VALUES (1, 'ann'), (2, 'O''Brien')")
    before, after = {}, {}
    exec(source, before)
    exec(take_fills(source, select="sql-injection"), after)

    assert after["find"](db, "ann") == before["find"](db, "ann") == [(1,)]
    assert after["find"](db, "O'Brien") == [(2,)]
    assert after["find"](db, "x' OR 1 --") == []
    db.close()


def test_a_backslash_at_the_end_of_a_docstring_does_not_become_a_continuation():
    text = fixed('def slope() -> None:\n    """Draw / or \\ """\n    raise OSError("no pen")\n').text
    assert '"""Draw / or \\ \n\n    Raises:' in text
