import assert from "node:assert/strict";
import { MARKUP, NAMESPACE, TOPICS, eventually } from "./broker.js";
import { flow } from "./harness.js";

flow("a tenant and a namespace are created, found and deleted", async (ui, broker) => {
  await ui.page.goto(broker.url);
  assert.equal(ui.page.url(), `${broker.url}/console/`);
  await ui.act("New tenant", { Name: "shop", "Admin roles": `alice, ${MARKUP}` });
  assert.deepEqual((await broker.get("/admin/v2/tenants/shop")).adminRoles.sort(), [
    MARKUP,
    "alice",
  ]);

  await ui.act("Add namespace to shop", {
    Name: "a-b_c=d:e.f",
    Description: MARKUP,
    "Message TTL": "1.5",
    "Retain them, by time and size": true,
    "Retention time": "2",
    "Storage cap": "512",
    "Unit of storage cap": "MiB",
    "Create subscriptions automatically": false,
  });
  const made = await broker.get("/admin/v2/namespaces/shop/a-b_c=d:e.f");
  assert.equal(made.message_ttl_in_seconds, 5400);
  assert.deepEqual(made.retention_policies, {
    retentionTimeInMinutes: 2880,
    retentionSizeInMB: -1,
  });
  assert.deepEqual(made.storage_limit, { sizeInMB: 512 });
  assert.deepEqual(made.autoSubscriptionCreationOverride, { allowAutoSubscriptionCreation: false });
  await ui.see(MARKUP);

  await ui.act("Edit description", { Description: "" });
  assert.deepEqual(await broker.get("/admin/v2/namespaces/shop/a-b_c=d:e.f/properties"), {});
  await ui.act("Edit description", { Description: MARKUP });

  await broker.admin("PUT", "/admin/v2/clusters/east", {});
  await ui.follow("Namespaces");
  await ui.act("Edit tenant shop", { "Admin roles": "bob", east: true });
  const { adminRoles, allowedClusters } = await broker.get("/admin/v2/tenants/shop");
  assert.deepEqual([adminRoles, allowedClusters.sort()], [["bob"], ["east", "standalone"]]);
  await ui.page.getByRole("searchbox").fill("SHOP bold");
  await ui.page.reload();
  await ui.see(MARKUP);
  assert.deepEqual(await ui.page.getByRole("heading", { level: 2 }).allInnerTexts(), ["shop"]);

  await ui.click("Delete tenant shop");
  await ui.submit({ "Type its name to confirm": "shop" });
  assert.match(await ui.dialog.locator(".problem").innerText(), /namespaces/);
  await ui.click("Cancel");
  await ui.click("Delete shop/a-b_c=d:e.f");
  await ui.submit({ "Type its name to confirm": "a-b" });
  await ui.errorAt("Type its name to confirm", /Type a-b_c/);
  assert.equal((await broker.get("/admin/v2/namespaces/shop")).length, 1);
  await ui.submit({ "Type its name to confirm": "a-b_c=d:e.f" });
  await ui.see("Deleted a-b_c");
  await ui.page.getByRole("searchbox").fill("");
  await ui.act("Delete tenant shop", { "Type its name to confirm": "shop" });
  assert.deepEqual(await broker.get("/admin/v2/tenants"), ["public", "pulsar"]);
});

flow("an error stands beside its field, and the form keeps what was typed", async (ui, broker) => {
  await ui.open();
  await ui.click("New namespace");
  for (const [fields, label, pattern] of [
    [{ Name: "a b", Description: "kept", "Message TTL": "7" }, "Name", /Only letters/],
    [{ Name: "n".repeat(129) }, "Name", /longer than 128/],
    [{ Name: ".." }, "Name", /cannot address/],
    [{ Name: "default" }, "Name", /already exists/],
    [{ Name: "new", "Storage cap": "lots" }, "Storage cap", /Expected a size/],
    [{ "Storage cap": "9999999" }, "Storage cap", /^Storage cap must be from 1 MiB to/],
    [{ "Storage cap": "", Description: "d".repeat(129) }, "Description", /128/],
  ]) {
    await ui.submit(fields);
    await ui.errorAt(label, pattern);
    assert.ok(await ui.field(label).evaluate((input) => input.matches(":focus")));
    assert.equal(await ui.field("Message TTL").inputValue(), "7");
  }
  assert.deepEqual(await broker.get("/admin/v2/namespaces/public"), ["public/default"]);
  await ui.submit({ Description: "" });
  await ui.see("Created public/new");
  const made = await broker.get("/geminga/v1/namespaces/public/new/policies");
  const own = made.filter((policy) => policy.own !== null && policy.form?.group !== "Replication");
  assert.deepEqual(
    own.map((policy) => policy.name).filter((name) => name !== "properties"),
    ["messageTTL"],
  );
});

flow("the overview is live, and acts on bundles", async (ui, broker) => {
  await broker.admin("PUT", `${TOPICS}/t/subscription/s`);
  await ui.open("namespaces/public/default");
  const plot = ui.page.getByRole("figure", { name: "Backlog" });
  await plot.locator("canvas").waitFor();
  const fill = async () => {
    await broker.publish("t", Array(7).fill("m"));
    await plot.getByText("7", { exact: true }).waitFor();
  };
  await fill();

  const bundle = await (
    await broker.request("GET", "/lookup/v2/topic/persistent/public/default/t/bundle")
  ).text();
  const other = bundle.startsWith("0x00000000") ? "0x40000000_0x80000000" : "0x00000000_0x40000000";
  await ui.act(`Clear backlog ${other}`);
  assert.equal(await broker.backlog("t", "s"), 7);
  await ui.act(`Clear backlog ${bundle}`);
  assert.equal(await broker.backlog("t", "s"), 0);
  await fill();
  await ui.act("Clear all backlog");
  assert.equal(await broker.backlog("t", "s"), 0);

  for (const button of [`Unload ${bundle}`, "Unload all"]) {
    await broker.expectUnload("t", () => ui.act(button));
  }
  await ui.act(`Split ${bundle}`);
  assert.equal((await broker.get(`${NAMESPACE}/bundles`)).numBundles, 5);
  await eventually(async () => assert.equal(await ui.page.getByRole("row").count(), 6));
});

flow("topics are created, grown, unloaded and deleted", async (ui, broker) => {
  await ui.open("namespaces/public/default/topics");
  const odd = "<b>a b+c%41?#";
  await ui.act("New topic", { Name: odd });
  await ui.act("New topic", { Name: "wide", Partitions: "2" });
  await ui.act("New topic", {
    Name: "fleeting",
    "Non-persistent: only connected consumers get them": true,
  });
  await ui.click("New topic");
  await ui.submit({ Name: "wide" });
  await ui.errorAt("Name", /exist/);
  await ui.page.keyboard.press("Escape");

  await ui.act("Add partitions to wide", { "Partitions in all": "5" });
  assert.equal((await broker.get(`${TOPICS}/wide/partitions`)).partitions, 5);
  await broker.admin("PUT", `${TOPICS}/wide/subscription/s`);
  await broker.publish("wide", ["a", "b", "c"]);
  await eventually(async () => {
    const [, producers, subscriptions, , , backlog] = await ui.cells("wide");
    assert.deepEqual([producers, subscriptions, backlog], ["0", "1", "3"]);
  });
  await broker.expectUnload(encodeURIComponent(odd), () => ui.act(`Unload ${odd}`));
  await ui.page.getByRole("button", { name: /^Non-persistent/ }).click();
  assert.deepEqual(await ui.page.locator("tbody a").allInnerTexts(), ["fleeting"]);
  await ui.act("Delete fleeting", { "Type its name to confirm": "fleeting" });
  await ui.page.getByRole("button", { name: /^All/ }).click();
  await ui.act("Delete wide", { "Type its name to confirm": "wide" });
  assert.deepEqual(await broker.get(`${NAMESPACE}/topics?mode=ALL`), [
    `persistent://public/default/${odd}`,
  ]);

  await ui.follow(odd);
  await ui.act("Delete topic", { "Type its name to confirm": odd });
  await ui.see("No topics yet");
});

flow(
  "10,000 topics are paged, sorted and searched, all by keyboard",
  async (ui, broker) => {
    await Promise.all(
      Array.from({ length: 20 }, async (_, first) => {
        for (let n = first; n < 10_000; n += 20) await broker.admin("PUT", `${TOPICS}/topic-${n}`);
      }),
    );
    await broker.publish("topic-7777", ["the only message"]);
    const { keyboard } = ui.page;
    const names = () => ui.page.locator("tbody a").allInnerTexts();
    await ui.open();
    await ui.see("10,000");
    await keyboard.press("j");
    await keyboard.press("Enter");
    await ui.see("Bundles");
    await keyboard.press("2");
    await ui.see("1–100 of 10,000");
    await ui.page.getByRole("button", { name: "Next" }).press("Enter");
    await ui.see("101–200 of 10,000");
    assert.deepEqual((await names()).slice(0, 2), ["topic-100", "topic-101"]);
    await ui.page.getByRole("button", { name: "Storage" }).press("Enter");
    await ui.see("1–100 of 10,000");
    assert.equal((await names())[0], "topic-7777");

    await keyboard.press("/");
    await keyboard.type("9876");
    await eventually(async () => assert.deepEqual(await names(), ["topic-9876"]));
    await keyboard.press("Enter");
    await ui.page.getByRole("heading", { name: "topic-9876" }).waitFor();
    await keyboard.press("u");
    await ui.see("1–100 of 10,000");

    await broker.admin("PUT", "/admin/v2/namespaces/public/other");
    await broker.admin("PUT", "/admin/v2/persistent/public/other/a-topic-7");
    await ui.open("?q=topic-7");
    await ui.see("100 topics at most");
    assert.equal((await names())[0], "topic-7");
    for (const [search, expected] of [
      ["persistent://public/default/topic-9876-partition-1", ["topic-9876", "public/default"]],
      ["A-TOPIC", ["a-topic-7", "public/other"]],
    ]) {
      await ui.page.getByRole("searchbox").fill(search);
      await eventually(async () => assert.deepEqual(await names(), expected));
    }
  },
  ["--ephemeral"],
);
