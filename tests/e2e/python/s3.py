"""A real S3 server on loopback, and a proxy in front of it that can misbehave."""

import contextlib
import http.client
import http.server
import json
import os
import re
import socket
import subprocess
import threading

from harness import eventually

KEY_ID, SECRET = "geminga", "a secret/with+signs"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class S3:
    def __init__(self, folder):
        config = folder / "s3.json"
        credentials = [{"accessKey": KEY_ID, "secretKey": SECRET}]
        identity = {
            "name": "test",
            "credentials": credentials,
            "actions": ["Admin", "Read", "Write", "List"],
        }
        config.write_text(json.dumps({"identities": [identity]}))
        names = [
            f"{part}.port{kind}"
            for part in ("s3", "master", "volume", "filer")
            for kind in ("", ".grpc")
        ]
        ports = free_ports(len(names))
        self.port = ports[0]
        self.url = f"http://127.0.0.1:{self.port}"
        command = [
            os.environ["WEED"],
            "server",
            "-s3",
            f"-dir={folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
        ]
        command += [f"-s3.config={config}", "-s3.port.iceberg=0", "-master.telemetry=false"]
        command += ["-master.volumeSizeLimitMB=256", "-volume.max=200", "-volume.preStopSeconds=0"]
        command += [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        eventually(lambda: "ListAllMyBuckets" in self.request("GET", ""), 120)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def request(self, method, path):
        command = [
            "curl",
            "-s",
            "--noproxy",
            "*",
            "-X",
            method,
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            f"{KEY_ID}:{SECRET}",
        ]
        command += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", f"{self.url}/{path}"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    def keys(self, bucket):
        return re.findall("<Key>(.*?)</Key>", self.request("GET", bucket))

    def uploads(self, bucket):
        return re.findall("<UploadId>(.*?)</UploadId>", self.request("GET", f"{bucket}?uploads="))


class Proxy(http.server.ThreadingHTTPServer):
    """`interfere(method, path)` returns a (status, body) to answer with, or None to pass it on."""

    daemon_threads = True

    def __init__(self, s3):
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.s3, self.url = s3, f"http://127.0.0.1:{self.server_port}"
        self.interfere = lambda method, path: None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request, client_address):
        """A broker that is killed leaves in the middle of a request."""


class ProxyHandler(http.server.BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer, etag = self.server.interfere(self.command, self.path), None
        if not answer:
            connection = http.client.HTTPConnection("127.0.0.1", self.server.s3.port)
            connection.request(
                self.command,
                self.path,
                body,
                {k: v for k, v in self.headers.items() if k != "Expect"},
            )
            response = connection.getresponse()
            answer, etag = (response.status, response.read()), response.getheader("ETag")
        self.send_response(answer[0])
        if etag:
            self.send_header("ETag", etag)
        self.send_header("Content-Length", str(len(answer[1])))
        self.end_headers()
        self.wfile.write(answer[1])

    do_GET = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    def log_message(self, *_):
        pass
