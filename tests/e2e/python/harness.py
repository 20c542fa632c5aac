"""A real broker process, and small helpers around the official Python client."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

import pulsar

RELEASE = str(Path(__file__).resolve().parents[3] / "build" / "geminga")
BINARY = os.environ.get("GEMINGA", RELEASE)
NAMESPACE = "/admin/v2/namespaces/public/default"
TOPICS = "/admin/v2/persistent/public/default"
SHARED = pulsar.ConsumerType.Shared


class Broker:
    """Takes free ports at its first start, and the same ones at every later start."""

    patience_s = 30  # for a start

    def __init__(self, folder, binary=BINARY, wrapper=(), flags=(), **settings):
        self.wrapper, self.flags = wrapper, flags
        self.folder = folder
        self.binary = binary
        self.data = folder / "data"
        self.ready = folder / "ready.json"
        self.log = folder / "broker.log"
        self.settings = {"brokerServicePort": 0, "webServicePort": 0, **settings}
        self.process = None

    def command(self):
        command = [*self.wrapper, self.binary, "serve", *self.flags]
        command += ["--data-dir", self.data, "--ready-file", self.ready]
        return command + [f"--set={key}={value}" for key, value in self.settings.items()]

    def start(self):
        self.ready.unlink(missing_ok=True)
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command(), stderr=log)
        eventually(lambda: self.ready.exists() or self.process.poll() is not None, self.patience_s)
        assert self.ready.exists(), self.log.read_text()
        urls = json.loads(self.ready.read_text())
        self.url, self.web_url = urls.get("brokerServiceUrl"), urls.get("webServiceUrl")
        self.url_tls, self.web_url_tls = (
            urls.get("brokerServiceUrlTls"),
            urls.get("webServiceUrlTls"),
        )
        for key in urls.keys() - {"pid"}:
            self.settings[key.replace("Url", "Port")] = int(urls[key].rsplit(":", 1)[1])
        return self

    def stop(self):
        """A sanitizer's finding, a leak included, shows in the exit code."""
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL, self.log.read_text()

    def client(self, url=None, **options):
        return connect(url or self.url, **options)

    def request(self, method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.web_url + path, data, method=method)
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                return response.status, json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            return error.code, json.loads(error.read())

    def admin(self, method, path, body=None):
        status, reply = self.request(method, path, body)
        assert status in (200, 204), reply
        return reply

    def subscription(self, topic="t", name="s"):
        return self.admin("GET", f"{TOPICS}/{topic}/stats")["subscriptions"][name]

    def resident_mb(self):
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def disk_use(self):
        """The bytes that the store takes of the disk. Its files have holes, and come and go."""
        total = 0
        for path in self.data.glob("geminga.*"):
            with contextlib.suppress(FileNotFoundError):
                total += path.stat().st_blocks * 512
        return total

    def open_journal(self):
        """Commits until the next commit goes to the journal, which then lasts for a second."""
        path, deadline = self.data / "geminga.journal", time.monotonic() + 30

        def has_a_record():
            with contextlib.suppress(FileNotFoundError), path.open("rb") as journal:
                # The size in the first head, which is 0 until a record takes its place.
                return any(journal.read(32)[24:])
            return False

        while not has_a_record():
            assert time.monotonic() < deadline, "No journal came"
            self.admin("PUT", f"{NAMESPACE}/property/now/{time.monotonic_ns()}")

    def perf(self, *arguments, url=None):
        command = [self.binary, "perf", *arguments, "-u", url or self.url]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def connect(url, **options):
    return pulsar.Client(url, logger=pulsar.ConsoleLogger(pulsar.LoggerLevel.Error), **options)


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The condition never came true"
        time.sleep(0.01)


def subscribe(client, topic="t", name="s", **options):
    return client.subscribe(
        topic, name, initial_position=pulsar.InitialPosition.Earliest, **options
    )


def publish(client, texts, topic="t"):
    producer = client.create_producer(topic)
    ids = [producer.send(text.encode()) for text in texts]
    producer.close()
    return ids


def publish_async(producer, texts, **options):
    """Returns the list that each send's result will be appended to."""
    results = []
    for text in texts:
        producer.send_async(text.encode(), lambda result, _: results.append(result), **options)
    return results


def receive(consumer, count, ack=False):
    messages = []
    for _ in range(count):
        messages.append(consumer.receive(20_000))
        if ack:
            consumer.acknowledge(messages[-1])
    return messages


def drain(consumer, quiet_ms=500):
    messages = []
    try:
        while True:
            messages.append(consumer.receive(quiet_ms))
    except pulsar.Timeout:
        return messages


def read_all(client, topic="t"):
    reader = client.create_reader(topic, pulsar.MessageId.earliest)
    messages = []
    while reader.has_message_available():
        messages.append(reader.read_next(20_000))
    reader.close()
    return messages


def texts(messages):
    return [message.data().decode() for message in messages]


def numbers(count, start=0):
    return [str(number) for number in range(start, start + count)]


def publish_while_killing(client, topic, victim, count, pause_s):
    """Publishes so many numbers, 200 to a pause, while the victim is killed three times."""
    producer = client.create_producer(
        topic, producer_name="p", send_timeout_millis=0, block_if_queue_full=True
    )

    def produce():
        for start in range(0, count, 200):
            publish_async(producer, numbers(200, start))
            producer.flush()
            time.sleep(pause_s)

    thread = threading.Thread(target=produce)
    thread.start()
    for _ in range(3):
        time.sleep(8 * pause_s)
        victim.kill()
        victim.start()
    thread.join()
