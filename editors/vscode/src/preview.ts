/** Show changes as a diff, and ask whether to make them. */

import * as vscode from "vscode";
import type { Change } from "./protocol";
import { label } from "./text";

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

/** A picker that listed the fills would hide the diff, so they get an editor below it. */
async function showBelow(title: string, lines: string[]): Promise<void> {
  const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${title} (the fills)` });
  texts.set(uri.toString(), lines.join("\n"));
  await vscode.commands.executeCommand("workbench.action.newGroupBelow");
  await vscode.window.showTextDocument(uri);
  await vscode.commands.executeCommand("workbench.action.focusAboveGroup");
}

export async function confirmed(
  changes: Change[],
  action: string,
  description?: string,
  skipped: string[] = [],
  legend: string[] = [],
): Promise<boolean> {
  const title = `liftls preview ${++previews}`;
  const rows = changes.map(
    (one) => [vscode.Uri.parse(one.uri), side(one, "before"), side(one, "after")] as const,
  );
  const [first] = rows;
  if (first && rows.length === 1)
    await vscode.commands.executeCommand("vscode.diff", first[1], first[2], title);
  else await vscode.commands.executeCommand("vscode.changes", title, rows);
  if (legend.length) await showBelow(title, legend);
  const apply = { label: `$(check) ${action}`, description };
  const skips = skipped.map((why) => ({ label: "$(warning) Skipped", detail: label(why) }));
  const items: vscode.QuickPickItem[] = [apply, { label: "$(close) Cancel" }, ...skips];
  const options = {
    placeHolder: "Nothing has changed yet. Read the diff, then choose.",
    ignoreFocusOut: true,
  };
  let choice: vscode.QuickPickItem | undefined;
  do choice = await vscode.window.showQuickPick(items, options);
  while (skips.some((one) => one === choice));
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  await vscode.window.tabGroups.close(tabs.filter((tab) => tab.label.startsWith(title)));
  texts.clear();
  return choice === apply;
}
