import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

PEOPLE = """
DROP TABLE IF EXISTS people;
CREATE TABLE people (id integer, name text, born date, price numeric);
INSERT INTO people VALUES (1, 'ann', '2000-01-02', 1.5), (2, 'O''Brien', '2001-03-04', 2.5),
    (3, 'ann', '2002-05-06', 10), (4, '5% None', NULL, 0);
"""


@pytest.fixture(scope="session")
def postgresql():
    """The URL of a server that this process has to itself."""
    # Debian keeps the server's programs off the PATH.
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is missing; install its server")
    # It refuses to run as root, and pytest's own temporary folders are closed to other users.
    programs, user = Path(initdb).resolve().parent, "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True)

        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("initdb", "--username=tests", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")
        run("pg_ctl", "start", "--log=log", f"--options={options}")
        try:
            yield f"postgresql://tests@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture
def people():
    """SQL that makes a table afresh, in either database."""
    return PEOPLE


@pytest.fixture
def url(postgresql, people):
    with psycopg.connect(postgresql) as connection:
        connection.execute(people)
    return postgresql
