// A stand-in for the functions worker, on loopback. Its replies have the form of Pulsar's.
import { once } from "node:events";
import { createServer } from "node:http";

/** Each component is at its path below /admin/v3, with a configuration and its instances' statuses. */
export class Worker {
  components = new Map();

  async start() {
    this.server = createServer((request, response) => {
      const [status, body] = this.answer(request.method, decodeURIComponent(request.url));
      response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
    });
    await once(this.server.listen(this.port ?? 0, "127.0.0.1").unref(), "listening");
    this.port = this.server.address().port;
    this.flag = `--set=functionWorkerWebServiceURL=http://127.0.0.1:${this.port}`;
    return this;
  }

  stop() {
    this.server.close().closeAllConnections();
  }

  add(path, config, ...statuses) {
    const instances = statuses.map((status, instanceId) => ({
      instanceId,
      status: { running: true, error: "", numRestarts: 0, ...status },
    }));
    this.components.set(path, { config, instances });
  }

  answer(method, url) {
    const [kind, tenant, namespace, name, verb] = url.split("/").slice(3);
    const list = `${kind}/${tenant}/${namespace}/`;
    if (!name) {
      const paths = [...this.components.keys()].filter((path) => path.startsWith(list));
      return [200, paths.map((path) => path.slice(list.length))];
    }
    const { config, instances } = this.components.get(list + name) ?? {};
    if (!config) return [404, { reason: `${name} doesn't exist` }];
    if (method === "GET" && !verb) return [200, { tenant, namespace, name, ...config }];
    if (method === "GET") {
      if (instances.length === 0) return [500, { reason: "No status can be had" }];
      const numRunning = instances.filter(({ status }) => status.running).length;
      return [200, { numInstances: instances.length, numRunning, instances }];
    }
    if (method === "DELETE") this.components.delete(list + name);
    for (const instance of instances) instance.status = { running: verb !== "stop", error: "" };
    return [204];
  }
}
