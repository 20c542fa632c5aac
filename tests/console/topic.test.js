import assert from "node:assert/strict";
import { MARKUP, TOPICS, eventually } from "./broker.js";
import { flow } from "./harness.js";

const PAGE = "topics/persistent/public/default/t";
const numbers = (count, start = 0) => Array.from({ length: count }, (_, n) => `m${start + n}`);

flow("a reset goes to just the message or the second that it names", async (ui, broker) => {
  await broker.admin("PUT", `${TOPICS}/t/partitions`, 2);
  await broker.admin("PUT", `${TOPICS}/t/subscription/s`);
  const ids = await broker.send("t-partition-1", [{ value: "a" }, { value: "b" }]);
  const backlog = () => broker.backlog("t-partition-1", "s");
  await ui.open(PAGE);
  await ui.click("Reset s");
  for (const id of [ids[1].replace(":1:", ":7:"), `${ids[1]}:7`, "9999:0"]) {
    await ui.submit({ "A message": true, "Message id": id });
    await ui.errorAt("Message id", new RegExp(`${id} is not in`));
  }
  assert.equal(await backlog(), 2);
  await ui.submit({ "Message id": ids[1].replace(/:1$/, "") });
  await ui.dialog.waitFor({ state: "detached" });
  await eventually(async () => assert.equal(await backlog(), 1));

  await ui.click("Reset s");
  await ui.submit({ "A time": true, "Published from": "2026-02-31 12:00" });
  await ui.errorAt("Published from", /Expected a time/);
  const request = ui.page.waitForRequest("**/resetcursor/*");
  await ui.submit({ "Published from": "2026-03-01 17:30:05" });
  assert((await request).url().endsWith(`/${Date.parse("2026-03-01T12:00:05Z")}`));
});

flow(
  "a subscription is created, skipped, reset, cleared, explained and deleted",
  async (ui, broker) => {
    const ids = (await broker.publish("t", numbers(10))).messagePublishResults;
    const name = `${MARKUP}/+`;
    const expectBacklog = async (entries) => assert.equal(await broker.backlog("t", name), entries);
    await ui.open(PAGE);
    await ui.act("New subscription", { Name: name, "The earliest message": true });
    await expectBacklog(10);
    await ui.act(`Skip ${name}`, { "Entries to skip": "3" });
    await expectBacklog(7);
    await ui.act(`Clear ${name}`);
    await expectBacklog(0);
    for (const [fields, entries] of [
      [{ "A message": true, "Message id": ids[8].messageId }, 2],
      [{ "A time": true, "Published from": "2001-01-01T00:00" }, 10],
      [{ "The next message": true }, 0],
      [{}, 10],
    ]) {
      await ui.act(`Reset ${name}`, fields);
      await expectBacklog(entries);
    }
    await ui.see("Backlog, entries");
    await ui.see("no consumers");
    await ui.click(`Explain ${name}`);
    await ui.see("No consumer is connected", ui.dialog);
    await ui.click("Close");

    await ui.page.evaluate(([subscription, client]) => {
      const root = `ws://${location.host}/ws/v2`;
      const topic = "persistent/public/default/t";
      window.sockets = [
        new WebSocket(
          `${root}/consumer/${topic}/${subscription}?receiverQueueSize=1&consumerName=c${client}`,
        ),
        new WebSocket(`${root}/producer/${topic}?producerName=p${client}`),
      ];
    }, [name, MARKUP].map(encodeURIComponent));
    await ui.see(`c${MARKUP}`, ui.page.getByRole("region", { name: "Consumers" }));
    await ui.see(`p${MARKUP}`, ui.page.getByRole("region", { name: "Producers", exact: true }));
    await ui.see("no permits");
    await ui.click(`Delete ${name}`);
    await ui.submit({ "Type its name to confirm": name });
    await ui.errorAt("Disconnect its consumers, if it has any", /consumer/);
    await ui.page.evaluate(() => window.sockets.forEach((socket) => socket.close()));
    await ui.see("No consumer is connected.");
    await ui.submit();
    await ui.see("No subscriptions yet");
    assert.deepEqual(await broker.get(`${TOPICS}/t/subscriptions`), []);
  },
);
