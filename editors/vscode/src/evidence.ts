/** The commands that gather evidence: verdicts and traces. */

import * as vscode from "vscode";
import { selectedPython } from "./locate";
import { atCursor, load, placeOf } from "./places";
import type { Server } from "./server";
import { tell, warn } from "./text";

const ARGUMENTS = "pytestArguments";

export async function verify(server: Server, given?: unknown): Promise<void> {
  const place = placeOf(given);
  await load(place.uri);
  const { message, is_proved } = await server.ask("editor.verify", place, "Verifying");
  void (is_proved ? tell : warn)(message);
}

/** Split as a shell would, but no shell sees them. */
function words(line: string): string[] {
  const found = line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return found.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

export async function traceTests(server: Server, state: vscode.Memento): Promise<void> {
  if (!vscode.workspace.isTrusted) throw new Error("Tracing runs the tests; trust the workspace first.");
  const uri = atCursor()?.uri;
  const line = await vscode.window.showInputBox({
    title: "Run the tests and trace them",
    prompt: "Arguments for pytest, or none to run all tests",
    value: state.get(ARGUMENTS, ""),
  });
  if (line === undefined) return;
  await state.update(ARGUMENTS, line);
  const wanted = {
    uri: uri?.startsWith("file:") ? uri : undefined,
    args: words(line),
    python: await selectedPython(),
  };
  const { status, message, output } = await server.ask("trace", wanted, "Tracing the tests");
  server.log.info(output);
  if (status === "passed") void tell(message);
  else void warn(message, "Show Log").then((choice) => choice && server.log.show(true));
}
