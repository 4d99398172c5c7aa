/** Fill or reject holes: choose one, type a value, or take many at once. */

import * as vscode from "vscode";
import { load, placeOf, reveal } from "./places";
import { confirmed } from "./preview";
import type { Hole, Outcome, Ref } from "./protocol";
import type { Server } from "./server";
import { counted, label, reason, tell, warn } from "./text";

export const ICONS = { error: "error", warning: "warning", hint: "lightbulb" } as const;

type Verb = "write" | "reject";

export class Filling {
  constructor(private readonly server: Server) {}

  /** A lens, an action or the page may name the hole, and what to do with it. */
  async pick(given?: { identifier?: string; verb?: Verb }): Promise<void> {
    const all = await this.server.ask("editor.function", placeOf(given));
    const holes = all.filter((one) => given?.verb !== "write" || one.advice);
    if (!holes.length) return void tell("There is no open hole here.");
    const items = holes.map((hole) => ({
      label: `$(${ICONS[hole.severity]}) ${label(hole.identifier)}`,
      description: hole.fills.length ? counted(hole.fills.length, "suggestion") : undefined,
      detail: label(hole.message),
      hole,
    }));
    const options = {
      title: `Holes of ${holes[0]?.function ?? "this line"}`,
      placeHolder: "Most urgent first",
    };
    const hole =
      holes.find((one) => one.identifier === given?.identifier) ??
      (await vscode.window.showQuickPick(items, { ...options, matchOnDetail: true }))?.hole;
    if (hole) await this.answer(hole, given?.verb);
  }

  async next(given?: unknown): Promise<void> {
    const hole = await this.server.ask("editor.next", placeOf(given));
    if (!hole) return void tell("This file has no open hole.");
    await reveal(hole.ref.uri, hole.range);
    await this.answer(hole);
  }

  async answer(hole: Hole, verb?: Verb): Promise<void> {
    await load(hole.ref.uri);
    const choice = verb ?? (await this.choose(hole));
    if (choice === "write") await this.write(hole);
    else if (choice === "reject") await this.reject([hole]);
    else if (choice) await this.fill([choice]);
  }

  /** Several fills that may change behaviour are always shown first. */
  async accept(holes: Hole[], withPreview: boolean): Promise<void> {
    const fills = holes.flatMap((hole) => hole.fills.slice(0, 1));
    if (!fills.length) return void tell("None of these holes has a suggestion.");
    const refs = fills.map((one) => one.ref);
    await this.loadAll(refs);
    const caveats = fills.flatMap((one) => one.caveat ?? []);
    if (withPreview || (fills.length > 1 && caveats.length)) {
      const preview = await this.server.ask("editor.preview", { holes: refs });
      if (!preview.count) return this.report(preview);
      const unsafe = `${caveats.length} marked unsafe, for example: ${label(caveats[0] ?? "")}`;
      const action = `Apply ${counted(preview.count, "fill")} in ${counted(preview.files.length, "file")}`;
      if (!(await confirmed(preview.files, action, caveats.length ? unsafe : undefined))) return;
      for (const { uri, before } of preview.files) {
        if ((await load(uri)).getText() !== before)
          throw new Error("The text has changed since the preview.");
      }
    }
    await this.fill(refs);
  }

  async reject(holes: Hole[]): Promise<void> {
    const why = await askWhy(
      `Reject ${holes.length === 1 ? holes[0]?.identifier : counted(holes.length, "hole")}`,
    );
    if (!why) return;
    const refs = holes.map((one) => one.ref);
    await this.loadAll(refs);
    const outcome = await this.server.ask("editor.reject", { holes: refs, why });
    this.report(outcome);
    if (outcome.count && (await tell(`Rejected ${counted(outcome.count, "hole")}.`, "Undo"))) {
      for (const session of outcome.undo) await this.server.ask("session.undo", session);
    }
  }

  private async choose(hole: Hole): Promise<Ref | Verb | undefined> {
    const items: (vscode.QuickPickItem & { choice: Ref | Verb })[] = hole.fills.map((fill) => ({
      label: `$(check) ${label(fill.title)}`,
      description: fill.detail,
      detail: fill.caveat ? label(fill.caveat) : undefined,
      choice: fill.ref,
    }));
    if (hole.advice) items.push({ label: "$(edit) Write your own...", choice: "write" });
    items.push({ label: "$(close) Reject with a reason...", choice: "reject" });
    const options = { title: label(hole.identifier), placeHolder: label(hole.message) };
    return (await vscode.window.showQuickPick(items, options))?.choice;
  }

  private async write(hole: Hole): Promise<void> {
    const value = await vscode.window.showInputBox({
      title: label(`${hole.identifier} of ${hole.function}`),
      prompt: label(hole.advice ?? ""),
      placeHolder: hole.fills[0]?.ref.suggestion,
      ignoreFocusOut: true,
      validateInput: async (value) => {
        if (!value.trim()) return undefined;
        const refusal = await this.server
          .ask("editor.check", { ...hole.ref, value })
          .then((one) => one.reason, reason);
        return refusal && label(refusal);
      },
    });
    if (value?.trim()) await this.fill([{ ...hole.ref, value }]);
  }

  private async fill(refs: Ref[]): Promise<void> {
    const outcome = await this.server.ask("editor.fill", { holes: refs });
    this.report(outcome);
    for (const note of outcome.notes) void tell(note);
    if (refs.length > 1 && outcome.count)
      void tell(`Filled ${counted(outcome.count, "hole")}; one Undo takes all back.`);
  }

  private async loadAll(refs: Ref[]): Promise<void> {
    await Promise.all([...new Set(refs.map((one) => one.uri))].map(load));
  }

  private report({ skipped }: Outcome): void {
    for (const line of skipped) this.server.log.warn(line);
    const more = skipped.length > 1 ? ` The log names ${skipped.length - 1} more.` : "";
    if (skipped.length) void warn(skipped[0] + more);
  }
}

export function askWhy(title: string): Thenable<string | undefined> {
  return vscode.window.showInputBox({
    title,
    prompt: "Why? The reason goes into the history, and a hole returns if its evidence changes.",
    ignoreFocusOut: true,
    validateInput: (value) => (value.trim() ? undefined : "A rejection needs a reason."),
  });
}
