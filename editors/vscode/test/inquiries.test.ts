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

  async function reads(text: string) {
    const frames = () =>
      bench.page.frames().map((one) =>
        one
          .getByText(text)
          .first()
          .isVisible()
          .catch(() => false),
      );
    await until(text, async () => (await Promise.all(frames())).includes(true));
  }

  async function ask(question: string) {
    await bench.run("Notifications: Clear All Notifications");
    await bench.goTo(1, 6);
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
    await bench.goTo(1, 6);
    await bench.quickFix("Sequence[float]");
    await bench.shows("def average(values: Sequence[float])");
  });

  bench.it("takes the outside command from the user's settings, and never from the workspace's", async () => {
    await ask("Why does average fail?");
    await toast("none is configured").waitFor();
    const own = { "liftls.agent": path.join(bench.home, "own.sh"), "liftls.model": "tiny" };
    write(bench.home, { "own.sh": OWN, "data/Machine/settings.json": JSON.stringify(own) });
    await until("the new settings", async () => {
      await ask("Why does average fail?");
      await toast("Found").or(toast("Blocked")).waitFor();
      return toast("An empty list").isVisible();
    });
    await reads("It divides at sums.py:2, with tiny.");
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
    await bench.run("liftls: Show Project Session");
    await reads("R1_target_architecture");
  });
});
