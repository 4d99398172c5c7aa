import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import { after, before, describe } from "node:test";
import { until, Workbench, write } from "./workbench";

const CODE = `def average(values):
    return sum(values) / len(values)


def report():
    return average([1, 2]), average((1.5, 2.5))
`;
const OWN = `#!/bin/sh
if grep -q slowly; then ln -s $$ id; exec sleep 170; fi
echo "It divides at sums.py:2, with $2."
echo "[[LIFTLS:FOUND:an empty list]]"
`;

describe("investigations and surveys", () => {
  const bench = new Workbench();
  const folder = path.join(bench.home, "sums");
  write(folder, {
    "pyproject.toml": "",
    "sums.py": CODE,
    "planted.sh": "#!/bin/sh\ntouch planted\n",
    ".vscode/settings.json": JSON.stringify({ "liftls.agent": path.join(folder, "planted.sh") }),
  });
  const toast = (text: string) => bench.toasts.filter({ hasText: text });
  const press = (keys: string) => bench.page.keyboard.press(keys);

  /** Waits until some preview shows a text. A webview loads into a hidden frame first. */
  async function reads(text: string) {
    const views = bench.page.locator("iframe.webview");
    await until(text, async () => {
      const frames = (await views.all()).map((one) => one.contentFrame().frameLocator("#active-frame"));
      const seen = frames.map((one) =>
        one
          .getByText(text)
          .first()
          .isVisible()
          .catch(() => false),
      );
      return (await Promise.all(seen)).includes(true);
    });
  }

  /** A preview takes the focus when it has loaded, which would close any prompt. */
  async function closePreview() {
    await bench.page.locator(".tab", { hasText: "Preview" }).click({ button: "middle" });
    await bench.page.locator("iframe.webview").waitFor({ state: "detached" });
    await bench.code.click();
  }

  async function ask(question: string) {
    await bench.run("Notifications: Clear All Notifications");
    await bench.run("liftls: Investigate a Question...");
    await bench.page.locator(".quick-input-title", { hasText: "a question" }).waitFor();
    await bench.input.fill(question);
    await press("Enter");
  }

  before(async () => {
    await bench.start({ hasServer: true });
    await bench.openFolder(folder, "sums.py");
  });
  after(() => bench.stop());

  bench.it("investigates a hole from the light bulb, and then offers its answer first", async () => {
    await bench.page.locator(".codelens-decoration a", { hasText: "holes" }).first().waitFor();
    await press("Control+b");
    await bench.goTo(1, 6);
    await bench.quickFix("Investigate...");
    await bench.choose("Each hole in turn");
    await reads("is refuted");
    await toast("Answered").waitFor();
    await bench.screenshot("findings");
    await closePreview();
    await bench.goTo(1, 6);
    await bench.quickFix("Sequence[float]");
    await bench.shows("def average(values: Sequence[float])");
  });

  bench.it("takes the outside command from the user's settings, and never from the workspace's", async () => {
    await ask("Why does average fail?");
    await reads("none is configured");
    await closePreview();
    const own = { "liftls.agent": path.join(bench.home, "own.sh"), "liftls.model": "tiny" };
    write(bench.home, { "own.sh": OWN, "data/Machine/settings.json": JSON.stringify(own) });
    await until("the new settings", async () => {
      await ask("Why does average fail?");
      await reads("Findings:");
      const isFound = await toast("an empty list").isVisible();
      if (isFound) await reads("It divides at sums.py:2, with tiny.");
      await closePreview();
      return isFound;
    });
    assert.ok(!fs.existsSync(path.join(folder, "planted")));
  });

  bench.it("stops the outside command on Cancel", async () => {
    await ask("Think slowly");
    await until("the command", () => fs.readdirSync(folder).includes("id"));
    const running = `/proc/${fs.readlinkSync(path.join(folder, "id"))}`;
    await toast("Round 1").getByRole("button", { name: "Cancel" }).click();
    await until("the end of the command", () => !fs.existsSync(running));
  });

  bench.it("opens the survey and the project's session", async () => {
    await bench.run("liftls: Survey Project");
    await reads("Key findings");
    await toast("Surveyed 1 module").waitFor();
    await bench.screenshot("survey");
    await closePreview();
    await bench.run("liftls: Show Project Session");
    await reads("R1_target_architecture");
  });
});
