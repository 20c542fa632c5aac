// Functions, connectors and packages.
import assert from "node:assert/strict";
import { MARKUP, NAMESPACE, SECURED, eventually, tokenOf } from "./broker.js";
import { flow } from "./harness.js";
import { Worker } from "./worker.js";

const TAB = "namespaces/public/default/functions";
const PACKAGES = "/admin/v3/packages/function/public/default";

const worker = await new Worker().start();

const expectCells = (ui, name, expected) =>
  eventually(async () => {
    const cells = (await ui.cells(name)).slice(0, -1);
    assert.deepEqual(
      cells.map((text) => text.replace(/\s+/g, " ")),
      expected,
    );
  });

flow(
  "components show their status, and are stopped, started, restarted and deleted",
  async (ui) => {
    const thrown = (exceptionString, timestampMs) => [{ exceptionString, timestampMs }];
    const inputSpecs = { in: {}, "persistent://public/default/a.*": { regexPattern: true } };
    worker.add(
      "functions/public/default/tax",
      { className: "shop.Tax", inputSpecs, output: "non-persistent://public/default/out" },
      { numReceived: 5, numUserExceptions: 1, latestUserExceptions: thrown("older", 1) },
      {
        numReceived: 4,
        numSuccessfullyProcessed: 3,
        numSystemExceptions: 1,
        latestSystemExceptions: thrown("newer", 2),
      },
    );
    worker.add("functions/public/default/mute", {});
    worker.add("functions/public/default/shaky", {}, { running: false, numRestarts: 1 });
    worker.add(
      "sources/public/default/tills",
      { topicName: "public/default/in" },
      { numReceivedFromSource: 8, numWritten: 7, numSourceExceptions: 1 },
    );
    worker.add(
      "sinks/public/default/store",
      { inputSpecs: { "persistent://public/other/out": {} } },
      { numReadFromPulsar: 6, numWrittenToSink: 4, numSinkExceptions: 2 },
      { running: false, error: "Refused", numRestarts: 3 },
    );
    await ui.open("namespaces/public/default");
    await ui.follow("Functions");
    const tax = ui.page.getByRole("row", { name: /^tax/ });
    await ui.see("2 of 2 running", tax);
    await expectCells(ui, "newer", [
      "tax newer",
      "2 of 2 running",
      "in persistent://public/default/a.*",
      "non-persistent://public/default/out",
      "9",
      "3",
      "2",
    ]);
    await expectCells(ui, "tills", ["tills", "1 of 1 running", "in", "8", "7", "1"]);
    await expectCells(ui, "Refused", [
      "store Refused",
      "1 of 2 running",
      "persistent://public/other/out",
      "6",
      "4",
      "2",
    ]);
    await ui.see("It keeps failing", ui.page.getByRole("row", { name: /^shaky/ }));
    await ui.see("unknown", ui.row("No status can be had"));
    assert.deepEqual(
      await ui.page.locator("td a").evaluateAll((links) => links.map((link) => link.hash)),
      [
        "persistent/public/default/in",
        "non-persistent/public/default/out",
        "persistent/public/default/in",
        "persistent/public/other/out",
      ].map((path) => `#/topics/${path}`),
    );

    await ui.click("Details tax");
    await ui.expectFact("Class", "shop.Tax");
    assert.deepEqual(await ui.dialog.locator("pre").allTextContents(), ["newer", "older"]);
    await ui.click("Close");
    await ui.click("Details store");
    await ui.expectFact("Instance 1", "not running, restarts: 3, Refused");
    await ui.click("Close");

    await ui.act("Stop tax");
    await ui.see("0 of 2 running", tax);
    await ui.click("Start tax");
    await ui.see("2 of 2 running", tax);
    await ui.act("Restart store");
    await ui.see("2 of 2 running", ui.row("store"));
    await ui.act("Delete tills", { "Type its name to confirm": "tills" });
    await ui.see("No sources yet.");

    worker.stop();
    await ui.see(/worker/, ui.page.locator(".empty"));
    assert.equal(await ui.page.getByRole("alert").count(), 0);
    await worker.start();
    await tax.waitFor();
  },
  [worker.flag],
);

flow("without a worker the tab says how to get one, and has the packages", async (ui, broker) => {
  const metadata = { description: MARKUP, contact: "ann", properties: { branch: "main" } };
  await broker.uploadPackage("function/public/default/tax/1", {});
  await broker.uploadPackage("function/public/default/tax/2", metadata);
  await broker.uploadPackage("sink/public/default/store/1", {});
  await ui.open(TAB);
  await ui.see("--functions", ui.page.locator(".empty"));
  await ui.see("store@1");
  await ui.see(MARKUP, ui.row("ann"));
  await ui.see("branch=main", ui.row("ann"));
  assert.equal(await ui.page.getByRole("alert").count(), 0);

  await ui.row("ann").getByRole("button", { name: "Copy URL" }).click();
  assert.equal(await ui.copied(), "function://public/default/tax@2");
  await ui.act("Delete tax@2", { "Type its name to confirm": "tax@2" });
  await ui.row("ann").waitFor({ state: "detached" });
  assert.deepEqual(await broker.get(`${PACKAGES}/tax`), ["1"]);
});

flow(
  "a role sees the kinds that it has grants for",
  async (ui, broker) => {
    const expectSections = (titles) =>
      eventually(async () => {
        assert.deepEqual(await ui.page.locator("main h2").allTextContents(), titles);
        assert.equal(await ui.page.getByRole("alert").count(), 0);
      });
    const grant = (...actions) => broker.admin("POST", `${NAMESPACE}/permissions/ann`, actions);
    broker.token = tokenOf("root");
    await grant("functions", "sinks");
    await ui.open();
    await ui.signIn(tokenOf("ann"));
    await ui.see("This role cannot see its topics.");
    await ui.follow("default");
    await expectSections(["Functions", "Sinks"]);
    assert.deepEqual(await ui.page.locator(".tabs a").allTextContents(), ["Functions"]);

    await grant("sources", "packages");
    await ui.page.reload();
    await expectSections(["Sources", "Packages"]);

    await grant("consume");
    await ui.page.reload();
    await ui.follow("Messages");
    assert.deepEqual(await ui.page.locator(".tabs a").allTextContents(), [
      "Overview",
      "Topics",
      "Messages",
    ]);
  },
  [worker.flag, ...SECURED],
);
