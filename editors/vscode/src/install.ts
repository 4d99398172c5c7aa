/** The private environment, into which the bundled wheel is installed when the user agrees. */

import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs/promises";
import * as os from "node:os";
import * as path from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";
import { inEnvironment, isProgram, onPath, selectedPython } from "./locate";

const PYTHONS = ["python3", "python3.14", "python3.13", "python3.12", "python3.11", "python", "py"];
const IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))";

/** `-I` and a neutral folder keep the workspace's modules out of the way. */
function runPython(python: string, options: string[], signal?: AbortSignal) {
  return promisify(execFile)(python, ["-I", ...options], { cwd: os.homedir(), signal, maxBuffer: 2 ** 26 });
}

export class PrivateEnvironment {
  private readonly folder: string;
  private readonly stamp: string;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.folder = path.join(context.globalStorageUri.fsPath, "environment");
    this.stamp = path.join(this.folder, "wheel.sha256");
  }

  /** The server, if this version of the extension has installed it. */
  async program(): Promise<string | undefined> {
    const program = inEnvironment(this.folder, "liftls");
    const installed = await fs.readFile(this.stamp, "utf8").catch(() => undefined);
    return installed && installed === (await this.wheel()).digest && isProgram(program) ? program : undefined;
  }

  async install(): Promise<void> {
    const options = { location: vscode.ProgressLocation.Notification, title: "liftls", cancellable: true };
    await vscode.window.withProgress(options, async (progress, token) => {
      const abort = new AbortController();
      token.onCancellationRequested(() => abort.abort());
      const [python, wheel] = await Promise.all([this.python(), this.wheel()]);
      try {
        progress.report({ message: "Creating a private environment..." });
        await runPython(python, ["-m", "venv", "--clear", this.folder], abort.signal);
        progress.report({ message: "Installing the server and its libraries..." });
        const pip = ["-m", "pip", "install", "--no-input", "--disable-pip-version-check", wheel.file];
        this.log.info((await runPython(inEnvironment(this.folder, "python"), pip, abort.signal)).stdout);
      } catch (error) {
        this.log.error(error as Error, (error as { stdout?: string }).stdout ?? "");
        throw new Error(abort.signal.aborted ? "it was cancelled" : "the log has the output of venv and pip");
      }
      await fs.writeFile(this.stamp, wheel.digest);
    });
  }

  private async python(): Promise<string> {
    for (const python of [await selectedPython(), ...PYTHONS.flatMap(onPath)]) {
      if (python && (await runPython(python, ["-c", IS_NEW_ENOUGH]).catch(() => false))) return python;
    }
    throw new Error("it needs Python 3.11 or later on the PATH");
  }

  private async wheel(): Promise<{ file: string; digest: string }> {
    const folder = this.context.asAbsolutePath("dist");
    const name = (await fs.readdir(folder)).find((one) => one.endsWith(".whl"));
    if (!name) throw new Error("this build of the extension has no wheel");
    const file = path.join(folder, name);
    const bytes = await fs.readFile(file);
    return { file, digest: createHash("sha256").update(bytes).digest("hex") };
  }
}
