/** The holes of the open files, and of any that a scan has read. */

import * as vscode from "vscode";
import type { Hole } from "./protocol";
import { isOurs, type Server } from "./server";
import { counted, reason, tell, warn } from "./text";

const PAUSE_MILLISECONDS = 200;

export class Holes {
  readonly byFile = new Map<string, Hole[]>();
  private readonly stale = new Set<string>();
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly scanned = new Set<string>();
  private timer: NodeJS.Timeout | undefined;
  readonly onDidChange = this.changed.event;

  constructor(
    private readonly server: Server,
    context: vscode.ExtensionContext,
  ) {
    const forgetFiles = (gone: readonly vscode.Uri[]) =>
      this.forget((uri) => gone.some((one) => `${uri}/`.startsWith(`${one}/`)));
    // The workspace's own event tells only of what was deleted from within VS Code.
    const watcher = vscode.workspace.createFileSystemWatcher("**", true, false, false);
    context.subscriptions.push(
      watcher,
      watcher.onDidDelete((gone) => this.forgetDeleted(gone)),
      watcher.onDidChange((file) => this.scanned.has(file.toString()) && this.mark(file.toString())),
      server.onDidChangeHoles((uri) => this.mark(uri)),
      server.onDidChangeState(() => this.forget(() => true)),
      vscode.workspace.onDidCloseTextDocument((document) =>
        this.forget((uri) => uri === document.uri.toString() && !this.scanned.has(uri)),
      ),
      vscode.workspace.onDidDeleteFiles(({ files }) => forgetFiles(files)),
      vscode.workspace.onDidRenameFiles(({ files }) => forgetFiles(files.map((one) => one.oldUri))),
    );
  }

  async scan(): Promise<void> {
    const { holes, files, errors } = await this.server.ask("editor.scan", {});
    this.forget((uri) => uri.startsWith("file:") && !this.openFiles().includes(uri));
    const found = new Map<string, Hole[]>();
    for (const hole of holes) {
      const uri = vscode.Uri.parse(hole.ref.uri).toString();
      found
        .set(uri, found.get(uri) ?? [])
        .get(uri)
        ?.push(hole);
    }
    for (const [uri, own] of found) {
      this.byFile.set(uri, own);
      this.scanned.add(uri);
    }
    this.changed.fire();
    for (const line of errors) this.server.log.warn(line);
    const summary = `Found ${counted(holes.length, "hole")} in ${counted(files, "file")}.`;
    void (errors.length
      ? warn(`${summary} The log names ${errors.length} that could not be read.`)
      : tell(summary));
  }

  /** An open file keeps its text, and so its holes. */
  private forgetDeleted(gone: vscode.Uri): void {
    const isWithin = (uri: string) => `${uri}/`.startsWith(`${gone}/`);
    if (![...this.scanned].some(isWithin)) return;
    for (const uri of [...this.scanned].filter(isWithin)) this.scanned.delete(uri);
    const open = this.openFiles();
    this.forget((uri) => isWithin(uri) && !open.includes(uri));
  }

  private openFiles(): string[] {
    return vscode.workspace.textDocuments.filter(isOurs).map((one) => one.uri.toString());
  }

  private mark(uri: string | null): void {
    for (const one of uri ? [uri] : this.openFiles()) this.stale.add(one);
    clearTimeout(this.timer);
    const update = () => this.update().catch((error) => this.server.log.debug(reason(error)));
    this.timer = setTimeout(update, PAUSE_MILLISECONDS);
  }

  private async update(): Promise<void> {
    for (const uri of [...this.stale]) {
      this.stale.delete(uri);
      const isOpen = this.openFiles().includes(uri);
      if (!isOpen && !this.scanned.has(uri)) continue;
      // A closed file has what the disk has, whatever its buffer had.
      const holes = isOpen
        ? await this.server.ask("editor.file", { uri })
        : (await this.server.ask("editor.scan", { uri })).holes;
      const isListed = this.scanned.has(uri) || this.openFiles().includes(uri);
      if (!isListed || JSON.stringify(holes) === JSON.stringify(this.byFile.get(uri))) continue;
      this.byFile.set(uri, holes);
      this.changed.fire();
    }
  }

  private forget(isGone: (uri: string) => boolean): void {
    for (const uri of [...this.byFile.keys()].filter(isGone)) {
      this.byFile.delete(uri);
      this.scanned.delete(uri);
    }
    this.changed.fire();
  }
}
