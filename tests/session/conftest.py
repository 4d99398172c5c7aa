import pytest

from liftls import Sessions
from support import DISCOUNT, write


class Project:
    """One function in `a.py`, and its session."""

    def __init__(self, root):
        self.root, self.sessions, self.file = root, Sessions(root), root / "a.py"

    def open(self, source=DISCOUNT, name="calculate_discount", settings=""):
        write(self.root, {"a.py": source, "pyproject.toml": f"[tool.liftls]\n{settings}"})
        self.id = self.sessions.open(f"a.py::{name}").session_id
        return self.now

    def adopt(self, ir, **options):
        write(self.root, {})
        self.id = self.sessions.import_ir(ir, **options).session_id
        return self.now

    @property
    def now(self):
        return self.sessions.show(self.id)

    def hole(self, identifier):
        return next(hole for hole in self.now.current_draft.open_holes() if hole.identifier == identifier)

    def fill(self, hole, value=None):
        return self.sessions.fill(self.id, hole, value)

    def type(self, old, new):
        """Change the file by hand, and sync."""
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))
        return self.sessions.sync(self.id)

    def written(self):
        self.sessions.generate(self.id, write=True)
        return self.file.read_text()

    def finalize(self):
        for hole in self.now.ambiguities:
            self.sessions.reject(self.id, hole, "Not needed.")
        return self.sessions.finalize(self.id)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
