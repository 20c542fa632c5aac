// The console reads sizes and times as the broker does. tests/unit/quantity_test.c has the same rows.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { parseQuantity } from "../../admin/console/web/lib/quantity.js";
import { parseTime } from "../../admin/console/web/lib/time.js";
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

test("a time is read with its zone, or refused", () => {
  for (const text of [
    "2026-03-01T12:00:05.250Z",
    "2026-03-01 17:30:05.25 UTC+5:30",
    "2026-03-01 04:00:05.250-0800",
    "1772366405250",
  ]) {
    assert.equal(parseTime(text), 1772366405250, text);
  }
  assert(Math.abs(Date.now() - parseTime("1.5h ago") - 54e5) < 6e4);
  for (const text of ["2026-02-31", "2026-03-01 25:00", "2026-03-01 12:00 CET", "2026", "noon"]) {
    assert.throws(() => parseTime(text), /Expected a time/, text);
  }
});

flow("a unit that is typed wins over the chosen one", async (ui, broker) => {
  await ui.open("namespaces/public/default/policies");
  await ui.act("Edit Retention", { "Retention time": "1.5h", "Retention size": "10GB" });
  assert.deepEqual(await broker.get(`${NAMESPACE}/retention`), {
    retentionTimeInMinutes: 90,
    retentionSizeInMB: 10240,
  });
});
