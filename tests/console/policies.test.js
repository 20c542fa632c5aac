import assert from "node:assert/strict";
import { MARKUP, NAMESPACE, TOPICS, eventually, geminga } from "./broker.js";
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
    { Time: "", Size: "3" },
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
  await ui.errorAt("Size", /maxMessageSize/);
  await ui.submit({ Size: "1" });
  await ui.see("1 MiB");
  assert.equal(await broker.get(`${TOPICS}/t/maxMessageSize`), 2 ** 20);
});

const KEY = `data:;base64,${btoa("a key of thirty-two bytes, or more")}`;
const tokenOf = (role) => geminga("tokens", "create", "--secret-key", KEY, "--subject", role);

flow(
  "with authentication on it asks for a token, and gives roles theirs",
  async (ui, broker) => {
    const signIn = async (token) => {
      await ui.page.getByLabel("Token").fill(token);
      await ui.page.keyboard.press("Enter");
    };
    await ui.open("namespaces/public/default/policies");
    await signIn("not.a.token");
    await ui.page.locator(".field-error").waitFor();
    await signIn((broker.token = tokenOf("root")));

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
    await signIn(token);
    await ui.see("reader at standalone");
    await ui.follow("default");
    await ui.follow("Topics");
    await ui.follow("t");
    await ui.follow("Messages");
    await ui.see("for the reader");
    await ui.click("Send message");
    await ui.submit({ Payload: "not allowed" });
    await ui.dialog.getByRole("alert").waitFor();
    assert.equal((await broker.get(`${TOPICS}/t/stats`)).msgInCounter, 1);
    assert(!ui.page.url().includes(token));
  },
  [
    "authenticationEnabled=true",
    "authorizationEnabled=true",
    "authenticationProviders=token",
    "superUserRoles=root",
    `tokenSecretKey=${KEY}`,
  ].map((setting) => `--set=${setting}`),
);
