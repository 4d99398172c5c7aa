"""Analyse the program of a case, in this process."""

from harness.cases import Mark
from support import analyse, analyse_project, best_fill, text_after_fills


class Program:
    """One file is analysed by itself. Several are written to a temporary folder, as a project."""

    def __init__(self, case, tmp_path_factory, **settings):
        self._case = case
        settings |= case.options
        if finalized := case.texts("finalized"):
            (settings["finalized"],) = finalized.values()
        if len(case.files) == 1:
            (path,) = case.files
            self.workspace, analysis = analyse(case.source, path, **settings)
            self.analyses = {path: analysis}
        else:
            root = tmp_path_factory.mktemp("case")
            self.workspace, self.analyses = analyse_project(root, case.files, **settings)
        assert [problem for analysis in self.analyses.values() for problem in analysis.problems] == []

    def holes(self):
        # Checking a fill analyses the file again.
        needs_fills = any(mark.fill is not None for mark in self._case.marks)
        for path, analysis in self.analyses.items():
            for hole in analysis.reported():
                fill = best_fill(self.workspace, analysis, hole) if needs_fills else None
                yield path, line_of(analysis, hole.place), Mark("hole", hole.rule.code, hole.message, fill)

    def filled(self):
        """Each file's text after its fills, taken in the order of the files."""
        texts = {}
        for path, before in self.analyses.items():
            current = self.workspace.analyse(before.path, before.text, before.context)
            texts[path] = text_after_fills(self.workspace, current)
        return texts


def line_of(analysis, place):
    return analysis.lines.position(analysis.span(place)[0])[0] + 1
