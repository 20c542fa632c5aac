// Photographs the main pages of a busy broker, in both themes and on a phone:
// node tests/console/screenshots.js FOLDER [PAGE...]
import { spawn } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BINARY, Broker, launchBrowser } from "./broker.js";
import { Worker } from "./worker.js";

const WATCH_MS = 32_000;
const ORDER = {
  type: "record",
  name: "Order",
  fields: [
    { name: "id", type: "long" },
    { name: "customer", type: "string" },
    { name: "total", type: "double" },
    { name: "items", type: { type: "array", items: "string" } },
  ],
};

async function stock(broker) {
  const shop = "shop/checkout";
  const topics = `/admin/v2/persistent/${shop}`;
  await broker.admin("PUT", "/admin/v2/tenants/shop", { allowedClusters: ["standalone"] });
  await broker.admin("PUT", "/admin/v2/namespaces/shop/search");
  await broker.admin("PUT", `/admin/v2/namespaces/${shop}`, {
    properties: { description: "Orders, payments and what follows from them" },
    message_ttl_in_seconds: 86400,
    retention_policies: { retentionTimeInMinutes: 4320, retentionSizeInMB: 1024 },
  });
  await broker.admin("POST", `/admin/v2/namespaces/${shop}/permissions/billing`, [
    "produce",
    "consume",
  ]);
  await broker.admin("PUT", `${topics}/clicks/partitions`, 4);
  await broker.admin("PUT", `/admin/v2/non-persistent/${shop}/presence`);
  for (const name of ["orders/subscription/billing", "payments/subscription/audit"]) {
    await broker.admin("PUT", `${topics}/${name}`);
  }
  const scalable = `/admin/v2/scalable/${shop}/events`;
  await broker.admin("PUT", `${scalable}?numInitialSegments=3`);
  await broker.admin("PUT", `${scalable}/subscriptions/indexer`);
  for (const step of ["split/1", "split/4", "merge/0/3", "split/6"]) {
    const lines = Array.from({ length: 400 }, (_, n) => `{"key":"user-${n}","value":"seen"}\n`);
    await broker.admin("POST", `/geminga/v1/topics/topic/${shop}/events/import`, new Blob(lines));
    await broker.admin("POST", `${scalable}/${step}`);
  }
  const messages = Array.from({ length: 120 }, (_, id) => ({
    key: `customer-${id % 7}`,
    properties: { source: "web", trace: (id * 7919).toString(16) },
    payload: JSON.stringify({
      id,
      customer: `customer-${id % 7}`,
      total: id * 1.25,
      items: ["tea", "cups"],
    }),
  }));
  await broker.admin("POST", `${topics}/orders/permissions/support`, ["consume"]);
  const valueSchema = { type: "AVRO", schema: JSON.stringify(ORDER) };
  await broker.admin("POST", `/topics/persistent/${shop}/orders`, { valueSchema, messages });
}

async function stockFunctions(broker, worker) {
  const inputSpecs = { "persistent://shop/checkout/orders": {} };
  const exceptionString = "java.lang.IllegalArgumentException: Order 117 has no country";
  const latestUserExceptions = [{ exceptionString, timestampMs: Date.now() }];
  worker.add(
    "functions/shop/checkout/add-tax",
    { className: "shop.AddTax", inputSpecs, output: "persistent://shop/checkout/payments" },
    { numReceived: 61, numSuccessfullyProcessed: 60, numUserExceptions: 1, latestUserExceptions },
    { numReceived: 59, numSuccessfullyProcessed: 59 },
  );
  worker.add("functions/shop/checkout/audit", { inputSpecs }, { running: false });
  const refused = { running: false, error: "Connection refused", numRestarts: 3 };
  worker.add("sinks/shop/checkout/warehouse", { inputSpecs }, refused);
  const read = { numReceivedFromSource: 120, numWritten: 120 };
  worker.add("sources/shop/checkout/tills", { topicName: "shop/checkout/orders" }, read);
  for (const version of ["1.0", "1.1"]) {
    await broker.uploadPackage(`function/shop/checkout/add-tax/${version}`, {
      description: "Adds the tax of each order's country",
      contact: "billing@example.com",
      createTime: Date.now(),
      properties: { branch: "main" },
    });
  }
}

/** Returns the processes, which end by themselves. */
function makeTraffic({ serviceUrl }) {
  const perf = (topic, seconds, ...words) =>
    spawn(
      BINARY,
      ["perf", ...words, "-u", serviceUrl, "-time", `${seconds}`, `shop/checkout/${topic}`],
      { stdio: "ignore" },
    );
  return [
    perf("payments", 300, "consume", "-ss", "ledger", "-st", "Shared"),
    perf("payments", 300, "produce", "-r", "400"),
    perf("payments", 12, "produce", "-r", "900"),
    perf("clicks", 300, "produce", "-r", "1500", "-s", "200"),
  ];
}

const topic = (name) => `topics/persistent/shop/checkout/${name}`;
const PAGES = {
  topic: [topic("payments")],
  home: [""],
  "new-namespace": ["", "New namespace"],
  namespace: ["namespaces/shop/checkout"],
  topics: ["namespaces/shop/checkout/topics"],
  policies: ["namespaces/shop/checkout/policies"],
  policy: ["namespaces/shop/checkout/policies", "Edit Dispatch rate of a topic"],
  partitioned: [topic("clicks")],
  scalable: ["topics/topic/shop/checkout/events", "Segment 7"],
  scaling: ["topics/topic/shop/checkout/events/policies", "Edit Auto-scaling"],
  "new-topic": ["namespaces/shop/checkout/topics", "New topic"],
  explain: [topic("orders"), "Explain billing"],
  messages: [
    `${topic("orders")}/messages?where=value.total > 100 and key = "customer-3"`,
    /"id":108/,
  ],
  mistake: [`${topic("orders")}/messages?where=value.status = paid`],
  resend: [`${topic("orders")}/messages`, /"id":118/, "Edit and resend"],
  tail: [`${topic("clicks")}/messages?tail=true`],
  everywhere: ["namespaces/shop/checkout/messages?q=customer-2"],
  found: ["?q=orders"],
  retention: ["namespaces/shop/checkout/policies", "Edit Retention"],
  tenant: ["", "Edit tenant shop"],
  send: [topic("orders"), "Send message"],
  schemas: [`${topic("orders")}/schemas`],
  functions: ["namespaces/shop/checkout/functions"],
  function: ["namespaces/shop/checkout/functions", "Details add-tax"],
  broker: ["broker"],
  replication: ["broker/replication"],
  configuration: ["broker/configuration"],
};

const DESKTOP = { width: 1360, height: 1000 };
const LOOKS = {
  light: [DESKTOP, "light"],
  dark: [DESKTOP, "dark"],
  phone: [{ width: 375, height: 1400 }, "light"],
};

const [folder, ...wanted] = process.argv.slice(2);
const worker = await new Worker().start();
const broker = await new Broker().start([worker.flag]);
await stock(broker);
await stockFunctions(broker, worker);
const traffic = makeTraffic(broker);
const browser = await launchBrowser({ zone: "UTC" });
try {
  const page = await browser.newPage();
  page.on("pageerror", console.error);
  for (const name of wanted.length > 0 ? wanted : Object.keys(PAGES)) {
    const [hash, ...buttons] = PAGES[name];
    await page.setViewportSize(DESKTOP);
    await page.goto(`${broker.url}/console/#/${hash}`);
    for (const name of buttons) await page.getByRole("button", { name }).first().click();
    await sleep(name === "topic" ? WATCH_MS : 700);
    for (const [look, [viewport, colorScheme]] of Object.entries(LOOKS)) {
      await page.setViewportSize(viewport);
      await page.emulateMedia({ colorScheme });
      await sleep(300);
      await page.screenshot({ path: join(folder, `${name}-${look}.png`) });
    }
    await page.keyboard.press("Escape");
  }
} finally {
  traffic.forEach((child) => child.kill());
  await browser.close();
  await broker.stop();
  rmSync(broker.folder, { recursive: true });
}
