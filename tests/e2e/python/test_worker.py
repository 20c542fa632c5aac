"""The supervisor of the functions worker, with a script in the place of Java."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import BINARY, Broker, eventually, publish, read_all, texts

FUNCTIONS = "/admin/v3/functions/public/default"
STARTED = "Function worker service started"

# It notes each start, and then acts as the file `act` says.
SCRIPT = """
import http.server, json, os, pathlib, signal, sys, threading, time, urllib.request

here = pathlib.Path(__file__).parent
act = (here / "act").read_text()
given = json.loads(sys.stdin.readline())

def on_term(*_):
    with urllib.request.urlopen(given["pulsarWebServiceUrl"] + "/admin/v2/clusters") as reply:
        (here / "farewell").write_bytes(reply.read())
    os._exit(0)

signal.signal(signal.SIGTERM, signal.SIG_IGN if act == "hang" else on_term)
with (here / "starts").open("a") as starts:
    print(json.dumps({"pid": os.getpid(), "words": sys.argv[1:], **given}), file=starts)
if act == "choke":
    print("Terminating due to java.lang.OutOfMemoryError: Java heap space", flush=True)
    os._exit(3)
if act in ("refuse", "crash"):
    print("failed Out of sorts", flush=True)
    os._exit(78 if act == "refuse" else 1)

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps([self.headers["X-Geminga-Worker-Key"]]).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready", server.server_port, flush=True)
sys.stdin.read()
"""


class Fake:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "run").write_text(f"#!{sys.executable}{SCRIPT}")
        (folder / "run").chmod(0o755)
        (folder / "starts").touch()
        self.will("serve")

    def will(self, act):
        (self.folder / "act").write_text(act)

    def starts(self):
        return [json.loads(line) for line in (self.folder / "starts").read_text().splitlines()]


@pytest.fixture
def fake(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINGA_WORKER", str(tmp_path / "worker"))
    return Fake(tmp_path / "worker")


def await_worker(broker, count=1):
    eventually(lambda: broker.log.read_text().count(STARTED) == count)
    return broker


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[-1][0] != "Z"
    except OSError:
        return False


def failure_of(folder, **settings):
    command = Broker(folder, flags=["--functions"], **settings).command()
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    return result.stderr


def assert_messages_flow(broker):
    client = broker.client()
    publish(client, ["hello"])
    assert texts(read_all(client)) == ["hello"]
    client.close()


def test_a_request_reaches_the_worker_with_a_key_that_no_command_line_has(fake, start_broker):
    broker = start_broker(flags=["--functions", "--functions-worker-conf", "my.yml"])
    [key] = broker.admin("GET", FUNCTIONS)
    [start] = fake.starts()
    assert start["key"] == key
    assert len(key) == 32
    assert start["words"] == ["--supervised", "--conf", "my.yml"]
    assert (start["pulsarServiceUrl"], start["bindAddress"]) == (broker.url, "127.0.0.1")
    assert key not in broker.log.read_text()


def test_it_inherits_no_file_of_the_store(fake, start_broker):
    broker = await_worker(start_broker(flags=["--functions"]))
    files = [os.readlink(path) for path in Path(f"/proc/{fake.starts()[0]['pid']}/fd").iterdir()]
    assert not [name for name in files if name.startswith(str(broker.data))]


def test_it_is_never_on_unasked(fake, broker):
    assert broker.request("GET", FUNCTIONS)[0] == 409
    assert fake.starts() == []


@pytest.mark.parametrize(
    ("words", "in_image", "runs"),
    [
        (["standalone"], False, False),
        (["standalone"], True, True),
        (["standalone", "-nfw", "--set=functionsWorkerEnabled=true"], True, False),
        (["broker"], True, False),
        (["broker", "-rfw"], False, True),
        (["broker", "--set=functionsWorkerEnabled=true"], False, True),
    ],
)
def test_pulsars_commands_ask_for_it_as_theirs_do(fake, tmp_path, words, in_image, runs):
    class Pulsar(Broker):
        def command(self):
            flags = super().command()[2:]
            return ["env", f"GEMINGA_CONTAINER={in_image:d}", BINARY, *words, *flags]

    broker = Pulsar(tmp_path, bindAddress="127.0.0.1").start()
    status, _ = broker.request("GET", FUNCTIONS)
    broker.stop()
    assert (status, len(fake.starts())) == ((200, 1) if runs else (409, 0))


def test_an_open_broker_warns_that_strangers_can_run_code(fake, start_broker):
    broker = await_worker(start_broker(flags=["--functions"], bindAddress="0.0.0.0"))
    assert "and run code as its user" in broker.log.read_text()
    assert fake.starts()[0]["pulsarServiceUrl"].startswith("pulsar://127.0.0.1:")


def test_a_missing_worker_fails_the_flag_and_only_warns_of_the_setting(
    tmp_path, monkeypatch, start_broker
):
    monkeypatch.setenv("GEMINGA_WORKER", str(tmp_path))
    complaint = failure_of(tmp_path)
    assert "holds no functions worker" in complaint
    assert "is ready" not in complaint
    alone = subprocess.run([BINARY, "functions-worker"], capture_output=True, text=True)
    assert alone.returncode == 1
    assert "holds no functions worker" in alone.stderr

    broker = start_broker(functionsWorkerEnabled="true")
    assert "Functions and connectors are off" in broker.log.read_text()
    assert_messages_flow(broker)


def test_missing_java_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINGA_WORKER", str(Path(__file__).resolve().parents[3] / "worker"))
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert f"needs Java 17 or later, and {tmp_path}/bin/java is not found" in failure_of(tmp_path)


def test_a_worker_that_refuses_its_settings_is_not_tried_again(fake, tmp_path, start_broker):
    fake.will("refuse")
    assert "cannot start. Out of sorts" in failure_of(tmp_path)

    broker = start_broker(functionsWorkerEnabled="true")
    status, reply = broker.request("GET", FUNCTIONS)
    assert status == 503
    assert "Out of sorts" in reply["reason"]
    assert_messages_flow(broker)
    assert "starts again" not in broker.log.read_text()


def test_a_dead_worker_is_explained_and_comes_back_ever_later(fake, start_broker):
    broker = await_worker(start_broker(flags=["--functions"]))
    fake.will("crash")
    os.kill(fake.starts()[0]["pid"], signal.SIGKILL)
    eventually(lambda: "Out of sorts. It starts again in 2 s" in broker.log.read_text())
    assert "killed by signal 9. It starts again in 0.5 s" in broker.log.read_text()
    status, reply = broker.request("GET", FUNCTIONS)
    assert status == 503
    assert "Out of sorts" in reply["reason"]
    assert_messages_flow(broker)

    fake.will("serve")
    await_worker(broker, 2)
    assert broker.admin("GET", FUNCTIONS) == [fake.starts()[-1]["key"]]
    assert len({start["key"] for start in fake.starts()}) == len(fake.starts())


def test_a_required_worker_that_never_starts_ends_the_broker(fake, tmp_path):
    fake.will("crash")
    assert "cannot start. Out of sorts" in failure_of(tmp_path)
    assert len(fake.starts()) == 3


def test_a_crash_is_explained_to_callers_and_to_the_next_worker(fake, start_broker):
    broker = await_worker(start_broker(flags=["--functions"]))
    fake.will("choke")
    os.kill(fake.starts()[0]["pid"], signal.SIGKILL)
    eventually(lambda: "starts again in 2 s" in broker.log.read_text())
    reason = broker.request("GET", FUNCTIONS)[1]["reason"]
    assert "out of memory (Java heap space)" in reason
    assert "PULSAR_MEM" in reason
    _, after_kill, after_crash = (start["words"] for start in fake.starts()[:3])
    assert after_kill == ["--supervised"]
    assert after_crash[1] == "--after-crash"
    assert after_crash[2] in reason


def test_it_is_stopped_while_the_broker_still_serves(fake, tmp_path):
    await_worker(Broker(tmp_path, flags=["--functions"]).start()).stop()
    assert (fake.folder / "farewell").read_text() == '["standalone"]'
    assert not is_running(fake.starts()[0]["pid"])


def test_one_that_will_not_stop_is_killed_within_a_containers_grace(fake, tmp_path):
    fake.will("hang")
    broker = await_worker(Broker(tmp_path, flags=["--functions"]).start())
    began = time.monotonic()
    broker.stop()
    assert time.monotonic() - began < 10
    assert not is_running(fake.starts()[0]["pid"])


@pytest.mark.parametrize("end", ["kill", "shutdown"])
def test_it_ends_when_the_broker_ends_otherwise(fake, tmp_path, end):
    broker = await_worker(Broker(tmp_path, flags=["--functions"]).start())
    if end == "kill":
        broker.kill()
    else:
        broker.admin("POST", "/admin/v2/brokers/shutdown")
        assert broker.process.wait(60) == 0
    eventually(lambda: not is_running(fake.starts()[0]["pid"]))


def test_a_reset_starts_it_afresh(fake, start_broker):
    broker = await_worker(start_broker(flags=["--functions", "--test-controls"]))
    for _ in range(2):
        before = fake.starts()[-1]
        broker.admin("POST", "/geminga/v1/reset")
        assert broker.admin("GET", FUNCTIONS) == [fake.starts()[-1]["key"]] != [before["key"]]
        assert not is_running(before["pid"])
    assert "ERROR" not in broker.log.read_text()


def test_with_authentication_it_gets_the_brokers_login_or_says_what_is_missing(fake, tmp_path):
    settings = {
        "authenticationEnabled": "true",
        "authenticationProviders": "token",
        "tokenSecretKey": "data:;base64," + "A" * 44,
    }
    assert "Set brokerClientAuthenticationPlugin" in failure_of(tmp_path, **settings)

    settings["brokerClientAuthenticationPlugin"] = "token"
    settings["brokerClientAuthenticationParameters"] = '{"token": "s3cret"}'
    broker = await_worker(Broker(tmp_path, flags=["--functions"], **settings).start())
    broker.kill()
    [start] = fake.starts()
    assert start["brokerClientAuthenticationPlugin"].endswith(".auth.AuthenticationToken")
    assert start["brokerClientAuthenticationParameters"] == "token:s3cret"
    assert "s3cret" not in broker.log.read_text() + str(start["words"])
