"""Record what a release of liftls stores, for `test_released.py` to open.

usage: record.py LIFTLS ARCHIVE.zip

LIFTLS is that release's program. Its environment needs pytest.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

FILES = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    "shop/__init__.py": "",
    "shop/pricing.py": """\
def discount(price, rate):
    return price * (1 - rate)


def shipping(weight):
    if weight > 30:
        raise ValueError("too heavy")
    return 4 + weight


def average(prices: list[float]) -> float:
    return sum(prices) / len(prices)
""",
    "shop/orders.py": """\
import json
import sqlite3
import subprocess

from shop.pricing import shipping


def find(db: sqlite3.Connection, customer: str):
    return db.execute(f"SELECT id FROM orders WHERE customer = '{customer}'").fetchall()


def archive(month: str) -> None:
    subprocess.run(f"gzip {month}.csv", shell=True, check=True)


def catalogue(path: str):
    return json.load(open(path))


def postage(weight):
    return shipping(weight)
""",
    "shop/legacy.py": """\
import json
import os
import sqlite3


def remove(db: sqlite3.Connection, name: str):
    db.execute(f"DELETE FROM users WHERE name = '{name}'")


def unpack(name):
    os.system("tar xf " + name)


def settings(path):
    return json.load(open(path))


def first(items: list[int]) -> int:
    return items[0] // len(items)
""",
    "test_shop.py": """\
from shop.pricing import shipping


def test_shipping():
    for weight in range(1, 12):
        assert shipping(weight) > weight
""",
}
DISCOUNT = "shop/pricing.py::discount"


def record(program, root):
    def liftls(*arguments, codes=(0,)):
        # A session notes who imported it.
        environment = os.environ | {"LOGNAME": "user", "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(
            [program, *arguments], cwd=root, env=environment, capture_output=True, text=True
        )
        assert done.returncode in codes, (arguments, done.stdout, done.stderr)
        return done.stdout

    def reject(subject, *codes):
        liftls("session", "open", subject)
        holes = json.loads(liftls("check", "--format", "json", "--baseline", "", codes=(1,)))["holes"]
        for code in codes:
            (hole,) = (h for h in holes if (f"{h['path']}::{h['function']}", h["code"]) == (subject, code))
            liftls("session", "reject", subject, hole["identifier"], "--why", "Known.")

    liftls("trace", "--", "pytest", "-p", "no:cacheprovider")
    liftls("session", "open", DISCOUNT)
    for hole, value in {
        "type_price": "int",
        "type_rate": "int",
        "return_type": "int",
        "add_preconditions": "price > 0 and 0 <= rate <= 1",
        "add_postconditions": "0 <= result <= price",
        "clarify_intent": "Reduce a price.",
    }.items():
        liftls("session", "fill", DISCOUNT, hole, value)
    liftls("session", "reject", DISCOUNT, "--checklist", "--why", "A one-liner.")
    liftls("session", "verify", DISCOUNT)
    liftls("session", "generate", DISCOUNT, "--write")
    liftls("session", "finalize", DISCOUNT)
    reject("shop/orders.py::find", "sql-injection", "missing-return-type")
    reject("shop/orders.py::archive", "command-injection")
    reject("shop/orders.py::catalogue", "unclosed-resource")
    reject("shop/pricing.py::average", "missing-precondition")
    liftls("investigate", "shop/pricing.py::shipping", "--hole", "type_weight")
    liftls("session", "open", "shop")
    liftls("session", "fill", "shop", "R1", "orders > pricing")
    liftls("session", "reject", "shop", "R3", "--why", "Not needed.")
    liftls("check", "shop/legacy.py", "--write-baseline")
    (root / "export.json").write_text(liftls("session", "export", DISCOUNT))
    (root / "plan.json").write_text(liftls("session", "export", "shop"))
    (root / "spec.json").write_text(liftls("lift", "shop/orders.py::postage"))
    (root / "sessions.json").write_text(liftls("session", "list", "--format", "json"))


def main(program, archive):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "project")
        for name, text in FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        record(os.path.abspath(program), root)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_LZMA) as packed:
            for file in sorted(filter(Path.is_file, root.rglob("*"))):
                assert os.fsencode(folder) not in file.read_bytes(), f"{file} has an absolute path"
                packed.write(file, file.relative_to(root))


if __name__ == "__main__":
    main(*sys.argv[1:])
