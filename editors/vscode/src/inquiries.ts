/** Investigations and surveys, whose results are Markdown to read. */

import * as vscode from "vscode";
import { atCursor, load, placeOf, reveal } from "./places";
import type { Hole, Investigation } from "./protocol";
import type { Server } from "./server";
import { label, tell, warn } from "./text";

const SCHEME = "liftls-report";

/** They name a program to run, so a workspace's settings do not count. */
function ownSettings(): Pick<Investigation, "agent" | "model"> {
  const settings = vscode.workspace.getConfiguration("liftls");
  const own = (name: string) => settings.inspect<string>(name)?.globalValue || undefined;
  return vscode.workspace.isTrusted ? { agent: own("agent"), model: own("model") } : {};
}

/** The folder that a menu has named, or the project of the file at hand, or a workspace folder. */
async function projectOf(given: unknown): Promise<string | undefined> {
  if (given instanceof vscode.Uri) return given.toString();
  const [here, folders] = [atCursor()?.uri, vscode.workspace.workspaceFolders ?? []];
  if (here?.startsWith("file:")) return here;
  if (!folders.length) throw new Error("Open a folder first.");
  return (folders.length > 1 ? await vscode.window.showWorkspaceFolderPick() : folders[0])?.uri.toString();
}

export class Inquiries implements vscode.TextDocumentContentProvider {
  private readonly reports = new Map<string, string>();
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;

  constructor(
    private readonly server: Server,
    context: vscode.ExtensionContext,
  ) {
    context.subscriptions.push(vscode.workspace.registerTextDocumentContentProvider(SCHEME, this));
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.reports.get(uri.path) ?? "This report is from an earlier window; run its command again.";
  }

  /** An action may name the hole. Otherwise the user chooses among those of the function. */
  async investigate(given?: { uri?: string; function?: string; hole?: string }): Promise<void> {
    if (given?.hole) return this.run(given);
    const place = placeOf(given);
    const holes = await this.server.ask("editor.function", place);
    const name = holes[0]?.function;
    if (!holes.length) return void tell("There is no open hole here.");
    const items: (vscode.QuickPickItem & { hole?: Hole })[] = holes.map((hole) => ({
      label: label(hole.identifier),
      detail: label(hole.message),
      hole,
    }));
    if (name) items.unshift({ label: "$(checklist) Each hole in turn" });
    const choice = await vscode.window.showQuickPick(items, { title: `Investigate ${name ?? "this line"}` });
    if (choice) await (choice.hole ? this.investigateHole(choice.hole) : this.run(place));
  }

  async investigateHole({ ref, identifier, function: name }: Hole): Promise<void> {
    await load(ref.uri);
    await this.run({ uri: ref.uri, function: name ? ref.function : undefined, hole: identifier });
  }

  async ask(): Promise<void> {
    const uri = await projectOf(undefined);
    const question = await vscode.window.showInputBox({
      title: "Investigate a question",
      prompt: "It goes to your outside command. Leave it empty to go on with the latest investigation.",
      ignoreFocusOut: true,
    });
    if (uri && question !== undefined) await this.run({ uri, question });
  }

  async survey(given?: unknown): Promise<void> {
    const uri = await projectOf(given);
    if (!uri) return;
    const { markdown, message } = await this.server.ask("survey", { uri }, "Surveying the project");
    await this.show("Survey", markdown);
    void tell(message);
  }

  async showProjectSession(given?: unknown): Promise<void> {
    const uri = await projectOf(given);
    if (!uri) return;
    const { markdown } = await this.server.ask("editor.project", { uri }, "Opening the project's session");
    await this.show("Project session", markdown);
  }

  private async run(wanted: Investigation): Promise<void> {
    const found = await this.server.ask("investigate", { ...wanted, ...ownSettings() }, "Investigating");
    if (found.status === "template") await reveal(found.uri);
    else {
      // A preview of the file itself may show the copy that VS Code keeps from the last run.
      const bytes = await vscode.workspace.fs.readFile(vscode.Uri.parse(found.uri));
      await this.show("Findings", new TextDecoder().decode(bytes), "markdown.showPreviewToSide");
    }
    void (["found", "template"].includes(found.status) ? tell : warn)(found.message);
  }

  private async show(title: string, markdown: string, command = "markdown.showPreview"): Promise<void> {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${title}.md` });
    this.reports.set(uri.path, markdown);
    this.changed.fire(uri);
    await vscode.commands.executeCommand(command, uri);
  }
}
