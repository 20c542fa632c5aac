import assert from "node:assert/strict";
import { TOPICS, eventually } from "./broker.js";
import { flow } from "./harness.js";

const SCALABLE = "/admin/v2/scalable/public/default/events";

const boxesOf = (ui, ...ids) =>
  Promise.all(
    ids.map((id) =>
      ui.page
        .getByRole("button", { name: `Segment ${id},` })
        .evaluate((block) => block.getBoundingClientRect().toJSON()),
    ),
  );

flow(
  "a migrated topic's partitions lie above its segments, and keep their messages",
  async (ui, broker) => {
    await broker.admin("PUT", `${TOPICS}/events/partitions`, 2);
    await broker.admin("PUT", `${TOPICS}/events/subscription/s`);
    await broker.send("events", [{ value: "old" }]);
    await broker.admin("POST", `${SCALABLE}/migrate`);
    await broker.admin("POST", `${SCALABLE}/permissions/app`, ["consume"]);
    await ui.open("namespaces/public/default/policies?q=roles");
    await ui.act("Edit app on events", { produce: true });
    await ui.follow("events");
    await ui.click("Segment 1, sealed");
    await ui.expectFact("Was", "persistent://public/default/events-partition-1");
    const [first, second, child] = await boxesOf(ui, 0, 1, 2);
    assert(first.bottom < second.top && second.bottom < child.top);
    await ui.follow("Messages");
    await ui.openMessage("old");
    await ui.expectFact("s", "waiting");
    await ui.act("Edit and resend");
    await ui.expectValues(["old", "old"]);
  },
);

flow("a scalable topic is created, found, split, merged, read and deleted", async (ui, broker) => {
  const segment = (id, state) => `Segment ${id}, ${state}`;
  const backlog = async () => (await broker.get(`${SCALABLE}/stats`)).subscriptions.s.msgBacklog;
  await ui.open("namespaces/public/default/topics");
  await ui.act("New topic", {
    Name: "events",
    "Scalable: segments split and merge, for Pulsar 5's V5 clients": true,
    Segments: "2",
  });
  await ui.see("scalable, 2 segments");
  await ui.open("?q=topic://public/default/events");
  await ui.follow("events");
  await ui.act("Send message", { Payload: "before", Key: "k" });
  await ui.act("New subscription", { Name: "s", "The earliest message": true });
  assert.equal(await backlog(), 1);

  await ui.click(segment(1, "active"));
  await ui.act("Split");
  await ui.expectFact("Children", "2, 3");
  await ui.click(segment(2, "active"));
  await ui.act("Merge with 0");
  await ui.click(segment(4, "active"));
  await ui.expectFact("Key hashes", "0000–bfff, 75% of the keys");
  await ui.see("2 active segments, 3 sealed");
  const [first, parent, merged, last] = await boxesOf(ui, 0, 2, 4, 3);
  assert.deepEqual(
    [merged.left, merged.right, first.bottom, merged.bottom].map(Math.round),
    [first.left, parent.right, parent.bottom, last.bottom].map(Math.round),
  );
  assert(merged.top > parent.bottom && Math.abs(merged.width / last.width - 3) < 0.1);

  await broker.send("events", [{ value: "after", key: "k" }], "topic");
  await ui.act("Clear s");
  assert.equal(await backlog(), 0);
  await ui.act("Reset s");
  assert.equal(await backlog(), 2);
  await ui.see("no consumers");

  await ui.follow("Messages");
  await ui.expectValues(["after", "before"]);
  await ui.openMessage("before");
  await ui.expectFact("s", "waiting");
  await ui.click("Tail");
  await ui.see("Live");
  await broker.admin("POST", `${SCALABLE}/merge/4/3`);
  await ui.act("Edit and resend", { Payload: "again" });
  await ui.expectValues(["again", "after", "before"]);

  await ui.follow("Policies");
  await ui.act("Edit Auto-scaling", { "Most segments": "8" });
  assert.deepEqual(await broker.get(`${SCALABLE}/autoScalePolicy`), { maxSegments: 8 });
  await ui.follow("Overview");
  await ui.act("Unload");
  await ui.act("Delete s", { "Type its name to confirm": "s" });
  await ui.see("No subscriptions yet");
  await ui.act("Delete topic", { "Type its name to confirm": "events" });
  await eventually(async () => assert.equal((await broker.request("GET", SCALABLE)).status, 404));
});
