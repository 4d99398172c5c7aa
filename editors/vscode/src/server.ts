/** The server's process: start it, send it commands, and say once what to do if it is missing or dies. */

import * as os from "node:os";
import * as vscode from "vscode";
import {
  CloseAction,
  DidChangeConfigurationNotification,
  ErrorAction,
  ExecuteCommandRequest,
  LanguageClient,
  RevealOutputChannelOn,
} from "vscode-languageclient/node";
import { PrivateEnvironment } from "./install";
import { configured, installedByUser, isProgram, pythonApi } from "./locate";
import { type Commands, PROTOCOL } from "./protocol";
import { plain, reason } from "./text";
import { watched } from "./watching";

export type State = "starting" | "running" | "stopped";

const START_MILLISECONDS = 60_000;
const NOT_THE_SERVERS = ["path", "trace", "agent", "model"];
const BUTTONS: Record<string, [string, ...string[]]> = {
  Restart: ["liftls.restart"],
  "Show Log": ["liftls.showLog"],
  "Open Settings": ["workbench.action.openSettings", "liftls.path"],
};

export function isOurs(document: vscode.TextDocument): boolean {
  return document.languageId === "python" && ["file", "untitled"].includes(document.uri.scheme);
}

/** The library would add up to three messages of its own to ours. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

/** Only what the user has set, since a default would override `pyproject.toml`. */
function chosenSettings(scopeUri: string | undefined): Record<string, unknown> {
  const settings = vscode.workspace.getConfiguration("liftls", scopeUri ? vscode.Uri.parse(scopeUri) : null);
  const isChosen = (name: string) => {
    const { globalValue, workspaceValue, workspaceFolderValue } = settings.inspect(name) ?? {};
    return (workspaceFolderValue ?? workspaceValue ?? globalValue) !== undefined;
  };
  const names = Object.keys(settings).filter((name) => !NOT_THE_SERVERS.includes(name) && isChosen(name));
  return Object.fromEntries(names.map((name) => [name, settings.get(name)]));
}

export class Server {
  state: State = "stopped";
  private client: LanguageClient | undefined;
  private program: string | undefined;
  private turn: Promise<void> = Promise.resolve();
  private readonly environment: PrivateEnvironment;
  private readonly stateChanged = new vscode.EventEmitter<State>();
  private readonly holesChanged = new vscode.EventEmitter<string | null>();
  readonly onDidChangeState = this.stateChanged.event;
  /** Gives the file whose holes or sessions may have changed, or null for any file. */
  readonly onDidChangeHoles = this.holesChanged.event;

  constructor(
    context: vscode.ExtensionContext,
    readonly log: vscode.LogOutputChannel,
  ) {
    this.environment = new PrivateEnvironment(context, log);
    const watchPython = async () =>
      (await pythonApi())?.environments.onDidChangeActiveEnvironmentPath(() => this.relocate());
    void watchPython();
    context.subscriptions.push(
      // A server keeps to the trust that it was started with.
      vscode.workspace.onDidGrantWorkspaceTrust(() => watchPython().then(() => this.restart())),
      vscode.workspace.onDidChangeConfiguration((event) => {
        if (event.affectsConfiguration("liftls.path")) void this.relocate();
        if (event.affectsConfiguration("liftls") && this.state === "running") {
          void this.client?.sendNotification(DidChangeConfigurationNotification.type, { settings: null });
        }
      }),
    );
  }

  restart(): Promise<void> {
    this.turn = this.turn.then(() => this.stop()).then(() => this.start());
    return this.turn;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    this.enter("stopped");
    await client?.dispose().catch((error) => this.log.warn(reason(error)));
  }

  /** With a `title`, a notification shows its progress and can cancel it. */
  async ask<Name extends keyof Commands>(
    name: Name,
    argument: Commands[Name][0],
    title?: string,
  ): Promise<Commands[Name][1]> {
    await this.turn;
    if (!this.client) throw new Error("The server is not running; run “liftls: Restart Server”.");
    const params = { command: `liftls.${name}`, arguments: [argument] };
    return title
      ? watched(this.client, params, title)
      : this.client.sendRequest(ExecuteCommandRequest.type, params);
  }

  private async locate(): Promise<string | undefined> {
    return configured() ?? (await installedByUser()) ?? (await this.environment.program());
  }

  private async relocate(): Promise<void> {
    await this.turn;
    if ((await this.locate()) !== this.program) await this.restart();
  }

  private async start(): Promise<void> {
    this.enter("starting");
    const program = await this.locate();
    this.program = program;
    if (!program) {
      this.enter("stopped");
      void this.offerToInstall();
    } else if (!isProgram(program)) {
      this.fail(`${program} is not a program; correct or clear the setting liftls.path.`, "Open Settings");
    } else {
      await this.launch(program);
    }
  }

  private async launch(program: string): Promise<void> {
    this.log.info(`Starting ${program}`);
    const died = (message: string) => {
      if (this.client !== client) return;
      void this.stop();
      this.fail(message, "Restart", "Show Log");
    };
    const unstarted = `${program} did not start; see the log, or reinstall it.`;
    const client: LanguageClient = new QuietClient(
      "liftls",
      { command: program, args: ["server"], options: { cwd: os.homedir() } },
      {
        documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "python" })),
        // A push reaches us one round trip sooner than a pull.
        initializationOptions: {
          client: {
            prompts: true,
            push: true,
            diagnosticsInHover: true,
            trusted: vscode.workspace.isTrusted,
          },
        },
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => {
            const isUp = this.state === "running";
            died(isUp ? "The server stopped unexpectedly; restart it. The log may say why." : unstarted);
            return { action: CloseAction.DoNotRestart, handled: true };
          },
        },
        middleware: {
          workspace: { configuration: ({ items }) => items.map((item) => chosenSettings(item.scopeUri)) },
        },
      },
    );
    client.onNotification("liftls/didChangeHoles", ({ uri }) => this.holesChanged.fire(uri));
    this.client = client;
    if (!(await this.started(client))) {
      died(unstarted);
    } else if (client.initializeResult?.capabilities.experimental?.liftls?.protocol !== PROTOCOL) {
      died(`${program} does not match this extension; install both from the same version of liftls.`);
    } else {
      this.enter("running");
    }
  }

  /** The library's own promise may never settle if the process dies or says nothing. */
  private started(client: LanguageClient): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => finish(false), START_MILLISECONDS);
      const listener = this.onDidChangeState(() => finish(false));
      const finish = (isUp: boolean) => {
        clearTimeout(timer);
        listener.dispose();
        resolve(isUp);
      };
      client.start().then(
        () => finish(true),
        () => finish(false),
      );
    });
  }

  private async offerToInstall(): Promise<void> {
    const message =
      "liftls needs its server. Install it into a private environment? That needs Python 3.11 or later, " +
      "and pip downloads its libraries.";
    const choice = await vscode.window.showInformationMessage(message, "Install", "Open Settings");
    if (choice !== "Install") return this.press(choice);
    try {
      await this.environment.install();
      await this.restart();
    } catch (error) {
      this.fail(`The server was not installed: ${reason(error)}.`, "Show Log", "Open Settings");
    }
  }

  private fail(message: string, ...buttons: string[]): void {
    this.enter("stopped");
    this.log.error(message);
    void vscode.window.showErrorMessage(`liftls: ${plain(message)}`, ...buttons).then(this.press);
  }

  private press(button: string | undefined): void {
    const command = BUTTONS[button ?? ""];
    if (command) void vscode.commands.executeCommand(...command);
  }

  private enter(state: State): void {
    if (state === this.state) return;
    this.state = state;
    void vscode.commands.executeCommand("setContext", "liftls.isRunning", state === "running");
    this.stateChanged.fire(state);
  }
}
