import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import { after, before, describe } from "node:test";
import { until, Workbench, write } from "./workbench";

const CODE = `def average(values: list[int]) -> int:
    """Give the mean, rounded down.

    post: __return__ <= max(values)
    """
    return sum(values) // len(values)


def half(n: int) -> int:
    """Give the smaller part of a split in two.

    post: 0 <= __return__ < n
    """
    assert n > 0
    return n // 2
`;

describe("a project with contracts", () => {
  const bench = new Workbench();
  const folder = write(path.join(bench.home, "sums"), { "pyproject.toml": "", "sums.py": CODE });
  const lens = (text: string) => bench.page.locator(".codelens-decoration a", { hasText: text });
  const toast = (text: string) => bench.toasts.filter({ hasText: text });
  const session = () => bench.page.frameLocator("iframe.webview").frameLocator("#active-frame");
  const press = (keys: string) => bench.page.keyboard.press(keys);

  async function trace() {
    await bench.run("liftls: Run Tests and Trace Them...");
    await bench.page.locator(".quick-input-title", { hasText: "trace them" }).waitFor();
    await bench.input.fill("--disable-plugin-autoload -k 'half or wait'");
    await press("Enter");
  }

  before(async () => {
    await bench.start({ hasServer: true });
    await bench.openFolder(folder, "sums.py");
  });
  after(() => bench.stop());

  bench.it("shows verdicts in lenses, on hover and on the session page", async () => {
    await lens("refuted: average([])").waitFor();
    await lens("proved").waitFor();
    await press("Control+b");
    await bench.goTo(9, 6);
    await bench.run("liftls: Show Session");
    await session().getByText("Proved: 0 <= __return__ < n").waitFor();
    await bench.screenshot("verdicts");
    await bench.goTo(4, 14);
    await press("Control+k");
    await press("Control+i");
    await bench.page.locator(".monaco-hover:visible", { hasText: "Refuted" }).waitFor();
    await press("Escape");
    await lens("refuted").click();
    await toast("ZeroDivisionError").waitFor();
    await bench.goTo(9, 6);
    await bench.run("liftls: Verify Postconditions");
    await toast("Proved").waitFor();
  });

  bench.it("generates tests, and traces them", async () => {
    await bench.run("liftls: Generate Tests from Spec");
    await bench.shows("What the spec of `half` says");
    await trace();
    await toast("2 tests").waitFor();
  });

  bench.it("shows the progress of a trace, and cancels it", async () => {
    const waiting =
      "import os, time\ndef test_wait():\n    os.symlink(str(os.getpid()), 'id')\n    time.sleep(170)\n";
    write(folder, { "test_wait.py": waiting });
    await bench.run("Notifications: Clear All Notifications");
    await trace();
    await until("the test", () => fs.readdirSync(folder).includes("id"));
    const running = `/proc/${fs.readlinkSync(path.join(folder, "id"))}`;
    await toast("2 of 3").waitFor();
    assert.ok(fs.existsSync(running));
    await toast("Tracing the tests").getByRole("button", { name: "Cancel" }).click();
    await until("the end of pytest", () => !fs.existsSync(running));
  });
});
