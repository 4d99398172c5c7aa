"""Closing a connection changes nothing that the database keeps."""

import asyncio
import inspect
import sqlite3
from contextlib import closing

import psycopg
import pytest

from support import take_fills

OPENINGS = {
    "psycopg": "db = psycopg.connect(url)\n    cursor = db.cursor()",
    "psycopg2": "db = psycopg2.connect(url)\n    cursor = db.cursor()",
    "sqlite3": "db = sqlite3.connect(url)\n    cursor = db.cursor()",
}
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


def run_filled(source, *arguments):
    filled, names = take_fills(source, select="unclosed-resource"), {}
    assert filled != source
    exec(filled, names)
    result = names["f"](*arguments)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def count(connection):
    with closing(connection):
        return connection.execute("SELECT count(*) FROM people").fetchone()[0]


@pytest.mark.parametrize("driver", OPENINGS)
@pytest.mark.parametrize(("is_dry", "left"), [(True, 4), (False, 0)])
def test_only_what_the_code_commits_is_committed(request, tmp_path, people, driver, is_dry, left):
    source = f"""\
import {driver}
def f(url, is_dry):
    {OPENINGS[driver]}
    cursor.execute("DELETE FROM people")
    if not is_dry:
        db.commit()
"""
    url, connect = tmp_path / "db", sqlite3.connect
    if driver == "sqlite3":
        with closing(connect(url)) as connection:
            connection.executescript(people)
    else:
        url, connect = request.getfixturevalue("url"), psycopg.connect
    run_filled(source, url, is_dry)
    assert count(connect(url)) == left


@pytest.mark.parametrize(
    "opening",
    [
        "db = await psycopg.AsyncConnection.connect(url)",
        "db = await asyncpg.connect(url)\n    await db.execute('BEGIN')",
    ],
)
def test_an_asynchronous_dry_run_stays_dry(url, opening):
    source = f"""\
import asyncpg, psycopg
async def f(url):
    {opening}
    await db.execute("DELETE FROM people")
"""
    run_filled(source, url)
    assert count(psycopg.connect(url)) == 4


def test_a_pool_is_closed_after_its_queries(url):
    source = """\
import asyncpg
async def f(url):
    pool = await asyncpg.create_pool(url, min_size=1)
    return await pool.fetchval("SELECT count(*) FROM people")
"""
    assert run_filled(source, url) == 4


def test_a_session_keeps_its_lock_for_the_work_that_follows(url):
    source = """\
import psycopg
def f(url, work):
    db = psycopg.connect(url)
    db.execute("SELECT pg_advisory_lock(1)")
    return work()
"""
    with psycopg.connect(url) as other:
        is_free = run_filled(
            source, url, lambda: other.execute("SELECT pg_try_advisory_lock(1)").fetchone()[0]
        )
    assert is_free is False
