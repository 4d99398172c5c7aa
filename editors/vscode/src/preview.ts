/** Show changes as a diff, and ask whether to make them. */

import * as vscode from "vscode";
import type { Change } from "./protocol";

const SCHEME = "liftls-preview";
const texts = new Map<string, string>();
let previews = 0;

export function registerPreviews(): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: (uri) => texts.get(uri.toString()) ?? "",
  });
}

function side(change: Change, which: "before" | "after"): vscode.Uri {
  const uri = vscode.Uri.from({
    scheme: SCHEME,
    path: vscode.Uri.parse(change.uri).path,
    query: `${which}${previews}`,
  });
  texts.set(uri.toString(), change[which]);
  return uri;
}

/** `notes` are listed under the choices, and picking one does nothing. */
export async function confirmed(
  changes: Change[],
  action: string,
  description?: string,
  notes: vscode.QuickPickItem[] = [],
): Promise<boolean> {
  const title = `liftls preview ${++previews}`;
  const rows = changes.map(
    (one) => [vscode.Uri.parse(one.uri), side(one, "before"), side(one, "after")] as const,
  );
  const [first] = rows;
  if (first && rows.length === 1)
    await vscode.commands.executeCommand("vscode.diff", first[1], first[2], title);
  else await vscode.commands.executeCommand("vscode.changes", title, rows);
  const apply = { label: `$(check) ${action}`, description };
  const rule = { label: "", kind: vscode.QuickPickItemKind.Separator };
  const items: vscode.QuickPickItem[] = [apply, { label: "$(close) Cancel" }, rule, ...notes];
  const options = {
    placeHolder: "Nothing has changed yet. Read the diff, then choose.",
    ignoreFocusOut: true,
  };
  let choice: vscode.QuickPickItem | undefined;
  do choice = await vscode.window.showQuickPick(items, options);
  while (choice && notes.includes(choice));
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  await vscode.window.tabGroups.close(tabs.filter((tab) => tab.label.startsWith(title)));
  for (const [, ...sides] of rows) for (const uri of sides) texts.delete(uri.toString());
  return choice === apply;
}
