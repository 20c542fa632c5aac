// The console reads sizes and times as the broker does. tests/unit/quantity_test.c has the same rows.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { parseQuantity } from "../../admin/console/web/lib/quantity.js";
import { NAMESPACE } from "./broker.js";
import { flow } from "./harness.js";

const rows = JSON.parse(readFileSync(new URL("../fixtures/quantities.json", import.meta.url)));

test("every spelling gives its count, or names its fault", () => {
  for (const [kind, texts, expected] of rows) {
    for (const text of texts) {
      if (typeof expected === "number") assert.equal(parseQuantity(kind, text), expected, text);
      else assert.throws(() => parseQuantity(kind, text), new RegExp(expected), text);
    }
  }
});

flow("a unit that is typed wins over the chosen one", async (ui, broker) => {
  await ui.open("namespaces/public/default/policies");
  await ui.act("Edit Retention", { Time: "1.5h", Size: "10GB" });
  assert.deepEqual(await broker.get(`${NAMESPACE}/retention`), {
    retentionTimeInMinutes: 90,
    retentionSizeInMB: 10240,
  });
});
