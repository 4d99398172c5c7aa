/** Between the protocol's places and the editor's. */

import * as vscode from "vscode";
import type { Range } from "vscode-languageclient";
import type { Place } from "./protocol";
import { isOurs } from "./server";

export function rangeOf({ start, end }: Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

export function fileName(uri: string): string {
  return vscode.workspace.asRelativePath(vscode.Uri.parse(uri));
}

export function atCursor(editor = vscode.window.activeTextEditor): Place | undefined {
  if (!editor || !isOurs(editor.document)) return undefined;
  const { line, character } = editor.selection.active;
  return { uri: editor.document.uri.toString(), position: { line, character } };
}

/** What a lens, an action or a page has named, or else the cursor's place. */
export function placeOf(given: unknown): Place {
  const { uri, function: name } = (given ?? {}) as Partial<Place>;
  const place = typeof uri === "string" && name ? { uri, function: name } : atCursor();
  if (!place) throw new Error("Open a Python file first.");
  return place;
}

/** The server edits only open documents, whose versions it knows. */
export function load(uri: string): Thenable<vscode.TextDocument> {
  return vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
}

export async function reveal(uri: string, range?: Range, preserveFocus = false): Promise<void> {
  const shown = vscode.window.visibleTextEditors.find((one) => one.document.uri.toString() === uri);
  const selection = range && rangeOf(range);
  await vscode.window.showTextDocument(await load(uri), {
    selection,
    preserveFocus,
    viewColumn: shown?.viewColumn,
  });
}
