// Finding, reading and sending messages.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { MARKUP, TOPICS, eventually } from "./broker.js";
import { flow } from "./harness.js";

const PAGE = "topics/persistent/public/default/t/messages";
const numbers = (count, start = 0) => Array.from({ length: count }, (_, n) => `m${start + n}`);
const values = (list) => list.map((value) => ({ value }));
const compact = (json) => json.replace(/\n *|(?<=":) /g, "");

flow("partitions are paged in order, and a link finds its message", async (ui, broker) => {
  await broker.admin("PUT", `${TOPICS}/t/partitions`, 6);
  await broker.admin("PUT", `${TOPICS}/t/subscription/s`);
  const ids = [];
  for (let partition = 5; partition >= 0; partition--) {
    ids.push(...(await broker.send(`t-partition-${partition}`, values(numbers(20, ids.length)))));
    await sleep(2); // Partitions are merged by the millisecond.
  }
  await ui.open(PAGE);
  await ui.expectValues(numbers(50, 70).reverse());
  await ui.click("Show older");
  await ui.expectValues(numbers(100, 20).reverse());
  await ui.click("Oldest first");
  await ui.expectValues(numbers(50));
  await ui.page.getByLabel("Partition").selectOption("Partition 1");
  await ui.expectValues(numbers(20, 80));
  await ui.act("Go to…", { "Its id or index": "18" });
  await ui.expectValues(["m98", "m99"]);

  await ui.openMessage("m98");
  await ui.click("Copy link");
  await ui.page.goto(await ui.copied());
  await ui.page.reload();
  await ui.expectFact("Id", ids[98]);
  await ui.act("Go to…", { "Its id or index": ids[3] });
  await ui.see("is not in persistent://public/default/t-partition-1");
  await ui.open(`${PAGE}?id=${ids[3]}`);
  await ui.expectFact("Id", ids[3]);
  await ui.expectValues(numbers(4).reverse());
  await ui.open(`${PAGE}?id=9999:1`);
  await ui.see("it has been deleted, or never was there");
  await ui.expectValues([]);

  const stats = await broker.get(`${TOPICS}/t/partitioned-stats`);
  assert.deepEqual([Object.keys(stats.subscriptions), stats.msgOutCounter], [["s"], 0]);
});

flow("the filters find any message, and point at a mistake", async (ui, broker) => {
  const odd = 'a"b\\c';
  const escaped = '{"name":"caf\\u00e9","n":9007199254740993}';
  await broker.send("t", [
    { payload: btoa(escaped) },
    { value: "odd", key: "k", properties: { note: odd } },
    ...values(numbers(1100)),
  ]);
  await broker.send("other", [{ value: "un café" }]);
  await ui.open(PAGE);
  await ui.page.getByRole("searchbox").fill("CAFÉ");
  await ui.expectValues([escaped]);
  await ui.see("1 found among 1,102 messages in all");
  await ui.page.getByRole("searchbox").fill(odd);
  await ui.expectValues(["odd"]);

  await ui.click("Filters");
  for (const [label, text, expected] of [
    ["Key", "k", ["odd"]],
    ["Property", `note=${odd}`, ["odd"]],
    ["Condition", "value.n = 9007199254740993", [escaped]],
    ["Condition", "value.n = 9007199254740992", []],
    ["Published before", "1h", []],
  ]) {
    await ui.click("Clear");
    await ui.expectValues(numbers(50, 1050).reverse());
    await ui.page.getByLabel(label, { exact: true }).fill(text);
    await ui.click("Apply");
    await ui.expectValues(expected);
  }
  await ui.page.getByLabel("Condition").fill("value.status = paid");
  await ui.click("Apply");
  await ui.see("at column 16");
  const [condition, caret] = (await ui.page.locator(".field-error pre").innerText()).split("\n");
  assert.equal(condition.slice(caret.indexOf("^")), "paid");

  await ui.open("namespaces/public/default/messages?q=é&order=oldest");
  await ui.expectValues([escaped, "un café"]);
  // A row has no inner text until it has been laid out.
  assert.deepEqual(await ui.page.locator(".rows .place").allTextContents(), ["t", "other"]);
});

flow("a search is stopped, and goes on without a gap or a repeat", async (ui, broker) => {
  await broker.send("t", values(numbers(70)));
  await ui.open(`${PAGE}?order=oldest`);
  await ui.expectValues(numbers(50));
  await broker.whilePaused(async () => {
    await ui.click("Show newer");
    await ui.click("Stop");
    await ui.see("Stopped: 50 messages");
  });
  await ui.click("Continue");
  await ui.expectValues(numbers(70));
  await ui.see("70 messages in all");
});

flow("a tail shows a burst, counts what it leaves out, and resumes", async (ui, broker) => {
  await broker.admin("PUT", `${TOPICS}/t/subscription/s`);
  await ui.open(`${PAGE}?tail=true`);
  await ui.see("Live");
  await broker.send("t", values(numbers(500)));
  await ui.expectValues(numbers(500).reverse());

  await ui.click("Pause");
  await broker.send("t", values(numbers(1300, 500)));
  await ui.click("Continue");
  await ui.see("Left out, for coming too fast: 300 messages");
  await ui.see("has dropped the 500 that it showed first");

  await ui.page.getByRole("searchbox").fill("needle");
  await ui.see("Live: 0 found");
  await broker.send("t", values(["needle 1", ...numbers(1500)]));
  await ui.expectValues(["needle 1"]);
  await broker.admin("PUT", "/admin/v2/non-persistent/public/default/n");
  const passing = await ui.another("topics/non-persistent/public/default/n/messages");
  await passing.see("stores nothing");
  await passing.click("Tail");
  await passing.see("Live");
  await passing.act("Send message", { Payload: MARKUP });
  await passing.expectValues([MARKUP]);

  await broker.stop();
  await passing.see("Reconnecting");
  await broker.start();
  await broker.send("t", values(["needle 2"]));
  await passing.see("while the tail was away");
  await broker.send("n", values(["a", "b"]), "non-persistent");
  await passing.expectValues(["b", "a", MARKUP]);
  await passing.page.close();
  await ui.expectValues(["needle 2", "needle 1"]);
});

const EVENT = {
  type: "record",
  name: "Event",
  fields: [
    { name: "id", type: "long" },
    { name: "note", type: ["null", "string"] },
    { name: "price", type: "float" },
    { name: "zero", type: "double" },
    { name: "sum", type: { type: "bytes", logicalType: "decimal", precision: 30, scale: 2 } },
  ],
};
const event = (note) =>
  `{"id":-9007199254740993,"note":"${note}","price":123456.75,"zero":-0.0,"sum":12345678901234567890.10}`;

flow("every number is exact, and what is sent must suit the schema", async (ui, broker) => {
  const schema = { type: "AVRO", schema: JSON.stringify(EVENT), properties: { [MARKUP]: "" } };
  await broker.admin("PUT", `${TOPICS}/t`);
  await broker.admin("POST", "/admin/v2/schemas/public/default/t/schema", schema);
  await ui.open(PAGE);
  await ui.click("Send message");
  for (const [Payload, pattern] of [
    ["{", /not JSON/],
    ['{"id":"one"}', /id: expected/],
    [event("x").replace("{", '{"colour":1,'), /colour/],
  ]) {
    await ui.submit({ Payload });
    await ui.errorAt("Payload", pattern);
  }
  await ui.submit({ Payload: event(MARKUP) });
  await ui.openMessage("-9007199254740993");
  const shown = () => ui.page.locator("pre").innerText();
  assert.equal(compact(await shown()), event(MARKUP));
  await ui.click("Hex");
  await eventually(async () => assert.match(await shown(), /^000000 {2}81 80 80 80/));

  await ui.click("Edit and resend");
  await ui.field("Payload").evaluate((area, note) => {
    area.value = area.value.replace(note, "n".repeat(1e5));
  }, MARKUP);
  await ui.submit();
  await ui.openMessage("nnn");
  await eventually(async () =>
    assert.equal(compact(await ui.page.locator("pre").first().innerText()), event("n".repeat(1e5))),
  );
  await ui.follow("Schemas");
  await ui.expectFact(MARKUP, "empty");

  const json = { type: "JSON", schema: JSON.stringify({ ...EVENT, fields: [EVENT.fields[0]] }) };
  await broker.admin("PUT", `${TOPICS}/j`);
  await broker.admin("POST", "/admin/v2/schemas/public/default/j/schema", json);
  await broker.admin("POST", "/topics/persistent/public/default/j", {
    schemaVersion: 0,
    messages: [{ payload: '{"id":1}', sequenceId: "9007199254740993" }],
  });
  await ui.open("topics/persistent/public/default/j/messages");
  await ui.openMessage("id");
  await ui.expectFact("Sequence id", "9007199254740993");
  await ui.click("Send message");
  await ui.submit({ Payload: '{"id":"one"}' });
  await ui.errorAt("Payload", /id: expected/);
});

flow("a message is shown, copied, downloaded and resent whole", async (ui, broker) => {
  const long = `long\r\n${"é".repeat(200_000)}`;
  const metadata = {
    key: `${MARKUP}\n`,
    orderingKey: "order-7",
    eventTime: "2026-03-01T12:00:05.007Z",
    properties: { blank: "", "a=b": ` ${MARKUP}\n` },
  };
  await broker.admin("PUT", `${TOPICS}/t/subscription/s`);
  await broker.send("t", [{ payload: btoa("caf\xe9") }, { value: long, ...metadata }]);
  await ui.open(PAGE);
  await ui.openMessage("long");
  await ui.see("This is only the start of its 391 KiB");
  await ui.expectFact("Ordering key", "order-7");
  await ui.expectFact("blank", "empty");
  await ui.expectFact("Event time", "2026-03-01 17:30:05.007 UTC+5:30");
  await ui.click("Copy payload");
  assert.equal((await ui.copied()).replace("\r", ""), long.replace("\r", ""));
  assert.equal(String(await ui.download("Download")), long);

  await ui.expectFact("s", "waiting");
  await ui.page.evaluate(() => {
    const path = "consumer/persistent/public/default/t/s?consumerName=clerk";
    window.socket = new WebSocket(`ws://${location.host}/ws/v2/${path}`);
  });
  await ui.expectFact("s", /^delivered\s*to clerk/);
  await broker.admin("POST", `${TOPICS}/t/subscription/s/skip_all`);
  await ui.expectFact("s", "skipped");

  await ui.act("Edit and resend");
  await ui.openMessage("long", 1);
  await ui.openMessage("63 61 66 e9");
  await ui.see("It has no schema, and is not text");
  await ui.act("Edit and resend");
  const [bytes, text, textAgain, bytesAgain] = await broker.stored("t");
  const essence = ({ value, payload, key, orderingKey, eventTime, properties }) =>
    Object.values({ value, payload, key, orderingKey, eventTime, properties });
  assert.deepEqual([textAgain, bytesAgain].map(essence), [text, bytes].map(essence));
});

flow("messages are exported and imported, and dead letters sent back", async (ui, broker) => {
  const properties = { REAL_TOPIC: "persistent://public/default/t" };
  await broker.admin("PUT", `${TOPICS}/t`);
  await broker.admin("PUT", `${TOPICS}/t-DLQ/subscription/triage`);
  const big = '{"n":9007199254740993}';
  await broker.send("t-DLQ", [
    { payload: btoa(big), key: "k", properties },
    { value: "second", properties },
    { value: "stray" },
  ]);
  await ui.open("topics/persistent/public/default/t-DLQ/messages?key=k");
  const file = await ui.download("Export");
  await ui.see("Exported 1 message as t-DLQ.jsonl");
  await ui.click("Close");

  await ui.click("Clear");
  await ui.openMessage("second");
  for (const [button, outcome] of [
    ["Send back", "Sent back 1 message."],
    ["Send back…", "Sent back 1 message. 1 failed. 1 had been acknowledged before."],
  ]) {
    await ui.click(button);
    await ui.submit({ "Acknowledge on": "triage" });
    await ui.dialog.getByRole("button", { name: "Close" }).waitFor();
    assert.equal(await ui.dialog.getByRole("status").innerText(), outcome);
    if (button.endsWith("…")) await ui.see("It has no property REAL_TOPIC", ui.dialog);
    await ui.click("Close");
  }
  assert.equal(await broker.backlog("t-DLQ", "triage"), 1);

  await ui.open(PAGE);
  await ui.expectValues([big, "second"]);
  await ui.click("Import…");
  await ui.submit({ "File of JSON lines": Buffer.concat([file, Buffer.from('{"vaule":1}')]) });
  await ui.errorAt("File of JSON lines", /line 2: a message has no field 'vaule'/);
  await ui.submit({ "File of JSON lines": file });
  await ui.see("Imported 1 message");
  await ui.expectValues([big, big, "second"]);
});
