/** A long command, in a notification. The library would hide its progress, and so its Cancel, in the status bar. */

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import {
  type ExecuteCommandParams,
  ExecuteCommandRequest,
  type LanguageClient,
  WorkDoneProgress,
} from "vscode-languageclient/node";
import { plain } from "./text";

export function watched<T>(client: LanguageClient, params: ExecuteCommandParams, title: string): Thenable<T> {
  const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
  return vscode.window.withProgress(options, async (progress, cancellation) => {
    const workDoneToken = randomUUID();
    let shown = 0;
    const listener = client.onProgress(WorkDoneProgress.type, workDoneToken, (news) => {
      if (news.kind === "end" || news.percentage === undefined) return;
      progress.report({ message: plain(news.message ?? ""), increment: news.percentage - shown });
      shown = news.percentage;
    });
    try {
      return await client.sendRequest(ExecuteCommandRequest.type, { ...params, workDoneToken }, cancellation);
    } finally {
      listener.dispose();
    }
  });
}
