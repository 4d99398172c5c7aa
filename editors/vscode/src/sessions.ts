/** The commands on the session of a function or a class as a whole. */

import type * as vscode from "vscode";
import type { TextEdit } from "vscode-languageclient";
import { askWhy } from "./filling";
import { load, placeOf, rangeOf, reveal } from "./places";
import { confirmed } from "./preview";
import type { Page, Place } from "./protocol";
import type { Server } from "./server";
import { counted, tell } from "./text";

function edited(document: vscode.TextDocument, edits: TextEdit[]): string {
  return edits.reduceRight((text, { range, newText }) => {
    const { start, end } = rangeOf(range);
    return text.slice(0, document.offsetAt(start)) + newText + text.slice(document.offsetAt(end));
  }, document.getText());
}

async function pageAt(server: Server, given: unknown): Promise<[Page, Place]> {
  const place = placeOf(given);
  await load(place.uri);
  const page = await server.ask("editor.page", place);
  if (!page) throw new Error("Put the cursor in a function or a class first.");
  return [page, { uri: page.uri, function: page.function }];
}

export async function generate(server: Server, given?: unknown): Promise<void> {
  const [page, place] = await pageAt(server, given);
  const { edit } = page.session_id ? await server.ask("session.generate", place) : { edit: null };
  if (!edit) return void tell(`The code of ${page.function} already says all that its session does.`);
  const document = await load(place.uri);
  const [version, before] = [document.version, document.getText()];
  const after = edited(document, edit.documentChanges[0]?.edits ?? []);
  if (!(await confirmed([{ uri: place.uri, before, after }], "Write this into the file"))) return;
  if (document.version !== version) throw new Error("The text has changed since the preview.");
  await server.ask("session.generate", { ...place, write: true });
}

export async function acceptTypes(server: Server, given?: unknown): Promise<void> {
  const [page] = await pageAt(server, given);
  if (page.types) await server.ask("editor.fill", { holes: [page.types] });
}

/** The tests are of the draft's code, so that is written first, after its preview. */
export async function generateTests(server: Server, given?: unknown): Promise<void> {
  const [page, place] = await pageAt(server, given);
  if (page.pending) {
    await generate(server, place);
    if ((await pageAt(server, place))[0].pending) return;
  }
  const { uri, message } = await server.ask("editor.tests", place);
  await reveal(uri);
  void tell(message);
}

export async function finalize(server: Server, given?: unknown): Promise<void> {
  const [page, place] = await pageAt(server, given);
  let why: string | undefined;
  if (page.checklist && page.checklist === page.holes.length) {
    why = await askWhy(
      `Reject the ${counted(page.checklist, "checklist hole")} of ${page.function}, and finalize`,
    );
    if (!why) return;
  }
  void tell((await server.ask("editor.finalize", { ...place, why })).message);
}

export async function undo(server: Server, given?: unknown): Promise<void> {
  const [, place] = await pageAt(server, given);
  const last = (await server.ask("session.undo", place)).revisions.at(-1);
  void tell(`Took back: ${last?.value} ${last?.hole ?? ""}`);
  if ((await server.ask("editor.page", place))?.pending) await generate(server, place);
}
