"""A functions worker that keeps what it is sent, and runs nothing."""

import email.parser
import email.policy
import http.server
import json
import threading

BUILT_INS = [
    {"name": "jdbc-postgres", "description": "Rows " * 20, "sinkClass": "a.Sink"},
    {"name": "debezium-mysql", "description": "Changes", "sourceClass": "a.Source"},
]

RUNNING = {"running": True, "error": "", "workerId": "w", "latestSystemExceptions": []}
STOPPED = {"running": False, "error": "", "workerId": "w"}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def form(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        message = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + body)
        return {
            part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True)
            for part in message.iter_parts()
        }

    def serve(self):
        status, reply = self.server.answer(self.command, self.path, self.form())
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) + self.server.missing_bytes))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def log_message(self, *_):
        pass


class MockWorker(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # each as "METHOD path", without /admin/v3/
        self.form = {}  # the latest that had parts
        self.configs, self.code = {}, {}  # by path
        self.refusal = None  # a status and a reason, for every request
        self.kept_fields = set()  # an update leaves these as they are
        self.instance = RUNNING  # the status of every component's one instance
        self.missing_bytes = 0  # by which each reply is cut short
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def changes(self):
        """The requests that changed something since the last call."""
        requests, self.requests = self.requests, []
        return [each for each in requests if not each.startswith("GET")]

    def answer(self, method, path, form):
        path = path.removeprefix("/admin/v3/")
        self.requests.append(f"{method} {path}")
        self.form = form or self.form
        parts = path.split("?")[0].split("/")
        name = "/".join(parts[:4])
        if self.refusal:
            return self.refusal[0], {"reason": self.refusal[1]}
        if len(parts) == 2 or path.startswith("/admin/v2/"):
            return 200, BUILT_INS
        if len(parts) == 3:
            return 200, [key.split("/")[3] for key in self.configs if key.startswith(path)]
        if method == "POST" and len(parts) == 4:
            self.configs[name] = {}
        if name not in self.configs:
            return 404, {"reason": f"{parts[3]} doesn't exist"}
        if len(parts) > 4:
            replies = {"download": self.code.get(name), "trigger": b"got " + form.get("data", b"")}
            if parts[4] == "status":
                replies["status"] = {"instances": [{"instanceId": 0, "status": self.instance}]}
            return 200, replies.get(parts[-1], {"numRunning": 1})
        if method == "DELETE":
            del self.configs[name]
        elif method != "GET":
            config = json.loads(form[f"{parts[0][:-1]}Config"])
            kept = self.kept_fields if method == "PUT" else ()
            self.configs[name] |= {key: value for key, value in config.items() if key not in kept}
            self.code[name] = form.get("data") or form.get("url") or self.code.get(name)
        return 200, self.configs[name] if method == "GET" else b""
