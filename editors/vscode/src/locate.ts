/** Find the server: by setting, in the selected Python environment, or on `PATH`. */

import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

const IS_WINDOWS = process.platform === "win32";

/** The part of the Python extension's API that we use. */
interface PythonApi {
  environments: {
    getActiveEnvironmentPath(): { path: string };
    resolveEnvironment(active: { path: string }): Promise<{ executable: { uri?: vscode.Uri } } | undefined>;
    onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
  };
}

export function isProgram(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

function executable(folder: string, name: string): string {
  return path.join(folder, IS_WINDOWS && !name.endsWith(".exe") ? `${name}.exe` : name);
}

export function inEnvironment(environment: string, name: string): string {
  return executable(path.join(environment, IS_WINDOWS ? "Scripts" : "bin"), name);
}

function isInWorkspace(file: string): boolean {
  return vscode.workspace.getWorkspaceFolder(vscode.Uri.file(file)) !== undefined;
}

export function onPath(name: string): string[] {
  const { PATH = "" } = process.env;
  return PATH.split(path.delimiter)
    .filter((folder) => path.isAbsolute(folder) && (vscode.workspace.isTrusted || !isInWorkspace(folder)))
    .map((folder) => executable(folder, name))
    .filter(isProgram);
}

/** The program that the setting names, whether or not it exists. */
export function configured(): string | undefined {
  const settings = vscode.workspace.getConfiguration("liftls");
  const { isTrusted, workspaceFolders } = vscode.workspace;
  const written = (isTrusted ? settings.get("path") : settings.inspect("path")?.globalValue) ?? "";
  const name = String(written)
    .trim()
    .replace(/^~(?=[/\\])/, os.homedir())
    .replace(/^\$\{workspaceFolder\}/, ".");
  if (!name || path.isAbsolute(name)) return name || undefined;
  if (path.basename(name) === name) return onPath(name)[0] ?? name;
  const folder = workspaceFolders?.[0]?.uri.fsPath;
  return isTrusted && folder ? path.resolve(folder, name) : undefined;
}

/** An untrusted workspace could point the Python extension at an environment of its own. */
export async function pythonApi(): Promise<PythonApi | undefined> {
  try {
    const extension = vscode.extensions.getExtension<PythonApi>("ms-python.python");
    return vscode.workspace.isTrusted ? await extension?.activate() : undefined;
  } catch {
    return undefined;
  }
}

export async function selectedPython(): Promise<string | undefined> {
  const environments = (await pythonApi())?.environments;
  try {
    const found = await environments?.resolveEnvironment(environments.getActiveEnvironmentPath());
    return found?.executable.uri?.fsPath;
  } catch {
    return undefined;
  }
}

/** With no environment selected, the `.venv` of a trusted folder stands in for it. */
function inOpenFolders(): string[] {
  const { isTrusted, workspaceFolders = [] } = vscode.workspace;
  return isTrusted
    ? workspaceFolders.map(({ uri }) => inEnvironment(path.join(uri.fsPath, ".venv"), "liftls"))
    : [];
}

export async function installedByUser(): Promise<string | undefined> {
  const python = await selectedPython();
  const folders = python ? [path.dirname(python), path.join(path.dirname(python), "Scripts")] : [];
  const own = python ? folders.map((folder) => executable(folder, "liftls")) : inOpenFolders();
  return own.find(isProgram) ?? onPath("liftls")[0];
}
