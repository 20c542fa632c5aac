// A real broker and a real browser.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium, firefox } from "playwright-core";

export const BINARY = process.env.GEMINGA ?? "build/geminga";
export const IN_FIREFOX = process.env.CONSOLE_BROWSER === "firefox";
export const NAMESPACE = "/admin/v2/namespaces/public/default";
export const TOPICS = "/admin/v2/persistent/public/default";

const KEY = `data:;base64,${btoa("a key of thirty-two bytes, or more")}`;

/** The flags of a broker that wants tokens, with the super-user root. */
export const SECURED = [
  "authenticationEnabled=true",
  "authorizationEnabled=true",
  "authenticationProviders=token",
  "superUserRoles=root",
  `tokenSecretKey=${KEY}`,
].map((setting) => `--set=${setting}`);

/** Were it ever taken for HTML, it would add an element and report an error. */
export const MARKUP = "<img src=x onerror=alert(1)><b>bold";

export const PATIENCE_MS = 30_000;

/** Tries until the check passes, and gives what it returns. */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(25)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export class Broker {
  folder = mkdtempSync(join(tmpdir(), "geminga-console-"));
  token = "";
  log = "";

  async start(flags = []) {
    const ready = join(this.folder, "ready.json");
    const ports = [
      "--set=brokerServicePort=0",
      `--set=webServicePort=${this.url ? new URL(this.url).port : 0}`,
    ];
    const data = flags.includes("--ephemeral") ? [] : ["--data-dir", join(this.folder, "data")];
    this.process = spawn(BINARY, ["serve", "--ready-file", ready, ...data, ...ports, ...flags], {
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.process.stderr.on("data", (text) => (this.log += text));
    await eventually(() => assert(existsSync(ready), this.log));
    ({ webServiceUrl: this.url, brokerServiceUrl: this.serviceUrl } = JSON.parse(
      readFileSync(ready, "utf8"),
    ));
    return this;
  }

  /** A sanitizer's finding, a leak included, shows in the exit code. */
  async stop() {
    if (this.process.exitCode === null && this.process.signalCode === null) {
      this.process.kill();
      await once(this.process, "exit");
    }
    assert.equal(this.process.exitCode, 0, this.log);
  }

  /** It takes connections meanwhile, and answers none. */
  async whilePaused(act) {
    this.process.kill("SIGSTOP");
    await act().finally(() => this.process.kill("SIGCONT"));
  }

  request(method, path, body) {
    const headers = this.token ? { Authorization: `Bearer ${this.token}` } : {};
    body = body instanceof Blob || body instanceof FormData ? body : JSON.stringify(body);
    return fetch(this.url + path, { method, headers, body });
  }

  async admin(method, path, body) {
    const response = await this.request(method, path, body);
    const text = await response.text();
    assert(response.ok, `${method} ${path}: ${text}`);
    return text ? JSON.parse(text) : null;
  }

  get = (path) => this.admin("GET", path);

  /** Each message is a payload, or an object as the REST producer takes it. */
  publish(topic, messages, fields = { valueSchema: { type: "BYTES" } }, domain = "persistent") {
    messages = messages.map((payload) => (typeof payload === "string" ? { payload } : payload));
    return this.admin("POST", `/topics/${domain}/public/default/${topic}`, { ...fields, messages });
  }

  /** Each message is a line of an import. It gives their ids. */
  async send(topic, lines, domain = "persistent") {
    const body = new Blob(lines.map((line) => `${JSON.stringify(line)}\n`));
    const path = `/geminga/v1/topics/${domain}/public/default/${topic}/import`;
    return (await this.admin("POST", path, body)).ids;
  }

  /** The path is as function/public/default/name/version. */
  uploadPackage(path, metadata) {
    const form = new FormData();
    form.set("metadata", new Blob([JSON.stringify(metadata)], { type: "application/json" }));
    form.set("file", new Blob(["contents"]));
    return this.admin("POST", `/admin/v3/packages/${path}`, form);
  }

  async stored(topic) {
    const path = `/geminga/v1/topics/persistent/public/default/${topic}/export`;
    const lines = await (await this.request("GET", path)).text();
    return lines.split("\n").flatMap((line) => (line ? JSON.parse(line) : []));
  }

  /** An unload shows in that the next message starts a new ledger. */
  async expectUnload(topic, act) {
    const ledger = async () =>
      (await this.publish(topic, [""])).messagePublishResults[0].messageId.split(":")[0];
    const before = await ledger();
    await act();
    await eventually(async () => assert.notEqual(await ledger(), before));
  }

  async backlog(topic, subscription) {
    return (await this.get(`${TOPICS}/${topic}/stats`)).subscriptions[subscription].msgBacklog;
  }
}

export const tokenOf = (role) =>
  execFileSync(BINARY, ["tokens", "create", "--secret-key", KEY, "--subject", role], {
    encoding: "utf8",
  }).trim();

const onPath = (...names) =>
  (process.env.PATH ?? "")
    .split(":")
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .find(existsSync);

/** It is the system's Chromium, or with CONSOLE_BROWSER=firefox its Firefox, which Playwright drives
 * by WebDriver BiDi. By default its zone is one that cannot be taken for UTC. */
export function launchBrowser({ zone = "Asia/Kolkata", downloadsPath }) {
  const options = { env: { ...process.env, TZ: zone }, downloadsPath };
  if (IN_FIREFOX) {
    return firefox.launch({
      ...options,
      channel: "moz-firefox",
      executablePath: process.env.FIREFOX ?? onPath("firefox-esr", "firefox"),
      firefoxUserPrefs: { "dom.events.testing.asyncClipboard": true, "network.dns.disabled": true },
    });
  }
  const executablePath = process.env.CHROMIUM ?? onPath("chromium");
  return chromium.launch({ ...options, executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
