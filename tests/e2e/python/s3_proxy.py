"""A proxy in front of an S3 server, which can misbehave."""

import http.client
import http.server
import re
import threading

DROP = "close the connection without an answer"


class Proxy(http.server.ThreadingHTTPServer):
    """`interfere(method, path)` returns a (status, body) to answer with, DROP or None."""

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
        self.server.authorization = self.headers["Authorization"]
        if answer == DROP:
            return
        signed = re.search("SignedHeaders=([^,]*)", self.headers["Authorization"])[1]
        if any(name not in self.headers for name in signed.split(";")):
            answer = 403, b"<Error><Code>SignatureDoesNotMatch</Code></Error>"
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

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass
