import assert from "node:assert/strict";
import { MARKUP, TOPICS, eventually } from "./broker.js";
import { flow } from "./harness.js";

const PAGE = "topics/persistent/public/default/t";
const numbers = (count, start = 0) => Array.from({ length: count }, (_, n) => `m${start + n}`);
const previews = (ui) => ui.page.locator(".rows code").allInnerTexts();
const expectPreviews = (ui, expected) =>
  eventually(async () => assert.deepEqual(await previews(ui), expected));

flow(
  "messages are browsed, tailed and linked to, and no subscription notices",
  async (ui, broker) => {
    await broker.admin("PUT", `${TOPICS}/t/subscription/s`);
    await broker.publish("t", numbers(120));
    await ui.open(`${PAGE}/messages`);
    await expectPreviews(ui, numbers(50, 70).reverse());
    await ui.click("Older");
    await expectPreviews(ui, numbers(50, 20).reverse());
    await ui.click("Earliest");
    await expectPreviews(ui, numbers(50).reverse());
    await ui.act("Go to…", { "Its id or index": "118" });
    await expectPreviews(ui, ["m119", "m118"]);

    await ui.click("Tail");
    await expectPreviews(ui, numbers(50, 70).reverse());
    await broker.publish("t", [{ payload: MARKUP, key: MARKUP, properties: { [MARKUP]: MARKUP } }]);
    await expectPreviews(ui, [MARKUP, ...numbers(50, 70).reverse()]);
    await ui.page.getByRole("searchbox").fill("bold");
    await expectPreviews(ui, [MARKUP]);
    await ui.page.locator("button.message").click();
    await ui.page.getByRole("link", { name: /^\d+:120:-1$/ }).click();
    await ui.page.reload();
    await ui.see("Properties");
    assert.equal(await ui.page.locator(".details").getByText(MARKUP, { exact: true }).count(), 4);

    const stats = await broker.get(`${TOPICS}/t/stats`);
    assert.deepEqual([Object.keys(stats.subscriptions), stats.msgOutCounter], [["s"], 0]);
    assert.equal(stats.subscriptions.s.msgBacklog, 121);
  },
);

flow("the filter finds older messages, far behind the page", async (ui, broker) => {
  await broker.admin("PUT", `${TOPICS}/t/subscription/s`);
  await broker.publish("t", [
    ...numbers(60),
    "needle 1",
    ...numbers(1100),
    "needle 2",
    ...numbers(70),
  ]);
  await ui.open(`${PAGE}/messages?q=needle`);
  await ui.see("None of these messages matches");
  for (const text of ["needle 2", "needle 1"]) {
    await ui.click("Find older");
    await expectPreviews(ui, [text]);
  }
  await ui.click("Find older");
  await ui.see("No older message matches");
});

const EVENT = {
  type: "record",
  name: "Event",
  namespace: "shop",
  fields: [
    { name: "id", type: "long" },
    { name: "note", type: ["null", "string"] },
    { name: "kind", type: { type: "enum", name: "Kind", symbols: ["A", "B"] } },
    { name: "kinds", type: { type: "map", values: { type: "array", items: "Kind" } } },
    { name: "at", type: { type: "int", logicalType: "date" } },
    { name: "price", type: "float" },
    { name: "tag", type: { type: "fixed", name: "other.Tag", size: 2 } },
    { name: "next", type: ["null", "shop.Event"] },
  ],
};

flow("a message is sent, and shown as Avro, JSON, text and hex", async (ui, broker) => {
  await broker.admin("PUT", `${TOPICS}/t/subscription/s`);
  await ui.open(`${PAGE}/messages`);
  const json = '{"big":9007199254740993}';
  await ui.act("Send message", { Payload: json, Key: "k", Properties: "a = b=c" });
  const [sent] = (await broker.get("/geminga/v1/topics/persistent/public/default/t/messages"))
    .messages;
  assert.deepEqual([atob(sent.payload), sent.key, sent.properties], [json, "k", { a: "b=c" }]);
  await ui.page.locator("button.message").click();
  assert.equal(await ui.page.locator("pre").innerText(), '{\n  "big": 9007199254740993\n}');

  const schema = { type: "AVRO", schema: JSON.stringify(EVENT), properties: { [MARKUP]: "x" } };
  await broker.admin("POST", "/admin/v2/schemas/public/default/t/schema", schema);
  const rest = '"kind":"B","kinds":{"x":["B","A"]},"at":-3,"price":0.1,"tag":"ÿa","next"';
  const event = `{"id":-9007199254740993,"note":"${MARKUP}",${rest}:{"id":1,"note":null,${rest}:null}}`;
  await ui.click("Send message");
  await ui.submit({ Payload: '{"id":"one"}' });
  await ui.errorAt("Payload", /id: expected a value of type long/);
  await ui.submit({ Payload: event });
  await eventually(async () => assert.equal((await previews(ui)).length, 2));
  await ui.page.reload();
  await ui.page.locator("button.message").first().click();
  const shown = () => ui.page.locator("pre").innerText();
  await eventually(async () => assert.equal((await shown()).replace(/\n *|(?<=:) /g, ""), event));

  await ui.page.getByLabel("Format").selectOption("Hex");
  await eventually(async () => assert.match(await shown(), /^000000 {2}81 80 80 80/));
  await ui.page.getByLabel("Format").selectOption("Text");
  await eventually(async () => assert((await shown()).includes(MARKUP)));
  await ui.page.getByLabel("Format").selectOption("JSON");
  await ui.see("Not JSON");

  await ui.follow("Schemas");
  await ui.see('"other.Tag"', ui.page.getByRole("region", { name: "Version 0" }));
  await ui.see(MARKUP);
});

flow("bytes that end inside a character are not taken for text", async (ui, broker) => {
  const socket = `${broker.url.replace("http", "ws")}/ws/v2/producer/persistent/public/default/t`;
  await broker.publish("t", [`a${"é".repeat(40_000)}`]);
  await ui.open(`${PAGE}/messages?tail=true`);
  await ui.page.evaluate((url) => {
    window.socket = new WebSocket(url);
    window.socket.onopen = () => window.socket.send(JSON.stringify({ payload: btoa("caf\xe9") }));
  }, socket);
  await expectPreviews(ui, ["63 61 66 e9", `a${"é".repeat(199)}`]);
  await ui.see("Indexes 0–1 · 2 messages stored");

  await ui.page.keyboard.press("/");
  await ui.page.keyboard.type("66 e9");
  await expectPreviews(ui, ["63 61 66 e9"]);
  await ui.page.keyboard.press("Enter");
  await ui.see("Sequence id");
});

flow("a reset names a member of a batch, and its error is never hidden", async (ui, broker) => {
  await broker.admin("PUT", `${TOPICS}/t/subscription/s`);
  await ui.open(PAGE);
  await ui.click("Reset s");
  const refusal = { status: 412, json: { reason: "Not at this time" } };
  await ui.page.route("**/resetcursor/0", (route) => route.fulfill(refusal));
  await ui.submit();
  await ui.see("Not at this time", ui.dialog);

  const request = ui.page.waitForRequest("**/resetcursor");
  await ui.submit({ "A message": true, "Message id": "12:3:-1:7" });
  assert.deepEqual((await request).postDataJSON(), {
    ledgerId: "12",
    entryId: "3",
    batchIndex: "7",
  });
});

flow(
  "partitions are merged or chosen, and a non-persistent topic is tailed",
  async (ui, broker) => {
    await broker.admin("PUT", `${TOPICS}/t/partitions`, 2);
    await ui.open(`${PAGE}/messages?tail=true`);
    await broker.publish("t/partitions/1", ["first"]);
    await expectPreviews(ui, ["first"]);
    await broker.publish("t/partitions/0", ["second"]);
    await expectPreviews(ui, ["second", "first"]);
    await ui.page.getByLabel("Partition").selectOption("Partition 1");
    await expectPreviews(ui, ["first"]);

    const fleeting = "/admin/v2/non-persistent/public/default/n";
    const readers = (count) =>
      eventually(async () =>
        assert.equal((await broker.get(`${fleeting}/subscriptions`)).length, count),
      );
    await broker.admin("PUT", fleeting);
    await ui.open("topics/non-persistent/public/default/n/messages");
    await ui.see("stores nothing");
    await ui.click("Tail");
    await readers(1);
    await ui.act("Send message", { Payload: MARKUP });
    await expectPreviews(ui, [MARKUP]);
    await ui.follow("Overview");
    await readers(0);
  },
);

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
