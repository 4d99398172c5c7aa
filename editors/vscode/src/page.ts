/** The session of the function or class under the cursor, as a page beside the code. It runs no script. */

import * as vscode from "vscode";
import { atCursor, placeOf } from "./places";
import type { Page, Place } from "./protocol";
import type { Server } from "./server";
import { html, reason } from "./text";

const PAUSE_MILLISECONDS = 250;
const COMMANDS = [
  "nextHole",
  "pickHole",
  "acceptTypes",
  "generate",
  "verifyFunction",
  "generateTests",
  "finalize",
  "undo",
].map((name) => `liftls.${name}`);

export class SessionPage {
  private panel: vscode.WebviewPanel | undefined;
  private shown: Place | undefined;
  private timer: NodeJS.Timeout | undefined;
  private requests = 0;

  constructor(
    private readonly server: Server,
    private readonly context: vscode.ExtensionContext,
  ) {
    context.subscriptions.push(
      server.onDidChangeHoles(() => this.soon()),
      vscode.window.onDidChangeTextEditorSelection(() => this.soon()),
      vscode.window.onDidChangeActiveTextEditor(() => this.soon()),
    );
  }

  async show(given?: unknown): Promise<void> {
    const page = await this.server.ask("editor.page", placeOf(given));
    if (!page) throw new Error("Put the cursor in a function or a class first.");
    if (!this.panel) {
      const column = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
      const options = { enableCommandUris: COMMANDS, enableFindWidget: true };
      this.panel = vscode.window.createWebviewPanel("liftls.session", "Session", column, options);
      this.panel.onDidChangeViewState(() => this.soon());
      this.panel.onDidDispose(() => {
        this.panel = undefined;
      });
    }
    this.panel.reveal(undefined, true);
    this.render(page);
  }

  private soon(): void {
    clearTimeout(this.timer);
    if (!this.panel?.visible || this.server.state !== "running") return;
    const update = () => this.update().catch((error) => this.server.log.debug(reason(error)));
    this.timer = setTimeout(update, PAUSE_MILLISECONDS);
  }

  /** Outside any function, the page stays with the last one. */
  private async update(): Promise<void> {
    const request = ++this.requests;
    for (const place of [atCursor(), this.shown]) {
      const page = place && (await this.server.ask("editor.page", place));
      if (page) return request === this.requests ? this.render(page) : undefined;
    }
  }

  private render(page: Page): void {
    if (!this.panel) return;
    const { webview } = this.panel;
    const style = webview.asWebviewUri(vscode.Uri.joinPath(this.context.extensionUri, "media", "page.css"));
    this.shown = { uri: page.uri, function: page.function };
    this.panel.title = `Session: ${page.function}`;
    webview.html = `<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${webview.cspSource}">
      <link rel="stylesheet" href="${style}"></head><body>${body(page)}</body></html>`;
  }
}

function prose(text: string): string {
  return html(text).replace(/(`+) ?(.+?) ?\1(?!`)/g, "<code>$2</code>");
}

function body(page: Page): string {
  const link = (kind: string, title: string, command: string, more = {}) => {
    const query = encodeURIComponent(JSON.stringify([{ uri: page.uri, function: page.function, ...more }]));
    return `<a class="${kind}" href="command:liftls.${command}?${html(query)}">${title}</a>`;
  };
  const buttons = [
    page.types && link("button", "Accept suggested types", "acceptTypes"),
    page.holes.length && link("button", "Next hole", "nextHole"),
    page.pending && link("button", "Generate...", "generate"),
    page.promises && link("button", "Verify", "verifyFunction"),
    page.promises && link("button", "Generate tests", "generateTests"),
    page.status === "active" && link("button", "Finalize", "finalize"),
    page.session_id && link("button", "Undo", "undo"),
  ];
  const sections = page.sections.map(({ title, rows }) => {
    const items = rows.map(({ text, more, hole }) => {
      const fill = hole ? link("fill", "Fill...", "pickHole", { identifier: hole }) : "";
      return `<li>${fill}${prose(text)}${more.map((one) => `<p class="quiet">${prose(one)}</p>`).join("")}</li>`;
    });
    const heading = `<summary><h2>${html(title)}</h2></summary>`;
    return `<details${title === "Evidence" ? "" : " open"}>${heading}<ul>${items.join("")}</ul></details>`;
  });
  return `<h1>${html(page.title)}</h1><p class="quiet">${html(page.standing)}</p>
    <pre>${html(page.signature)}</pre><nav>${buttons.filter(Boolean).join("")}</nav>${sections.join("")}`;
}
