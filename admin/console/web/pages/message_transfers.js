// Moving many messages: into a file, out of one, and from a dead-letter topic back to their own.
import { html } from "../vendor/libraries.js";
import { change, get, linesOf, noteChange } from "../lib/api.js";
import { bytes, count, plural } from "../lib/format.js";
import { ownTopicPath, queryOf, topicPath } from "../lib/names.js";
import { ask, notifyFailure, saveFile, showJob } from "../ui/dialog.js";
import { Check, FieldError, Select, Text } from "../ui/form.js";

/** @typedef {import("../lib/names.js").Topic} Topic */
/** @typedef {Record<string, unknown>} Filters */

/** The broker's limit. It closes the connection on more, and a browser then hides its reason. */
const LARGEST_IMPORT = 96 * 2 ** 20;

/** The lines go into the file unparsed. @param {Topic} topic @param {string} scope @param {Filters} filters */
export const exportMessages = (topic, scope, filters) =>
  showJob(`Export from ${topic.name}`, "No file has been saved.", async (job) => {
    const parts = [];
    let messages = 0;
    for await (const lines of linesOf("GET", `${scope}/export?${queryOf(filters)}`, job.signal)) {
      parts.push(new Blob(lines.map((line) => `${line}\n`)));
      for (const line of lines) {
        if (line.startsWith('{"notice":')) job.remark(JSON.parse(line).notice);
        else if (!line.startsWith('{"schema":')) messages++;
      }
      job.say(`${plural(messages, "message")} so far…`);
    }
    if (messages === 0) return "There is no message to export.";
    const [name, file] = [`${topic.name}.jsonl`, new Blob(parts)];
    saveFile(name, file);
    return `Exported ${plural(messages, "message")} as ${name}, ${bytes(file.size)}.`;
  });

/** @param {Topic} topic */
export const askToImport = (topic) =>
  ask({
    title: `Import into ${topic.name}`,
    label: "Import",
    body: html`<${Text} name="file" type="file" about="line \\d|body" label="File of JSON lines"
        hint='An export, or lines such as {"value": "Hello", "key": "k"}. If one is refused, none is sent.' />
      <${Check} name="check" label="Check payloads against their schema" initial />`,
    async submit(values) {
      const file = values.data.get("file");
      if (!(file instanceof File) || !file.name) throw new FieldError("file", "Choose a file");
      if (file.size > LARGEST_IMPORT) {
        const advice = "“geminga admin topics import” takes any size";
        throw new FieldError("file", `This is over ${bytes(LARGEST_IMPORT)}. ${advice}`);
      }
      const path = `${ownTopicPath(topic)}/import?check=${values.flag("check")}`;
      return `Imported ${plural((await change("POST", path, file)).sent, "message")}`;
    },
  });

/** @param {string} path @param {import("../ui/dialog.js").Job} job */
async function sendBack(path, job) {
  let summary = "";
  for await (const lines of linesOf("POST", path, job.signal)) {
    for (const { id, problem, notice, progress } of lines.map((line) => JSON.parse(line))) {
      if (problem || notice) job.remark(notice ?? `${id}: ${problem}`);
      if (!progress) continue;
      const others = [
        [progress.failed, "failed"],
        [progress.acknowledgedBefore, "had been acknowledged before"],
        [progress.unreadable, "could not be read"],
        [progress.missed, "had been deleted"],
      ].flatMap(([number, fate]) => (number > 0 ? `${count(number)} ${fate}.` : []));
      summary = [`Sent back ${plural(progress.sent, "message")}.`, ...others].join(" ");
      job.say(summary);
    }
  }
  return summary;
}

/** @param {Topic} topic @param {string} scope @param {Filters} filters @param {string} which says what the filters choose */
export async function askToSendBack(topic, scope, filters, which) {
  /** @type {string[] | void} */
  const names = await get(`${topicPath(topic)}/subscriptions`).catch(notifyFailure);
  if (!names) return;
  const options = { "": "None", ...Object.fromEntries(names.map((name) => [`:${name}`, name])) };
  const title = `Send back from ${topic.name}`;
  ask({
    title,
    label: "Send back",
    body: html`<p>${which} is sent to the topic that it came from, where every subscription gets it again. It also stays here.</p>
      <${Select} name="subscription" label="Acknowledge on" options=${options}
        hint="With a subscription, only its backlog is sent, so that nothing goes twice." />
      <${Text} name="destination" label="Send to another topic" placeholder="The one in the property REAL_TOPIC" />`,
    async submit(values) {
      const query = queryOf({
        ...filters,
        subscription: values.exact("subscription").slice(1),
        destination: values.text("destination"),
      });
      showJob(title, "What has been sent stays sent, and may be a little more.", (job) =>
        sendBack(`${scope}/sendBack?${query}`, job).finally(noteChange),
      );
    },
  });
}
