import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import * as path from "node:path";
import { after, before, describe } from "node:test";
import { BIN, ROOT, Workbench, write } from "./workbench";

const UNSAFE = "import os\ndef run(name: str) -> None:\n    os.system(f'ls {name}')\n";
// The real server behind a script that leaves its process id beside itself.
const TRACKED = `#!/bin/sh\necho $$ > "$0.pid"\nexec "${BIN}/liftls" "$@"\n`;

/** A stand-in for the Python extension, which selects a folder's `.venv`. */
function pythonExtension(home: string): string {
  const manifest = { name: "python", publisher: "ms-python", version: "1.0.0", main: "main.js" };
  const folder = write(path.join(home, "python"), {
    "package.json": JSON.stringify({
      ...manifest,
      engines: { vscode: "^1.91.0" },
      activationEvents: ["onDebug"],
    }),
    "main.js": `const vscode = require("vscode");
      const uri = () => vscode.Uri.joinPath(vscode.workspace.workspaceFolders[0].uri, ".venv/bin/python");
      exports.activate = () => ({ environments: {
        getActiveEnvironmentPath: () => ({ path: uri().fsPath }),
        resolveEnvironment: async () => ({ executable: { uri: uri() } }),
        onDidChangeActiveEnvironmentPath: new vscode.EventEmitter().event,
      } });`,
  });
  const flags = ["--no-dependencies", "--allow-missing-repository", "--skip-license", "--out", "python.vsix"];
  execFileSync(path.join(ROOT, "editors/vscode/node_modules/.bin/vsce"), ["package", ...flags], {
    cwd: folder,
    stdio: "ignore",
  });
  return path.join(folder, "python.vsix");
}

describe("with no server on the PATH", () => {
  const bench = new Workbench();
  const messages = () => bench.toasts.filter({ hasText: "liftls" });
  const open = async (name: string, files: Record<string, string>) => {
    const folder = write(path.join(bench.home, name), { "a.py": UNSAFE, ...files });
    await bench.openFolder(folder, "a.py");
    return folder;
  };

  before(() => bench.start({ hasServer: false, extensions: [pythonExtension(bench.home)] }));
  after(() => bench.stop());

  bench.it("uses the selected environment's, and says once that it has crashed", async () => {
    const folder = await open("selected", { ".venv/bin/liftls": TRACKED });
    await bench.status("liftls: 1 hole");
    process.kill(Number(fs.readFileSync(path.join(folder, ".venv/bin/liftls.pid"), "utf8")), "SIGKILL");
    await bench.status("liftls: stopped");
    await messages().filter({ hasText: "stopped unexpectedly" }).waitFor();
    assert.equal(await bench.toasts.count(), 1);
    await messages().getByRole("button", { name: "Restart" }).click();
    await bench.status("liftls: 1 hole");
  });

  bench.it("prefers the setting, and says once that its program does not start", async () => {
    const settings = '{"liftls.path": "./broken"}';
    const files = {
      ".venv/bin/liftls": TRACKED,
      broken: "#!/bin/sh\nexit 3\n",
      ".vscode/settings.json": settings,
    };
    const folder = await open("configured", files);
    await messages().filter({ hasText: "broken did not start" }).waitFor();
    await bench.status("liftls: stopped");
    assert.equal(await bench.toasts.count(), 1);
    write(folder, { ".vscode/settings.json": "{}" });
    await bench.status("liftls: 1 hole");
  });

  bench.it("offers to install the bundled wheel, and then gives the first quick-fix", async () => {
    await open("new", { "a.py": "def greet(name='you'):\n    print(name)\n" });
    await messages().locator(".codicon-info").waitFor();
    await messages().getByRole("button", { name: "Install" }).click();
    await bench.page.locator(".statusbar-item", { hasText: "liftls: 2 holes" }).waitFor({ timeout: 600_000 });
    await bench.goTo(1, 7);
    await bench.quickFix("-> None");
    await bench.shows("def greet(name='you') -> None:");
  });
});

describe("with no Python extension", () => {
  const bench = new Workbench();
  before(() => bench.start({ hasServer: false }));
  after(() => bench.stop());

  bench.it("uses the server in the folder's own environment", async () => {
    const folder = write(path.join(bench.home, "own"), { "a.py": UNSAFE, ".venv/bin/liftls": TRACKED });
    await bench.openFolder(folder, "a.py");
    await bench.status("liftls: 1 hole");
    assert.ok(fs.existsSync(path.join(folder, ".venv/bin/liftls.pid")));
  });
});

describe("in an untrusted workspace", () => {
  const bench = new Workbench();
  before(() => bench.start({ hasServer: true, asksForTrust: true }));
  after(() => bench.stop());

  bench.it("analyses the code, but does not run the server that the workspace names", async () => {
    const files = { "a.py": UNSAFE, own: TRACKED, ".vscode/settings.json": '{"liftls.path": "./own"}' };
    const folder = write(path.join(bench.home, "untrusted"), { ...files, ".venv/bin/liftls": TRACKED });
    await bench.openFolder(folder, "a.py");
    await bench.status("Restricted Mode");
    await bench.status("liftls: 1 hole");
    assert.ok(!fs.existsSync(path.join(folder, "own.pid")));
    assert.ok(!fs.existsSync(path.join(folder, ".venv/bin/liftls.pid")));
  });

  bench.it("proves a postcondition, but runs no tests, even by the server's own command", async () => {
    const folder = write(path.join(bench.home, "unrun"), {
      "a.py": 'def double(n: int) -> int:\n    """post: __return__ % 2 == 0"""\n    return 2 * n\n',
      "conftest.py": "open('ran', 'w').close()\n",
    });
    write(bench.home, { "data/User/keybindings.json": '[{"key": "f8", "command": "liftls.trace"}]' });
    await bench.openFolder(folder, "a.py");
    await bench.page.locator(".codelens-decoration a", { hasText: "proved" }).waitFor();
    await bench.page.keyboard.press("F1");
    await bench.input.fill(">liftls: ");
    const offered = bench.page.locator(".quick-input-list:visible", { hasText: "Generate Tests" });
    assert.doesNotMatch(await offered.innerText(), /Trace/);
    await bench.page.keyboard.press("Escape");
    await bench.page.keyboard.press("F8");
    await bench.toasts.filter({ hasText: "trust the workspace first" }).waitFor();
    assert.ok(!fs.existsSync(path.join(folder, "ran")));
  });
});
