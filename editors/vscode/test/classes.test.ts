import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import { after, before, describe } from "node:test";
import { until, Workbench, write } from "./workbench";

const CODE = `class Account:
    def __init__(self):
        self.balance = 0

    def deposit(self, amount):
        if amount <= 0:
            raise ValueError("a deposit must be positive")
        self.balance += amount

    def withdraw(self, amount):
        self.balance -= amount


def demo() -> None:
    account = Account()
    account.deposit(100)
    account.withdraw(30)
`;

describe("an untyped class", () => {
  const bench = new Workbench();
  const folder = write(path.join(bench.home, "bank"), { "pyproject.toml": "", "bank.py": CODE });
  const session = () => bench.page.frameLocator("iframe.webview").frameLocator("#active-frame");
  const fill = (hole: string) => session().locator("li", { hasText: hole }).getByText("Fill...").click();
  const onDisk = () => fs.readFileSync(path.join(folder, "bank.py"), "utf8");
  const press = (keys: string) => bench.page.keyboard.press(keys);

  before(async () => {
    await bench.start({ hasServer: true });
    await bench.openFolder(folder, "bank.py");
  });
  after(() => bench.stop());

  bench.it("gets the types of all its methods with one click", async () => {
    await bench.status("liftls: 5 holes");
    await press("Control+b");
    await bench.goTo(1, 9);
    await bench.quickFix("Refine the spec");
    await session().getByText("Accept suggested types").click();
    await session().getByText("fill add_types").waitFor();
  });

  bench.it("is offered an invariant, which one method breaks", async () => {
    await fill("add_invariants");
    await bench.page.locator(".quick-input-list:visible", { hasText: "once withdraw requires" }).waitFor();
    await bench.choose("self.balance >= 0");
    await session().getByText("Refuted for withdraw").waitFor();
    await session().getByText("Proved for deposit").waitFor();
    await bench.run("Notifications: Clear All Notifications");
    await bench.screenshot("class");
  });

  bench.it("takes the precondition that mends it, and writes all after one preview", async () => {
    await fill("withdraw.resolve_conflict");
    await bench.choose("Require amount <= self.balance");
    await session().getByText("Proved for withdraw").waitFor();
    assert.equal(onDisk(), CODE);
    await session().getByText("Generate...").click();
    await bench.page.locator(".monaco-diff-editor .line-insert").first().waitFor();
    await bench.choose("Write this into the file");
    await bench.shows("inv: self.balance >= 0");
    await press("Control+1");
    await press("Control+s");
    await until("the save", () => onDisk().includes("if not (amount <= self.balance):"));
    assert.match(onDisk(), /def withdraw\(self, amount: int\) -> None:/);
  });

  bench.it("is finalized, with the invariant proved for each method", async () => {
    await bench.goTo(1, 9);
    await session().getByText("Finalize").click();
    await session().getByText("finalized, draft").waitFor();
    const text = await session().locator("body").innerText();
    assert.match(text, /Invariant: self.balance >= 0.*for __init__.*for deposit.*Proved for withdraw/s);
    assert.doesNotMatch(text, /Refuted|Unknown|Open holes/);
    await bench.page.locator(".codelens-decoration a", { hasText: "proved" }).first().waitFor();
  });
});
