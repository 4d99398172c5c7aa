"""Store and export the shop's orders."""

import json
import sqlite3
import subprocess

REPORTS = "/var/shop/reports"


def find_orders(db: sqlite3.Connection, customer: str) -> list[tuple[int, float]]:
    """Give a customer's orders, newest first."""
    query = f"SELECT id, total FROM orders WHERE customer = '{customer}' ORDER BY id DESC"
    return db.execute(query).fetchall()


def count_orders(db: sqlite3.Connection, status: str) -> int:
    """Count the orders that have a status."""
    return int(db.execute("SELECT count(*) FROM orders WHERE status = ?", (status,)).fetchone()[0])


def load_catalogue(path: str) -> dict[str, float]:
    """Read the prices by product name."""
    return json.load(open(path, encoding="utf-8"))


def archive_report(month: str) -> None:
    """Compress a month's report in place."""
    subprocess.run(f"gzip {REPORTS}/{month}.csv", shell=True, check=True)
