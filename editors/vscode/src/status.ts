/** The status item: the server's state, or the holes of the active file. */

import * as vscode from "vscode";
import type { Holes } from "./holes";
import { isOurs, type Server } from "./server";
import { counted } from "./text";

export function showStatus(server: Server, holes: Holes): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("liftls.status", vscode.StatusBarAlignment.Left);
  item.name = "liftls";

  const look = (document: vscode.TextDocument): [text: string, tooltip: string, command: string] => {
    const count = holes.byFile.get(document.uri.toString())?.length;
    if (server.state === "stopped") return ["$(error) liftls: stopped", "Start the server", "liftls.restart"];
    if (count === undefined) return ["$(loading~spin) liftls", "Analysing. Show the log", "liftls.showLog"];
    // Code that does not parse has no holes, but keeps its diagnostics or gets a note.
    if (!count && vscode.languages.getDiagnostics(document.uri).some((found) => found.source === "liftls"))
      return ["liftls: not all analysed", "Show the problems", "workbench.actions.view.problems"];
    return [
      `liftls: ${count ? counted(count, "hole") : "no holes"}`,
      "Show the Holes view",
      "liftls.holes.focus",
    ];
  };
  const update = () => {
    const document = vscode.window.activeTextEditor?.document;
    if (!document || !isOurs(document)) return item.hide();
    [item.text, item.tooltip, item.command] = look(document);
    const isStopped = server.state === "stopped";
    item.backgroundColor = isStopped ? new vscode.ThemeColor("statusBarItem.errorBackground") : undefined;
    item.show();
  };

  update();
  return vscode.Disposable.from(
    item,
    holes.onDidChange(update),
    vscode.languages.onDidChangeDiagnostics(update),
    vscode.window.onDidChangeActiveTextEditor(update),
  );
}
