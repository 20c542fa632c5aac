import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { IN_FIREFOX, NAMESPACE, TOPICS, eventually } from "./broker.js";
import { flow } from "./harness.js";

flow("the broker's page has its namespaces, replication and configuration", async (ui, broker) => {
  await broker.admin("PUT", "/admin/v2/clusters/east", {});
  await broker.admin("POST", "/admin/v2/tenants/public", {
    allowedClusters: ["standalone", "east"],
  });
  await broker.admin("POST", `${NAMESPACE}/replication`, ["standalone", "east"]);
  await broker.publish("t", ["a", "b"]);
  await ui.open();
  await ui.follow("Broker");
  await eventually(async () =>
    assert.deepEqual(await ui.cells("public/default"), ["public/default", "4"]),
  );
  await ui.follow("Replication");
  await eventually(async () => {
    const [, cluster, state, , , backlog] = await ui.cells("public/default/t");
    assert.deepEqual([cluster, state.split("\n")[0], backlog], ["east", "disconnected", "2"]);
  });

  const overrides = () => broker.get("/admin/v2/brokers/configuration/values");
  await ui.follow("Configuration");
  await ui.click("Edit defaultNumPartitions");
  await ui.submit({ Value: "many" });
  await ui.errorAt("Value", /many/);
  await ui.submit({ Value: "3" });
  await ui.see("override");
  assert.deepEqual(await overrides(), { defaultNumPartitions: "3" });
  await ui.act("Reset defaultNumPartitions");
  await eventually(async () => assert.deepEqual(await overrides(), {}));
});

flow(
  "faults and a moved clock show on every page",
  async (ui, broker) => {
    await ui.open();
    await ui.see("Test controls are on.");
    await broker.admin("POST", "/geminga/v1/faults", { kind: "pause_dispatch", topic: "<b>t" });
    await ui.see("1 fault on: pause_dispatch.");
    await ui.follow("Manage");
    await ui.see("<b>t");
    await ui.act("Advance", { By: "172805s" });
    await ui.see("The clock is 2 days 5 seconds ahead.");
    await ui.click("Clear all faults");
    await ui.see("Test controls are on.");
    assert.deepEqual(await broker.get("/geminga/v1/faults"), { faults: [] });
  },
  ["--test-controls"],
);

flow(
  "it follows the system's theme, outlasts a restart and says what is missing",
  async (ui, broker) => {
    const background = () =>
      ui.page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
    await ui.open("namespaces/public/default/topics");
    await ui.see("No topics yet");
    const light = await background();
    // Playwright cannot change the system's theme for Firefox.
    for (const colorScheme of IN_FIREFOX ? [] : ["dark", "light"]) {
      await ui.page.emulateMedia({ colorScheme });
      await eventually(async () =>
        assert.equal((await background()) === light, colorScheme === "light"),
      );
    }
    await ui.click("Dark theme");
    await ui.page.reload();
    await ui.see("No topics yet");
    assert.notEqual(await background(), light);

    await broker.stop();
    await ui.see("The broker does not answer");
    await broker.start();
    await broker.admin("PUT", `${TOPICS}/back`);
    await ui.follow("back");
    for (const [hash, words] of [
      ["topics/persistent/public/default/missing", /not found|does not exist/],
      ["namespaces/public/missing", "does not exist"],
      ["%zz/<b>", "No such page"],
    ]) {
      await ui.open(hash);
      await ui.see(words);
    }
  },
);

flow("a page elsewhere cannot drive the broker", async (ui, broker) => {
  await broker.publish("t", ["m"]);
  const elsewhere = createServer((_, response) => response.end("")).listen(0, "127.0.0.1");
  await once(elsewhere, "listening");
  const page = await ui.page.context().newPage();
  try {
    await page.goto(`http://127.0.0.1:${elsewhere.address().port}/`);
    const opened = await page.evaluate(async (url) => {
      const topic = "persistent/public/default/t";
      await fetch(`${url}/topics/${topic}`, {
        method: "POST",
        mode: "no-cors",
        body: '{"messages":[{"payload":"x"}]}',
      });
      await fetch(`${url}/admin/v2/${topic}/subscription/s/position/1`, { mode: "no-cors" }).catch(
        () => {},
      );
      const socket = new WebSocket(`ws${url.slice(4)}/ws/v2/consumer/${topic}/s`);
      return new Promise(
        (resolve) => (socket.onopen = socket.onclose = ({ type }) => resolve(type === "open")),
      );
    }, broker.url);
    const stats = await broker.get(`${TOPICS}/t/stats`);
    assert.deepEqual([opened, stats.msgInCounter, stats.subscriptions], [false, 1, {}]);
  } finally {
    await page.close();
    elsewhere.close();
  }
});

flow("Back returns to where the page was scrolled", async (ui, broker) => {
  for (let n = 0; n < 60; n++) await broker.admin("PUT", `${TOPICS}/t${n}`);
  const position = () => ui.page.evaluate(() => scrollY);
  await ui.open("namespaces/public/default/topics");
  await ui.page.getByRole("link", { name: "t59" }).scrollIntoViewIfNeeded();
  const before = await position();
  await ui.follow("t59");
  await ui.see("No subscriptions yet");
  assert.deepEqual([before > 1000, await position()], [true, 0]);
  await ui.page.evaluate(() => history.back());
  await eventually(async () => assert.equal(await position(), before));
});

flow(
  "a broker that hangs is not shown as live, and a request is not taken back",
  async (ui, broker) => {
    await broker.admin("PUT", `${TOPICS}/t/subscription/s`);
    await broker.publish("t", ["m"]);
    await ui.open("topics/persistent/public/default/t");
    await ui.click("Clear s");
    const silence = ui.page.getByText(
      /The broker does not answer. This page is as of .* UTC\+5:30/,
    );
    await broker.whilePaused(async () => {
      await ui.submit();
      await eventually(async () =>
        assert(await ui.page.getByRole("button", { name: "Cancel" }).isDisabled()),
      );
      await ui.page.keyboard.press("Escape");
      await ui.see("closing this does not take it back");
      await silence.waitFor();
    });
    await ui.see("Cleared the backlog of s");
    await silence.waitFor({ state: "detached" });
  },
);
