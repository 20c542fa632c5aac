// No slip of the mouse deletes a message, drops a client or lets anybody in.
import assert from "node:assert/strict";
import { NAMESPACE, SECURED, TOPICS, tokenOf } from "./broker.js";
import { flow } from "./harness.js";

const SHEET = "/geminga/v1/namespaces/public/default/policies";
const POLICIES = "namespaces/public/default/policies";
const WEEK = { retentionTimeInMinutes: 10080, retentionSizeInMB: -1 };

const button = (ui, name) => ui.page.getByRole("button", { name, exact: true });

flow("a double click only asks", async (ui, broker) => {
  await broker.admin("POST", `${NAMESPACE}/messageTTL`, 60);
  await broker.admin("POST", `${NAMESPACE}/retention`, WEEK);
  for (const role of ["a", "b"]) {
    await broker.admin("POST", `${NAMESPACE}/permissions/${role}`, ["consume"]);
  }
  const before = await broker.get(NAMESPACE);
  for (const [page, name] of [
    ["namespaces/public/default", "Unload all"],
    [`${POLICIES}?own=true`, "Reset Message TTL"],
    [`${POLICIES}?own=true`, "Revoke a"],
  ]) {
    await ui.open(page);
    await button(ui, name).dblclick();
    // The second click may as well land on the dialog's own button.
    await ui.dialog.locator("button.primary").dispatchEvent("click", { detail: 2 });
    await ui.click("Cancel");
  }
  assert.deepEqual(await broker.get(NAMESPACE), before);

  await ui.click("Reset Message TTL");
  await ui.dialog.locator("button.primary").dblclick();
  await ui.see("Reset: Message TTL");
  assert.equal(await broker.get(`${NAMESPACE}/messageTTL`), null);
  assert.deepEqual(await broker.get(`${NAMESPACE}/retention`), WEEK);
});

flow("a form that is saved unchanged changes nothing", async (ui, broker) => {
  const before = await broker.get(SHEET);
  await ui.open(POLICIES);
  await ui.see("consumed messages stay for a short grace");
  for (const { form } of before.filter((policy) => policy.form)) {
    await ui.act(`Edit ${form.title}`);
  }
  assert.deepEqual(await broker.get(SHEET), before);

  await ui.act("Edit Message TTL", { "Set it here even if it is unchanged": true });
  assert.equal(await broker.get(`${NAMESPACE}/messageTTL`), 0);
  await ui.act("Edit Retention", { "Delete them": true });
  await ui.see("Consumed messages are deleted at once");
  await ui.act("Edit Retention", { "Retain them, by time and size": true, "Retention time": "7" });
  assert.deepEqual(await broker.get(`${NAMESPACE}/retention`), WEEK);
});

flow(
  "a new namespace keeps the broker's retention",
  async (ui, broker) => {
    await ui.open();
    await ui.act("New namespace", { Name: "new" });
    const sheet = await broker.get("/geminga/v1/namespaces/public/new/policies");
    assert.deepEqual(sheet.find(({ name }) => name === "retention").value, WEEK);
  },
  ["--set=defaultRetentionTimeInMinutes=10080", "--set=defaultRetentionSizeInMB=-1"],
);

flow("a negative limit is refused", async (ui, broker) => {
  const before = await broker.get(SHEET);
  await ui.open(POLICIES);
  for (const [title, label, text] of [
    ["Backlog quota by size", "Size", "-3"],
    ["Dispatch rate of a topic", "Messages", "-100"],
  ]) {
    await ui.click(`Edit ${title}`);
    await ui.submit({ [label]: text });
    await ui.errorAt(label, /must not be negative/);
    await ui.click("Cancel");
  }
  assert.deepEqual(await broker.get(SHEET), before);
});

flow(
  "a role is revoked whole, and is not replaced or granted again unasked",
  async (ui, broker) => {
    broker.token = tokenOf("root");
    await broker.admin("PUT", `${TOPICS}/t`);
    for (const role of ["app", "guest"]) {
      await broker.admin("POST", `${TOPICS}/t/permissions/${role}`, ["produce"]);
    }
    for (const role of ["app", "gone"]) {
      await broker.admin("POST", `${NAMESPACE}/permissions/${role}`, ["consume"]);
    }
    await ui.open(POLICIES);
    await ui.signIn(broker.token);
    await ui.act("Edit app on t", { consume: true });
    assert.deepEqual((await broker.get(`${TOPICS}/t/permissions`)).app.sort(), [
      "consume",
      "produce",
    ]);
    await ui.act("Revoke guest on t");
    assert.equal((await broker.get(`${TOPICS}/t/permissions`)).guest, undefined);

    await ui.click("Add role");
    await ui.submit({ Role: "app" });
    await ui.see("The role exists already, with consume");
    await ui.click("Cancel");

    await ui.click("Token for gone");
    await broker.admin("DELETE", `${NAMESPACE}/permissions/gone`);
    await ui.submit();
    await ui.see("has been revoked meanwhile");
    await ui.click("Cancel");
    assert.deepEqual(await broker.get(`${NAMESPACE}/permissions`), { app: ["consume"] });

    await ui.act("Revoke app");
    await ui.see("Revoked the role app, also on 1 topic");
    assert.deepEqual(await broker.get(`${TOPICS}/t/permissions`), {});
  },
  SECURED,
);
