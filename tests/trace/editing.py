"""An editor for the tests of traced evidence."""

from liftls.fixes import apply_edits
from liftls.workspace import fills
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Workspace


class Editor:
    """Analyses `shop.py`, with edits that are not saved."""

    def __init__(self, root, **settings):
        self.projects, self.file = Projects([root], settings), root / "shop.py"
        self.workspace, self.text = Workspace(lambda: self.projects), self.file.read_text()

    def edit(self, old, new):
        assert old in self.text
        self.text = self.text.replace(old, new, 1)
        return self

    @property
    def analysis(self):
        self.projects.forget()
        context = self.projects.of(self.file.parent).context(self.file)
        analysis = self.workspace.analyse(str(self.file), self.text, context)
        assert analysis.problems == []
        return analysis

    def holes(self, function, code):
        analysis = self.analysis
        return [hole for hole in analysis.reported(analysis.function(function)) if hole.rule.code == code]

    def take(self, hole):
        self.text = apply_edits(self.text, fills.offers(self.workspace, self.analysis, hole)[0].edits)

    def untested(self):
        return [
            hole.place.key.label for hole in self.analysis.reported() if hole.rule.code == "untested-function"
        ]


def traced(hole):
    return [cited.message for cited in hole.evidence if cited.analysis == "trace"]
