import * as vscode from "vscode";
import { LSPErrorCodes, ResponseError } from "vscode-languageclient/node";
import { traceTests, verify } from "./evidence";
import { Filling } from "./filling";
import { Holes } from "./holes";
import { Inquiries } from "./inquiries";
import { SessionPage } from "./page";
import { reveal } from "./places";
import { registerPreviews } from "./preview";
import { Server } from "./server";
import { acceptTypes, finalize, generate, generateTests, undo } from "./sessions";
import { showStatus } from "./status";
import { reason, warn } from "./text";
import { chosen, HolesTree, type Item, scopeOf } from "./tree";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("liftls", { log: true });
  const server = new Server(context, log);
  const holes = new Holes(server, context);
  const tree = new HolesTree(holes, context);
  const page = new SessionPage(server, context);
  const inquiries = new Inquiries(server, context);
  const filling = new Filling(server, (hole) => inquiries.investigateHole(hole));

  const commands: Record<string, (...given: never[]) => unknown> = {
    pickHole: (given) => filling.pick(given),
    nextHole: (given) => filling.next(given),
    showSession: (given) => page.show(given),
    acceptTypes: (given) => acceptTypes(server, given),
    generate: (given) => generate(server, given),
    generateTests: (given) => generateTests(server, given),
    verifyFunction: (given) => verify(server, given),
    traceTests: () => traceTests(server, context.workspaceState),
    investigateHole: (given) => inquiries.investigate(given),
    investigateRow: ({ holes: [hole] }: Item) => hole && inquiries.investigateHole(hole),
    investigateQuestion: () => inquiries.ask(),
    surveyProject: (given) => inquiries.survey(given),
    showProjectSession: (given) => inquiries.showProjectSession(given),
    finalize: (given) => finalize(server, given),
    undo: (given) => undo(server, given),
    scan: () => holes.scan(),
    acceptAll: () => filling.accept(tree.all(), { bulk: true }, true),
    accept: (item: Item, all?: Item[]) => filling.accept(chosen(item, all), scopeOf(item, all), false),
    preview: (item: Item, all?: Item[]) => filling.accept(chosen(item, all), scopeOf(item, all), true),
    choose: ({ holes: [hole] }: Item) => hole && filling.answer(hole),
    reject: (item: Item, all?: Item[]) => filling.reject(chosen(item, all)),
    groupByPriority: () => tree.groupBy("priority"),
    groupByRule: () => tree.groupBy("rule"),
    groupByFile: () => tree.groupBy("file"),
    reveal,
    restart: () => server.restart(),
    showLog: () => log.show(true),
  };
  for (const [name, run] of Object.entries(commands)) {
    const guarded = async (...given: never[]) => {
      try {
        await run(...given);
      } catch (error) {
        if (!(error instanceof ResponseError && error.code === LSPErrorCodes.RequestCancelled))
          void warn(reason(error));
      }
    };
    context.subscriptions.push(vscode.commands.registerCommand(`liftls.${name}`, guarded));
  }
  context.subscriptions.push(log, registerPreviews(), showStatus(server, holes));
  running = server;
  void server.restart();
}

export function deactivate(): Promise<void> | undefined {
  return running?.stop();
}
