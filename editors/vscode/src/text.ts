/** Text from the user's code, made safe for the places that show it. */

import * as vscode from "vscode";

/** Notifications and pickers turn `[a](b)` into a link, and `$(a)` into an icon. */
export function plain(text: string): string {
  return text.replaceAll("](", "] (").replaceAll("$(", "$ (");
}

/** For a label, which has no code spans. */
export function label(text: string): string {
  return plain(text.replaceAll("`", "").replace(/\s+/g, " "));
}

export function html(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function tell(message: string, ...buttons: string[]): Thenable<string | undefined> {
  return vscode.window.showInformationMessage(`liftls: ${label(message)}`, ...buttons);
}

export function warn(message: string, ...buttons: string[]): Thenable<string | undefined> {
  return vscode.window.showWarningMessage(`liftls: ${label(message)}`, ...buttons);
}

export function reason(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
