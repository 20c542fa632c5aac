import assert from "node:assert/strict";
import { MARKUP, NAMESPACE, SECURED, TOPICS, eventually, tokenOf } from "./broker.js";
import { flow } from "./harness.js";

const SHEET = "/geminga/v1/namespaces/public/default/policies";
const RATE = [
  { Messages: "100", Data: "2", Period: "5", "On top of the publish rate": true },
  {
    dispatchThrottlingRateInMsg: 100,
    dispatchThrottlingRateInByte: 2 ** 21,
    ratePeriodInSecond: 5,
    relativeToPublishRate: true,
  },
];

/** What is typed into each form, and what the broker must then hold. */
const FORMS = {
  messageTTL: [{ "Expire after": "2" }, 120],
  retention: [
    { "Retention size": "3", "Unit of retention size": "MiB" },
    { retentionTimeInMinutes: -1, retentionSizeInMB: 3 },
  ],
  backlogSizeQuota: [
    { Size: "1", "At the limit": "producer_exception" },
    { limitSize: 2 ** 30, policy: "producer_exception" },
  ],
  backlogAgeQuota: [{ Age: "3" }, { limitTime: 180, policy: "producer_request_hold" }],
  storageLimit: [{ Size: "64" }, { sizeInMB: 64 }],
  compactionThreshold: [{ Size: "0.5" }, 2 ** 19],
  deduplication: [{ Deduplicate: true }, true],
  persistence: [
    { Ensemble: "3", "Write quorum": "3", "Ack quorum": "2", "Mark-delete rate": "0.5" },
    {
      bookkeeperEnsemble: 3,
      bookkeeperWriteQuorum: 3,
      bookkeeperAckQuorum: 2,
      managedLedgerMaxMarkDeleteRate: 0.5,
    },
  ],
  dispatchRate: RATE,
  subscriptionDispatchRate: RATE,
  replicatorDispatchRate: RATE,
  publishRate: [
    { "Messages a second": "1,000" },
    { publishThrottlingRateInMsg: 1000, publishThrottlingRateInByte: -1 },
  ],
  subscribeRate: [
    { Attempts: "4" },
    { subscribeThrottlingRatePerConsumer: 4, ratePeriodInSecond: 30 },
  ],
  maxProducersPerTopic: [{ Producers: "1" }, 1],
  maxConsumersPerTopic: [{ Consumers: "2" }, 2],
  maxConsumersPerSubscription: [{ Consumers: "3" }, 3],
  maxSubscriptionsPerTopic: [{ Subscriptions: "4" }, 4],
  maxTopicsPerNamespace: [{ Topics: "5" }, 5],
  maxUnackedMessagesPerConsumer: [{ Messages: "" }, 0],
  maxUnackedMessagesPerSubscription: [{ Messages: "7" }, 7],
  autoTopicCreation: [
    { Type: "partitioned", Partitions: "4" },
    { topicType: "partitioned", defaultNumPartitions: 4 },
  ],
  autoSubscriptionCreation: [
    { "Create on first use": false },
    { allowAutoSubscriptionCreation: false },
  ],
  inactiveTopicPolicies: [
    { Delete: true, After: "9" },
    { deleteWhileInactive: true, maxInactiveDurationSeconds: 540 },
  ],
  scalableTopicAutoScalePolicy: [{ "Most segments": "8" }, { maxSegments: 8 }],
  subscriptionExpirationTime: [{ "Delete after": "2", "Unit of delete after": "days" }, 2880],
  subscriptionTypesEnabled: [{ Exclusive: false, Failover: false }, ["Shared", "Key_Shared"]],
  delayedDelivery: [{ "Longest delay": "1" }, { active: true, maxDeliveryDelayInMillis: 60_000 }],
  entryFilters: [{ Filters: "property-match" }, { entryFilterNames: "property-match" }],
  schemaCompatibilityStrategy: [{ Strategy: "FORWARD" }, "FORWARD"],
  isAllowAutoUpdateSchema: [{ Allow: false }, false],
  isAllowAutoUpdateSchemaWithReplicator: [{ Allow: false }, false],
  schemaValidationEnforced: [{ Enforce: true }, true],
  subscriptionAuthMode: [{ Mode: "Prefix" }, "Prefix"],
  encryptionRequired: [{ Require: true }, true],
  replication: [{ east: true }, ["east", "standalone"]],
  allowedClusters: [{ standalone: true }, ["standalone"]],
  offloadPolicies: [
    { Driver: "aws-s3", Bucket: "b" },
    { managedLedgerOffloadDriver: "aws-s3", managedLedgerOffloadBucket: "b" },
  ],
  offloadThreshold: [{ Size: "0" }, 0],
  offloadThresholdInSeconds: [{ Age: "1" }, 60],
  offloadDeletionLagMs: [{ Lag: "2" }, 7_200_000],
};

flow("every policy's form sets it, and Reset takes it back", async (ui, broker) => {
  await broker.admin("PUT", "/admin/v2/clusters/east", {});
  await broker.admin("POST", "/admin/v2/tenants/public", {
    allowedClusters: ["standalone", "east"],
  });
  const before = (await broker.get(SHEET)).filter((policy) => policy.form);
  assert.deepEqual(before.map(({ name }) => name).sort(), Object.keys(FORMS).sort());
  const now = async (name) => (await broker.get(SHEET)).find((policy) => policy.name === name);

  for (const { name, form, value } of before) {
    const [fields, expected] = FORMS[name];
    await ui.open(`namespaces/public/default/policies?q=${name}`);
    await ui.act(`Edit ${form.title}`, fields);
    const { own, source } = await now(name);
    assert.deepEqual(
      own,
      expected.constructor === Object ? { ...own, ...expected } : expected,
      name,
    );
    assert.equal(source, "namespace");
    await ui.act(`Reset ${form.title}`);
    await ui.see(`Reset: ${form.title}`);
    assert.deepEqual((await now(name)).value, value, name);
  }
});

flow("a topic shows where each value comes from", async (ui, broker) => {
  await broker.admin("PUT", `${TOPICS}/t`);
  await broker.admin("POST", `${NAMESPACE}/messageTTL`, 7200);
  await ui.open("topics/persistent/public/default/t/policies");
  const expectTtl = (shown) =>
    eventually(async () => {
      const cells = await ui.page
        .getByRole("row", { name: /^Message TTL/ })
        .getByRole("cell")
        .allInnerTexts();
      assert.deepEqual(cells.slice(0, 2), shown);
    });
  await expectTtl(["2 hours", "namespace"]);
  await ui.act("Edit Message TTL", { "Expire after": "1.5" });
  await expectTtl(["90 minutes", "topic"]);
  assert.equal(await broker.get(`${TOPICS}/t/messageTTL`), 5400);
  await ui.click("Set on this topic");
  await eventually(async () => assert.equal(await ui.page.locator("tbody tr").count(), 1));
  await ui.act("Reset Message TTL");
  await ui.click("All");
  await expectTtl(["2 hours", "namespace"]);

  await ui.click("Edit Message size");
  await ui.submit({ Size: "100" });
  await ui.errorAt("Size", /which is 5 MiB/);
  await ui.submit({ Size: "1" });
  await ui.see("1 MiB");
  assert.equal(await broker.get(`${TOPICS}/t/maxMessageSize`), 2 ** 20);
});

flow(
  "a row shows what is in effect, and an error is in the form's words",
  async (ui, broker) => {
    const inEffect = (title, pattern) =>
      eventually(async () =>
        assert.match(
          await ui.page.getByRole("row", { name: title }).getByRole("cell").first().innerText(),
          pattern,
        ),
      );
    const quota = { limitTime: 0, policy: "producer_exception" };
    await broker.admin("PUT", `${SHEET}/backlogAgeQuota`, quota);
    await broker.admin("PUT", `${SHEET}/subscriptionDispatchRate`, {
      dispatchThrottlingRateInMsg: 9,
      ratePeriodInSecond: 0,
    });
    await broker.admin("POST", `${NAMESPACE}/permissions/app`, ["consume"]);
    await ui.open("namespaces/public/default/policies");
    await inEffect("Backlog quota by age", /^None$/);
    await inEffect("Dispatch rate of a subscription", /Period 1 second/);
    await ui.act("Edit Dispatch rate of a topic", { Messages: "" });
    await ui.see("it has no effect: the broker's value stays in force");
    await inEffect("Dispatch rate of a topic", /Messages 50.*has no effect/s);
    assert.deepEqual(await ui.row("app").getByRole("button").allInnerTexts(), ["Edit", "Revoke"]);

    for (const [title, label, text, pattern] of [
      ["Dispatch rate of a topic", "Period", "0", /more than 0/],
      ["Dispatch rate of a topic", "Period", "3000000000", /^Period must .* seconds/],
      ["Message TTL", "Expire after", "100y", /^Expire after must .* seconds/],
      ["Storage cap", "Size", "0", /^Size must be from 1 MiB/],
      ["Persistence", "Ack quorum", "9", /must be <= 5/],
    ]) {
      await ui.click(`Edit ${title}`);
      await ui.submit({ [label]: text });
      await ui.errorAt(label, pattern);
      await ui.click("Cancel");
    }
  },
  ["--set=dispatchThrottlingRatePerTopicInMsg=50"],
);

flow(
  "with authentication on it asks for a token, and gives roles theirs",
  async (ui, broker) => {
    await ui.open("namespaces/public/default/policies");
    await ui.signIn("not.a.token");
    await ui.page.locator(".field-error").waitFor();
    await ui.signIn((broker.token = tokenOf("root")));

    await ui.act("Add role", { Role: MARKUP, functions: true });
    await ui.act("Add role", { Role: "reader", produce: false });
    await ui.act(`Edit ${MARKUP}`, { consume: false });
    const grants = await broker.get(`${NAMESPACE}/permissions`);
    assert.deepEqual(
      [grants[MARKUP].sort(), grants.reader],
      [["functions", "produce"], ["consume"]],
    );
    await ui.act(`Revoke ${MARKUP}`);
    await ui.see("Revoked the role");
    await ui.click("Token for reader");
    await ui.submit({ "Expires after": "1" });
    const token = await ui.field("Token").inputValue();
    await ui.click("Close");
    assert.deepEqual(await broker.get(`${NAMESPACE}/permissions`), { reader: ["consume"] });

    await broker.publish("t", ["for the reader"]);
    await ui.click("Sign out");
    await ui.open();
    await ui.signIn(token);
    await ui.see("reader at standalone");
    const offered = (...expected) =>
      eventually(async () => {
        const controls = ".heading button, .tabs a, .section button, .actions button, button.end";
        const labels = await ui.page.locator(controls).allInnerTexts();
        assert.deepEqual([...new Set(labels)], expected);
      });
    await ui.follow("default");
    await offered("Overview", "Topics", "Messages", "Clear all backlog", "Clear backlog");
    await ui.follow("Topics");
    await ui.see("Subscriptions");
    await offered("Overview", "Topics", "Messages");
    await ui.follow("t");
    await offered("Overview", "Messages", "Schemas", "New subscription");
    await ui.follow("Messages");
    await ui.see("for the reader");

    await broker.admin("POST", `${TOPICS}/t/permissions/writer`, ["produce"]);
    await ui.click("Sign out");
    await ui.open("?q=t");
    await ui.signIn(tokenOf("writer"));
    await ui.follow("t");
    await ui.see("No subscriptions yet");
    await offered("Send message", "Overview", "Schemas");
    assert(!ui.page.url().includes(token));
  },
  SECURED,
);
