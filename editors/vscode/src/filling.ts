/** Fill or reject holes: choose one, type a value, or take many at once. */

import * as vscode from "vscode";
import { fileName, load, placeOf, reveal } from "./places";
import { confirmed } from "./preview";
import type { Hole, Preview, Ref, Scope } from "./protocol";
import type { Server } from "./server";
import { counted, label, reason, tell, warn } from "./text";

export const ICONS = { error: "error", warning: "warning", hint: "lightbulb" } as const;

type Verb = "write" | "reject" | "investigate";

export class Filling {
  constructor(
    private readonly server: Server,
    private readonly investigate: (hole: Hole) => Promise<void>,
  ) {}

  /** A lens, an action or the page may name the hole, and what to do with it. */
  async pick(given?: { identifier?: string; verb?: Verb }): Promise<void> {
    const all = await this.server.ask("editor.function", placeOf(given));
    const holes = all.filter((one) => given?.verb !== "write" || one.advice);
    if (!holes.length) return void tell("There is no open hole here.");
    const items = holes.map((hole) => ({
      label: `$(${ICONS[hole.severity]}) ${label(hole.identifier)}`,
      description: [
        hole.optional && "optional",
        hole.fills.length && counted(hole.fills.length, "suggestion"),
      ]
        .filter(Boolean)
        .join(", "),
      detail: label(hole.message),
      hole,
    }));
    const options = {
      title: `Holes of ${holes[0]?.function ?? "this line"}`,
      placeHolder: holes.some((one) => one.optional)
        ? "Most urgent first. An optional hole is no fault, only something more that you could state."
        : "Most urgent first",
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
    else if (choice === "investigate") await this.investigate(hole);
    else if (choice) await this.fill([choice]);
  }

  /** A fill that may change behaviour is always shown first. */
  async accept(holes: Hole[], scope: Scope, withPreview: boolean): Promise<void> {
    if (!holes.some((hole) => hole.fills.length)) return void tell("None of these holes has a suggestion.");
    const [loaded, unread] = await loadAll(holes);
    const refs = loaded.map((hole) => hole.fills[0]?.ref ?? hole.ref);
    const preview = await this.server.ask("editor.preview", { holes: refs, ...scope });
    const skipped = [...unread, ...preview.skipped];
    if (!preview.count) {
      if (preview.left_out.length) void tell(`Nothing was filled. ${preview.left_out.join(" ")}`);
      return this.report(skipped);
    }
    const unsafe = preview.fills.filter((fill) => fill.caveat).length;
    if (withPreview || unsafe) {
      const action = `Apply ${counted(preview.count, "fill")} in ${counted(preview.files.length, "file")}`;
      const kinds = `${preview.count - unsafe} safe, ${unsafe} unsafe`;
      if (!(await confirmed(preview.files, action, kinds, skipped, legend(preview)))) return;
      for (const { uri, before } of preview.files) {
        if ((await load(uri)).getText() !== before)
          throw new Error("The text has changed since the preview.");
      }
    }
    await this.fill(refs, scope, unread);
  }

  async reject(holes: Hole[]): Promise<void> {
    if (!holes.some((one) => one.rejectable))
      throw new Error("Only a hole in a function of a saved file can be rejected; use an ignore comment.");
    const why = await askWhy(
      `Reject ${holes.length === 1 ? holes[0]?.identifier : counted(holes.length, "hole")}`,
    );
    if (!why) return;
    const [loaded, unread] = await loadAll(holes);
    const outcome = await this.server.ask("editor.reject", { holes: loaded.map((one) => one.ref), why });
    this.report([...unread, ...outcome.skipped]);
    if (outcome.count && (await tell(`Rejected ${counted(outcome.count, "hole")}.`, "Undo")))
      this.report((await this.server.ask("editor.unreject", { rejections: outcome.undo })).skipped);
  }

  private async choose(hole: Hole): Promise<Ref | Verb | undefined> {
    const items: (vscode.QuickPickItem & { choice: Ref | Verb })[] = hole.fills.map((fill) => ({
      label: `$(check) ${label(fill.title)}`,
      description: label(fill.detail),
      detail: fill.caveat ? label(fill.caveat) : undefined,
      choice: fill.ref,
    }));
    if (hole.advice) items.push({ label: "$(edit) Write your own...", choice: "write" });
    if (hole.rejectable) items.push({ label: "$(close) Reject with a reason...", choice: "reject" });
    if (!items.length)
      return void tell(
        `${hole.message} It has no fill; mend it by hand, or silence it with an ignore comment.`,
      );
    if (hole.ref.uri.startsWith("file:") && !hole.in_class)
      items.push({ label: "$(search) Investigate", choice: "investigate" });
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

  private async fill(refs: Ref[], scope: Scope = {}, unread: string[] = []): Promise<void> {
    const outcome = await this.server.ask("editor.fill", { holes: refs, ...scope });
    this.report([...unread, ...outcome.skipped]);
    for (const note of outcome.notes) void tell(note);
    if (refs.length > 1 && outcome.count)
      void tell(
        [`Filled ${counted(outcome.count, "hole")}; one Undo takes all back.`, ...outcome.left_out].join(" "),
      );
  }

  private report(skipped: string[]): void {
    for (const line of skipped) this.server.log.warn(line);
    const more = skipped.length > 1 ? ` The log names ${skipped.length - 1} more.` : "";
    if (skipped.length) void warn(skipped[0] + more);
  }
}

/** What a preview leaves out, and then each of its fills, the unsafe ones first. */
function legend(preview: Preview): string[] {
  const fills = [...preview.fills].sort((one, other) => Number(!one.caveat) - Number(!other.caveat));
  const lines = fills.flatMap((fill) => {
    const file = preview.files.length > 1 ? `${fileName(fill.uri)} ` : "";
    const head = `${file}${fill.function ?? "(top level)"}: ${fill.title} (${fill.detail})`;
    return fill.caveat ? [head, `    ${fill.caveat}`] : [head];
  });
  return [...preview.left_out, ...lines];
}

/** The holes whose files can be opened, and a line on each file that cannot. */
async function loadAll(holes: Hole[]): Promise<[Hole[], string[]]> {
  const uris = [...new Set(holes.map((one) => one.ref.uri))];
  const results = await Promise.allSettled(uris.map(load));
  const unread = uris.filter((_, index) => results[index]?.status === "rejected");
  return [
    holes.filter((one) => !unread.includes(one.ref.uri)),
    unread.map((uri) => `${fileName(uri)} is left out, since it is gone or cannot be opened.`),
  ];
}

export function askWhy(title: string): Thenable<string | undefined> {
  return vscode.window.showInputBox({
    title,
    prompt: "Why? The reason goes into the history, and a hole returns if its evidence changes.",
    ignoreFocusOut: true,
    validateInput: (value) => (value.trim() ? undefined : "A rejection needs a reason."),
  });
}
