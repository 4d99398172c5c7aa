import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as path from "node:path";
import { after, before, describe } from "node:test";
import { BIN, until, Workbench, write } from "./workbench";

const USERS = `import sqlite3


def get_user(db: sqlite3.Connection, name: str) -> sqlite3.Cursor:
    query = f"SELECT * FROM users WHERE name = '{name}'"
    return db.execute(query)
`;
const HALF = `import os


def half(n: int) -> int:
    """Give the smaller part of a split in two.

    post: __return__ < n
    """
    assert n > 0
    return n // 2
`;
const MIXED = `def greet(name: str):
    print(name)


def scale(size, factor=2) -> None:
    print(size * factor)


def share(total: int, people: int) -> float:
    return total / people
`;

function project(name: string, files: Record<string, string>) {
  const bench = new Workbench();
  const folder = write(path.join(bench.home, "app"), { "pyproject.toml": "", ...files });
  const liftls = (...given: string[]) =>
    execFileSync(path.join(BIN, "liftls"), given, { cwd: folder, encoding: "utf8" });
  before(async () => {
    await bench.start({ hasServer: true });
    await bench.openFolder(folder, name);
  });
  after(() => bench.stop());
  return { bench, folder, liftls, press: (keys: string) => bench.page.keyboard.press(keys) };
}

describe("an injection that comes back", () => {
  const { bench, folder, liftls, press } = project("users.py", { "users.py": USERS });
  const squiggle = () => bench.page.locator(".squiggly-error").first();
  const openHoles = (): string =>
    JSON.parse(liftls("session", "list", "--format", "json"))[0].ambiguities.join();

  async function fix() {
    await squiggle().waitFor();
    await bench.goTo(6, 16);
    await bench.quickFix("Parameterise");
    await bench.shows("(name,)");
    await squiggle().waitFor({ state: "detached" });
    // The server looks at the sessions and the disk every two seconds.
    await bench.page.waitForTimeout(3000);
  }

  bench.it("is underlined after an undo, and not after a redo", async () => {
    await fix();
    await press("Control+z");
    await squiggle().waitFor();
    assert.match(openHoles(), /security_critical/);
    await press("Control+y");
    await squiggle().waitFor({ state: "detached" });
  });

  bench.it("is underlined after a revert", async () => {
    await bench.run("File: Revert File");
    await squiggle().waitFor();
    await bench.status("liftls: 1 hole");
  });

  bench.it("is underlined after an undo past a save", async () => {
    await fix();
    await press("Control+s");
    await until("the saved fill", () => !/security_critical/.test(openHoles()));
    await press("Control+z");
    await squiggle().waitFor();
    await press("Control+y");
    await squiggle().waitFor({ state: "detached" });
  });

  bench.it("is underlined after another program has put the old file back", async () => {
    await bench.page.locator(".tab.dirty").waitFor({ state: "detached" });
    write(folder, { "users.py": USERS });
    await squiggle().waitFor();
  });

  bench.it("is in the Holes view again once the buffer that mended it is discarded", async () => {
    const row = bench.page.locator(".sidebar .monaco-list-row", { hasText: "sql-injection" });
    await bench.run("liftls: Scan Workspace for Holes");
    await bench.run("liftls: Focus on Holes View");
    await row.waitFor();
    await fix();
    await row.waitFor({ state: "detached" });
    await bench.run("View: Revert and Close Editor");
    await row.waitFor();
  });
});

describe("a finalized function", () => {
  const { bench, liftls, press } = project("half.py", { "half.py": HALF });
  const session = () => bench.page.frameLocator("iframe.webview").frameLocator("#active-frame");

  bench.it("has an open hole once its postcondition is refuted", async () => {
    liftls("session", "open", "half.py::half");
    liftls("session", "reject", "half.py::half", "--checklist", "--why", "Enough.");
    liftls("session", "finalize", "half.py::half");
    await bench.status("liftls: no holes");
    await press("Control+b");
    await bench.goTo(10, 18);
    await bench.run("liftls: Show Session");
    await session().getByText("0 open holes").waitFor();
    await bench.goTo(10, 18);
    await bench.page.keyboard.type(" + 1");
    await press("Control+s");
    await session().getByText("1 open hole").waitFor();
    await bench.status("liftls: 1 hole");
    await bench.page.locator(".codelens-decoration a", { hasText: "1 hole" }).click();
    await bench.page.locator(".quick-input-list:visible", { hasText: "half(1)" }).waitFor();
    await press("Escape");
  });

  bench.it("shows a new injection on its page and in its picker, unsaved", async () => {
    await bench.goTo(9, 17);
    await bench.page.keyboard.type("; os.system('ls ' + input())");
    await session().locator("li", { hasText: "security_critical" }).first().waitFor();
    await bench.run("liftls: Next Hole");
    await bench.page.locator(".quick-input-title", { hasText: "security_critical" }).waitFor();
  });
});

describe("accepting many fills", () => {
  const { bench, press } = project("mixed.py", { "mixed.py": MIXED });

  async function listed(): Promise<string> {
    await bench.page.locator(".quick-input-list:visible", { hasText: "Apply" }).waitFor();
    const legend = bench.page.locator(".editor-group-container").last().locator(".view-lines");
    return (await legend.innerText()).replaceAll("\u00a0", " ");
  }

  bench.it("takes only the sure ones, and says which they are and what it left", async () => {
    await bench.status("liftls: 4 holes");
    await bench.run("liftls: Review and Accept All Fills...");
    const text = await listed();
    assert.match(text, /Left out 1 hole .*below 80%/);
    assert.match(text, /Left out 1 hole .*raise/);
    assert.match(text, /factor: float.*\d+%, unsafe.*-> None.*\d+%, safe/s);
    await bench.choose("1 safe, 1 unsafe");
    await bench.shows("def scale(size, factor: float = 2)");
    await bench.shows("raise", false);
  });

  bench.it("takes a guard with its rule's group, but no guess", async () => {
    await bench.status("liftls: 2 holes");
    await bench.run("Notifications: Clear All Notifications");
    await bench.run("liftls: Focus on Holes View");
    await bench.page.getByRole("button", { name: "Group Holes by Rule" }).click();
    await bench.rowButton("missing-parameter-type", "Accept Best Fill");
    await bench.toasts.filter({ hasText: /Nothing was filled.*below 80%/ }).waitFor();
    await bench.rowButton("missing-precondition", "Accept Best Fill");
    await bench.choose("Apply 1 fill");
    await bench.shows("raise ValueError");
  });

  bench.it("takes a guess that is picked by itself, after showing it", async () => {
    await bench.status("liftls: 1 hole");
    await bench.page
      .locator(".sidebar .monaco-list-row", { hasText: "missing-precondition" })
      .waitFor({ state: "detached" });
    await bench.rowButton("size has no type", "Accept Best Fill");
    assert.match(await listed(), /size: \w+.*\d+%, unsafe/s);
    await press("Enter");
    await bench.status("liftls: no holes");
  });
});
