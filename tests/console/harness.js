// Tests of the console. Each fails on any error that the page reports, and on markup taken for HTML.
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { Broker, IN_FIREFOX, PATIENCE_MS, eventually, launchBrowser } from "./broker.js";

const downloads = mkdtempSync(join(tmpdir(), "geminga-downloads-"));
let browser;
after(async () => {
  await (await browser)?.close();
  rmSync(downloads, { recursive: true, force: true });
});

/** The page, in the words of its user. */
class Console {
  constructor(page, broker) {
    this.page = page;
    this.broker = broker;
    this.dialog = page.getByRole("dialog");
  }

  open = (hash = "") => this.page.goto(`${this.broker.url}/console/#/${hash}`);
  click = (name) => this.page.getByRole("button", { name, exact: true }).click();
  follow = (name) => this.page.getByRole("link", { name, exact: true }).first().click();
  field = (label) => this.dialog.getByLabel(label, { exact: true });
  see = (text, within = this.page) => within.getByText(text).first().waitFor();
  row = (text) =>
    this.page.getByRole("row").filter({ has: this.page.getByText(text, { exact: true }) });
  cells = (text) => this.row(text).getByRole("cell").allInnerTexts();

  /** Another tab. */
  async another(hash) {
    const other = new Console(await this.page.context().newPage(), this.broker);
    await other.open(hash);
    return other;
  }

  async signIn(token) {
    await this.page.getByLabel("Token").fill(token);
    await this.page.keyboard.press("Enter");
  }

  /** Waits until the list of messages shows just these values. */
  expectValues = (expected) =>
    eventually(async () =>
      assert.deepEqual(await this.page.locator(".rows .value code").allTextContents(), expected),
    );

  /** Opens or closes the message that has this text. */
  openMessage = (hasText, place = 0) =>
    this.page.locator("button.message", { hasText }).nth(place).click();

  expectFact = (label, expected) =>
    eventually(async () => {
      const text = await this.page.evaluate(
        (label) =>
          [...document.querySelectorAll("dt")].find((term) => term.textContent === label)
            ?.nextElementSibling.textContent,
        label,
      );
      (typeof expected === "string" ? assert.equal : assert.match)(text, expected);
    });

  async copied() {
    await this.see("Copied");
    if (!IN_FIREFOX) {
      await this.page.context().grantPermissions(["clipboard-read"]);
    }
    return this.page.evaluate(() => navigator.clipboard.readText());
  }

  /** Gives the contents of the file that a button downloads. Playwright does not report that of
   * Firefox, so this looks in the folder, where an unfinished file has an ending of its own. */
  async download(button) {
    const before = readdirSync(downloads);
    await this.click(button);
    return eventually(() => {
      const added = readdirSync(downloads).filter((name) => !before.includes(name));
      assert(added.length === 1 && !/\.(part|crdownload)$/.test(added[0]), String(added));
      const contents = readFileSync(join(downloads, added[0]));
      assert(contents.length > 0);
      return contents;
    });
  }

  /** Fills in the open dialog, and submits it. */
  async submit(fields = {}) {
    for (const [label, value] of Object.entries(fields)) {
      const field = this.field(label);
      if (typeof value === "boolean") await field.setChecked(value);
      else if (Buffer.isBuffer(value))
        await field.setInputFiles({ name: "file", mimeType: "text/plain", buffer: value });
      else if (await field.evaluate((element) => element.matches("select")))
        await field.selectOption(value);
      else await field.fill(value);
    }
    await this.dialog.locator("button.primary").click();
  }

  /** Clicks a button, and goes through with the dialog that it opens. */
  async act(button, fields) {
    await this.click(button);
    await this.submit(fields);
    await this.dialog.waitFor({ state: "detached" });
  }

  /** Waits for an error that is tied to this field. */
  errorAt(label, pattern) {
    return eventually(async () => {
      const field = this.field(label);
      assert.equal(await field.getAttribute("aria-invalid", { timeout: 1000 }), "true");
      const notes = await field.getAttribute("aria-describedby");
      assert.match(await this.page.locator(`[id="${notes}"]`).innerText(), pattern);
    });
  }
}

/** A test with a broker and a page of its own. */
export function flow(name, run, flags = []) {
  test(name, { timeout: 180_000 }, async () => {
    const broker = new Broker();
    const context = await (
      await (browser ??= launchBrowser({ downloadsPath: downloads }))
    ).newContext({ viewport: { width: 1360, height: 900 } });
    try {
      await broker.start(flags);
      const page = await context.newPage();
      const faults = [];
      page.setDefaultTimeout(PATIENCE_MS);
      page.on("pageerror", (error) => faults.push(error.stack));
      page.on("dialog", (dialog) => faults.push(dialog.message()));
      page.on(
        "request",
        (request) =>
          request
            .url()
            .replace(/^blob:/, "")
            .startsWith(broker.url) || faults.push(request.url()),
      );
      page.on("console", (message) => {
        if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
          faults.push(message.text());
      });
      await run(new Console(page, broker), broker).finally(() => assert.deepEqual(faults, []));
      assert.equal(await page.locator("b, img[src=x]").count(), 0);
    } finally {
      await context.close();
      await broker.stop();
      rmSync(broker.folder, { recursive: true });
    }
  });
}
