import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import * as path from "node:path";
import { after, before, describe } from "node:test";
import { BIN, ROOT, until, Workbench, write } from "./workbench";

describe("the example project", () => {
  const bench = new Workbench();
  const folder = path.join(bench.home, "shop");
  const onDisk = (name: string) => fs.readFileSync(path.join(folder, "shop", name), "utf8");
  const row = (text: string) => bench.page.locator(".sidebar .monaco-list-row", { hasText: text }).first();
  const session = () => bench.page.frameLocator("iframe.webview").frameLocator("#active-frame");
  const press = (keys: string) => bench.page.keyboard.press(keys);

  before(async () => {
    fs.cpSync(path.join(ROOT, "tests/example"), folder, { recursive: true });
    await bench.start({ hasServer: true });
    await bench.openFolder(folder, "shop/orders.py");
  });
  after(() => bench.stop());

  bench.it("underlines an injection, and gives its evidence on hover", async () => {
    await bench.page.locator(".squiggly-error").first().waitFor();
    await bench.status("liftls: 3 holes");
    await press("Control+b");
    await bench.goTo(13, 16);
    await press("Control+k");
    await press("Control+i");
    const hover = bench.page.locator(".monaco-hover:visible", { hasText: "CWE-89" });
    assert.match(await hover.innerText(), /`customer` is a parameter.*splices it into text.*runs it as SQL/s);
    await bench.screenshot("hover");
    await press("Escape");
  });

  bench.it("changes the buffer with a quick-fix", async () => {
    await bench.quickFix("Parameterise");
    await bench.shows("db.execute(query, (customer,))");
    await bench.status("liftls: 2 holes");
    assert.match(onDisk("orders.py"), /'\{customer\}'/);
  });

  bench.it("refuses a bad precondition as it is typed, and writes a good one", async () => {
    await bench.openFile("pricing.py");
    await bench.page.locator(".codelens-decoration a", { hasText: "10 holes" }).waitFor();
    await bench.goTo(4, 8);
    await bench.quickFix("Write your own");
    await bench.choose("add_preconditions");
    await bench.page.locator(".quick-input-title", { hasText: "add_preconditions of" }).waitFor();
    await bench.input.fill("prise > 0");
    await bench.page.locator(".quick-input-message", { hasText: "did you mean price?" }).waitFor();
    await bench.screenshot("prompt");
    await press("Enter");
    await bench.input.fill("0 <= discount_rate <= 1");
    await bench.page.locator(".quick-input-message", { hasText: "A condition on the parameters" }).waitFor();
    await press("Enter");
    await bench.shows("if not (0 <= discount_rate <= 1):");
    await bench.shows("prise", false);
  });

  bench.it("accepts a function's fills from the Holes view, as one undo step", async () => {
    await bench.run("liftls: Focus on Holes View");
    await row("calculate_discount").waitFor();
    await row("never closed").locator(".monaco-tl-twistie").click();
    await row("Fill: Close it").waitFor();
    await bench.rowButton("calculate_discount", "Accept Best Fill");
    await bench.page.locator(".monaco-diff-editor .line-insert").first().waitFor();
    await bench.page.locator(".quick-input-list:visible", { hasText: "1 safe, 2 unsafe" }).waitFor();
    await bench.screenshot("preview");
    await bench.choose("Apply 3 fills in 1 file");
    const typed = "def calculate_discount(price: float, discount_rate: float) -> float:";
    await bench.shows(typed);
    await bench.toasts.filter({ hasText: "Filled 3 holes" }).waitFor();
    await press("Control+1");
    await press("Control+z");
    await bench.shows("def calculate_discount(price, discount_rate):");
    await row("price has no type").waitFor();
    await bench.shows("if not (0 <= discount_rate <= 1):");
    await bench.status("liftls: 6 holes");
    await press("Control+y");
    await bench.shows(typed);
    await bench.status("liftls: 3 holes");
    await row("calculate_discount").waitFor({ state: "detached" });
    await press("Control+s");
  });

  bench.it("rejects several holes at once, and takes that back", async () => {
    await row("ZeroDivisionError").click();
    await bench.status("Ln 16");
    await row("express").click({ modifiers: ["Control"] });
    await until(
      "two selected rows",
      async () => (await bench.page.locator(".sidebar .monaco-list-row.selected").count()) === 2,
    );
    await bench.rowButton("express", "Reject");
    await bench.input.fill("Checked by the caller.");
    await press("Enter");
    await row("ZeroDivisionError").waitFor({ state: "detached" });
    await bench.toasts.filter({ hasText: "Rejected 2 holes" }).getByRole("button", { name: "Undo" }).click();
    await row("ZeroDivisionError").waitFor();
    await row("express").waitFor();
  });

  bench.it("shows the fills on the session page, and keeps the user's text as text", async () => {
    await press("Control+b");
    await bench.goTo(4, 8);
    await bench.run("liftls: Show Session");
    await session().getByText("fill type_price = float").waitFor();
    const text = await session().locator("body").innerText();
    assert.match(text, /Requires: 0 <= discount_rate <= 1.*no contradiction.*add_postconditions/s);
    await bench.run("Notifications: Clear All Notifications");
    await bench.screenshot("session");
    await session().locator("li", { hasText: "clarify_intent" }).getByText("Fill...").click();
    await bench.choose("Write your own");
    await bench.page.locator(".quick-input-title", { hasText: "clarify_intent of" }).waitFor();
    await bench.input.fill("Reduce a <b>price</b> by a fraction.");
    await press("Enter");
    await session().getByText("Intent: Reduce a <b>price</b> by a fraction.").waitFor();
    await press("Control+1");
    await press("Control+s");
    await until("the save", () => onDisk("pricing.py").includes("<b>price</b>"));
  });

  bench.it("generates what the command line filled, after a preview, and finalizes", async () => {
    const fill = [
      "session",
      "fill",
      "shop/pricing.py::calculate_discount",
      "add_postconditions",
      "result != price or price == 0 or discount_rate < 1",
    ];
    execFileSync(path.join(BIN, "liftls"), fill, { cwd: folder });
    await session().getByText("Generate...").click();
    await bench.choose("Write this into the file");
    await bench.shows("post: __return__ != price or");
    await session().getByText("Finalize").click();
    await bench.page.locator(".quick-input-title", { hasText: "checklist" }).waitFor();
    await bench.input.fill("Enough for now.");
    await press("Enter");
    await session().getByText("finalized, draft").waitFor();
  });

  bench.it("goes to the next hole, and takes settings without a restart", async () => {
    await bench.openFile("orders.py");
    await bench.goTo(1, 1);
    await bench.run("liftls: Next Hole");
    await bench.page.locator(".quick-input-title", { hasText: "security_critical" }).waitFor();
    await press("Escape");
    await bench.status("Ln 28");
    write(folder, { ".vscode/settings.json": '{"liftls.ignore": ["security"], "liftls.inlayHints": true}' });
    await bench.status("liftls: 1 hole");
    fs.appendFileSync(path.join(folder, "pyproject.toml"), '\nselect = ["documentation"]\n');
    await bench.status("liftls: no holes");
  });

  bench.it("finds the holes of a closed file by a scan, and writes a type from its inlay hint", async () => {
    write(folder, {
      "pyproject.toml": "",
      "extra.py": "def greet(name='you') -> None:\n    print(name.upper())\n",
    });
    await bench.run("liftls: Scan Workspace for Holes");
    await bench.run("liftls: Focus on Holes View");
    await row("name has no type").click();
    await bench.shows("def greet(");
    // The lens pushes the line down when it arrives, and a hint that is redrawn drops a click.
    await bench.page.locator(".codelens-decoration a", { hasText: "7 holes" }).waitFor();
    await until("the annotation", async () => {
      if (/name:\sstr\s=/.test(await bench.code.innerText())) return true;
      await bench.code
        .getByText(/:\sstr/)
        .dblclick({ timeout: 2000 })
        .catch(() => undefined);
      await bench.page.waitForTimeout(1000);
      return false;
    });
    await bench.shows("def greet(name: str = 'you')");
  });

  bench.it(
    "drops a deleted file from the view, and accepts the rest around one that cannot be opened",
    async () => {
      const code = (name: string) => `def ${name}(n: int):\n    print(n)\n`;
      write(folder, {
        "pyproject.toml": '[tool.liftls]\nexclude = ["shop", "extra.py"]\n',
        ...Object.fromEntries(["gone", "broken", "kept"].map((name) => [`${name}.py`, code(name)])),
      });
      await row("pricing.py").waitFor({ state: "detached" });
      await row("orders.py").waitFor({ state: "detached" });
      await bench.run("liftls: Scan Workspace for Holes");
      await row("gone.py").waitFor();
      fs.rmSync(path.join(folder, "gone.py"));
      await row("gone.py").waitFor({ state: "detached" });
      fs.writeFileSync(path.join(folder, "broken.py"), Buffer.from([0, 0, 0, 1, 2, 3]));
      await bench.run("liftls: Review and Accept All Fills...");
      await bench.page.locator(".quick-input-list:visible", { hasText: "broken.py is left out" }).waitFor();
      await bench.choose("Apply 1 fill in 1 file");
      await row("kept.py").waitFor({ state: "detached" });
    },
  );
});
