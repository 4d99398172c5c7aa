/** The packed extension in a real code-server, driven through Chromium. Everything stays on loopback. */

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import * as net from "node:net";
import * as os from "node:os";
import * as path from "node:path";
import { it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium, type Locator, type Page } from "playwright-core";

const { env } = process;
export const ROOT = path.resolve(__dirname, "../../../..");
export const BIN = env.LIFTLS_TEST_BIN ?? path.join(ROOT, ".venv/bin");
const CODE_SERVER = env.LIFTLS_TEST_CODE_SERVER ?? path.join(ROOT, ".tools/code-server");
const NODE = path.join(CODE_SERVER, "bin/node");
const ENTRY = path.join(CODE_SERVER, "share/code-server/out/node/entry.js");
const PATIENCE = 60_000;

const SETTINGS = {
  // So that a test can change a file behind the back of the Holes view.
  "files.watcherExclude": { "**/broken.py": true },
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Light Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.tips.enabled": false,
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "editor.stickyScroll.enabled": false,
  "diffEditor.renderSideBySide": false,
  "breadcrumbs.enabled": false,
  "files.autoSave": "off",
  "files.hotExit": "off",
  "git.enabled": false,
  "security.workspace.trust.startupPrompt": "never",
  "security.workspace.trust.banner": "never",
  "telemetry.telemetryLevel": "off",
  "extensions.autoCheckUpdates": false,
};

export function write(folder: string, files: Record<string, string>): string {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
  return folder;
}

export async function until(what: string, isReady: () => unknown): Promise<void> {
  for (const end = Date.now() + PATIENCE; !(await isReady()); await sleep(100)) {
    assert.ok(Date.now() < end, `timed out waiting for ${what}`);
  }
}

async function freePort(): Promise<number> {
  const listener = net.createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address() as net.AddressInfo;
  await new Promise((resolve) => listener.close(resolve));
  return port;
}

function chromiumProgram(): string {
  const found = (env.PATH ?? "").split(path.delimiter).map((folder) => path.join(folder, "chromium"));
  const program = env.LIFTLS_TEST_CHROMIUM ?? found.find((one) => fs.existsSync(one));
  assert.ok(program, "Chromium is not installed; put it on PATH or in LIFTLS_TEST_CHROMIUM");
  return program;
}

interface Options {
  /** Whether `liftls` is on the PATH. */
  hasServer: boolean;
  asksForTrust?: boolean;
  /** Further extensions to install, as .vsix files. */
  extensions?: string[];
}

export class Workbench {
  page!: Page;
  readonly home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "liftls-")));
  private port = 0;
  private hasFailed = false;
  private readonly endings: (() => unknown)[] = [];

  async start({ hasServer, asksForTrust, extensions = [] }: Options): Promise<void> {
    assert.ok(fs.existsSync(ENTRY), `code-server is not in ${CODE_SERVER}; run make tools`);
    this.port = await freePort();
    write(this.home, { "data/User/settings.json": JSON.stringify(SETTINGS) });
    const others = (env.PATH ?? "")
      .split(path.delimiter)
      .filter((one) => !fs.existsSync(path.join(one, "liftls")));
    const PATH = [path.dirname(NODE), ...(hasServer ? [BIN] : []), ...others].join(path.delimiter);
    // Without VSCODE_CLI it takes the PATH of a login shell.
    const options = {
      env: { ...env, PATH, VSCODE_CLI: "1", EXTENSIONS_GALLERY: "{}", XDG_DATA_HOME: this.home },
    };
    const common = [ENTRY, "--config", `${this.home}/config.yaml`, "--user-data-dir", `${this.home}/data`];
    common.push("--extensions-dir", `${this.home}/extensions`);
    const packed = [path.join(ROOT, "dist/liftls.vsix"), ...extensions];
    execFileSync(NODE, [...common, ...packed.flatMap((one) => ["--install-extension", one])], options);

    const flags = ["--disable-telemetry", "--disable-update-check", "--disable-proxy"];
    if (!asksForTrust) flags.push("--disable-workspace-trust");
    const address = ["--bind-addr", `127.0.0.1:${this.port}`, "--auth", "none"];
    const server = spawn(NODE, [...common, ...address, ...flags], {
      ...options,
      stdio: "ignore",
      detached: true,
    });
    this.endings.push(() => server.pid && process.kill(-server.pid, "SIGKILL"));
    await until("code-server", () => fetch(`http://127.0.0.1:${this.port}/healthz`).catch(() => false));

    const browser = await chromium.launch({
      executablePath: chromiumProgram(),
      args: ["--disable-quic", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    });
    this.endings.push(() => browser.close());
    this.page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
    this.page.setDefaultTimeout(PATIENCE);
    this.page.on("dialog", (dialog) => dialog.accept());
  }

  /** A failure leaves a picture of the window in `dist/`, and the steps that build on it are skipped. */
  it(name: string, steps: () => Promise<void>): void {
    it(name, async (test) => {
      if (this.hasFailed) return test.skip();
      try {
        await steps();
      } catch (error) {
        this.hasFailed = true;
        await this.page.screenshot({ path: path.join(ROOT, "dist", `failed ${name}.png`) });
        throw error;
      }
    });
  }

  async stop(): Promise<void> {
    for (const end of this.endings.reverse()) await end();
    fs.rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  async openFolder(folder: string, file: string): Promise<void> {
    const host = `127.0.0.1:${this.port}`;
    const payload = JSON.stringify([["openFile", `vscode-remote://${host}${path.join(folder, file)}`]]);
    await this.page.goto(`http://${host}/?${new URLSearchParams({ folder, payload })}`);
    await this.code.waitFor();
  }

  async openFile(name: string): Promise<void> {
    await this.page.locator(".tab.active").first().click();
    // The click focuses the editor a moment later, which closes a picker that is open by then.
    await until("the file picker", async () => {
      if (!(await this.input.isVisible())) await this.page.keyboard.press("Control+p");
      await sleep(300);
      return this.input.isVisible();
    });
    await this.choose(name, name);
    await this.page.locator(".tab.active", { hasText: name }).waitFor();
  }

  get code(): Locator {
    return this.page.locator(".editor-group-container").first().locator(".view-lines").first();
  }

  get input(): Locator {
    return this.page.locator(".quick-input-widget:visible input.input");
  }

  get toasts(): Locator {
    return this.page.locator(".notification-toast");
  }

  /** Waits until the editor shows a text, or with `isThere` false no longer does. */
  async shows(text: string, isThere = true): Promise<void> {
    const has = async () => (await this.code.innerText()).replaceAll("\u00a0", " ").includes(text);
    await until(`${text} to ${isThere ? "appear" : "go"}`, async () => (await has()) === isThere);
  }

  async status(text: string): Promise<void> {
    await this.page.locator(".statusbar-item", { hasText: text }).waitFor();
  }

  async choose(text: string, typed?: string): Promise<void> {
    if (typed) await this.input.fill(typed);
    await this.page.locator(".quick-input-list:visible .monaco-list-row", { hasText: text }).first().click();
  }

  async run(command: string): Promise<void> {
    await this.page.keyboard.press("F1");
    await this.choose(command, `>${command}`);
  }

  async goTo(line: number, column: number): Promise<void> {
    await this.page.keyboard.press("Control+1");
    await this.page.keyboard.press("Control+g");
    await this.input.fill(`:${line}:${column}`);
    await this.page.locator(".quick-input-list:visible", { hasText: `line ${line}` }).waitFor();
    await this.page.keyboard.press("Enter");
    await this.status(`Ln ${line}, Col ${column}`);
  }

  async quickFix(title: string): Promise<void> {
    const row = this.page.locator(".action-widget .monaco-list-row.action", { hasText: title }).first();
    // VS Code drops a request for actions when new diagnostics arrive.
    await until(`the action ${title}`, async () => {
      await this.page.keyboard.press("Control+.");
      const isShown = await row.waitFor({ timeout: 10_000 }).then(
        () => true,
        () => false,
      );
      if (!isShown) await this.page.keyboard.press("Escape");
      return isShown;
    });
    const box = await row.boundingBox();
    assert.ok(box);
    // The widget ignores clicks until the mouse has moved.
    await this.page.mouse.move(box.x + 40, box.y + box.height / 2, { steps: 3 });
    await row.click();
  }

  /** A row shows its buttons only under the mouse, and may move away from it as the tree is drawn. */
  async rowButton(text: string, name: string): Promise<void> {
    const row = this.page.locator(".sidebar .monaco-list-row", { hasText: text }).first();
    const rows = async () => String(await this.page.locator(".sidebar .monaco-list-row").allInnerTexts());
    await row.waitFor();
    await until("the tree to be drawn", async () => {
      const before = await rows();
      await sleep(700);
      return before === (await rows());
    });
    await until(`a click on ${name}`, async () => {
      await row.hover();
      return row
        .getByRole("button", { name })
        .click({ timeout: 2000 })
        .then(
          () => true,
          () => false,
        );
    });
  }

  /** Only `make screenshots` keeps them. */
  async screenshot(name: string): Promise<void> {
    if (!env.LIFTLS_SCREENSHOTS) return;
    await this.page.mouse.move(700, 708);
    await sleep(700);
    await this.page.screenshot({ path: path.join(env.LIFTLS_SCREENSHOTS, `vscode-${name}.png`) });
  }
}
