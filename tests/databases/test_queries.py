"""Each query is run before and after its fill, by a real driver."""

import asyncio
import datetime
import sqlite3
import subprocess
import sys
import textwrap
import uuid
from contextlib import closing

import asyncpg
import psycopg
import psycopg2
import pytest
import sqlalchemy
from django.conf import settings
from django.db.utils import ConnectionHandler

from support import analyse, run, take_fills, write

HEADER = 'PATTERN = "5%"\nTABLE = "people"\nQUOTED = "O\'\'"\n'
# How each driver's user imports it, and runs `query`.
CALLS = {
    "sqlite3": ("import sqlite3", "return db.execute(query).fetchall()"),
    "psycopg": ("import psycopg", "return db.execute(query).fetchall()"),
    "psycopg2": ("import psycopg2", "db.execute(query)\nreturn db.fetchall()"),
    "django": ("from django.db import connection", "db.execute(query)\nreturn db.fetchall()"),
    "sqlalchemy": ("from sqlalchemy import text", "return db.execute(text(query)).fetchall()"),
    "asyncpg": ("import asyncpg", "return await db.fetch(query)"),
}
WHERE = "SELECT id FROM people WHERE "
pytestmark = pytest.mark.filterwarnings("ignore:Accessing the database during app initialization")


def program(driver, query, parameter="value"):
    imports, call = CALLS[driver]
    body = textwrap.indent(f"query = {query}\n{call}\n", "    ")
    return f"{imports}\n{HEADER}{'async ' if driver == 'asyncpg' else ''}def find(db, {parameter}):\n{body}"


def best_fill(source):
    (hole,) = analyse(source, select="sql-injection")[1].reported()
    return hole.fills[0] if hole.fills else None


@pytest.fixture
def rows(request, people):
    """Runs a program's `find` on a new connection, and commits nothing."""

    async def awaited(find, value, url):
        connection = await asyncpg.connect(url)
        try:
            await connection.transaction().start()
            return await find(connection, value)
        finally:
            await connection.close()

    def run(driver, find, value):
        if driver == "sqlite3":
            with closing(sqlite3.connect(":memory:")) as connection:
                connection.executescript(people + "CREATE VIEW doubled AS SELECT id * 2 AS id FROM people")
                return find(connection, value)
        url = request.getfixturevalue("url")
        if driver == "asyncpg":
            return asyncio.run(awaited(find, value, url))
        if driver == "sqlalchemy":
            url = url.replace("postgresql:", "postgresql+psycopg:")
            with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
                return find(connection, value)
        if driver == "django":
            if not settings.configured:
                settings.configure()
            given = sqlalchemy.make_url(url)
            place = {"HOST": given.host, "PORT": given.port, "USER": given.username, "NAME": given.database}
            database = {"ENGINE": "django.db.backends.postgresql", "AUTOCOMMIT": False, **place}
            with closing(ConnectionHandler({"default": database})["default"]) as connection:
                return find(connection.cursor(), value)
        with closing({"psycopg": psycopg, "psycopg2": psycopg2}[driver].connect(url)) as connection:
            return find(connection.cursor(), value)

    def rows(driver, source, value):
        names = {}
        exec(source, names)
        return [tuple(row) for row in run(driver, names["find"], value)]

    return rows


def both(driver, query, parameter="value"):
    source = program(driver, query, parameter)
    filled = take_fills(source, select="sql-injection")
    assert filled != source
    return source, filled


@pytest.mark.parametrize("driver", CALLS)
def test_a_fill_keeps_the_rows_of_ordinary_values(rows, driver):
    for query, *values in [
        (WHERE + "name = '{value}'", "ann"),
        (WHERE + "name LIKE '%{value}'", "nn", None),
        (WHERE + "name LIKE '5%' OR name IN ('x', '{value}') -- 100% ?", "ann"),
        (WHERE + "id % 2 = 1 AND lower(name) = lower('{value}')", "ANN"),
        (WHERE + "name = 'O''{value}' OR name = '?'", "Brien"),
        (WHERE + "id = {value}", 2, "2"),
        (WHERE + "id + 1 > {value}", 3, "3", "-1"),
        (WHERE + "id BETWEEN 1 AND {value}", 2, "2"),
        ("SELECT id FROM {TABLE} ORDER BY id LIMIT {value}", 2, "2"),
        ("SELECT name FROM people GROUP BY name HAVING count(*) >= {value}", 2, "2"),
        ("UPDATE people SET id = id / {value} WHERE id = 3 RETURNING id", 2, "2"),
        ("INSERT INTO people (id, name) VALUES ({value}, 'n{value}') RETURNING id, name", 7, "7"),
    ]:
        source, filled = both(driver, f'f"{query}"')
        for value in values:
            assert rows(driver, filled, value) == rows(driver, source, value) != [], filled


@pytest.mark.parametrize("driver", CALLS)
def test_a_quote_becomes_data(rows, driver):
    source, filled = both(driver, f"f\"{WHERE}name = '{{value}}'\"", "value: str")
    assert len(rows(driver, source, "' OR 'a' = 'a")) == 4
    assert (rows(driver, filled, "' OR 'a' = 'a"), rows(driver, filled, "O'Brien")) == ([], [(2,)])


@pytest.mark.parametrize("driver", [name for name in CALLS if name != "asyncpg"])
def test_a_quoted_value_of_any_type_is_sent_as_the_text_that_it_was(rows, driver):
    for query, *values in [
        (f"f\"{WHERE}name <> '{{value}}'\"", 5, None, True, uuid.UUID(int=1)),
        (f"f\"{WHERE}born = '{{value}}'\"", datetime.date(2000, 1, 2), "2000-01-02"),
        (f"\"{WHERE}name = '%s'\" % value", "ann", ("ann",)),
        (f"\"{WHERE}name LIKE '%%%s'\" % value", "nn", ("nn",)),
        ('f"' + WHERE + "name <> '{{{value['a']}}}'" + '"', {"a": 1}),
    ]:
        source, filled = both(driver, query)
        assert not best_fill(source).raises
        for value in values:
            assert rows(driver, filled, value) == rows(driver, source, value) != [], filled


@pytest.mark.parametrize("driver", ["sqlite3", "psycopg", "psycopg2"])
def test_a_fraction_still_compares_with_a_column(rows, driver):
    source, filled = both(driver, f'f"{WHERE}price > {{value}}"')
    for value in (1.5, "1.5", "-1"):
        assert rows(driver, filled, value) == rows(driver, source, value) != []


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM doubled WHERE id > {value}",
        "SELECT id * 2 AS twice FROM people WHERE twice > {value}",
        "SELECT n FROM (SELECT id * 2 n FROM people) WHERE n > {value}",
    ],
)
def test_sqlite_gets_a_number_where_no_column_would_convert_text(rows, query):
    source, filled = both("sqlite3", f'f"{query}"')
    assert rows("sqlite3", filled, "4") == rows("sqlite3", source, "4") == [(6,), (8,)]


@pytest.mark.parametrize("parameter", ["value", "value: str"])
def test_sqlite_gets_each_spelling_of_a_number_as_that_number(rows, parameter):
    source, filled = both("sqlite3", 'f"SELECT id FROM doubled WHERE id > {value}"', parameter)
    for value in ("4.5", "-1", "-.5", "+4", " 4", "5e0", *([4.5, -1, 1e-9] if parameter == "value" else [])):
        assert rows("sqlite3", filled, value) == rows("sqlite3", source, value) != []
    assert rows("sqlite3", filled, "0 OR 1 = 1") == []


@pytest.mark.parametrize("text", ["request.args.get('n')", "input()"])
def test_a_callers_text_is_converted_though_it_is_declared_an_integer(rows, text):
    source = program("sqlite3", 'f"SELECT id FROM doubled WHERE id > {value}"', "value: int")
    source += f"from flask import request\ndef view(db):\n    return find(db, {text})\n"
    filled = take_fills(source, select="sql-injection")
    assert filled != source and rows("sqlite3", filled, "6") == rows("sqlite3", source, "6") == [(8,)]


def test_the_driver_is_that_of_the_function_which_connects(tmp_path, url):
    files = {
        "store.py": f"import psycopg\ndef connect():\n    return psycopg.connect({url!r})\n",
        "app.py": "import sqlite3\nfrom store import connect\ndef find(name):\n"
        f"    return connect().execute(f\"{WHERE}name = '{{name}}'\").fetchall()\n",
    }
    run(write(tmp_path, files), "fix", "--unsafe", "--select", "sql-injection")
    command = [sys.executable, "-c", 'import app; print(app.find("O\'Brien"))']
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "[(2,)]\n"


@pytest.mark.parametrize(
    ("rest", "is_filled"),
    [
        ("class Store:\n    def execute(self, sql): ...", False),
        ("class Store:\n    def execute(self, sql, values=()): ...", True),
        ("class Store:\n    def execute(self, *arguments): ...", True),
        ('find(None, input().replace("\'", "\'\'"))', False),
        ("find(None, \"O''Brien\")", False),
        ("find(None, 'NULL')", False),
        ('find(None, "O\'Brien")', True),
    ],
)
def test_no_fill_for_a_wrapper_that_takes_no_values_or_a_caller_that_escapes(rest, is_filled):
    source = program("sqlite3", f"f\"{WHERE}name = '{{value}}'\"") + rest + "\n"
    assert bool(best_fill(source)) == is_filled


@pytest.mark.parametrize(
    ("driver", "query", "value", "error"),
    [
        ("sqlite3", WHERE + "id + 0 > {value}", 1.5, ValueError),
        ("psycopg2", "SELECT id FROM people LIMIT {value}", "ALL", ValueError),
        ("asyncpg", WHERE + "id = '{value}'", "1", asyncpg.DataError),
        ("psycopg", WHERE + "name = concat('{value}', 'n')", "an", psycopg.errors.IndeterminateDatatype),
    ],
)
def test_a_fill_after_which_a_working_call_can_raise_says_so(rows, driver, query, value, error):
    source, filled = both(driver, f'f"{query}"')
    assert rows(driver, source, value) and best_fill(source).raises
    with pytest.raises(error):
        rows(driver, filled, value)


def test_a_declared_integer_is_bound_as_it_is(rows):
    source, filled = both("sqlite3", 'f"SELECT id FROM doubled WHERE id > {value}"', "value: int")
    assert "(value,)" in filled and not best_fill(source).raises
    assert rows("sqlite3", filled, 6) == rows("sqlite3", source, 6) == [(8,)]


def test_a_percent_sign_that_was_escaped_for_the_driver_is_sent_once(rows):
    source = program("psycopg", f"f\"{WHERE}name = '5%% {{value}}' AND id > %s\"")
    source = source.replace("execute(query)", "execute(query, [0])")
    filled = take_fills(source, select="sql-injection")
    assert filled != source and rows("psycopg", filled, "None") == rows("psycopg", source, "None") == [(4,)]


def test_a_query_that_grows_in_a_loop_keeps_its_earlier_values(rows):
    source = """\
import sqlite3
def find(db, names):
    query = "SELECT id FROM people WHERE 0"
    for name in names:
        query += f" OR name = '{name}'"
        found = db.execute(query).fetchall()
    return found
"""
    filled = take_fills(source, select="sql-injection")
    assert filled != source
    assert rows("sqlite3", filled, ["ann", "x"]) == rows("sqlite3", source, ["ann", "x"]) == [(1,), (3,)]


@pytest.mark.parametrize(
    "query",
    [
        WHERE + "name LIKE '{PATTERN}' AND name <> '{value}'",
        WHERE + "name = '{QUOTED}{value}'",
        WHERE + "born < timestamptz '{value}'",
        WHERE + "born AT TIME ZONE '{value}' < now()",
        WHERE + "name = E'{value}'",
        WHERE + "name = E'it\\\\'s = ' || '{value}'",
        WHERE + "name = $$ = '{value}' $$",
        WHERE + "name = '{value}' 'more'",
        WHERE + 'name = \\"{value}\\"',
        WHERE + "'{value}' IS NULL",
        WHERE + "name LIKE {value}",
        WHERE + "name = {value}::text",
        WHERE + "id = {value or 'NULL'}",
        WHERE + "id = 1 /* a = '{value}' */",
        WHERE + "name = '{value}'; SELECT 1",
        "SELECT '{value}' FROM people",
        "SELECT id FROM people ORDER BY name, '{value}'",
        "INSERT INTO people (id, '{value}') VALUES (1, 2)",
        "CREATE VIEW some AS SELECT id FROM people WHERE name = '{value}'",
        "SET application_name = '{value}'",
    ],
)
def test_no_fill_where_a_parameter_would_mean_something_else(query):
    assert best_fill(program("psycopg", f'f"{query}"')) is None
