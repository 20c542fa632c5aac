// What holds on every page. The suite `console` runs this file in Firefox too.
import assert from "node:assert/strict";
import { MARKUP, NAMESPACE, TOPICS, eventually } from "./broker.js";
import { flow } from "./harness.js";
import { Worker } from "./worker.js";

const LONG = "a_name_that_is_far_too_long_for_one_line_of_a_small_screen";
const TOPIC = `topics/persistent/public/default/${LONG}`;

const worker = await new Worker().start();
worker.add(
  `functions/public/default/${LONG}`,
  { className: LONG, inputSpecs: { [LONG]: {} }, output: LONG },
  { numUserExceptions: 1, latestUserExceptions: [{ exceptionString: MARKUP, timestampMs: 1 }] },
);

/** Gives what is wider than the screen, or has to be scrolled sideways. */
const overflowing = (ui) =>
  ui.page.evaluate(() =>
    [...document.querySelectorAll("html, dialog, .table, .switch, .tabs, .card")]
      .filter((element) => element.scrollWidth > element.clientWidth)
      .map((element) => `${element.tagName}.${element.className}`),
  );

flow(
  "every page fits a phone, and shows text as text",
  async (ui, broker) => {
    await broker.admin("PUT", `${TOPICS}/${LONG}/partitions`, 2);
    await broker.admin("PUT", `${TOPICS}/${LONG}/subscription/${LONG}`);
    await broker.admin("POST", `${NAMESPACE}/permissions/${LONG}`, ["produce", "consume"]);
    await broker.admin("PUT", "/admin/v2/scalable/public/default/wide?numInitialSegments=20");
    const json = `{"n":9007199254740993,"text":"${MARKUP}"}`;
    await broker.send(LONG, [{ payload: btoa(json), key: LONG, properties: { [LONG]: MARKUP } }]);
    const metadata = { description: MARKUP, contact: LONG, properties: { [LONG]: MARKUP } };
    await broker.uploadPackage(`function/public/default/${LONG}/1`, metadata);
    await ui.page.setViewportSize({ width: 360, height: 740 });
    for (const [hash, text, act] of [
      ["?q=a_name", LONG],
      ["", "Storage cap", () => ui.click("New namespace")],
      ["namespaces/public/default", "0x00000000"],
      ["namespaces/public/default/topics", LONG],
      ["namespaces/public/default/policies", LONG],
      ["namespaces/public/default/messages?key=" + LONG, json],
      ["namespaces/public/default/functions", `${LONG}@1`, () => ui.click(`Details ${LONG}`)],
      [TOPIC, `${LONG}-partition-1`],
      [`${TOPIC}/messages?tail=true`, "waiting", () => ui.openMessage(json)],
      [`${TOPIC}/policies`, "Deliver after", () => ui.click("Send message")],
      ["topics/topic/public/default/wide", "20 active segments"],
      ["broker", "public/default"],
      ["broker/replication", "this one"],
      ["broker/configuration", "defaultNumPartitions"],
      ["broker/controls", "Ahead by"],
    ]) {
      await ui.open(hash);
      await act?.();
      await ui.see(text, ui.page.locator("main, dialog"));
      await eventually(async () => assert.deepEqual(await overflowing(ui), [], hash));
    }
  },
  ["--test-controls", worker.flag],
);
